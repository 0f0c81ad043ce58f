"""Which component of a mixture each subject follows."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from bayesrl.engine.mixed import MixedLikelihood, draw_components
from bayesrl.inference.hierarchy import Hierarchy
from bayesrl.inference.settings import Sampling
from bayesrl.stats.intervals import interval

# A subject who is less likely than this to follow a component has no estimate under it.
LEAST_MEMBERSHIP = 0.05


class Members:
    """Each subject's component at each of ``effects[draw, subject, effect]``, given their choices.

    The sampler sums components out, so they are drawn here. Under one model everyone follows it.
    """

    def __init__(self, hierarchy: Hierarchy, effects: np.ndarray, settings: Sampling) -> None:
        self.hierarchy, self.effects, self.settings = hierarchy, effects, settings

    @cached_property
    def _log_chances(self) -> np.ndarray:
        likelihood = self.hierarchy.likelihood() if self.hierarchy.model.shares else None
        if not isinstance(likelihood, MixedLikelihood):
            return np.zeros((*self.effects.shape[:2], 1))
        joint = likelihood.joint(self.effects.swapaxes(0, 1), self.settings.cores)
        return log_softmax(joint.swapaxes(0, 1), axis=-1)

    @property
    def probability(self) -> np.ndarray:
        """[subject, component]."""
        return np.exp(self._log_chances).mean(axis=0)

    @cached_property
    def _drawn(self) -> np.ndarray:
        return draw_components(self._log_chances, np.random.default_rng([self.settings.seed, 4]))

    def assigned(self, draws: np.ndarray | slice) -> np.ndarray:
        """Give the effects at some draws, with all of a subject's weight on their component."""
        if not (weights := self.hierarchy.share_effects):
            return self.effects[draws]
        effects = self.effects[draws].copy()
        effects[..., weights] = self._drawn[draws]
        return effects

    def describe(self, values: np.ndarray, parameters: Iterable[str]) -> np.ndarray:
        """Give [subject, mean or SD or end of the interval] of ``values[draw, subject]``.

        If the parameters are one component's, only the draws in which the subject follows it count.
        """
        model = self.hierarchy.model
        owners = {model.origins[name].model for name in parameters if name in model.origins}
        counted = np.ones(values.shape, bool)
        if model.shares and len(owners) == 1:
            counted = self._drawn[..., model.components.index(owners.pop())] == 0
        table = np.full((values.shape[1], 4), np.nan)
        for s in np.flatnonzero(counted.mean(axis=0) >= LEAST_MEMBERSHIP):
            own = values[counted[:, s], s]
            table[s] = own.mean(), own.std(ddof=1), *interval(own)
        return table
