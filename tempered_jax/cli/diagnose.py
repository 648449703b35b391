"""The `diagnose` command: from data and models to a verdict and a report."""

import argparse
import shlex
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import tempered_jax as tj

from ..reports.catalogue import MODELS
from ..reports.privacy import public_path, public_text
from . import data, running
from .models import is_imported, load_function, load_model

if TYPE_CHECKING:
    import xarray as xr


def add_command(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser(
        "diagnose",
        help="measure what wrong labels cost a model on your data",
        description="Train a model on labels with noise added on purpose, and report what that "
        "costs, whether more data fixes it, and what to do. Example: tempered-jax diagnose "
        "houses.csv --target price --model laplace --out runs/houses",
    )
    models = parser.add_argument_group("models")
    models.add_argument(
        "--model",
        action="append",
        metavar="NAME[:SETTING=VALUE,...]",
        help=f"{', '.join(MODELS)}; or your own, as module:object or file.py:object. Give it "
        "several times to compare models (default: laplace)",
    )
    models.add_argument(
        "--raw", action="store_true", help="hand your own models the table as a DataFrame"
    )
    models.add_argument(
        "--no-remedy", action="store_true", help="try no tuned ridge, larger k or the like"
    )
    advice = parser.add_argument_group("the errors that the labels have (see also --audited)")
    advice.add_argument(
        "--error-rate",
        type=float,
        metavar="SHARE",
        help="the known share of wrong labels, or of the target's variance, such as 0.1",
    )
    advice.add_argument(
        "--check", type=int, metavar="ROWS", help="suspect rows to list (default: about a tenth)"
    )
    advice.add_argument("--no-advice", action="store_true", help="do not price those errors")
    grid = parser.add_argument_group("what to measure (by default, what suits the data)")
    grid.add_argument(
        "--budget",
        type=float,
        metavar="SECONDS",
        help="choose the sizes and seeds, spending about this long where it most reduces doubt",
    )
    grid.add_argument(
        "--average-noise",
        action="store_true",
        help="average exactly over the noise, for each model where that pays; --budget does too",
    )
    grid.add_argument("--sizes", type=int, nargs="+", metavar="N", help="training examples")
    grid.add_argument(
        "--noise",
        type=float,
        nargs="+",
        metavar="LEVEL",
        help="shares of labels changed, or of the target's variance, such as 0.2; 0 is added",
    )
    grid.add_argument(
        "--metric",
        action="append",
        metavar="NAME",
        help="accuracy, balanced_error, balanced_accuracy, auc, average_precision, f1, log_loss; "
        "mae, rmse, r2; or file.py:function. Repeatable; the first leads the report",
    )
    grid.add_argument(
        "--noise-model",
        metavar="FILE.py:FUNCTION",
        help="the noise to add, as a function (key, y, level) -> noisy labels",
    )
    grid.add_argument("--seeds", type=int, metavar="COUNT", help="independent repeats")
    grid.add_argument("--seed", type=int, default=0, help="decides every random draw")
    data.add_arguments(parser)
    running.add_arguments(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from ..reports.advising import Adviser
    from ..reports.assessment import Assessment, data_notes
    from ..reports.report import Report, bullets
    from ..reports.sweeps import plan_sweeps

    specs = list(dict.fromkeys(options.model or ["laplace"]))
    raw = [spec for spec in specs if options.raw and is_imported(spec)]
    if options.raw and not raw:
        raise ValueError("--raw is for a model of your own, as in --model pipeline.py:model.")
    if options.dry_run and options.budget is not None:
        raise ValueError("--budget chooses the work as it goes, so --dry-run has none to show.")
    task = data.load_task(options)
    models = {spec: load_model(spec, task) for spec in specs}
    grid = (options.sizes, options.noise, options.seeds, options.seed)
    metrics = options.metric and [
        load_function("--metric", spec) if is_imported(spec) else spec for spec in options.metric
    ]
    noise_model = options.noise_model and load_function("--noise-model", options.noise_model)
    sweeps = plan_sweeps(
        models, task, *grid, raw, metrics, noise_model, options.average_noise, options.budget
    )
    adviser = Adviser(task, options.error_rate, options.check)
    assessment = Assessment(
        sweeps, not options.no_remedy, options.out, None if options.no_advice else adviser
    )
    classes = f", {task.n_classes} classes" if task.n_classes else ""
    notes = data_notes(sweeps)
    print(bullets(f"Data: {task.name} ({task.kind}{classes})", notes), end="\n\n", flush=True)

    with running.session(options, options.out) as client:
        if options.dry_run:
            for preview in assessment.preview(client):
                print(preview, flush=True)
            return
        findings = assessment.run(client, options.budget)
    report = Report(findings, task, notes, _command(options, [each.profile for each in findings]))
    print(report, end="\n\n", flush=True)
    if options.out is None:
        print("Add --out DIR to keep the results, and get a report, figures and lists of rows.")
    else:
        print(f"Report: {report.save(options.out)}")


def _command(options: argparse.Namespace, profiles: "list[xr.Dataset]") -> str:
    """The command as it was typed, with the grid spelt out in case the defaults change."""
    words, profile = ["python", "-m", "tempered_jax", *_public_arguments(options)], profiles[0]
    if not options.average_noise and any("average_noise" in each.attrs for each in profiles):
        words.append("--average-noise")
    grid = {
        "sizes": profile["n"].values.tolist(),
        "noise": profile["noise"].values.tolist(),
        "seeds": [profile.sizes["seed"]],
    }
    for name, values in grid.items():
        if getattr(options, name) is None:
            words += [f"--{name}", *(str(value).removesuffix(".0") for value in values)]
    return shlex.join(words)


def _public_arguments(options: argparse.Namespace) -> Iterator[str]:
    """The arguments without the user's folders, or the scheduler and the budget."""
    texts = [value for name, value in data.table_options(options).items() if name != "test"]
    texts += [item for value in texts if isinstance(value, list) for item in value]
    words = iter(options.arguments)
    for word in words:
        flag, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        if flag.startswith(("--sc", "--bu")):  # argparse takes any unambiguous start of a flag
            if not equals:
                next(words, None)
        elif value in (*(options.model or ()), *(options.metric or ()), options.noise_model):
            yield flag + equals + public_text(value)
        elif value in texts or value == (public := public_path(value)):
            yield word
        else:  # a bare name could be taken for a data set's
            yield flag + equals + "./" * (public in tj.tasks.DATA_SETS) + public
