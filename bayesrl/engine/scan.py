"""A model's likelihood as a PyTensor scan over trials, with all subjects side by side."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt

from bayesrl.engine.likelihood import Likelihood
from bayesrl.engine.program import settings_of
from bayesrl.engine.starts import first_offers
from bayesrl.engine.timing import LEAST_MASS, NODE, quadrature
from bayesrl.modeling.choice import TIE_TOLERANCE
from bayesrl.modeling.expression import REDUCTIONS, Expr, evaluate, leaves
from bayesrl.modeling.maths import where


def operate(shape: tuple[int, int], op: str, *args: Any) -> Any:
    """Apply a recorded operation to tensors; reductions need the shape [subject, option]."""
    if op == "where":
        return pt.switch(pt.neq(args[0], 0), *args[1:])
    if op in REDUCTIONS:
        quantity, met = (pt.zeros(shape) + x for x in args)
        if op == "sum":
            return pt.switch(pt.neq(met, 0), quantity, 0.0).sum(axis=-1, keepdims=True)
        if op == "product":
            return pt.exp(pt.log(pt.switch(pt.neq(met, 0), quantity, 1.0)).sum(-1, keepdims=True))
        # PyTensor's own max adds up the slopes of all that tie, so one of them is picked.
        candidates = pt.switch(pt.neq(met, 0), quantity, -np.inf)
        best = pt.eq(candidates.argmax(axis=-1, keepdims=True), np.arange(shape[1]))
        found = pt.switch(best, candidates, 0.0).sum(axis=-1, keepdims=True)
        return pt.switch(pt.isinf(found), 0.0, found)
    if op == "mills":
        return np.sqrt(np.pi / 2) * pt.erfcx(args[0] / np.sqrt(2))
    if op == "ndtr":
        return 0.5 * pt.erfc(-args[0] / np.sqrt(2))
    return getattr(pt, "true_div" if op == "div" else op)(*args).astype("float64")


def _sequences(likelihood: Likelihood) -> dict[tuple[str, Any], np.ndarray]:
    """Pad the data to [trial, subject, option or 1]; padding is a run of missed trials."""
    trials = likelihood.trials
    lengths = np.diff(trials.bounds)
    position = np.arange(len(trials)) - np.repeat(trials.bounds[:-1], lengths)

    def padded(values: np.ndarray, fill: float = 0.0) -> np.ndarray:
        values = values.reshape(len(trials), -1)
        out = np.full((lengths.max(), trials.n_subjects, values.shape[1]), fill)
        out[position, trials.subject_index] = values
        return out

    options = np.arange(trials.n_options)
    offered = np.array([np.isin(options, offer) for offer in trials.offered_sets])[
        trials.offered_set
    ]
    fields = {
        "chosen": padded(trials.choice[:, None] == options),
        "offered": padded(offered, 1.0),
        "n_offered": padded(offered.sum(axis=1), trials.n_options),
        "reward": padded(likelihood.reals[:, 0]),
        "feedback": padded(~np.isnan(trials.reward)),
        "played": padded(trials.choice >= 0),
        "scored": padded(trials.scored),
        "stage": padded(trials.stage, 1.0),
        "gain": padded(
            likelihood.reals[:, 1 + gain if (gain := likelihood.dims.gain) is not None else 0]
        ),
    }
    if trials.new_episode.sum() > trials.n_subjects:
        fields["new_episode"] = padded(trials.new_episode)
    if likelihood.dims.outcomes:
        outcome, shown = np.hsplit(likelihood.reals[:, likelihood.dims.first_outcome :], 2)
        fields |= {"outcome": padded(outcome), "shown": padded(shown)}
    # A missed trial borrows a real one's numbers: a 0 could give it an infinite, unused, slope.
    made = trials.choice >= 0
    covariates: dict[tuple[str, Any], np.ndarray] = {}
    for i, values in enumerate(likelihood.covariates.T):
        stand_in = values[made.argmax()]
        covariates["covariate", i] = padded(np.where(made, values, stand_in), stand_in)
    if likelihood.program.start_varies:
        first = first_offers(trials)[np.cumsum(trials.new_episode) - 1]
        read: dict[tuple[str, Any], np.ndarray]
        read = {("covariate", i): x for i, x in enumerate(likelihood.covariates.T)}
        read |= {("trial", "n_offered"): trials.n_offered, ("trial", "stage"): trials.stage}
        for key in leaves(likelihood.program.start) & read.keys():
            covariates["at_start", key] = padded(read[key][first])
    return {("trial", name): values for name, values in fields.items()} | covariates


def scan_log_likelihood(
    likelihood: Likelihood, inputs: Sequence[Any], by_trial: Sequence[int] = ()
) -> Any:
    """Build the log probability of every choice.

    Parameters
    ----------
    likelihood : Likelihood
        Supplies the program and the data; nothing of it is compiled.
    inputs : sequence of tensors
        Each of the program's inputs, as a vector over subjects.
    by_trial : sequence of int
        The inputs that are vectors over all rows instead.

    Returns
    -------
    tensor
        [trial, subject], with 0 where no choice is scored.
    """
    program, trials = likelihood.program, likelihood.trials
    shape = (trials.n_subjects, trials.n_options)
    sequences = _sequences(likelihood)
    fixed: dict[tuple[str, Any], Any] = {("trial", "n_options"): trials.n_options}
    fixed |= {("setting", name): value for name, value in settings_of(likelihood.model).items()}
    fixed = {key: pt.constant(np.float64(value)) for key, value in fixed.items()}
    fixed |= {
        ("attribute", i): pt.constant(np.array([x]))
        for i, x in enumerate(likelihood.dims.attributes)
    }
    columns = {("input", i): x[:, None] for i, x in enumerate(inputs) if i not in by_trial}
    series = {key: _shared(key, values) for key, values in sequences.items()}
    places = trials.bounds[:-1] + np.arange(np.diff(trials.bounds).max())[:, None]
    rows = np.minimum(places, trials.bounds[1:] - 1)
    series |= {("input", i): inputs[i][rows, None] for i in by_trial}

    def replay(roots: Sequence[Expr], values: dict[tuple[str, Any], Any]) -> list[Any]:
        def read(node: Expr) -> Any:
            number = node.op == "number"
            return pt.constant(np.float64(node.key)) if number else values[node.op, node.key]

        return evaluate(roots, read, partial(operate, shape))

    def begin(values: dict[tuple[str, Any], Any]) -> list[Any]:
        own = {key: x for (op, key), x in values.items() if op == "at_start"}
        return [pt.zeros(shape) + variable for variable in replay(program.start, values | own)]

    def score(now: dict[tuple[str, Any], Any]) -> Any:
        if timing := program.timing:
            nodes, weights = (x[:, None, None] for x in quadrature())
            (terms,) = replay([timing.integrand], now | {(NODE.op, NODE.key): pt.constant(nodes)})
            now["trial", "mass"] = (terms * weights).sum(axis=0) + LEAST_MASS
        logit = pt.zeros(shape) + replay([program.logit], now)[0]
        chosen, offered = now["trial", "chosen"], now["trial", "offered"]
        now["trial", "log_share"] = _log_share(logit, chosen, offered, program.greedy)
        alone = program.log_probability
        return replay(
            [where(timing.is_timed, timing.log_density, alone) if timing else alone], now
        )[0]

    def step(*arguments: Any) -> list[Any]:
        given = iter(arguments)
        now = fixed | {key: next(given) for key in series}
        state = [next(given) for _ in program.variables]
        now |= dict(zip(columns, given, strict=True))
        chosen, played = now["trial", "chosen"], now["trial", "played"]
        if (restart := now.get(("trial", "new_episode"))) is not None:
            state = [pt.switch(restart, a, b) for a, b in zip(begin(now), state, strict=True)]
        for name, variable in zip(program.variables, state, strict=True):
            now["variable", name] = variable
            # On a missed trial any option's state will do: it only has to stay finite.
            pick = pt.switch(played, chosen, np.eye(1, shape[1]))
            now["chosen_variable", name] = (pick * variable).sum(axis=1, keepdims=True)

        log_probability = pt.switch(now["trial", "scored"], score(now), 0.0)
        updates = zip(
            replay(program.chosen, now), replay(program.unchosen, now), state, strict=True
        )
        learnt = [pt.switch(played, pt.switch(chosen, a, b), old) for a, b, old in updates]
        return [*(pt.specify_shape(variable, shape) for variable in learnt), log_probability[:, 0]]

    first = fixed | columns | {key: pt.constant(values[0]) for key, values in sequences.items()}
    first |= {("input", i): series["input", i][0] for i in by_trial}
    outputs = pytensor.scan(
        step,
        sequences=list(series.values()),
        outputs_info=[*(pt.specify_shape(variable, shape) for variable in begin(first)), None],
        non_sequences=list(columns.values()),
        return_updates=False,
    )
    return outputs[-1]


def _shared(key: tuple[str, Any], values: np.ndarray) -> Any:
    # Large constants would be compiled into the function, which could then not be cached.
    return pytensor.shared(values, name=f"{key[0]}_{key[1]}", shape=values.shape)


def _log_share(logit: Any, chosen: Any, offered: Any, greedy: bool) -> Any:
    """Give the chosen option's log probability before lapses, as [subject, 1]."""
    logit = pt.switch(offered, logit, -np.inf)
    if greedy:
        highest = logit.max(axis=1, keepdims=True)
        logit = pt.switch(highest - logit <= TIE_TOLERANCE * pt.abs(highest), 0.0, -np.inf)
    return pt.switch(chosen, pt.special.log_softmax(logit, axis=1), 0.0).sum(axis=1, keepdims=True)
