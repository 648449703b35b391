"""All that is known of one model."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import xarray as xr

from .advice import Advice
from .cells import usable_sizes
from .diagnosis import diagnose
from .estimates import plain
from .forecast import forecast
from .metrics import Metric
from .remedies import Trial
from .verdict import Verdict

_log = logging.getLogger("tempered_jax")

_FORECAST_FACTORS = (2, 4, 8)


class MetricFinding(NamedTuple):
    """The verdict and the forecast by a further metric."""

    greater_is_better: bool
    verdict: Verdict
    forecast: xr.Dataset | None


@dataclasses.dataclass(frozen=True, eq=False)
class Finding:
    """A model's profile with its verdict, its forecast, the trial of a remedy and the advice.

    `remarks` say which parts are missing. They quote no exception, since that may quote the data.
    """

    name: str
    profile: xr.Dataset = dataclasses.field(repr=False)
    verdict: Verdict = dataclasses.field(repr=False)
    forecast: xr.Dataset | None = dataclasses.field(repr=False)
    trial: Trial | None = dataclasses.field(repr=False)
    remarks: tuple[str, ...] = dataclasses.field(repr=False)
    metrics: dict[str, MetricFinding] = dataclasses.field(default_factory=dict, repr=False)
    advice: Advice | None = dataclasses.field(default=None, repr=False)

    @classmethod
    def of(
        cls,
        name: str,
        profile: xr.Dataset,
        trial: Trial | None = None,
        *remarks: str,
        metrics: Mapping[str, Metric] | None = None,
        advice: Advice | None = None,
    ) -> Self:
        verdict, profile = diagnose(profile), profile.sortby(["noise", "n"])
        largest = int(profile["n"][-1])
        is_sound = largest in usable_sizes(profile)

        def foretold(metric: str, is_merit: bool) -> xr.Dataset | None:
            sizes = [factor * largest for factor in _FORECAST_FACTORS]
            try:
                return forecast(profile, sizes, metric, greater_is_better=is_merit)
            except ValueError as error:
                _log.info("No forecast of the %s for %s: the %s", metric, name, error)
                return None

        ahead = foretold("risk", False) if is_sound else None
        if not is_sound:
            remarks += ("There is no forecast, since too few fits at the largest size are usable.",)
        elif ahead is None:
            remarks += ("There is no forecast, which needs results over more sizes.",)
        further = {
            metric: MetricFinding(
                is_merit,
                diagnose(profile, metric, greater_is_better=is_merit),
                ahead and foretold(metric, is_merit),
            )
            for metric, (_, is_merit) in (metrics or {}).items()
            if f"test_{metric}" in profile
        }
        return cls(name, profile, verdict, ahead, trial, remarks, further, advice)

    @property
    def needs_regularising(self) -> bool:
        """Whether it fits every label, and is not known to get away with that."""
        return bool(self.verdict.interpolates) and self.verdict.regime != "benign"

    def to_dict(self) -> dict[str, Any]:
        """The verdict's fields and the rest, in values that strict JSON can hold."""
        facts = {"model": self.name, **self.verdict.to_dict(), "remedy": None}
        facts |= {"advice": self.advice, "forecast": _columns(self.forecast, "risk")}
        facts["metrics"] = {
            metric: {**found.verdict.to_dict(), "forecast": _columns(found.forecast, metric)}
            for metric, found in self.metrics.items()
        }
        if trial := self.trial:
            noise = max(trial.levels)
            before, after = (each.centre for each in trial.risks(noise))
            facts["remedy"] = {
                "setting": trial.remedy.setting,
                "n": trial.size,
                "noise": noise,
                "test_risk_without": before,
                "test_risk_with": after,
                "helps": trial.change(noise).clear < 0,
            }
        return plain(facts)


def _columns(ahead: xr.Dataset | None, metric: str) -> dict[str, Any] | None:
    names = ("noise", "n", f"test_{metric}", "lower", "upper")
    return None if ahead is None else {name: ahead[name].values.tolist() for name in names}
