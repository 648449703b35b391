"""What was found of one model or several, as text, as a page and as a folder of files."""

import dataclasses
import functools
import json
import logging
import os
import textwrap
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
import xarray as xr

from .._files import atomic_file
from ..inference.advice import Advice
from ..inference.comparisons import Ranking, rank
from ..inference.findings import Finding
from ..inference.verdict import CAVEAT, Verdict
from ..tasks import Task
from .actions import QUESTION, Actions
from .folders import PAGE, ROW_LISTS, VERDICT, model_folders, remove_report
from .privacy import public_names
from .wording import Answers, conclusion, metric_sentences, risk_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_log = logging.getLogger("tempered_jax")

_WIDTH = 96


@dataclasses.dataclass(frozen=True, eq=False)
class Report:
    """`print` it, `save` it, or show it in a notebook. `reports.assess` makes one.

    Attributes:
        findings: For each model, its `name`, `profile`, `verdict`, `forecast`, remedy `trial`,
            `advice`, and further `metrics`.
        notes: What was done to the data.
        command: The command line that repeats the run.
    """

    findings: tuple[Finding, ...]
    task: Task | None = None
    notes: tuple[str, ...] = ()
    command: str | None = None

    @classmethod
    def from_profiles(cls, profiles: Any, task: Task | None = None) -> Self:
        """A report on a profile that you have, or on a dict of them by name. It tries no remedy."""
        if isinstance(profiles, xr.Dataset):
            return cls.from_profiles({profiles.attrs.get("procedure", "model"): profiles}, task)
        if not isinstance(profiles, Mapping) or not profiles:
            raise TypeError("profiles must be a noise profile, or a dict of them by name.")
        findings = tuple(map(Finding.of, public_names(map(str, profiles)), profiles.values()))
        if len({_draws(finding.profile) for finding in findings}) > 1:
            raise ValueError(
                "profiles must share their task, noise levels, seeds and seed to be compared."
            )
        return cls(findings, task, getattr(task, "notes", ()))

    @property
    def verdict(self) -> Verdict:
        """The first model's."""
        return self.findings[0].verdict

    @property
    def advice(self) -> Advice | None:
        """The first model's. There is none for a task that draws fresh examples."""
        return self.findings[0].advice

    @property
    def rankings(self) -> list[Ranking]:
        """The models in order of risk, without added noise and with. Empty for one model."""
        return rank({finding.name: finding.profile for finding in self.findings})

    @property
    def subject(self) -> str:
        about, target = self.findings[0].profile.attrs, getattr(self.task, "target", None)
        classes = f" into {about['n_classes']} classes" if "n_classes" in about else ""
        return f"{about['kind'].capitalize()}{f' of “{target}”' if target else ''}{classes}"

    def to_dict(self) -> dict[str, Any]:
        """The first model's verdict, and under "models" that of each."""
        models = [finding.to_dict() for finding in self.findings]
        kind = self.findings[0].profile.attrs["kind"]
        return {**models[0], "kind": kind, "models": models, "data_notes": list(self.notes)}

    def to_html(self) -> str:
        """One self-contained page, which opens offline."""
        from .page import render

        return render(self, self._figures)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write report.html, verdict.json, the lists of rows and the figures. Returns the page.

        It takes the place of a report that was saved there before, figures included.
        """
        from .plots import save_figure

        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        verdict, page = json.dumps(self.to_dict(), indent=2, allow_nan=False), self.to_html()
        remove_report(folder)
        _write(folder / VERDICT, verdict)  # first, so that it lists whatever a crash leaves
        _write(folder / PAGE, page)
        homes = model_folders(folder, [finding.name for finding in self.findings])
        for home, finding, figures in zip(homes, self.findings, self._figures, strict=True):
            for name, figure in figures.items():
                save_figure(figure, home / name)
            if advice := finding.advice:
                _write_rows(home / ROW_LISTS[0], advice.rows_to_check)
                _write_rows(home / ROW_LISTS[1], advice.rows_to_audit)
        return folder / PAGE

    @functools.cached_property
    def _figures(self) -> "list[dict[str, Figure]]":
        from .page import draw_figures

        return draw_figures(self.findings)

    def __str__(self) -> str:
        blocks = []
        for finding in self.findings:
            if finding.advice:
                actions = Actions(finding)
                sentences = [actions.headline(), *actions.details()]
                blocks.append(bullets(f"{QUESTION} ({finding.name})", sentences))
        for finding in self.findings:
            about = finding.profile.attrs
            blocks.append(
                f"{finding.name} on {about['task']}: {about['procedure']}\n"
                f"Device: {about['device']}"
            )
            for name in finding.metrics:
                blocks.append(bullets(f"Added noise, by {name}:", metric_sentences(finding, name)))
            blocks += [risk_table(finding.profile), str(finding.verdict)]
            blocks += [bullets(*each) for each in Answers(finding, self.task).by_question().items()]
        if rankings := self.rankings:
            blocks.append(textwrap.fill(conclusion(rankings, self.findings[0].profile), _WIDTH))
        return "\n\n".join([*blocks, textwrap.fill(CAVEAT, _WIDTH)])

    def _repr_html_(self) -> str:
        return "".join(
            f"<h4>{escape(finding.name)}</h4>{_advice_html(finding)}{finding.verdict._repr_html_()}"
            + "".join(
                f"<p><strong>{question}</strong> {escape(' '.join(sentences))}</p>"
                for question, sentences in Answers(finding, self.task).by_question().items()
            )
            for finding in self.findings
        )


def _advice_html(finding: Finding) -> str:
    if finding.advice is None:
        return ""
    actions = Actions(finding)
    items = "".join(f"<li>{escape(sentence)}</li>" for sentence in actions.details())
    return f"<p><strong>{escape(actions.headline())}</strong></p><ul>{items}</ul>"


def bullets(heading: str, sentences: Iterable[str]) -> str:
    wrap = textwrap.TextWrapper(_WIDTH, "  - ", "    ", break_on_hyphens=False)
    return "\n".join([heading, *map(wrap.fill, sentences)])


def _draws(profile: xr.Dataset) -> str:
    settings = [profile.attrs.get(name) for name in ("task", "test_size", "base_seed")]
    return repr([*settings, *(profile[axis].values.tolist() for axis in ("noise", "seed"))])


def _write_rows(path: Path, rows: dict[str, list[Any]]) -> None:
    text = pd.DataFrame(rows).to_csv(index=False, lineterminator="\n")
    if rows and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        _write(path, text)
    elif rows and path.read_bytes() != text.encode():
        _log.warning("%s has been edited, so it is kept. Move it to get a new one.", path)


def _write(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode(errors="backslashreplace"))
