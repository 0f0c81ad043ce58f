"""Gaussian stand-ins for a subject's likelihood, and the posteriors that they give under a group.

A *surrogate* is ``exp(log_height + shift · u − u · precision · u / 2)``, as in expectation
propagation (Minka 2001). It does not depend on the group, and its product with any group's
distribution is Gaussian. A poor surrogate costs speed, never correctness.

The functions work on 8 such products at once, one in each lane.
"""

from typing import Any, NamedTuple

import numpy as np

from bayesrl.engine.lanes import load, maximum, spread, sqrt, store
from bayesrl.engine.trial_loop import LANES
from bayesrl.jit import compiled_helper

# A subject's surrogates: a mixture, one for their whole posterior, and a flat one.
N_FITTED, OVERALL, FLAT = LANES - 2, LANES - 2, LANES - 1
# Keeps a pivot positive that rounding has taken to zero.
_LEAST_PIVOT = 1e-30


class Surrogate(NamedTuple):
    """One surrogate for each subject, of no particular height."""

    precision: np.ndarray  # [subject, effect, effect]
    shift: np.ndarray  # [subject, effect]


class Surrogates(NamedTuple):
    """Every subject's surrogates for proposals."""

    precision: np.ndarray  # [subject, varying effect, varying effect, surrogate]
    shift: np.ndarray  # [subject, varying effect, surrogate]
    log_height: np.ndarray  # [subject, surrogate]


def flat_surrogates(n_subjects: int, n: int) -> Surrogates:
    """Give the surrogates of subjects about whom nothing is known yet."""
    return Surrogates(*(np.zeros((n_subjects, *shape, LANES)) for shape in ((n, n), (n,), ())))


@compiled_helper
def condition(
    root: np.ndarray, centre: np.ndarray, precision: np.ndarray, mean: np.ndarray
) -> tuple[Any, Any]:
    """Multiply surrogates by the normal distributions of this ``precision`` and ``mean``, in place.

    ``root`` and ``centre`` come in as the surrogates' precision and shift. They leave such that
    ``rootᵀ (u − mean) − centre`` is standard normal under the product. Returns the determinant of
    ``root``, and the log of the product's peak, for a surrogate of log height 0.
    """
    n, determinant, peak = len(root), spread(1.0), spread(0.0)
    for d in range(n):
        shift = pull = load(centre, d)
        for k in range(n):
            pull -= load(root, (d, k)) * load(mean, k)
        peak += (shift + pull) * load(mean, d)
        store(centre, d, pull)
    for d in range(n):
        pull, pivot = load(centre, d), load(root, (d, d)) + load(precision, (d, d))
        for k in range(d):
            entry = load(root, (d, k)) + load(precision, (d, k))
            for j in range(k):
                entry -= load(root, (d, j)) * load(root, (k, j))
            entry /= load(root, (k, k))
            store(root, (d, k), entry)
            pivot -= entry * entry
            pull -= entry * load(centre, k)
        pivot = sqrt(maximum(pivot, _LEAST_PIVOT))
        pull /= pivot
        store(root, (d, d), pivot)
        store(centre, d, pull)
        determinant *= pivot
        peak += pull * pull
    return determinant, 0.5 * peak


@compiled_helper
def unstandardise(root: np.ndarray, values: np.ndarray) -> None:
    """Solve ``rootᵀ x = values`` in place, which gives ``u − mean`` from ``centre + residual``."""
    for d in range(len(root) - 1, -1, -1):
        value = load(values, d)
        for k in range(d + 1, len(root)):
            value -= load(root, (k, d)) * load(values, k)
        store(values, d, value / load(root, (d, d)))
