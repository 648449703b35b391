"""What the labels' own errors cost, and what relabelling, more data or a remedy would gain."""

import dataclasses
import math
from typing import Any, Self

import numpy as np

from .estimates import UNKNOWN, Estimate, plain

ACTIONS = ("relabel", "double_data", "regularise")


@dataclasses.dataclass(frozen=True, eq=False)
class Advice:
    """Each `Estimate` has a `value`, and a 90% interval from `low` to `high`.

    Attributes:
        basis: "audit", "rate" or "bound". On a bound, the error rate and the gains from correcting
            labels are upper limits, and the other values take the labels to be right.
        rows: How many rows the model is trained on.
        error_rate: The share of wrong labels, or in regression their mean squared error.
        risk: Against true labels, of the model trained on the labels as given.
        gains: The fall in that risk from "relabel", "double_data" and "regularise". The last is
            NaN where no remedy was tried.
        checked_gain: The fall from correcting only the `checked` most suspect rows.
        remedy: The setting that "regularise" stands for.
        metrics: The same advice by each further metric. Its `risk` is then that metric, and a gain
            is a change for the better.
        rows_to_check: The columns of a table of suspect rows, with the most suspect first.
        rows_to_audit: The same for a random sample to audit, if there is no audit yet.
    """

    basis: str
    rows: int
    audited: int
    error_rate: Estimate
    risk: Estimate
    gains: dict[str, Estimate]
    checked: int
    checked_gain: Estimate
    remedy: str | None = None
    remarks: tuple[str, ...] = ()
    metrics: dict[str, "Advice"] = dataclasses.field(default_factory=dict, repr=False)
    rows_to_check: dict[str, list[Any]] = dataclasses.field(default_factory=dict, repr=False)
    rows_to_audit: dict[str, list[Any]] = dataclasses.field(default_factory=dict, repr=False)

    @property
    def ranking(self) -> list[str]:
        """The actions whose gains are known, from the largest."""
        known = (action for action in ACTIONS if self.gains[action].known)
        return sorted(known, key=lambda action: -self.gains[action].value)

    @property
    def best(self) -> str | None:
        """The first of the ranking, if it surely gains, and more than each of the others."""
        if len(self.ranking) < 2:
            return None
        first, *others = (self.gains[action] for action in self.ranking)
        is_ahead = all(
            first.value - other.value
            > math.hypot(first.value - first.low, other.high - other.value)
            for other in others
        )
        return self.ranking[0] if is_ahead and first.low > 0 else None

    def to_dict(self) -> dict[str, Any]:
        """In values that strict JSON can hold, without the two tables of rows."""
        facts = {name: x for name, x in vars(self).items() if not name.startswith("rows_to")}
        count = len(self.rows_to_audit.get("row", ()))
        return plain(facts | {"ranking": self.ranking, "best": self.best, "to_audit": count})

    @classmethod
    def from_dict(cls, facts: dict[str, Any]) -> Self:
        def estimate(parts: dict[str, Any] | None) -> Estimate:
            return Estimate(*np.array([*parts.values()], float).tolist()) if parts else UNKNOWN

        names = [field.name for field in dataclasses.fields(cls)]
        values = {name: facts[name] for name in names if name in facts}
        values |= {name: estimate(facts[name]) for name in ("error_rate", "risk", "checked_gain")}
        values["gains"] = {name: estimate(gain) for name, gain in facts["gains"].items()}
        values["metrics"] = {name: cls.from_dict(each) for name, each in facts["metrics"].items()}
        values["remarks"] = tuple(facts["remarks"])
        return cls(**values)
