"""Imports run down the table of rooms in docs/architecture.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
TABLE = (ROOT / "docs/architecture.md").read_text("utf-8").split("| Folder |")[1].split("\n\n")[0]
ROOMS = [room for row in TABLE.splitlines()[2:] for room in re.findall(r"\w+", row.split("|")[1])]


def test_no_room_imports_a_later_one():
    package, upward = ROOT / "tempered_jax", set()
    assert set(ROOMS) == {path.parent.name for path in package.glob("*/__init__.py")}
    for path in package.glob("*/**/*.py"):
        parts = path.relative_to(package).parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                used = [node.module.split(".")[0]] if node.module else [x.name for x in node.names]
                later = ROOMS[ROOMS.index(parts[0]) + 1 :]
                upward |= {("/".join(parts), room) for room in used if room in later}
    assert upward == {("tasks/__init__.py", "data")}  # which only lends the readers their names
