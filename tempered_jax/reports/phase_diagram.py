"""The regime at each combination of two settings."""

import itertools

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..verdicts import diagnose
from .plots import new_axes

_COLOURS = {
    "benign": "#009e73",
    "tempered": "#e69f00",
    "catastrophic": "#a63603",
    "inconclusive": "#d0d4d9",
}


def plot_phase_diagram(
    profiles: xr.Dataset, x: str | None = None, y: str | None = None, ax: Axes | None = None
) -> Axes:
    """The regimes over two axes of `noise_profiles`, which are by default its only two.

    A square has the colour of the verdict from measurement alone. A dot in it has that of the
    theory's limit, where one is known.
    """
    if not isinstance(profiles, xr.Dataset) or "axes" not in profiles.attrs:
        raise TypeError("profiles must be the dataset that noise_profiles returns.")
    axes = [name for name in profiles.attrs["axes"].split(", ") if name in profiles.dims]
    free = (name for name in axes if name not in (x, y))
    x, y = x or next(free, ""), y or next(free, "")
    if x == y or not {x, y} <= set(axes) or any(profiles.sizes[name] > 1 for name in free):
        raise ValueError(
            f"A phase diagram needs two axes as x and y, but profiles has {axes}. Select one value "
            "of any other, with .sel()."
        )
    ax = ax or new_axes()
    squares = np.zeros((profiles.sizes[y], profiles.sizes[x], 3))
    key: list[Patch | Line2D] = [Patch(color=own, label=name) for name, own in _COLOURS.items()]
    for row, column in itertools.product(*map(range, squares.shape[:2])):
        part = profiles.isel({x: column, y: row})
        squares[row, column] = to_rgb(_COLOURS[diagnose(part, use_theory=False).regime])
        limit = part["theory_regime"].item() if "theory_regime" in part else None
        if (limit := limit or part.attrs.get("theory_regime", "inconclusive")) != "inconclusive":
            ax.plot(column, row, "o", color=_COLOURS[limit], markeredgecolor="black", markersize=9)
    if ax.lines:
        key.append(Line2D([], [], color="k", marker="o", fillstyle="none", ls="", label="theory"))
    edges = (np.arange(profiles.sizes[name] + 1) - 0.5 for name in (x, y))
    ax.pcolormesh(*edges, squares, edgecolors="white")
    for axis, name in (ax.xaxis, x), (ax.yaxis, y):
        labels = [f"{v:.4g}" if isinstance(v, float) else str(v) for v in profiles[name].values]
        axis.set_ticks(range(len(labels)), labels, parse_math=False)
        axis.set_label_text(name)
    ax.legend(handles=key, frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax
