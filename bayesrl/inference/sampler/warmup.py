"""Starting chains in the modes that were found, and tuning them in windows of draws."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bayesrl.inference.hierarchy import Draws
from bayesrl.inference.sampler.chains import Tuning, Walker, run
from bayesrl.inference.sampler.information import information_surrogates
from bayesrl.inference.sampler.jumps import Mode, nearest
from bayesrl.inference.sampler.marginal import Target
from bayesrl.inference.sampler.modes import covering, refitted
from bayesrl.inference.sampler.proposals import CLOSE, ROUGH, Care, fit_surrogates
from bayesrl.inference.sampler.search import Start
from bayesrl.inference.sampler.state import Geometry, Tally
from bayesrl.inference.sampler.tuning import (
    MOST_PACE,
    cheapest_effort,
    directions,
    even_effort,
    geometry_of,
    inefficiency,
    pool_sizes,
    tether_loss,
)
from bayesrl.progress import OnProgress

# Windows of tuning, in draws. They end once half chains agree to this ratio of SDs.
_WINDOWS, _AGREEMENT = (30, 60, 60, 100, 100, 100, 100), 1.25
# The fewest windows. Jumps need one more to empty minor modes. Slow directions need two more, since
# they look narrow in a short window, and so look fast.
_FEWEST, _FEWEST_WITH_JUMPS, _FEWEST_IF_SLOW = 2, 3, 4
# The first of this many parts of a window may still be on its way to the posterior.
_PARTS = 4


def tune(
    target: Target, start: Start, n_chains: int, rng: np.random.Generator, report: OnProgress
) -> tuple[list[Walker], Tuning]:
    """Start chains, and tune them in windows until they agree."""
    surrogates, modes, fitted = start
    window, walkers = Draws.joined([mode.examples for mode in modes]), []
    for c, stream in enumerate(rng.spawn(n_chains)):
        # The modes take turns, and chains in the same mode start far apart among its examples.
        examples = modes[c % len(modes)].examples
        draw = -1 - c * examples.group.shape[1] // n_chains
        walkers.append(Walker(target, examples.group[0, draw], examples.effects[0, draw], stream))
    surrogates = surrogates if fitted else fit_surrogates(target, window, ROUGH, rng, surrogates)
    points, geometry = (
        inefficiency(target, surrogates, window, rng),
        _geometry(target, window, modes),
    )
    # No jumps at first: most candidates turn out to be one mode once chains have had time to move.
    tuning = Tuning(surrogates, points, geometry, even_effort(geometry, pool_sizes(points)))
    for number, length in enumerate(_WINDOWS, start=1):
        window = run(walkers, [tuning] * n_chains, length, partial(report, "tuning"))
        fewest = _FEWEST_WITH_JUMPS if len(modes) > 1 else _FEWEST
        if tuning.effort.pace == MOST_PACE:
            fewest = _FEWEST_IF_SLOW
        last = number == len(_WINDOWS) or (number >= fewest and _agree(window.group))
        care = None if fitted else CLOSE if last else ROUGH
        settled = window.after(length // _PARTS)
        modes = refitted(target, tuning.surrogates, modes, settled, rng)
        tuning = retune(walkers, settled, modes, care, rng)
        if last:
            break
    return walkers, tuning


def retune(
    walkers: list[Walker],
    window: Draws,
    modes: Sequence[Mode],
    care: Care | None,
    rng: np.random.Generator,
) -> Tuning:
    """Fit a tuning to the walkers' draws, the modes of those, and the last window's tallies."""
    target, old = walkers[0].target, walkers[0].tuning
    spanning = covering(window, modes)
    surrogates = (
        fit_surrogates(target, spanning, care, rng, old.surrogates) if care else old.surrogates
    )
    points, geometry = (
        inefficiency(target, surrogates, spanning, rng),
        _geometry(target, window, modes),
    )
    tally = Tally(*(np.sum(x, axis=0) for x in zip(*(w.tally for w in walkers), strict=True)))
    points *= tether_loss(tally, points, old.blocks)
    effort = cheapest_effort(target, tally, old.geometry, geometry, pool_sizes(points))
    return Tuning(surrogates, points, geometry, effort, modes)


def _geometry(target: Target, window: Draws, modes: Sequence[Mode]) -> Geometry:
    group = np.concatenate(window.group)
    deviations, labels = target.hierarchy.unlogged(group), nearest(modes, group)
    for label in np.unique(labels):
        deviations[labels == label] -= deviations[labels == label].mean(axis=0)
    surrogate = information_surrogates(
        target, window.effects.reshape(-1, *window.effects.shape[2:])
    )
    spanning = np.concatenate(covering(window, modes).group)
    return geometry_of(target, spanning, directions(target, deviations), surrogate)


def _agree(group: np.ndarray) -> bool:
    """Tell whether half chains spread about as widely as all draws do."""
    halves = group.reshape(2 * len(group), -1, group.shape[2])
    return bool((group.var(axis=(0, 1)) < _AGREEMENT**2 * halves.var(axis=1).mean(axis=0)).all())
