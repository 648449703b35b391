"""Figure 8: an MLP fits benignly at first, and is tempered in the end."""

from matplotlib.figure import Figure

import tempered_jax as tj
from tempered_jax import kernels, procedures, tasks

from .harness import (
    Claim,
    Experiment,
    Results,
    Settings,
    Sweep,
    Work,
    claims,
    doubling,
    drawing,
    main,
)

STYLES = {"finite": "-", "infinite": "--"}


def work(s: Settings) -> Work:
    task = tasks.sphere(s.dim, target=1.0, test_size=s.test_size)
    finite = procedures.stax_mlp(s.width, s.depth, time=s.time, learning_rate=s.learning_rate)
    infinite = procedures.gradient_flow(kernels.relu_ntk(s.depth), s.infinite_time)
    # At a fixed width the cost can rise with n, so this one widens.
    widening = procedures.mlp(lambda n: 8 * n**0.5, 3)
    return {
        "finite": Sweep(finite, task, s.sizes, [1.0], s.seeds, curves=True),
        "infinite": Sweep(
            infinite, task, sorted({*s.sizes, *s.infinite_sizes}), [1.0], s.seeds, curves=True
        ),
        "widening": Sweep(widening, tasks.sphere(9), s.widening_sizes, [1.0], 2 * s.seeds),
    }


def draw(results: Results, s: Settings) -> Figure:
    figure, (train, test) = drawing.panels(1, 2)
    for name, style in STYLES.items():
        means = (
            results[name][["train_risk", "test_risk"]]
            .sel(noise=1, time=slice(0.1, None))
            .mean("seed")
        )
        for n, colour in zip(s.sizes, tj.reports.ordered_colours(len(s.sizes)), strict=True):
            curve = means.sel(n=n).dropna("time")
            label = f"n = {n:,}" if name == "finite" else None
            train.plot(curve["time"], curve["train_risk"], style, color=colour, label=label)
            test.plot(
                curve["time"], 1 + curve["test_risk"], style, color=colour
            )  # noisy test labels
        train.plot(
            [],
            [],
            style,
            color=drawing.KEY,
            label=f"{s.depth}×{s.width}" if name == "finite" else "infinitely wide",
        )
    for ax, part in ((train, "Training"), (test, "Test")):
        ax.axhline(1, linestyle=":", color=drawing.KEY, linewidth=1, label="Bayes risk")
        ax.set(
            xscale="log",
            xlabel="Time, t = learning rate × epochs",
            ylabel=f"{part} mean squared error",
        )
    train.legend(frameon=False, fontsize="small")
    return figure


def check(results: Results, s: Settings) -> list[Claim]:
    risk = claims.largest(results["finite"])["test_risk"].sel(noise=1)
    # The best of all times could never be worse than the last, so only the first tenth counts.
    early = risk.sel(time=slice(None, risk["time"].values[-1] / 10))
    best = early.sel(time=early.mean("seed").idxmin("time"))
    end = {f"the {name} network": results[name].isel(time=-1) for name in STYLES}
    end["an MLP of width 8√n on S⁹, trained by Adam,"] = results["widening"]
    return [
        Claim(
            f"Early on (t = {best['time'].item():g}), the excess risk is under 0.1.",
            claims.within(best, high=0.1),
        ),
        Claim(
            "Training on from there raises the test risk.",
            claims.within(risk.isel(time=-1) - best, low=0),
        ),
        *(
            Claim(
                f"In the end {name} is tempered.",
                claims.if_interpolating(end[name], claims.regime(end[name], "tempered")),
            )
            for name in end
        ),
    ]


EXPERIMENT = Experiment(
    "figure8",
    "Training and test risk of an MLP over time",
    paper={
        "width": 512,
        "depth": 4,
        "dim": 4,
        "sizes": doubling(32, 1024),
        "infinite_sizes": doubling(32, 2048),
        "widening_sizes": doubling(64, 1024),
        "seeds": 5,
        "test_size": 2000,
        "learning_rate": 1.0,
        "time": 3e4,
        "infinite_time": 1e6,
    },
    laptop={"width": 256, "sizes": doubling(32, 512), "time": 12_000.0},
    smoke={
        "width": 8,
        "depth": 1,
        "sizes": [8],
        "infinite_sizes": [8],
        "widening_sizes": [8],
        "seeds": 2,
        "test_size": 20,
        "time": 3.0,
        "infinite_time": 3.0,
    },
    work=work,
    draw=draw,
    claims=check,
)

if __name__ == "__main__":
    raise SystemExit(main(EXPERIMENT))
