"""Shaping the subjects' proposals and the group's moves from earlier draws."""

import numpy as np

from bayesrl.engine.kernel import Kernel
from bayesrl.inference.hierarchy import Draws, Hierarchy
from bayesrl.inference.population import Population
from bayesrl.inference.sampler.frames import residuals
from bayesrl.inference.sampler.mixtures import fit_mixtures
from bayesrl.inference.sampler.sites import fit_sites, no_sites
from bayesrl.inference.sampler.state import JOINT, SLICE, SWEEP, Moves, Proposals, Tuning

_HISTORY = 400
# A weaker correlation between group terms is as likely to be a short window's noise.
_STRONG = 0.5
# The posterior SD of a log group SD up to which one typical group suits every queue.
_STEADY = 0.15


def first_tuning(hierarchy: Hierarchy, rng: np.random.Generator) -> Tuning:
    """Propose broadly and leave the group where it is, so that subjects find their modes first."""
    n_subjects, n = hierarchy.trials.n_subjects, hierarchy.n_varying
    points = rng.normal(0, 1.3, (1, _HISTORY, n))
    one = fit_mixtures(points, 1)
    proposals = Proposals(
        sites=no_sites(n_subjects, n),
        mixtures=type(one)(*(np.repeat(part, n_subjects, axis=0) for part in one)),
        history=np.repeat(points, n_subjects, axis=0),
        rate=np.tile([0.5, 0.15 * n], (n_subjects, 1)) * (n > 0),
    )
    shift, stretch = _curves(hierarchy, 0.3 * np.eye(len(hierarchy.terms)))
    return Tuning(
        proposals,
        Moves(shift, stretch, np.zeros(shift.shape[1]), np.zeros((len(shift), 3)), 1.0, 0.0),
        thin=1.0,
    )


class Tuner:
    """Tunes from one window of draws, pooled over chains.

    Attributes
    ----------
    residuals : ndarray
        [chain, draw, subject, varying effect], of every ``skip``-th draw.
    funnels : ndarray
        [term]: from 0 to 0.8, by how widely its parameter's SD among subjects ranges.
    least_thin : float
        The fewest sweeps a draw.
    """

    def __init__(
        self,
        hierarchy: Hierarchy,
        kernel: Kernel,
        population: Population,
        window: Draws,
        cores: int | None,
    ) -> None:
        self.hierarchy, self.window, self.cores = hierarchy, window, cores
        self.centring, self.funnels = _centring(hierarchy, population), _funnels(hierarchy, window)
        # Each further effect hides more minor modes, which only the group's proposals find.
        self.least_thin = 4 / SWEEP * min(max(hierarchy.n_varying - 1, 1), 3) ** 1.5
        # A long window is thinned, so that tuning's cost does not grow with it.
        self.skip = max(1, window.group[..., 0].size // 1000)
        group, effects = (x[:, :: self.skip] for x in (window.group, window.effects))
        flat = [np.array(x.reshape(-1, *x.shape[2:]), order="C") for x in (group, effects)]
        self.sites = fit_sites(kernel, flat[1], hierarchy.n_varying, cores)
        found = residuals(population, self.sites, flat[0], flat[1], cores)
        self.residuals = found.reshape(*group.shape[:2], *found.shape[1:])

    def reshape(self) -> Tuning:
        """Refit the proposals, and give everything the same modest effort."""
        n = self.hierarchy.n_varying
        rate = np.tile([0.1, 0.1 * n], (len(self.sites.shift), 1)) * (n > 0)
        moves = self.moves()
        moves.rate[:, JOINT] = np.where(moves.rate[:, SLICE] > 0, 0.2, 1.0)
        return Tuning(self.proposals(rate), moves, self.least_thin)

    def proposals(self, rate: np.ndarray) -> Proposals:
        """Fit each subject's proposals, to be used at these rates."""
        n_subjects, n = self.sites.shift.shape
        points = self.residuals.reshape(np.prod(self.residuals.shape[:2]), n_subjects, n)
        picks = np.linspace(0, len(points) - 1, min(len(points), _HISTORY * max(1, n // 2)))
        history = np.ascontiguousarray(points[picks.astype(int)].swapaxes(0, 1))
        mixtures = fit_mixtures(history, self.cores)
        return Proposals(self.sites, mixtures, history, rate)

    def moves(self) -> Moves:
        """Lay out the group's moves, with no joint ones yet."""
        hierarchy = self.hierarchy
        draws = self.window.group.reshape(-1, len(hierarchy.terms))
        pinned = _pinned(hierarchy)
        shift, stretch = _curves(hierarchy, _directions(draws, pinned))
        free = ~((shift != 0) | (stretch != 0))[:, pinned].any(axis=1)
        reflect = 0.5 * (free & ~stretch.any(axis=1))
        rate = np.column_stack([free - reflect, reflect, np.zeros(len(free))])
        following = float(self.funnels.max(initial=0))
        return Moves(shift, stretch, draws.mean(axis=0), rate, following, self.centring)


def _funnels(hierarchy: Hierarchy, window: Draws) -> np.ndarray:
    spread = window.group.std(axis=(0, 1)).tolist()
    widest: dict[str, float] = {}
    for effect in hierarchy.effects[: hierarchy.n_varying]:
        widest[effect.parameter] = max(widest.get(effect.parameter, 0), spread[effect.sigma])
    spreads = np.array([widest.get(term.parameter, 0) for term in hierarchy.terms])
    return np.clip(2 * (spreads - _STEADY), 0, 0.8)


def _centring(hierarchy: Hierarchy, population: Population) -> float:
    """Let centred moves cost no more than the queue does, by rough nanoseconds for each."""
    design, trials = population.design, hierarchy.trials
    density = 60 + 2 * design.size + 10 * len(design) * hierarchy.n_varying
    queue = 700 * trials.n_subjects + 5 * len(trials)
    return min(1.0, queue / (SWEEP * 8 * len(hierarchy.terms) * density))


def _pinned(hierarchy: Hierarchy) -> np.ndarray:
    """Mark the coefficients of effects that subjects do not vary in; no centred move can act."""
    pinned = hierarchy.design[:, hierarchy.n_varying :].any(axis=(0, 1))
    return np.pad(pinned, (0, len(hierarchy.terms) - len(pinned)))


def _directions(draws: np.ndarray, pinned: np.ndarray) -> np.ndarray:
    """Give each term a step of one standard deviation, which takes correlated later terms along."""
    left, shift = draws - draws.mean(axis=0), np.zeros((len(pinned), len(pinned)))
    for j in np.argsort(~pinned, kind="stable"):
        spread = left.std(axis=0) + 1e-4
        correlation = (left * left[:, [j]]).mean(axis=0) / (spread * spread[j])
        shift[j] = np.where(abs(correlation) > _STRONG, correlation * spread, 0)
        shift[j, j] = spread[j]
        left = left - np.outer(left[:, j] / spread[j], shift[j])
    return shift


def _curves(hierarchy: Hierarchy, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay out the group moves' shifts and stretches."""
    terms = hierarchy.terms
    # A standard deviation of coefficients also moves together with them.
    scales = sorted({term.scaled_by for term in terms if term.scaled_by is not None})
    together = [[shift[j, j] * (term.scaled_by == j) for term in terms] for j in scales]
    return np.vstack([shift, shift[scales]]), np.vstack([np.zeros_like(shift), *together])
