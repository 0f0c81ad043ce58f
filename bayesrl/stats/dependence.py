"""Whether values in some pools depend on the levels of a factor."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

# A factor matters if it is beyond this chance, and explains this share of what its pools leave.
_P, _EXPLAINED = 1e-5, 0.02


def codes_of(*columns: np.ndarray) -> np.ndarray:
    """Give a number to each combination of some columns of whole numbers from -1 up."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes = pd.factorize(codes * (int(column.max(initial=0)) + 2) + column + 1)[0]
    return codes


def surprise(values: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Take from each value the mean of its pool. Pools are numbered from 0."""
    gaps = values - (np.bincount(pool, values) / np.bincount(pool).clip(1))[pool]
    # The mean of equal values can differ from them by rounding.
    return np.where(np.isclose(gaps + values, values, rtol=1e-12, atol=0), 0, gaps)


def depends_on(values: np.ndarray, pool: np.ndarray, levels: np.ndarray) -> bool:
    """Test by analysis of variance whether the levels part the values within their pools."""
    pool, cells = codes_of(pool), codes_of(pool, levels)
    between, within = (
        cells.max(initial=0) - pool.max(initial=0),
        len(values) - cells.max(initial=0) - 1,
    )
    total, left = ((surprise(values, x) ** 2).sum() for x in (pool, cells))
    if min(between, within, total) <= 0:
        return False
    noise = max(left, 1e-12 * total) / within
    explained = (total - left - between * noise) / total
    return bool(
        explained > _EXPLAINED and fdtrc(between, within, (total - left) / between / noise) < _P
    )
