"""Checks on the samples and counts that the Bayes factor tests take."""

import numpy as np
from numpy.typing import ArrayLike

from bayesrl.errors import BayesrlError

# Values that differ by less than this share of their size differ by rounding alone.
ROUNDING = 8 * float(np.finfo(float).eps)


def as_sample(values: ArrayLike, name: str, minimum: int) -> np.ndarray:
    """Return at least ``minimum`` finite numbers as an array, or say what is wrong with them."""
    try:
        sample = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise BayesrlError(f"`{name}` must hold only numbers: {error}") from error
    if sample.ndim != 1:
        raise BayesrlError(f"`{name}` must be one list of numbers, not of shape {sample.shape}.")
    if n_bad := np.count_nonzero(~np.isfinite(sample)):
        raise BayesrlError(
            f"`{name}` has {n_bad} missing (NaN) or infinite of its {sample.size} values. "
            "Remove them first, and in paired data their partners too."
        )
    if sample.size < minimum:
        raise BayesrlError(f"`{name}` needs at least {minimum} values, and has {sample.size}.")
    return sample


def as_pairs(
    first: ArrayLike, second: ArrayLike, names: tuple[str, str], minimum: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return two samples that pair up by position."""
    x, y = as_sample(first, names[0], minimum), as_sample(second, names[1], minimum)
    if x.size != y.size:
        raise BayesrlError(
            f"`{names[0]}` has {x.size} values and `{names[1]}` has {y.size}. Paired data need "
            "one of each for every subject, in the same order."
        )
    return x, y


def as_count(value: float, name: str, minimum: int) -> int:
    """Return a whole number of at least ``minimum``."""
    if not (value >= minimum and float(value).is_integer()):
        raise BayesrlError(f"`{name}` must be a whole number, {minimum} or more, not {value}.")
    return int(value)


def standardise(deviations: np.ndarray, size: float, what: str) -> tuple[np.ndarray, float]:
    """Scale deviations from a mean to unit length, and give the length that they had.

    ``size`` is the magnitude of the numbers that they came from, which sets the rounding error.
    """
    largest = np.abs(deviations).max()
    if largest <= ROUNDING * size:
        raise BayesrlError(
            f"There is no variance in {what}, so the test is undefined. "
            "Check that this is the right variable, or report the constant value itself."
        )
    length = float(largest * np.linalg.norm(deviations / largest))
    return deviations / length, length
