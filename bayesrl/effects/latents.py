"""What a fitted model holds on each trial, for use as regressors."""

import numpy as np
import pandas as pd

from bayesrl.arguments import checked_count
from bayesrl.engine.mixed import AnyLikelihood
from bayesrl.inference.results.fit import Fit
from bayesrl.jit import thread_map

_LABELS = (
    "experiment",
    "subject",
    "episode",
    "phase",
    "trial",
    "stage",
    "state",
    "offered",
    "choice",
)
# Draws are run this many at a time, which bounds memory and stays in the processor's cache.
_BATCH = 64


def latents(fit: Fit, draws: int = 500) -> pd.DataFrame:
    """Give each trial's values, choice probabilities and prediction error, on the real history.

    Parameters
    ----------
    fit : Fit
    draws : int
        How many posterior draws to average.

    Returns
    -------
    DataFrame
        A row a trial, in the input's order and under its position there. After the trial's labels
        and shown ``reward`` come the posterior ``_mean`` and ``_sd`` of:

        - ``chosen_value``, which is blank on a missed trial;
        - ``chosen_probability``, which is also blank on a forced one;
        - ``prediction_error``, which is also blank without feedback;
        - ``value_<option>``, before the choice;
        - ``probability_<option>``, which is blank where the option was not offered.

        Values and errors are on the model's scale, where rewards are divided by
        ``fit.model.reward_scale``. Under a mixture each draw has those of the component that the
        subject follows in it.
    """
    trials, likelihood = fit.trials, fit.hierarchy.likelihood()
    effects = fit.assigned(checked_count("draws", draws, lowest=2))

    found = np.concatenate(
        thread_map(
            lambda s: _moments(likelihood, s, effects[:, s]),
            range(trials.n_subjects),
            fit.settings.cores,
        )
    )
    n, rows = trials.n_options, np.arange(len(trials))
    made, shown = trials.choice[:, None] >= 0, ~np.isnan(trials.reward[:, None])
    quantities = {
        "chosen_value": np.where(made, found[rows, trials.choice], np.nan),
        "chosen_probability": np.where(
            trials.scored[:, None], found[rows, n + trials.choice], np.nan
        ),
        "prediction_error": np.where(shown, found[:, -1], np.nan),
    }
    names = [f"{kind}_{option}" for kind in ("value", "probability") for option in trials.options]
    quantities |= {name: found[:, i] for i, name in enumerate(names)}
    columns = [f"{name}_{moment}" for name in quantities for moment in ("mean", "sd")]
    numbers = pd.DataFrame(np.hstack(list(quantities.values())), trials.table.index, columns)
    labels = trials.table[[name for name in _LABELS if name in trials.table]]
    return pd.concat([labels.assign(reward=trials.reward), numbers], axis=1).sort_index(
        kind="stable"
    )


def _moments(likelihood: AnyLikelihood, subject: int, points: np.ndarray) -> np.ndarray:
    """Give [trial, field of `Likelihood.latents`, mean or SD] over the points."""
    # Sums are taken about one draw's values, so that a small SD is not lost to rounding.
    origin, count = likelihood.latents(subject, points[:1]), len(points)
    total, squares = np.zeros((2, *origin.shape[:2]))
    for first in range(0, count, _BATCH):
        values = likelihood.latents(subject, points[first : first + _BATCH])
        values -= origin
        total += np.einsum("tfp->tf", values)
        squares += np.einsum("tfp,tfp->tf", values, values)
    variance = (squares - total**2 / count).clip(0) / (count - 1)
    return np.stack([origin[..., 0] + total / count, np.sqrt(variance)], axis=2)
