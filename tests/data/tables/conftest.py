import jax
import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def houses():
    """Sixty rows with a column of every kind."""
    generator, rows = np.random.default_rng(0), 60
    frame = pd.DataFrame(
        {
            "id": np.arange(1, rows + 1),
            "area": generator.uniform(20, 200, rows).round(2),
            "rooms": generator.integers(1, 6, rows),
            "town": generator.choice(["Málaga", "Zürich", "Oslo"], rows),
            "sold": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(generator.integers(0, 900, rows), "D"),
            "slope": generator.uniform(-1, 1, rows).round(3),
            "price": generator.uniform(900, 90_000, rows).round(1),
        }
    )
    frame.loc[3, "area"] = np.nan
    return frame


@pytest.fixture
def rng():
    return np.random.default_rng(11)


@pytest.fixture
def sides():
    """Gives the rows of a task's frame that a seed trains on, and those that it tests on."""

    def sides(task, seed=0):
        draw = task.row_numbers.draw(jax.random.key(seed), task.max_size)
        return task.frame.iloc[draw.x[:, 0]], task.frame.iloc[draw.x_test[:, 0]]

    return sides
