"""One Gaussian surrogate for each subject's likelihood, curved as its Fisher information is.

Transport moves lose least with the likelihood's mean curvature, which for a bent ridge is far above
what the spread of draws suggests. The sum of squared scores over trials gives it from a few draws
(Berndt, Hall, Hall & Hausman 1974), and is exactly zero for a parameter that no choice depends on.
"""

import numpy as np

from bayesrl.inference.sampler.marginal import Target
from bayesrl.inference.sampler.surrogates import Surrogate
from bayesrl.jit import thread_map

# Draws averaged over; fewer where a subject's scores would outgrow this many numbers.
_DRAWS, _MOST_SCORES = 16, 2**21
# Half of a difference, on the probit scale. Wide, to give a slope to a likelihood with steps.
_WIDTH = 0.05


def information_surrogates(target: Target, effects: np.ndarray) -> Surrogate:
    """Fit a surrogate for each subject at some of their ``effects[draw, subject, effect]``."""
    n, likelihood = effects.shape[2], target.likelihood
    surrogate = Surrogate(np.zeros((target.n_subjects, n, n)), np.zeros((target.n_subjects, n)))
    steps = _WIDTH * np.stack([np.eye(n), -np.eye(n)])
    longest = int(np.diff(likelihood.trials.bounds).max())
    count = int(np.clip(_MOST_SCORES // (longest * n), 1, min(_DRAWS, len(effects))))
    draws = effects[np.linspace(0, len(effects) - 1, count, dtype=int)]

    def fit(subjects: np.ndarray) -> None:
        for s in subjects.tolist():
            points = (steps[:, None] + draws[:, s, None]).reshape(-1, n)
            terms = likelihood.pointwise(s, points).reshape(-1, 2, count, n)
            terms[~np.isfinite(terms)] = 0
            scores = (terms[:, 0] - terms[:, 1]).reshape(-1, n) / (2 * _WIDTH)
            surrogate.precision[s] = scores.T @ scores / count
            surrogate.shift[s] = scores.sum(axis=0) / count

    if target.n_varying:
        thread_map(fit, np.array_split(np.arange(target.n_subjects), 8), target.cores)
    surrogate.shift[:] += np.matvec(surrogate.precision, draws.mean(axis=0))
    return surrogate
