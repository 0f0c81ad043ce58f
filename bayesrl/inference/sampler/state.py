"""What a chain holds, and what tuning gives it."""

from typing import NamedTuple

import numpy as np

from bayesrl.inference.hierarchy.population import Normal
from bayesrl.inference.sampler.pools import Pools
from bayesrl.inference.sampler.surrogates import Surrogate


class Geometry(NamedTuple):
    """The shape of the posterior, as far as it is known."""

    centre: np.ndarray  # [term]
    variance: np.ndarray  # [term]
    # Steps of one posterior SD, with standard deviations as they are and not as logs, whose tail
    # towards zero is too long for one step size. After a direction for each term come those in
    # which an SD of coefficients stretches them.
    shift: np.ndarray  # [direction, term]
    # The effects as they are standardised. Each follows those after it, so the ones whose SD the
    # direction changes come last.
    order: np.ndarray  # [direction, effect]
    is_log: np.ndarray  # [term]
    free: np.ndarray  # [direction]: 1 where pools can follow it, and otherwise 0
    # What subjects would say about a term if their values were known, as a precision: a constant,
    # and the leverage of each varying effect over its variance.
    information: np.ndarray  # [term]
    leverage: np.ndarray  # [varying effect, term]
    shared: np.ndarray  # [term]: whether the likelihood itself depends on it
    sliced: np.ndarray  # [term]: whether it belongs to a mixture's weights
    surrogate: Surrogate  # by which transport moves carry each subject


class Effort(NamedTuple):
    """How much work goes into a draw."""

    pace: float  # fillings of the pools a draw; below 1, a filling serves several draws
    transport: np.ndarray  # [direction]: transport moves a filling
    collision: float  # its mean over subjects; see `Pools`
    adapting: bool  # whether step sizes still change, which they may not while draws are kept


class Tally(NamedTuple):
    """Sums over a window of draws, which tuning reads."""

    updates: np.ndarray  # [1]: Hamiltonian updates
    collision: np.ndarray  # [1]: means over subjects; see `Pools`
    hamiltonian: np.ndarray  # [direction]: squared distances that they, or slices, moved
    transports: np.ndarray  # [direction]
    transported: np.ndarray  # [direction]: squared distances


class Chain(NamedTuple):
    """One chain's position and step sizes, and the pools that it is using."""

    group: np.ndarray  # [term]
    effects: np.ndarray  # [subject, effect]
    step: np.ndarray  # [1]: of the leapfrog
    spacing: np.ndarray  # [direction]: between the points of a transport move
    credit: np.ndarray  # [1]: the fillings that are due
    # [subject]: the updates for which one point has held their pool, now and at the longest
    held: np.ndarray
    longest: np.ndarray
    pools: Pools
    tether: np.ndarray  # [part, term]; see `tether.tie`
    normal: Normal  # scratch space
    pull: np.ndarray  # [stratum, varying effect], scratch space
    shares: np.ndarray  # [stratum, component], scratch space
    masses: np.ndarray  # [subject, component], scratch space
