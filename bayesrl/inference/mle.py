"""Maximum-likelihood fits, subject by subject."""

from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data.read import read_trials
from bayesrl.engine.kernel import Kernel
from bayesrl.engine.likelihood import check_fittable
from bayesrl.inference.optimiser import Problem, search, search_plan, values_at
from bayesrl.jit import thread_map
from bayesrl.modeling.registry import ModelLike, get_model


def fit_mle(trials: Any, model: ModelLike, *, cores: int | None = None) -> pd.DataFrame:
    """Find each subject's best-fitting parameters within their ranges.

    Parameters
    ----------
    trials : Trials, DataFrame or path
    model : str, Rule or Model
    cores : int, optional
        All by default.

    Returns
    -------
    DataFrame
        A row a subject: the parameters; ``nll``, the negative log-likelihood; ``aic``; ``bic``,
        whose n is ``n_choices``, the choices actually made; and ``on_bound``, true where an
        estimate is at an end of its range. ``attrs["model"]`` states the settings used.
    """
    kernel = Kernel(read_trials(trials), get_model(model))
    check_fittable(kernel)
    free, subjects = kernel.model.free, kernel.trials.subjects
    lower, upper = np.array([p.lower for p in free]), np.array([p.upper for p in free])
    bound = kernel.bind()

    def solve(subject: int) -> np.ndarray:
        if not free:
            return -kernel.total(subject, np.empty((1, 0)))
        problem = Problem(bound, subject, lower, upper)
        angles, nll = search(problem, search_plan(len(free), not kernel.program.greedy))
        return np.append(values_at(problem, angles[None]), nll)

    found = np.array(thread_map(solve, range(len(subjects)), cores))
    table = pd.DataFrame(found, subjects, [*(p.name for p in free), "nll"])
    n_choices = kernel.trials.n_choices
    table["aic"] = 2 * table["nll"] + 2 * len(free)
    table["bic"] = 2 * table["nll"] + len(free) * np.log(np.maximum(n_choices, 1))
    table["n_choices"] = n_choices
    share = (found[:, :-1] - lower) / (upper - lower)
    table["on_bound"] = (np.minimum(share, 1 - share) < 1e-9).any(axis=1)
    table.attrs["model"] = str(kernel.model)
    return table
