"""A report as one web page that needs no other file, with figures one column of a paper wide."""

import base64
import io
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jinja2
import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..inference.cells import centre_name, typical
from ..inference.comparisons import Ranking
from ..inference.findings import Finding
from .actions import QUESTION, Actions
from .plots import gains_figure, plot_comparison, plot_learning_curves, plot_noise_profile
from .privacy import public_text
from .wording import (
    Answers,
    conclusion,
    farthest,
    metric_name,
    metric_sentences,
    show_noise,
    show_risk,
)

if TYPE_CHECKING:
    from .report import Report

_INCHES = (4.6, 3.9)
_LEGEND_CHARACTERS = 56
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["public"] = public_text


def render(report: "Report", figures: list[dict[str, Figure]]) -> str:
    first, rankings = report.findings[0].profile, report.rankings
    models = zip(report.findings, figures, strict=True)
    return _TEMPLATES.get_template("report.html").render(
        report=report,
        question=QUESTION,
        about=first.attrs,
        seeds=first.sizes["seed"],
        centre=centre_name(first),
        standardised=getattr(report.task, "spread", None) is not None,
        models=[_section(*model, report.task) for model in models],
        conclusion=conclusion(rankings, first),
        rankings=rankings,
        ranking_rows=rankings and _ranking_rows(rankings, report.findings),
        data_url=_as_data_url,
    )


def _section(finding: Finding, figures: dict[str, Figure], task: Any) -> dict[str, Any]:
    metrics = [
        {
            "name": metric_name(finding.profile, metric),
            "sentences": list(metric_sentences(finding, metric)),
            "figures": _both_plots(finding.profile, metric, found.forecast),
        }
        for metric, found in finding.metrics.items()
    ]
    return {
        "finding": finding,
        "figures": figures,
        "actions": finding.advice and Actions(finding),
        "metrics": metrics,
        "answers": Answers(finding, task).by_question(),
        "risks": _risk_rows(finding.profile),
        "forecast": _forecast_rows(finding),
        "remedy": _remedy_rows(finding),
    }


def _risk_rows(profile: xr.Dataset) -> list[list[str]]:
    rows = [["Size", *(f"Noise {show_noise(level, profile)}" for level in profile["noise"].values)]]
    for n, risks in typical(profile).to_pandas().items():
        rows.append([f"{n:,}", *(show_risk(risk, profile) for risk in risks)])
    return rows


def _forecast_rows(finding: Finding) -> list[list[str]] | None:
    if finding.forecast is None:
        return None
    profile, rows = finding.profile, []
    for level, now in typical(profile).isel(n=-1).to_series().items():
        size, *ahead = farthest(finding.forecast, level)
        now, middle, low, high = (show_risk(risk, profile) for risk in (now, *ahead))
        rows.append([show_noise(level, profile), now, middle, f"{low} to {high}"])
    rows.insert(0, ["Noise", f"At {int(profile['n'][-1]):,}", f"At {size:,}", "90% interval"])
    return rows


def _remedy_rows(finding: Finding) -> list[list[str]] | None:
    if (trial := finding.trial) is None:
        return None
    rows = [["Noise", "Without", "With"]]
    for level in trial.levels:
        risks = (show_risk(each.centre, finding.profile) for each in trial.risks(level))
        rows.append([show_noise(level, finding.profile), *risks])
    return rows


def _ranking_rows(rankings: Sequence[Ranking], findings: Sequence[Finding]) -> list[list[str]]:
    first, regimes = findings[0].profile, {each.name: each.verdict.regime for each in findings}
    rows = [["Model", *(f"Noise {show_noise(each.noise, first)}" for each in rankings), "Verdict"]]
    for name in rankings[0].risks:
        risks = (show_risk(each.risks[name], first) for each in rankings)
        rows.append([name, *risks, regimes[name]])
    return rows


def draw_figures(findings: Sequence[Finding]) -> list[dict[str, Figure]]:
    """Each model's figures, by the names of their files. The first model's hold any comparison."""
    figures = [_both_plots(each.profile, "risk", each.forecast) for each in findings]
    for own, finding in zip(figures, findings, strict=True):
        if finding.advice:
            own["gains"] = _laid_out(gains_figure(Actions(finding)))
    if len(findings) > 1:
        profiles = {textwrap.fill(each.name, _LEGEND_CHARACTERS): each.profile for each in findings}
        figures[0]["comparison"] = _for_a_column(plot_comparison(profiles, _axes()))
    return figures


def _both_plots(profile: xr.Dataset, metric: str, ahead: xr.Dataset | None) -> dict[str, Figure]:
    noise = plot_noise_profile(profile.drop_vars("theory_risk", errors="ignore"), _axes(), metric)
    curves = plot_learning_curves(profile, _axes(), metric, forecast=ahead)
    return {"noise-profile": _for_a_column(noise), "learning-curves": _for_a_column(curves)}


def _as_data_url(figure: Figure) -> str:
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
    return _laid_out(figure)


def _laid_out(figure: Figure) -> Figure:
    """Once, for all three formats. A figure that keeps its engine is drawn twice for each."""
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)
    return figure
