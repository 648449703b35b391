"""Outlines: small trees of text that are equal only for values that behave alike."""

import hashlib
import json
from typing import Any

type Outline = str | dict[str, "Outline"]

_LONGEST_OUTLINE = 4000


def digest(content: Any) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def sealed(content: Any) -> str:
    """A leaf that stands for `content` without showing it."""
    return f"#{digest(content)[:32]}"


def pruned(outline: Outline) -> Outline:
    return sealed(outline) if len(json.dumps(outline)) > _LONGEST_OUTLINE else outline
