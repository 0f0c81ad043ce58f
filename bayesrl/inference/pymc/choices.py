"""People's choices as an observed variable of a PyMC model."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numba
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify
from pytensor.raise_op import Assert

from bayesrl.arguments import refuse_unknown
from bayesrl.data.read import TrialSource, read_trials
from bayesrl.data.trials import Trials
from bayesrl.engine.calls import BoundLoop
from bayesrl.engine.likelihood import Likelihood
from bayesrl.engine.mixed import AnyLikelihood, MixedLikelihood, likelihood_of
from bayesrl.engine.scan import scan_log_likelihood
from bayesrl.engine.slopes import bind_slopes, check_gradient, choice_slopes
from bayesrl.errors import ModelError
from bayesrl.modeling.expression import leaf
from bayesrl.modeling.registry import ModelLike, get_model

_OTHER_CHOICES = Assert("This likelihood is of the trials' own choices, and takes no others.")


def pymc_choices(
    name: str,
    trials: TrialSource,
    model: ModelLike,
    parameters: Mapping[str, Any],
    *,
    by_trial: Sequence[str] = (),
    scan: bool = False,
) -> pt.TensorVariable:
    """Add people's choices to the PyMC model that is being built, as an observed variable.

    Parameters
    ----------
    name : str
        The variable's. Its dimension ``<name>_row`` holds the rows of the trial table that have a
        free choice, and its values are indices into ``trials.options``.
    trials : Trials, DataFrame or path
    model : str, Rule or Model
        Its priors are not used.
    parameters : dict of str to tensor
        Each free parameter on its own scale: one value for everyone, or one for each of
        ``trials.subjects``. A value outside the parameter's range has probability 0.
    by_trial : list of str, optional
        The parameters that have a value for each row of the trial table instead. These need the
        scan, which is then used.
    scan : bool
        Use a PyTensor scan, which JAX can run, instead of the faster compiled code.

    Returns
    -------
    TensorVariable
        A draw from it makes each choice after the person's real history.
    """
    likelihood = likelihood_of(read_trials(trials), get_model(model))
    trials, model, free = likelihood.trials, likelihood.model, likelihood.model.free
    names = [p.name for p in free]
    refuse_unknown(
        [*parameters, *by_trial], names, f"{model.name} has no free parameter", ModelError
    )
    if missing := [name for name in names if name not in parameters]:
        raise ModelError(f"{model.name} needs a value for {missing[0]}.")
    if by_trial and model.shares:
        raise ModelError("A mixture's parameters cannot go by trial.")
    inputs = [_sized(p.name, parameters[p.name], trials, p.name in by_trial) for p in free]
    ranges = [(p.lower, p.upper) for p in free]
    rowwise = [names.index(name) for name in by_trial]
    return observe(name, likelihood, inputs, scan or bool(rowwise), rowwise, ranges)


def observe(
    name: str,
    likelihood: AnyLikelihood,
    inputs: Sequence[Any],
    scan: bool,
    by_trial: Sequence[int] = (),
    ranges: Sequence[tuple[float, float]] = (),
) -> pt.TensorVariable:
    """Register the choices, given each of the likelihood's inputs as a vector."""
    trials = likelihood.trials
    rows = np.flatnonzero(trials.scored)
    made, subject = trials.choice[rows].astype(np.int64), trials.subject_index[rows]
    if not scan:
        check_gradient(likelihood.model)

    def score(part: Likelihood, inputs: Sequence[Any]) -> Any:
        if scan:
            return scan_log_likelihood(part, inputs, by_trial)[
                rows - trials.bounds[subject], subject
            ]
        points = pt.stack(inputs, axis=1) if inputs else np.empty((trials.n_subjects, 0))
        return CompiledChoices(part, len(inputs)).make_node(points).outputs[0]

    def logp(value: Any, _: Any, *inputs: Any) -> Any:
        if isinstance(likelihood, MixedLikelihood):
            weights = pt.stack([inputs[i] for i in likelihood.weights])
            each = pt.stack([score(part, inputs) for part in likelihood.parts])
            scores = _given_earlier(
                each, weights if likelihood.logged else pt.log(weights), subject
            )
        else:
            scores = score(likelihood, inputs)
        inside = [
            pt.all((low <= x) & (x <= high)) for x, (low, high) in zip(inputs, ranges, strict=False)
        ]
        scores = pt.switch(pt.all(inside), scores, -np.inf) if inside else scores
        return _OTHER_CHOICES(scores, pt.all(pt.eq(value, made)))

    def random(_: Any, *inputs: np.ndarray, rng: np.random.Generator, size: Any) -> np.ndarray:
        columns, own = [x.ravel()[: trials.n_subjects] for x in inputs], likelihood
        points = np.reshape(columns, (len(inputs), 1, trials.n_subjects)).T
        if isinstance(own, MixedLikelihood):
            points = own.assigned(points, own.joint(points), rng)
        elif by_trial:
            own = _with_values_by_trial(own, inputs, by_trial)
        drawn = [own.drawn_choices(s, point, rng)[0] for s, point in enumerate(points)]
        return np.concatenate(drawn)[rows, 0].astype(np.int64)

    pm.modelcontext(None).add_coord(f"{name}_row", rows)
    return pm.CustomDist(
        name,
        pt.as_tensor(rows),
        *inputs,
        logp=logp,
        random=random,
        signature=f"{','.join(['(row)', *(f'(n{i})' for i in range(len(inputs)))])}->(row)",
        dtype="int64",
        observed=made,
        dims=f"{name}_row",
        class_name="Choices",
    )


