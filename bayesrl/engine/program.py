"""A model's arithmetic, assembled into the steps that the scan and the kernel both follow."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from bayesrl.modeling.choice import learn_habit, with_lapses
from bayesrl.modeling.expression import (
    Expr,
    Leaf,
    Value,
    as_expr,
    encode,
    leaf,
    leaves,
    substitute,
)
from bayesrl.modeling.maths import of_chosen
from bayesrl.modeling.model import Model
from bayesrl.modeling.rule import INITIAL_VALUE, placeholders

SETTINGS = ("reward_scale", INITIAL_VALUE)
_HABIT = "choice trace"


@dataclass(frozen=True, eq=False)
class Program:
    """What happens to one option on one trial, in terms of numbered inputs.

    Attributes
    ----------
    traces : tuple of str
        The names of an option's state; the next three hold one entry for each.
    start, chosen, unchosen : list of Expr
        The state at the start, and after a trial on which the option was or was not chosen.
    value, error : Expr
        The value that the choice rule sees and the chosen option's prediction error.
    logit : Expr
        What the softmax, or the greedy choice, compares.
    log_probability : Expr
        An option's log probability, from ``trial.log_share``: that before any lapses.
    greedy : bool
    """

    traces: tuple[str, ...]
    start: list[Expr]
    chosen: list[Expr]
    unchosen: list[Expr]
    value: Expr
    error: Expr
    logit: Expr
    log_probability: Expr
    greedy: bool

    @property
    def expressions(self) -> list[Expr]:
        """Every step."""
        single = [self.value, self.error, self.logit, self.log_probability]
        return [*self.start, *self.chosen, *self.unchosen, *single]

    @cached_property
    def leaves(self) -> set[Leaf]:
        """The placeholders that any step reads."""
        return leaves(self.expressions)

    @property
    def uses_forgone(self) -> bool:
        """Whether unchosen options' outcomes are read."""
        return bool(self.leaves & {("trial", "shown"), ("trial", "outcome")})

    @cached_property
    def key(self) -> str:
        """Text that is equal for two programs only when their arithmetic is."""
        return json.dumps([self.traces, self.greedy, encode(self.expressions)])

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self.key == other.key


def assemble(model: Model, links: Mapping[str, Expr] | None = None, *, forgone: bool) -> Program:
    """Join a model's learning rule, choice rule and settings.

    Parameters
    ----------
    model : Model
    links : dict of str to Expr, optional
        Each free parameter in terms of ``input`` and ``covariate`` placeholders. By default the
        inputs are the free parameters themselves, in order.
    forgone : bool
        Whether outcomes of unchosen options are ever shown.
    """
    rule, choice = model.rule, model.choice
    p = placeholders("p", "parameter", [parameter.name for parameter in model.parameters])
    start, update = dict(rule.start), dict(rule.update)
    logit = (choice.theta(p) if choice.theta else 1) * rule.value + rule.bias
    if model.perseveration:
        habit = leaf("trace", _HABIT)
        start[_HABIT], update[_HABIT] = as_expr(0), learn_habit(habit, p)
        logit = logit + p.stickiness * habit

    if links is None:
        links = {parameter.name: leaf("input", i) for i, parameter in enumerate(model.free)}
    values: dict[str, Value] = {INITIAL_VALUE: leaf("setting", INITIAL_VALUE), **links}
    values |= {q.name: q.fixed for q in model.parameters if q.fixed is not None}
    values[INITIAL_VALUE] = values[INITIAL_VALUE] / leaf("setting", "reward_scale")
    known: dict[Leaf, Value] = {("parameter", name): value for name, value in values.items()}
    passed_over: dict[Leaf, Value] = {("trial", "chosen"): 0}
    if not forgone:
        passed_over |= {("trial", "shown"): 0, ("trial", "outcome"): 0}

    value, error, logit, lapse = substitute(
        [rule.value, rule.error, logit, as_expr(choice.lapse(p))], known
    )
    return Program(
        traces=tuple(start),
        start=substitute(list(start.values()), known),
        chosen=substitute([of_chosen(trace) for trace in update.values()], known),
        unchosen=substitute(list(update.values()), known | passed_over),
        value=value,
        error=error,
        logit=logit,
        log_probability=with_lapses(leaf("trial", "log_share"), lapse),
        greedy=choice.theta is None,
    )


def settings_of(model: Model) -> dict[str, float]:
    """Give the numbers behind a resolved model's ``setting`` placeholders."""
    start = model.initial_value
    assert model.reward_scale is not None and start is not None, "resolve the model first"
    return {"reward_scale": model.reward_scale, INITIAL_VALUE: 0.0 if start == "fit" else start}
