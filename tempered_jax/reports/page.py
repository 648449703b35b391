"""A report as one web page that needs no other file."""

from typing import TYPE_CHECKING, Any

import jinja2
import xarray as xr
from markupsafe import Markup

from ..verdicts.display import summary_html
from .answers import Answers
from .comparison import compare
from .figures import Figures, as_data_url
from .findings import Finding
from .privacy import public_text
from .readings import centre_name, show_noise, show_risk, typical

if TYPE_CHECKING:
    from .report import Report

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["public"] = public_text


def render(report: "Report", figures: Figures) -> str:
    first, comparison = report.findings[0].profile, compare(report.findings)
    return _TEMPLATES.get_template("report.html").render(
        report=report,
        about=first.attrs,
        seeds=first.sizes["seed"],
        centre=centre_name(first),
        standardised=getattr(report.task, "spread", None) is not None,
        models=[_section(report, figures, place) for place in range(len(report.findings))],
        comparison=comparison,
        comparison_figure=figures.comparison and as_data_url(figures.comparison),
    )


def _section(report: "Report", figures: Figures, place: int) -> dict[str, Any]:
    finding = report.findings[place]
    profile = finding.profile
    return {
        "finding": finding,
        "summary": Markup(summary_html(finding.verdict)),  # which escapes its own text
        "answers": Answers(finding, report.task).by_question(),
        "noise_figure": as_data_url(figures.noise[place]),
        "curves_figure": as_data_url(figures.curves[place]),
        "has_theory": "theory_risk" in profile,
        "risks": _risk_rows(profile),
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
    profile, far = finding.profile, finding.forecast.isel(n=-1)
    rows = [["Noise", f"At {int(profile['n'][-1]):,}", f"At {int(far['n']):,}", "90% interval"]]
    for level in profile["noise"].values:
        now = typical(profile).isel(n=-1).sel(noise=level)
        risks = (now, *(far[name].sel(noise=level) for name in ("test_risk", "lower", "upper")))
        now_text, middle, low, high = (show_risk(float(risk), profile) for risk in risks)
        rows.append([show_noise(level, profile), now_text, middle, f"{low} to {high}"])
    return rows


def _remedy_rows(finding: Finding) -> list[list[str]] | None:
    if (trial := finding.trial) is None:
        return None
    rows = [["Noise", "Without", "With"]]
    for level in trial.after["noise"].values:
        risks = (show_risk(risk, finding.profile) for risk in trial.risks(level))
        rows.append([show_noise(level, finding.profile), *risks])
    return rows
