"""The JSON files of a sweep's folder. Each carries the format's version and its own checksum."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..._files import atomic_file
from ..dataset import DIMS
from ..results import Piece
from ..scoring import TEXT_VARIABLES, Cells
from ..settings import digest
from ..study import Grid

FORMAT = 2


def write_record(path: Path, content: dict[str, Any]) -> None:
    record = {"format": FORMAT, **content}
    with atomic_file(path) as file:
        file.write(json.dumps({**record, "sha256": digest(record)}, allow_nan=False).encode())


def read_record(path: Path) -> dict[str, Any] | None:
    """The file's content, or None if it is missing or damaged."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    if not isinstance(record, dict):
        return None
    checksum, version = record.pop("sha256", None), record.get("format")
    # Before the checksum, which a later format may change: its files must never pass for damage.
    if isinstance(version, int) and version > FORMAT:
        raise ValueError(
            f"{path} is in format {version}, but this release reads formats up to {FORMAT}. "
            "Upgrade tempered-jax."
        )
    return record if checksum == digest(record) else None


def encode_piece(piece: Piece) -> dict[str, Any]:
    made = {"seconds": piece.seconds, "device": piece.device, "packages": piece.packages}
    history = {"history": _encode_cells(piece.history)} if piece.history else {}
    return {"grid": piece.unit.coords, **made, "cells": _encode_cells(piece.cells), **history}


def decode_piece(record: dict[str, Any]) -> Piece:
    made = record["seconds"], record["device"], record["packages"]
    history = _decode_cells(record["history"]) if "history" in record else None
    return Piece(decode_grid(record), _decode_cells(record["cells"]), *made, history)


def _encode_cells(cells: Cells) -> dict[str, Any]:
    return {name: _strict(values.tolist()) for name, values in cells.items()}


def _decode_cells(lists: dict[str, Any]) -> Cells:
    return {
        name: np.array(values, object if name in TEXT_VARIABLES else float)
        for name, values in lists.items()
    }


def decode_grid(record: dict[str, Any]) -> Grid:
    return Grid(*(tuple(record["grid"][axis]) for axis in DIMS))


def encode_frame(frame: xr.Dataset) -> dict[str, Any]:
    """A profile without its cells: coordinates, attributes and the theory's curves."""
    text = {name: str(value) for name, value in frame.attrs.items() if isinstance(value, str)}
    numbers = {name: value for name, value in frame.attrs.items() if name not in text}
    return {
        "grid": {axis: frame[axis].values.tolist() for axis in DIMS},
        "text": text,
        "numbers": {name: _strict(np.asarray(value).item()) for name, value in numbers.items()},
        "curves": {name: _strict(curve.values.tolist()) for name, curve in frame.items()},
    }


def decode_frame(record: dict[str, Any]) -> xr.Dataset:
    numbers = {
        name: float(value) if isinstance(value, str) else value
        for name, value in record["numbers"].items()
    }
    curves = {name: (DIMS[:2], np.array(curve, float)) for name, curve in record["curves"].items()}
    return xr.Dataset(curves, decode_grid(record).coords, record["text"] | numbers)


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become "nan", "inf" and "-inf"."""
    if isinstance(value, list):
        return [_strict(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
