"""The files of a sweep: JSON records with a version and a checksum, and the profile as netCDF-3."""

import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from .._files import atomic_file
from .settings import digest
from .study import DIMS, Grid
from .units import TEXT_VARIABLES, Cells, UnitResult

FORMAT = 2
_ORIGINAL_NAME = "original_name"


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


def encode_result(result: UnitResult) -> dict[str, Any]:
    made = {"seconds": result.seconds, "device": result.device, "packages": result.packages}
    made["compiling"] = result.compiling
    history = {"history": _encode_cells(result.history)} if result.history else {}
    return {"grid": result.unit.coords, **made, "cells": _encode_cells(result.cells), **history}


def decode_result(record: dict[str, Any]) -> UnitResult:
    made = record["seconds"], record["device"], record["packages"]
    history = _decode_cells(record["history"]) if "history" in record else None
    cells = _decode_cells(record["cells"])
    return UnitResult(decode_grid(record), cells, *made, history, record.get("compiling", 0))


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


def write_profile(profile: xr.Dataset, path: Path) -> None:
    stored = profile.drop_vars(profile.data_vars)
    stored.attrs = {name: _encodable(value) for name, value in profile.attrs.items()}
    for name, variable in profile.items():
        if name in TEXT_VARIABLES:
            variable = variable.copy(data=np.frompyfunc(_encodable, 1, 1)(variable.values))
        # SciPy cannot write a name such as σ.
        safe = re.sub(r"\W", lambda match: f"_u{ord(match[0]):04x}", str(name), flags=re.ASCII)
        stored[safe] = variable if safe == name else variable.assign_attrs({_ORIGINAL_NAME: name})
    with atomic_file(path) as file:
        file.write(stored.to_netcdf(engine="scipy"))


def read_profile(path: Path) -> xr.Dataset:
    """Raises `ValueError` if the file is damaged or is no noise profile."""
    profile = read_netcdf(path)
    if profile is None or "test_risk" not in profile or not set(DIMS) <= set(profile.coords):
        raise ValueError(f"{path} is damaged, or is not a noise profile.")
    names = {name: values.attrs.pop(_ORIGINAL_NAME, name) for name, values in profile.items()}
    profile.attrs = {name: np.asarray(value).tolist() for name, value in profile.attrs.items()}
    whole_numbers = {axis: profile[axis].astype(int) for axis in DIMS[1:]}
    return profile.rename_vars(names).assign_coords(whole_numbers).drop_encoding()


def read_netcdf(path: Path) -> xr.Dataset | None:
    """Any netCDF-3 file, or None if it is not one."""
    with path.open("rb") as file:
        try:
            return xr.load_dataset(file, engine="scipy")
        except Exception:  # SciPy's reader fails in whichever way the damage leads it to
            return None


def _encodable(value: Any) -> Any:
    """Text without lone surrogates, which stand for the stray bytes of a file's name."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
