"""Write the gallery page from the folders of finished runs."""

import argparse
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from . import NAMES
from .harness.runs import SUMMARY

_INTRODUCTION = """# Gallery

The paper's figures as this code produced them, and then the results of related papers, each under
its first author's name. [experiments.md](experiments.md) explains the scales and the checks, and
discusses what did not hold. Times are those of the sweeps themselves, and "cpu"
is {hardware}. Brackets hold 90% intervals over seeds.

Only MNIST was used whole. The other image sets are small samples, whose sizes are given, so their
errors cannot be compared with published ones. The data is by LeCun, Cortes and Burges (MNIST),
Krizhevsky (CIFAR-10), Netzer et al. (SVHN) and Darlow et al. (CINIC-10).

Each run names its version. Versions differ in their random draws, so their figures agree only
statistically. The Wide ResNet of 0.1.0 has another shortcut and initialisation than today's.
The regimes of Figures 2, 7 and 11 come from fixed thresholds, not from the model.
`python -m experiments.gallery` writes a section from each folder that it is given, and keeps the
others.
"""
_WIDEST = 1600  # pixels


def section(summary: dict[str, Any], picture: str) -> Iterator[str]:
    name = summary["name"].replace("figure", "figure ").replace("table", "table ").capitalize()
    yield f"## {name}, {summary['scale']} scale\n"
    yield f"{summary['title']}.\n\n![{summary['title']}]({picture})\n"
    if summary.get("source"):
        yield f"{summary['source']}\n"
    data = "; ".join(summary["data"]) or "synthetic"
    minutes = summary["seconds"] / 60
    where = f"on {summary['device']}, in version {summary['version']}"
    yield f"`{summary['command']}` took {minutes:.1f} minutes {where}."
    settings = "; ".join(f"{key} {_brief(value)}" for key, value in summary["settings"].items())
    yield f"Data: {data}. Settings: {settings}.\n"
    if summary["table"]:
        yield f"```text\n{summary['table']}\n```\n"
    yield "| Claim | Outcome | Figures |\n|---|---|---|"
    for claim in summary["claims"]:
        figures = claim["figures"].replace("\n", "<br>")
        yield f"| {claim['claim']} | **{claim['outcome']}** | {figures} |"
    yield ""


def _brief(value: Any) -> str:
    if not isinstance(value, list):
        return str(value)
    return f"{value[0]} to {value[-1]}" if len(value) > 3 else ", ".join(map(str, value))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m experiments.gallery", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR")
    parser.add_argument("--hardware", required=True, help='what "cpu" stands for')
    parser.add_argument("--docs", type=Path, default=Path("docs"), help="where the page goes")
    options = parser.parse_args(arguments)

    page = options.docs / "gallery.md"
    kept = re.split("^(?=## )", page.read_text("utf-8"), flags=re.M)[1:] if page.exists() else []
    sections = {text.partition("\n")[0]: text.strip() for text in kept}
    (options.docs / "gallery").mkdir(parents=True, exist_ok=True)
    for folder in options.folders:
        summary = json.loads((folder / SUMMARY).read_text("utf-8"))
        picture = f"gallery/{summary['name']}-{summary['scale']}.png"
        with Image.open(folder / f"{summary['name']}.png") as image:
            image.thumbnail((_WIDEST, _WIDEST), Image.Resampling.LANCZOS)
            image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(
                options.docs / picture, optimize=True
            )
        text = "\n".join(section(summary, picture))
        sections[text.partition("\n")[0]] = text.strip()
    order = sorted(
        sections, key=lambda heading: NAMES.index(re.sub(r"[# ]|,.*", "", heading).lower())
    )
    introduction = _INTRODUCTION.format(hardware=options.hardware).strip()
    page.write_text("\n\n".join([introduction, *map(sections.__getitem__, order)]) + "\n", "utf-8")


if __name__ == "__main__":
    main()
