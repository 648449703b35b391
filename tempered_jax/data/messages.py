"""Names as people type them, and the wording of notes and errors about their data."""

import contextlib
import difflib
import os
import re
import shlex
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\0"))
_LONGEST_QUOTE = 60


class RefusalError(ValueError):
    """A file that is sound, but is not what was asked for. `parsing` lets this through."""


def tidy(cell: Any) -> str:
    """A cell as text, without stray spaces. 12 and 12.0 read alike, as do both forms of é."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return " ".join(unicodedata.normalize("NFC", str(cell)).translate(_INVISIBLE).split())


def folded(cell: Any) -> str:
    """The form in which two spellings of one word are equal."""
    text = unicodedata.normalize("NFKC", tidy(cell)).casefold()
    return text.removesuffix(".") or text


def words(name: Any) -> str:
    """A name as lower-case words: "birthDate" and "BIRTH_DATE" both give "birth date"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name)))).lower()


def is_position(wanted: Any, count: int) -> bool:
    """Whether this numbers one of `count` columns, from 0, or from −1 for the last."""
    return bool(re.fullmatch(r"-?\d+", tidy(wanted))) and -count <= int(tidy(wanted)) < count


def find_name(wanted: Any, names: Sequence[str], role: str, among: str = "columns") -> str:
    """The one of `names` that is meant, in whatever letter case."""
    if tidy(wanted) in names:
        return tidy(wanted)
    alike = [name for name in names if folded(name) == folded(wanted)]
    if len(alike) == 1:
        return alike[0]
    spellings = {folded(name): name for name in names}
    near = alike or [spellings[key] for key in difflib.get_close_matches(folded(wanted), spellings)]
    hint = f" Did you mean {' or '.join(map(quoted, near))}?" if near else ""
    raise ValueError(f"Unknown {role} {quoted(wanted)}.{hint} The {among} are {listed(names, 30)}.")


def quoted(cell: Any) -> str:
    text = tidy(cell)
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…")


def listed(names: Iterable[Any], most: int = 8) -> str:
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def option(name: str, value: str) -> str:
    """An option as the command line spells it. Python's argument has the same name."""
    return f"--{name.replace('_', '-')} {shlex.quote(value)}"


@contextlib.contextmanager
def naming(source: Any) -> Iterator[None]:
    """Begin an error's message with the path that it is about, if `source` is one."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if not isinstance(source, str | os.PathLike):
            raise
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{source}: {error}") from error


@contextlib.contextmanager
def parsing(what: str, subject: Any = "It") -> Iterator[None]:
    """A library's reader fails in whichever way the damage leads it to. Say what was expected."""
    try:
        yield
    except (RefusalError, PermissionError, MemoryError):
        raise
    except Exception as error:
        message = f"{subject} is damaged, or cannot be read as {what} ({str(error).strip()})."
        raise ValueError(message) from error
