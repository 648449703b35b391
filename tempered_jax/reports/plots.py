"""The noise profile and the learning curves.

Lines are medians over seeds, or means for an error rate, and bands span the quartiles.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..inference.cells import typical, usual_noise
from .actions import Actions
from .wording import metric_name, show_noise

_LOG_SCALE_RANGE = 30  # the ratio of largest to smallest risk beyond which the axis is logarithmic
_ROUND_OFF = 1e-12
_OKABE_ITO = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^Dv"
_KEY = "0.3"  # the colour of legend entries that explain a line style


def plot_noise_profile(profile: xr.Dataset, ax: Axes | None = None, metric: str = "risk") -> Axes:
    """Test risk against training noise, with a line a size."""
    ax = _draw(profile, ax, metric, along="noise", lines="n", label="n = {:,}".format)
    if profile.attrs["noise_model"] != "default":
        ax.set_xlabel("Noise level")
    elif profile.attrs["kind"] == "classification":
        ax.set_xlabel("Share of training labels changed")
        ax.xaxis.set_major_formatter(_percent)
    else:
        ax.set_xlabel("Variance of added noise")
    return _finish(ax, [profile], metric)


def plot_learning_curves(
    profile: xr.Dataset,
    ax: Axes | None = None,
    metric: str = "risk",
    *,
    forecast: xr.Dataset | None = None,
) -> Axes:
    """Test risk against the number of training examples, with a line a noise level.

    What `tj.forecast` returns continues each line in dots, with bars for its intervals.
    """
    ax = _draw(profile, ax, metric, along="n", lines="noise", label=partial(_noise_label, profile))
    if forecast is not None:
        _draw_forecast(ax, profile, forecast, metric)
    _label_sizes(ax)
    return _finish(ax, [profile], metric)


def plot_comparison(
    profiles: Mapping[str, xr.Dataset], ax: Axes | None = None, *, theory: bool = False
) -> Axes:
    """Several models' learning curves: solid at one moderate noise level, and dashed at none.

    With `theory`, Eq. 4 is dotted beside each model that has it.
    """
    ax = ax or new_axes()
    first = next(iter(profiles.values()))
    level, lines = usual_noise(first), []
    styles = zip(itertools.cycle(_OKABE_ITO), itertools.cycle(_MARKERS))
    for profile, (colour, marker) in zip(profiles.values(), styles, strict=False):
        lines.append(_line(ax, profile.sel(noise=[level]), "risk", "n", colour, marker=marker))
        if level and 0 in profile["noise"]:
            given = typical(profile).sel(noise=0)
            ax.plot(given["n"], given, "--", color=colour, linewidth=1)
        if theory and "theory_risk" in profile:
            ax.plot(profile["n"], profile["theory_risk"].sel(noise=level), ":", color=colour)
    keys = {_noise_label(first, level): ax.plot([], [], color=_KEY)[0]}
    if level and 0 in first["noise"]:
        keys[_noise_label(first, 0)] = ax.plot([], [], "--", color=_KEY, linewidth=1)[0]
    if theory and any("theory_risk" in profile for profile in profiles.values()):
        keys["Eq. 4"] = ax.plot([], [], ":", color=_KEY)[0]
    _label_sizes(ax)
    shown = [each.sel(noise=each["noise"].isin([0, level])) for each in profiles.values()]
    return _finish(ax, shown, "risk", [*lines, *keys.values()], [*profiles, *keys])


def gains_figure(actions: Actions) -> Figure:
    """The actions side by side. A bound is an outline, since the gain may lie anywhere in it."""
    figure = Figure(figsize=(4.6, 2.7), layout="constrained")
    ax, scale = figure.subplots(), 100 if actions.is_share else 1
    gains = actions.gains()
    for place, (_, gain, is_limit) in enumerate(gains):
        value, low, high = scale * np.array(gain)
        colour = _OKABE_ITO[0] if place < 3 else _OKABE_ITO[5]
        ax.barh(place, np.nan_to_num(value), 0.6, color=colour, fill=not is_limit, ec=colour)
        if not is_limit:
            ax.plot([low, high], [place, place], "|-", color="0.1", linewidth=1)
        text = "at most " * is_limit + actions.number(gain.value) if gain.known else "no estimate"
        end = np.fmax(high, 0), place
        ax.annotate(text, end, (5, 0), textcoords="offset points", va="center")
    ax.axvline(0, color=_KEY, linewidth=0.8)
    ax.set_yticks(range(len(gains)), [name.replace(" sus", "\nsus") for name, *_ in gains])
    ax.set_xlabel(f"Gain in {actions.name}{', points' * actions.is_share}", parse_math=False)
    ax.set(ylim=(len(gains) - 0.5, -0.5))
    ax.locator_params("x", nbins=4)
    ax.tick_params("y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return figure


def profile_figure(
    profile: xr.Dataset, title: str | None = None, *, forecast: xr.Dataset | None = None
) -> Figure:
    """Both plots side by side."""
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    plot_noise_profile(profile, left).set_title("Noise profile")
    plot_learning_curves(profile, right, forecast=forecast).set_title("Learning curves")
    title = title or f"{profile.attrs['procedure']} on {profile.attrs['task']}"
    figure.suptitle(title, parse_math=False)
    return figure


def save_figure(figure: Figure, stem: str | Path) -> list[Path]:
    """Write `<stem>.png` and `<stem>.pdf`, and return their paths."""
    paths = [Path(f"{stem}.{suffix}") for suffix in ("png", "pdf")]
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    with mpl.rc_context({"pdf.fonttype": 42}):  # TrueType, which publishers ask for
        for path in paths:
            figure.savefig(path, dpi=200)
    return paths


def new_axes() -> Axes:
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def _noise_label(profile: xr.Dataset, level: float) -> str:
    return f"noise {show_noise(level, profile)}"


def _percent(share: float, _: float) -> str:
    return f"{100 * share:g}%"


def _draw(
    profile: xr.Dataset,
    ax: Axes | None,
    metric: str,
    *,
    along: str,
    lines: str,
    label: Callable[[Any], str],
) -> Axes:
    ax = ax or new_axes()
    theory = profile.get("theory_risk") if metric == "risk" else None
    values = profile[lines].values
    for value, colour in zip(values, ordered_colours(len(values)), strict=True):
        _line(ax, profile.sel({lines: [value]}), metric, along, colour, label=label(value))
        if theory is not None:
            ax.plot(profile[along], theory.sel({lines: value}), "--", color=colour, linewidth=1)
    if theory is not None:
        ax.plot([], [], "--", color=_KEY, linewidth=1, label="Eq. 4")
    return ax


def _line(ax: Axes, cells: xr.Dataset, metric: str, along: str, colour: Any, **style: Any) -> Any:
    """One line and its band, from a profile whose other axis has one value."""
    seeds = cells[f"test_{metric}"].where(np.isfinite).to_series().groupby(along)
    low, high = seeds.quantile(0.25), seeds.quantile(0.75)
    ax.fill_between(low.index, low, high, color=colour, alpha=0.12, linewidth=0)
    ax.update_datalim([(x, 0) for x in low.index], updatey=False)  # failed cells keep their place
    centre = typical(cells, metric).values.ravel()
    return ax.plot(low.index, centre, color=colour, markersize=4, **{"marker": "o", **style})[0]


def _draw_forecast(ax: Axes, profile: xr.Dataset, forecast: xr.Dataset, metric: str) -> None:
    levels, last = profile["noise"].values, typical(profile, metric).isel(n=-1)
    for place, (level, colour) in enumerate(zip(levels, ordered_colours(len(levels)), strict=True)):
        ahead = forecast.sel(noise=level)
        # The bars stand a little apart, so that they do not hide each other.
        sizes = ahead["n"].values * 1.04 ** (place - (len(levels) - 1) / 2)
        path = [last["n"], *sizes], [last.sel(noise=level), *ahead[f"test_{metric}"].values]
        ax.plot(*path, ":", color=colour)
        ax.vlines(sizes, ahead["lower"], ahead["upper"], color=colour, linewidth=1, alpha=0.7)
    ax.plot([], [], ":", color=_KEY, label="forecast")


def _label_sizes(ax: Axes) -> None:
    ax.set(xscale="log", xlabel="Training examples, n")
    least, most = ax.get_xlim()
    if 5 * least < most < 1e6:
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3) if most < 700 * least else (1,)))
        ax.xaxis.set_major_formatter(lambda n, _: f"{n:,g}")
        ax.xaxis.set_minor_formatter(ticker.NullFormatter())


def _finish(ax: Axes, profiles: list[xr.Dataset], metric: str, *entries: Any) -> Axes:
    risks = np.concatenate([typical(profile, metric).values.ravel() for profile in profiles])
    _scale_risk_axis(ax, risks[np.isfinite(risks)], is_error_rate="n_classes" in profiles[0].attrs)
    if metric == "risk" and "n_classes" in profiles[0].attrs:
        ax.yaxis.set_major_formatter(_percent)
    ax.set_ylabel(f"Test {metric_name(profiles[0], metric)}", parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    legend = ax.legend(
        *entries, frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1)
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return ax


def ordered_colours(count: int) -> Sequence[tuple[float, ...]]:
    """Colour-blind-safe, from viridis, whose last tenth is too pale on white."""
    return [mpl.colormaps["viridis"](share) for share in np.linspace(0, 0.88, count)]


def _scale_risk_axis(ax: Axes, risks: np.ndarray, *, is_error_rate: bool) -> None:
    positive = risks[risks > _ROUND_OFF]
    if not is_error_rate and positive.size and positive.max() > _LOG_SCALE_RANGE * positive.min():
        ax.set_yscale("log", nonpositive="mask")
        ax.set_ylim(bottom=positive.min() / 2)
    elif not (risks < 0).any():
        ax.set_ylim(bottom=0)
