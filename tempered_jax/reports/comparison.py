"""Several models side by side, at the largest size that they share."""

from collections.abc import Sequence
from typing import NamedTuple

import xarray as xr

from .changes import Reading, risk_change
from .findings import Finding
from .readings import measured_sizes, show_labels, show_noise, show_risk, usual_noise


class Comparison(NamedTuple):
    conclusion: str
    size: int
    rows: list[list[str]]  # the headings first


def compare(findings: Sequence[Finding]) -> Comparison | None:
    """None for one model, or if no size gave results for all."""
    shared = set.intersection(*(set(measured_sizes(each.profile)) for each in findings))
    if len(findings) < 2 or not shared:
        return None
    first, n = findings[0].profile, max(shared)
    levels = [x for x in sorted({0, usual_noise(first)}) if x in first["noise"]]
    # Each level has its own ranking, since the added noise may change the order.
    rankings = {x: _ranking(findings, x, n) for x in levels}
    conclusion = " ".join(
        f"With {show_labels(x, first)}, at {n:,} examples, {_leaders(ranked, first)}."
        for x, ranked in rankings.items()
    )
    rows = [["Model", *(f"Noise {show_noise(x, first)}" for x in levels), "Verdict"]]
    regimes = {each.name: each.verdict.regime for each in findings}
    for name in rankings[levels[0]]:
        risks = (show_risk(rankings[x][name].centre, first) for x in levels)
        rows.append([name, *risks, regimes[name]])
    return Comparison(conclusion, n, rows)


def _ranking(findings: Sequence[Finding], noise: float, n: int) -> dict[str, Reading]:
    readings = ((each.name, Reading.of(each.profile, noise, n)) for each in findings)
    return dict(sorted(readings, key=lambda pair: pair[1].centre))


def _leaders(ranked: dict[str, Reading], profile: xr.Dataset) -> str:
    best, second, *_ = ranked
    leads = {name: risk_change(each, ranked[best], profile) for name, each in ranked.items()}
    tied, lead = [name for name in ranked if not leads[name].direction], leads[second]
    if len(tied) > 1:
        return f"{' and '.join(tied)} tie at an error of {lead.after}"
    doubt = "" if lead.firm else ", which could be chance"
    return (
        f"{best} has the lowest error: {lead.after}, against {lead.before} for {second} "
        f"({lead.tally}){doubt}"
    )
