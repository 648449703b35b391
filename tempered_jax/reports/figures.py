"""The figures of a report, each one column of a paper wide."""

import base64
import io
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .findings import Finding
from .plots import plot_comparison, plot_learning_curves, plot_noise_profile

_INCHES = (4.6, 3.9)
_LEGEND_CHARACTERS = 56


class Figures(NamedTuple):
    noise: list[Figure]  # one a model
    curves: list[Figure]
    comparison: Figure | None


def draw_figures(findings: Sequence[Finding]) -> Figures:
    noise, curves = [], []
    for finding in findings:
        measured = finding.profile.drop_vars("theory_risk", errors="ignore")
        noise.append(_for_a_column(plot_noise_profile(measured, _axes())))
        ax = plot_learning_curves(finding.profile, _axes(), forecast=finding.forecast)
        curves.append(_for_a_column(ax))
    if len(findings) == 1:
        return Figures(noise, curves, None)
    profiles = {textwrap.fill(each.name, _LEGEND_CHARACTERS): each.profile for each in findings}
    return Figures(noise, curves, _for_a_column(plot_comparison(profiles, _axes())))


def as_data_url(figure: Figure) -> str:
    """The figure as an SVG image, which stays sharp at any width and needs no font."""
    image = io.BytesIO()
    with mpl.rc_context({"svg.fonttype": "path", "svg.hashsalt": "the same page every time"}):
        figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def _axes() -> Axes:
    return Figure(figsize=_INCHES, layout="constrained").subplots()


def _for_a_column(ax: Axes) -> Figure:
    risks = np.concatenate([line.get_ydata() for line in ax.lines])
    if ax.get_yscale() == "linear" and np.all(risks > 0.3 * ax.get_ylim()[1]):
        ax.autoscale(axis="y")  # an axis from 0 would squeeze the lines together
    figure, beside = ax.get_figure(root=True), ax.get_legend()
    assert figure is not None and beside is not None
    labels = [text.get_text() for text in beside.get_texts()]
    beside.remove()
    columns = _LEGEND_CHARACTERS // (max(map(len, labels)) + 5)
    legend = figure.legend(
        [handle for handle in beside.legend_handles if handle],
        labels,
        loc="outside lower center",
        ncols=max(1, min(columns, 4)),
        frameon=False,
        fontsize="small",
        columnspacing=1.2,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.set_layout_engine("constrained", w_pad=0.08)
    figure.draw_without_rendering()
    figure.set_layout_engine(None)  # laid out once, for all three formats
    return figure
