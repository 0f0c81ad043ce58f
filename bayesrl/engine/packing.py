"""Packing trials for a loop: their integer codes, and the program that reads them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesrl.data.trials import Trials
from bayesrl.engine import dimensions as column
from bayesrl.engine.dimensions import Dimensions
from bayesrl.engine.program import Program
from bayesrl.engine.slots import Slots, share_slots
from bayesrl.engine.starts import first_offers
from bayesrl.engine.tables import tabulate
from bayesrl.modeling.expression import Leaf


class Packed(NamedTuple):
    """What a loop is compiled from, each trial's codes, and the offers that they point into."""

    program: Program
    dims: Dimensions
    codes: np.ndarray
    offers: np.ndarray


def pack(
    trials: Trials,
    program: Program,
    dims: Dimensions,
    reals: np.ndarray,
    *,
    every_option: bool,
    known_rewards: bool,
) -> Packed:
    """Lay out the trials so that the loop does no needless work.

    ``reals`` has each trial's row of reals. The flags are those of the `TrialLoop`.
    """
    columns: dict[Leaf, np.ndarray] = {("trial", "n_offered"): trials.n_offered}
    columns |= {("covariate", i): reals[:, 1 + i] for i in range(dims.n_covariates)}
    if known_rewards:
        columns["trial", "reward"] = reals[:, 0]
    program, sizes, table_codes = tabulate(program, trials, columns)
    # A forgone outcome can teach about an option before it is ever offered.
    slots = (
        None if every_option or dims.outcomes or program.needs_every_option else share_slots(trials)
    )
    codes = np.zeros((len(trials), column.N_CODES), dtype=np.int32)
    codes[:, column.NEW_EPISODE] = trials.new_episode
    codes[:, column.FEEDBACK] = ~np.isnan(trials.reward)
    codes[:, column.N_OFFERED] = trials.n_offered
    offers = _own_offers(trials, codes) if slots is None else _shared_offers(slots, codes)
    codes[:, column.STAGE] = trials.stage
    if trials.forced is not None:
        codes[:, column.FORCED] = trials.forced
    if program.start_varies:
        starts = np.flatnonzero(trials.new_episode)
        codes[starts, column.START_ROWS] = len(offers) + trials.n_options * np.arange(len(starts))
        offers = np.append(offers, first_offers(trials) - starts[:, None]).astype(np.int32)
    dims = replace(dims, shared_slots=slots is not None, table_sizes=sizes)
    return Packed(program, dims, np.hstack([codes, *table_codes]), offers)


def _own_offers(trials: Trials, codes: np.ndarray) -> np.ndarray:
    """List each distinct offer once, and fill in the codes that refer to options."""
    sizes = np.array([len(offer) for offer in trials.offered_sets])
    codes[:, column.CHOICE] = trials.choice
    codes[:, column.OFFER_START] = (np.cumsum(sizes) - sizes)[trials.offered_set]
    return np.concatenate(trials.offered_sets).astype(np.int32)


def _shared_offers(slots: Slots, codes: np.ndarray) -> np.ndarray:
    """List each trial's offer and then its arrivals, and fill in the codes that refer to slots."""
    listed = np.hstack([slots.offered, slots.arriving])
    sizes = (listed >= 0).sum(axis=1)
    codes[:, column.CHOICE] = slots.choice
    codes[:, column.OFFER_START] = np.cumsum(sizes) - sizes
    codes[:, column.N_ARRIVING] = sizes - codes[:, column.N_OFFERED]
    codes[:, column.N_SLOTS] = slots.used
    return listed[listed >= 0]
