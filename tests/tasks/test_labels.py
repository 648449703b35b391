import numpy as np
import pytest

from tempered_jax.tasks.labels import infer_kind

RNG = np.random.default_rng(0)
CLASSES = {
    "text": np.array(["cat", "dog", "emu"]),
    "bytes": np.array([b"cat", b"dog"]),
    "objects": np.array(["cat", "dog"], dtype=object),
    "booleans": np.array([True, False]),
    "digits": np.arange(200) % 10,
    "signs as floats": np.resize([-1.0, 1.0], 50),
    "one rare class": np.array([0] * 999 + [1]),
    "a hundred balanced classes": np.arange(5000) % 100,
    "a gap among classes": np.array([0, 1, np.nan, 1, 0]),
}
MEASUREMENTS = {
    "reals": RNG.normal(size=100),
    "half stars": np.arange(200) % 10 / 2,
    "ages": RNG.integers(18, 90, 5000),
    "counts": RNG.poisson(12, 100_000).clip(1, 25),
    "a few prices, all different": np.array([100, 250, 175, 320]),
    "row numbers": np.arange(500),
    "dates": np.arange(3).astype("datetime64[D]"),
    "nothing": np.array([]),
}


@pytest.mark.parametrize("case", CLASSES)
def test_classes_are_recognised(case):
    assert infer_kind(CLASSES[case]) == "classification"


@pytest.mark.parametrize("case", MEASUREMENTS)
def test_measurements_are_recognised(case):
    assert infer_kind(MEASUREMENTS[case]) == "regression"


@pytest.mark.parametrize("rows", [300, 20_000])
@pytest.mark.parametrize("mean", [0.8, 2, 6])
@pytest.mark.parametrize("law", ["Poisson", "overdispersed", "zero-inflated"])
def test_counts_are_a_quantity(law, mean, rows):
    rng = np.random.default_rng(5)
    factors = {
        "Poisson": np.ones(rows),
        "overdispersed": rng.gamma(2, 0.5, rows),
        "zero-inflated": 1.5 * (rng.random(rows) < 0.6),
    }
    assert infer_kind(rng.poisson(mean * factors[law])) == "regression"


@pytest.mark.parametrize(
    ("first", "counts"),
    [
        (1, [2118, 2833, 358, 27, 95, 174, 205]),  # forest cover types
        (3, [20, 163, 1457, 2198, 880, 175, 5]),  # wine grades
        (0, [900, 30, 500, 480, 3]),
        (0, [700, 200, 60, 40]),
        (0, [100] * 9 + [2]),
        (0, [5000, 2997, 1796, 1077, 645, 387, 232, 139, 83, 50]),  # long-tailed CIFAR-10
    ],
)
def test_unbalanced_codes_are_classes(first, counts):
    assert infer_kind(first + np.repeat(np.arange(len(counts)), counts)) == "classification"


@pytest.mark.parametrize(
    ("name", "counts", "kind"),
    [
        ("claim type", [500, 200, 60, 9, 2], "classification"),
        ("claims", [500, 200, 100], "regression"),
        ("n class", [500, 200, 100], "regression"),
        ("claims", [500, 200], "classification"),
        ("label", [900] + [20] * 40, "classification"),
    ],
)
def test_a_name_settles_it(name, counts, kind):
    assert infer_kind(np.repeat(np.arange(len(counts)), counts), name) == kind
