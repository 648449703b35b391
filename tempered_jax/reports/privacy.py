"""Keeping the user's folders out of what is saved, since people mail their results."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
# A path may hold spaces and brackets, but not right before the start of another path.
_IN_A_PATH = r"""(?:(?!(?:\s|(?<![^\s=])[(\[{])[/~.])[^=,:'"])"""


def public_path(path: str) -> str:
    """The way to `path` from the working folder if it lies there, and else just its name."""
    here, home = Path.cwd(), Path(os.path.expanduser("~"))
    whole = Path(os.path.abspath(os.path.expanduser(path)))
    for place in (whole, Path(os.path.realpath(whole))):
        passes_home = here in home.parents and place.is_relative_to(home)
        if place.is_relative_to(here) and not passes_home:
            is_plain = not path.startswith("~") and ".." not in path and not os.path.isabs(path)
            return path if is_plain else str(place.relative_to(here))
    return "home" if whole == home else whole.name or path


def public_text(text: str) -> str:
    """`text` with each path in it made public, and each web address without its password."""
    # These two are spelt out, since they may hold marks that would otherwise end a path.
    known = sorted([os.getcwd(), os.path.expanduser("~")], key=len, reverse=True)
    start = "|".join([*map(re.escape, known), r"\b[A-Z]:(?=\\)", _IN_A_PATH])

    def public(match: re.Match[str]) -> str:
        is_path = re.search(r"[/\\]\S", match[0]) and not re.match(r"//[^/]", match[0])
        return public_path(match[0]) if is_path else match[0]

    return re.sub(f"(?:{start}){_IN_A_PATH}*", public, _CREDENTIALS.sub("", text))


def public_names(names: Iterable[str]) -> list[str]:
    """Names without paths, numbered where only their paths told them apart."""
    public: list[str] = []
    for name in map(public_text, names):
        public.append(f"{name} ({len(public) + 1})" if name in public else name)
    return public
