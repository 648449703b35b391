"""What a command in a new process compiles and imports, and where it keeps its programs."""

import json
import os
import stat
import subprocess
import sys
import warnings
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import platformdirs
import pytest
from jax._src.compilation_cache import decompress_executable

import tempered_jax as tj
from tempered_jax.cli.cache import keep_compilations

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses XDG_CACHE_HOME and modes")

COUNTED = """
import collections, json, sys
import jax
from tempered_jax.cli import main

assert jax.config.jax_compilation_cache_dir is None
events = collections.Counter()
jax.monitoring.register_event_listener(lambda name, **_: events.update([name.rpartition("/")[2]]))
assert main() == 0
print(json.dumps([events, list(sys.modules)]))
"""


def test_a_second_run_compiles_only_what_was_damaged_and_gives_the_same(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["a", "b", "y"])
    table.to_csv(tmp_path / "rows.csv", index=False)
    settings = {name: x for name, x in os.environ.items() if "_CACHE" not in name}
    settings |= {"XDG_CACHE_HOME": str(tmp_path), "PYTHONPATH": str(Path(tj.__file__).parents[1])}
    line = "diagnose rows.csv --target y --model knn --sizes 48 --seeds 1 --no-advice --no-remedy"

    def run():
        command = [sys.executable, "-c", COUNTED, *line.split()]
        done = subprocess.run(command, capture_output=True, text=True, env=settings, cwd=tmp_path)
        assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
        *report, counts = done.stdout.splitlines()
        return report, *json.loads(counts)

    report, first, modules = run()
    assert not {"flax", "optax", "matplotlib"} & set(modules)
    folder = tmp_path / "tempered-jax/compiled"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    programs = sorted(folder.glob("*-cache"))
    assert len(programs) == first["cache_misses"] > 1
    kept = b"".join(decompress_executable(each.read_bytes()) for each in programs)
    seen = tj.tasks.from_table(tmp_path / "rows.csv", "y").pool.labels
    assert not [x for x in [*table.values.flat, *seen] if x.tobytes() in kept]

    programs[0].write_bytes(programs[0].read_bytes()[:50])
    again, second, _ = run()
    assert again == report
    assert second["compile_requests_use_cache"] - second["cache_hits"] == 1


@pytest.fixture
def chosen(tmp_path, monkeypatch):
    """Gives the settings that a command would change, if JAX has these at first."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", raising=False)

    def choose(folder=None, is_enabled=True):
        changes = {}
        given = {"jax_compilation_cache_dir": folder, "jax_enable_compilation_cache": is_enabled}
        with monkeypatch.context() as patch, warnings.catch_warnings():
            patch.setattr(type(jax.config), "values", given)
            patch.setattr(jax.config, "update", changes.__setitem__)
            keep_compilations()
        return changes

    return choose


def test_the_cache_is_bounded_and_a_users_own_settings_win(chosen, tmp_path, monkeypatch):
    assert chosen(folder="mine") == chosen(folder="") == chosen(is_enabled=False) == {}
    assert not list(tmp_path.iterdir())
    assert 0 < chosen()["jax_compilation_cache_max_size"] < 2**30
    monkeypatch.setenv("JAX_COMPILATION_CACHE_MAX_SIZE", "-1")
    assert "jax_compilation_cache_max_size" not in chosen()


@pytest.mark.parametrize(
    ("place", "mode"), [("compiled", 0o770), ("compiled", 0o705), (".", 0o777)]
)
def test_a_folder_that_others_could_use_or_swap_is_left_alone(chosen, place, mode):
    assert chosen()
    (platformdirs.user_cache_path("tempered-jax") / place).chmod(mode)
    assert chosen() == {}


def test_another_users_folder_is_left_alone(chosen, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: tmp_path.stat().st_uid + 1)
    assert chosen() == {}


def test_a_folder_that_cannot_be_made_fails_nothing(chosen, tmp_path):
    (tmp_path / "tempered-jax").write_text("a file")
    assert chosen() == {}
