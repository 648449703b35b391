"""Inputs as a matrix of numbers, by statistics of training rows alone."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .values import as_floats, is_text

MOST_CATEGORIES = 50


class Inputs(NamedTuple):
    """A table's input columns. Every split gives the same number of features, as batches need."""

    numbers: np.ndarray  # (rows, numeric columns), NaN where missing
    gapped: np.ndarray  # which of those columns have a missing cell
    categories: np.ndarray  # (rows, text columns), as codes
    width: int  # the most 0/1 columns that the categories can take

    @classmethod
    def of(cls, table: pd.DataFrame, training_rows: int) -> Self:
        """From a table whose rows after the first `training_rows` are a separate test set."""
        columns = [column for _, column in table.items()]
        numbers = [as_floats(column) for column in columns if not is_text(column)]
        codes = [pd.factorize(column)[0] for column in columns if is_text(column)]
        matrix = np.array(numbers, float).reshape(-1, len(table)).T
        return cls(
            matrix,
            np.isnan(matrix[:training_rows]).any(axis=0),
            np.array(codes, int).reshape(-1, len(table)).T,
            sum(min(len(np.unique(code[:training_rows])), MOST_CATEGORIES) for code in codes),
        )

    def encode(self, rows: np.ndarray, fitted_on: np.ndarray) -> np.ndarray:
        """Standardised numbers, then marks for missing ones, then a 0/1 column a category."""
        from sklearn.preprocessing import OneHotEncoder, StandardScaler

        parts = []
        if self.numbers.size:
            numbers, known = self.numbers[rows], self.numbers[fitted_on]
            # A column that does not vary in these rows has no scale, and nothing to teach.
            varies = np.fmax.reduce(known) > np.fmin.reduce(known)
            scaled = StandardScaler().fit(np.where(varies, known, 0)).transform(numbers)
            parts += [np.where(varies & ~np.isnan(numbers), scaled, 0)]
            parts += [np.isnan(numbers[:, self.gapped])]
        if self.categories.size:
            encoder = OneHotEncoder(
                handle_unknown="infrequent_if_exist",
                max_categories=MOST_CATEGORIES,
                sparse_output=False,
            )
            one_hot = encoder.fit(self.categories[fitted_on]).transform(self.categories[rows])
            parts += [np.pad(one_hot, ((0, 0), (0, self.width - one_hot.shape[1])))]
        return np.hstack(parts, dtype=float)
