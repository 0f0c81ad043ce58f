"""Episode labels that come back: a fresh start each time, or one problem taken up again."""

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.people import Labels, person_codes
from bayesrl.data.reading.reader import Reader
from bayesrl.data.trials import changes
from bayesrl.errors import DataError
from bayesrl.wording import listing

# Blocks may alternate between a few kinds. A label that comes back more often than this, or for
# fewer trials at a time, is more likely a condition that is interleaved with the others.
_MOST_STRETCHES, _FEWEST_TRIALS = 4, 5


def settle_returning_episodes(
    reader: Reader, labels: Labels, order: np.ndarray | slice
) -> np.ndarray | slice:
    """Return the order of play, with each episode's rows together if it is said to continue."""
    if "episode" not in labels:
        return order
    key = cells.joint(person_codes(labels), labels["episode"].codes)[order]
    starts, n_labels = np.flatnonzero(changes(key)), cells.n_distinct(key)
    if len(starts) == n_labels:
        return order
    answer, name = reader.layout.episodes, listing(reader.roles.get("episode", ["the episode"]))
    if answer == "continue":
        reader.note(f"Each value of {name} is learnt apart, and carries on when it comes back.")
        return np.arange(len(key))[order][np.argsort(pd.factorize(key)[0], kind="stable")]
    again_and_again = np.bincount(key[starts]).max() > 2
    brief = again_and_again and np.median(np.diff(starts, append=len(key))) < _FEWEST_TRIALS
    if answer is None and (brief or len(starts) > _MOST_STRETCHES * n_labels):
        raise DataError(
            f"{reader.rows}: the values of {name} keep coming back, which would make "
            f"{len(starts):,} episodes of {len(key):,} trials. If each value is a problem "
            'that carries on when it comes back, set episodes = "continue". If learning starts '
            'afresh at every switch, set episodes = "new_episode". If it never does, set '
            'columns.episode = "".'
        )
    reader.note(f"Learning starts afresh whenever {name} changes, also to an earlier value.")
    return order
