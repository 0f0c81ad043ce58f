"""A hierarchy's marginal likelihood, by bridge sampling over the group alone.

Subjects are integrated out in pools. That adds noise but no bias: with the pools counted among the
sampled quantities, it is plain bridge sampling (Meng & Wong 1996, Statistica Sinica 6, 831-860).
"""

import numpy as np
from scipy.special import logsumexp

from bayesrl.inference.hierarchy import Draws
from bayesrl.inference.sampler.jumps import precise_blocks
from bayesrl.inference.sampler.marginal import Target
from bayesrl.inference.sampler.modes import modes_of
from bayesrl.inference.sampler.surrogates import Surrogates
from bayesrl.inference.sampler.tuning import inefficiency
from bayesrl.stats.bridge import bridge

# Points at each end of the bridge, and the variance of the log posterior's estimate at each.
# Together they give a standard error near 0.1, unless there are very many subjects or terms.
_POINTS, _NOISE = 300, 2.0


def log_evidence(
    target: Target, surrogates: Surrogates, draws: Draws, rng: np.random.Generator
) -> tuple[float, float]:
    """Give the log marginal likelihood, less a constant set by the priors, and its error."""
    # The proposal is fitted to other draws than those bridged to it, which it would flatter.
    half = draws.group.shape[1] // 2
    modes = modes_of(target.hierarchy, Draws(draws.group[:, :half], draws.effects[:, :half]))
    late = draws.after(half).thinned(_POINTS)
    counts = rng.multinomial(_POINTS, [mode.share for mode in modes])
    proposed = np.vstack([mode.draw(n, rng) for mode, n in zip(modes, counts, strict=True)])
    blocks = precise_blocks(inefficiency(target, surrogates, draws, rng), _NOISE)

    def log_ratio(group: np.ndarray, effects: np.ndarray | None = None) -> np.ndarray:
        posterior = target.log_density(
            group, target.integrate(surrogates, blocks, group, rng, effects)
        )
        return posterior - logsumexp(
            [m.log_density(group) + np.log(m.share) for m in modes], axis=0
        )

    return bridge(log_ratio(late.group[0], late.effects[0]), log_ratio(proposed))
