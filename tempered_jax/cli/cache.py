"""Keeping compiled programs from one command to the next."""

import contextlib
import os
import stat
import warnings
from pathlib import Path

import platformdirs

_MOST_BYTES = 16 * 2**20  # about 1,000 programs. JAX lists them all whenever it adds one.


def keep_compilations() -> None:
    """Turn on JAX's persistent cache in a private folder, unless the user has set it up."""
    import jax

    given = jax.config.values
    if given["jax_compilation_cache_dir"] is not None or not given["jax_enable_compilation_cache"]:
        return
    with contextlib.suppress(OSError):  # which only costs the time to compile
        top = platformdirs.user_cache_path("tempered-jax", appauthor=False)
        if not _make_private(folder := (top / "compiled").resolve()):
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
        for name, value in [
            ("jax_compilation_cache_max_size", _MOST_BYTES),
            ("jax_persistent_cache_min_compile_time_secs", 0),  # the small ones add up
        ]:
            if name.upper() not in os.environ:
                jax.config.update(name, value)
        warnings.filterwarnings("ignore", "Error .* persistent compilation cache|Cache value for")


def _make_private(folder: Path) -> bool:
    """Whether the folder is this user's alone. Whoever can write to it can run code as them."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if os.name != "posix":  # on Windows it inherits the rights of the user's profile
        return True
    own, *above = (path.stat() for path in (folder, *folder.parents))
    can_be_swapped = any(
        each.st_uid not in (0, own.st_uid)
        or (each.st_mode & stat.S_IWOTH and not each.st_mode & stat.S_ISVTX)
        for each in above
    )
    return own.st_uid == os.getuid() and not own.st_mode & 0o077 and not can_be_swapped