def _given_earlier(scores: Any, log_weights: Any, subject: np.ndarray) -> Any:
    """Mix ``scores[component, choice]``, each by how it did on the subject's earlier choices."""
    earlier = scores.cumsum(axis=1) - scores
    belief = earlier - earlier[:, np.searchsorted(subject, subject)] + log_weights[:, subject]
    return pt.logsumexp(pt.special.log_softmax(belief, axis=0) + scores, axis=0)


def _sized(name: str, values: Any, trials: Trials, by_trial: bool) -> Any:
    size = len(trials) if by_trial else trials.n_subjects
    if isinstance(values, pd.Series) and not by_trial:
        if not trials.subjects.isin(values.index).all():
            raise ModelError(f"A Series for {name} needs the subjects' labels as its index.")
        values = values.loc[trials.subjects]
    tensor = pt.as_tensor(values if hasattr(values, "owner") else np.asarray(values, float))
    if tensor.ndim > 1 or tensor.type.shape not in ((), (None,), (size,)):
        raise ModelError(
            f"{name} must be one value or {size:,}, but has the shape {tensor.type.shape}. Give "
            "one for each subject, or one for each row and list it in by_trial."
        )
    return pt.specify_shape(tensor if tensor.ndim else pt.full(size, tensor), size).astype(float)


def _with_values_by_trial(
    likelihood: Likelihood, inputs: Sequence[np.ndarray], by_trial: Sequence[int]
) -> Likelihood:
    links = {likelihood.model.free[i].name: leaf("covariate", j) for j, i in enumerate(by_trial)}
    values = np.column_stack([inputs[i].ravel() for i in by_trial])
    return Likelihood(likelihood.trials, likelihood.model, links, values)


class CompiledChoices(Op):
    """From [subject, input] to each scored choice's log probability, and its slopes."""

    def __init__(self, likelihood: Likelihood, n_inputs: int) -> None:
        self.likelihood, self.n_inputs = likelihood, n_inputs

    def __getstate__(self) -> dict[str, Any]:
        # Compiled code has an address in this process alone.
        return {key: value for key, value in vars(self).items() if key != "arguments"}

    @cached_property
    def arguments(self) -> tuple[BoundLoop, int, np.ndarray]:
        """All that `choice_slopes` takes but the points."""
        return *bind_slopes(self.likelihood, self.n_inputs), self.likelihood.trials.scored

    def make_node(self, *inputs: Any) -> Apply:
        """State the shapes, which the compiled code trusts."""
        trials, n = self.likelihood.trials, self.n_inputs
        points, count = (
            pt.specify_shape(inputs[0], (trials.n_subjects, n)),
            int(trials.scored.sum()),
        )
        return Apply(self, [points], [pt.tensor(shape=(count,)), pt.tensor(shape=(count, n))])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: Any) -> None:
        """Run the compiled loop."""
        output_storage[0][0], output_storage[1][0] = choice_slopes(*self.arguments, inputs[0])

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        """Add up each subject's slopes."""
        if not isinstance(cotangents[1].type, DisconnectedType):
            return [grad_not_implemented(self, 0, inputs[0], "Second derivatives need scan=True.")]
        trials = self.likelihood.trials
        subject = trials.subject_index[trials.scored]
        return [pt.zeros_like(inputs[0])[subject].inc(cotangents[0][:, None] * outputs[1])]


@numba_funcify.register(CompiledChoices)
def _for_numba(op: CompiledChoices, **_: Any) -> Callable[..., Any]:
    loop, lanes, scored = op.arguments
    return numba.njit(lambda points: choice_slopes(loop, lanes, scored, points))
