"""A model's arithmetic, assembled into the steps that the scan and the compiled loops follow."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from bayesrl.engine.timing import TimeSteps, time_steps
from bayesrl.modeling.choice import BIAS, MASS, VALUE, learn_habit, log_with_lapses, with_lapses
from bayesrl.modeling.expression import (
    Expr,
    Leaf,
    Value,
    as_expr,
    encode,
    evaluate,
    for_option,
    leaf,
    leaves,
    nodes,
    reductions,
    substitute,
)
from bayesrl.modeling.maths import log, of_chosen, where
from bayesrl.modeling.model import Model
from bayesrl.modeling.rule import INITIAL_VALUE
from bayesrl.modeling.trial import AFTER_CHOICE, placeholders

SETTINGS = ("reward_scale", INITIAL_VALUE)
_HABIT, _OWN_START = "choice trace", "own start"


@dataclass(frozen=True, eq=False)
class Program:
    """What happens to one option on one trial, in terms of numbered inputs.

    Attributes
    ----------
    variables : tuple of str
        The names of an option's state; the next three hold one entry for each.
    start, chosen, unchosen : list of Expr
        The state at the start, and after a trial on which the option was or was not chosen.
    value, error : Expr
        The value that the choice rule sees and the chosen option's prediction error.
    logit : Expr
        What the softmax, or the greedy choice, compares among the offered options.
    probability, log_probability : Expr
        An option's, from ``trial.share`` or ``trial.log_share``: that before any lapses.
    greedy : bool
    timing : TimeSteps or None
        Under a timed choice rule.
    tables : list of list of Expr
        The steps that ``entry`` placeholders stand for; see `tabulate`.
    """

    variables: tuple[str, ...]
    start: list[Expr]
    chosen: list[Expr]
    unchosen: list[Expr]
    value: Expr
    error: Expr
    logit: Expr
    probability: Expr
    log_probability: Expr
    greedy: bool
    timing: TimeSteps | None = None
    tables: list[list[Expr]] = field(default_factory=list)

    @property
    def expressions(self) -> list[Expr]:
        """Every step outside the tables."""
        single = [self.value, self.error, self.logit, self.probability, self.log_probability]
        return [*self.start, *self.chosen, *self.unchosen, *single, *(self.timing or ())]

    @property
    def with_tables(self) -> list[Expr]:
        """Every step."""
        return [*self.expressions, *(step for table in self.tables for step in table)]

    def with_expressions(self, steps: Sequence[Expr]) -> "Program":
        """Copy with other steps in the place of `expressions`."""
        n = len(self.variables)
        start, chosen, unchosen = (list(steps[i * n : (i + 1) * n]) for i in range(3))
        value, error, logit, probability, log_probability, *timing = steps[3 * n :]
        return replace(
            self,
            start=start,
            chosen=chosen,
            unchosen=unchosen,
            value=value,
            error=error,
            logit=logit,
            probability=probability,
            log_probability=log_probability,
            timing=TimeSteps(*timing) if timing else None,
        )

    def given(self, known: Mapping[Leaf, Value]) -> "Program":
        """Simplify for trials of which something is known."""
        return self.with_expressions(substitute(self.expressions, known))

    def updates(self, feedback: int) -> "Updates":
        """Give the state variables that change on a trial with or without feedback."""
        now = self.given({("trial", "feedback"): feedback})
        names = list(enumerate(self.variables))
        others = {
            i: now.unchosen[i] for i, name in names if not now.unchosen[i].is_leaf("variable", name)
        }
        own = {
            i: now.chosen[i]
            for i, name in names
            if i in others or not now.chosen[i].is_leaf("chosen_variable", name)
        }
        absent, present = (
            for_option([*others.values()], {("trial", "offered"): x}) for x in (0, 1)
        )
        if all(
            step.is_leaf("variable", self.variables[i])
            for i, step in zip(others, absent, strict=True)
        ):
            return Updates(own, dict(zip(others, present, strict=True)), offered_only=True)
        return Updates(own, others, offered_only=False)

    @property
    def lapses(self) -> bool:
        """Whether some choices may be made at random."""
        return not self.probability.is_leaf("trial", "share")

    @cached_property
    def leaves(self) -> set[Leaf]:
        """The placeholders that any step reads."""
        return leaves(self.with_tables)

    @property
    def uses_forgone(self) -> bool:
        """Whether unchosen options' outcomes are read."""
        return bool(self.leaves & {("trial", "shown"), ("trial", "outcome")})

    @property
    def start_varies(self) -> bool:
        """Whether an option's start depends on which it is, or on the trial of its first offer."""
        return _varies(self.start)

    @property
    def needs_every_option(self) -> bool:
        """Whether options are told apart or combined, so that none can stand in for another."""
        conditions = {(step.args[1].op, step.args[1].key) for step in reductions(self.expressions)}
        beyond_offer = bool(conditions - {("trial", "offered"), ("trial", "chosen")})
        return self.start_varies or beyond_offer or any(op == "attribute" for op, _ in self.leaves)

    @cached_property
    def key(self) -> str:
        """Text that is equal for two programs only when their arithmetic is."""
        return json.dumps([self.variables, self.greedy, encode(self.with_tables)])

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self.key == other.key


class Updates(NamedTuple):
    """The new values of state variables, by number.

    Attributes
    ----------
    chosen, unchosen : dict of int to Expr
        The first holds every variable in the second, changed or not.
    offered_only : bool
        Whether options that are not on offer stay as they are.
    """

    chosen: dict[int, Expr]
    unchosen: dict[int, Expr]
    offered_only: bool


def assemble(
    model: Model,
    links: Mapping[str, Expr] | None = None,
    meanings: Mapping[Leaf, Value] | None = None,
    *,
    forgone: bool,
) -> Program:
    """Join a model's learning rule, choice rule and settings.

    ``links`` gives each free parameter, and a starting value that goes by offer, in terms of
    ``input`` and ``covariate`` placeholders. By default the inputs are the free parameters.
    ``meanings`` are those of `Facts`. ``forgone`` says whether unchosen outcomes are ever shown.
    """
    rule, bias = model.rule, model.bias
    p = placeholders("p", "parameter", [parameter.name for parameter in model.parameters])
    start, update = dict(rule.start), dict(rule.update)
    if model.perseveration:
        habit = leaf("variable", _HABIT)
        start[_HABIT], update[_HABIT] = as_expr(0), learn_habit(habit, p)
        bias = bias + p.stickiness * habit
    choice = model.choice.given({(VALUE.op, VALUE.key): rule.value, (BIAS.op, BIAS.key): bias})
    if not model.timed:
        logit = choice.logit + bias
    else:
        # A closed form is the probability of a response at any time, not by the deadline.
        logit = log(MASS) if model.deadline else choice.logit

    values: dict[str, Value] = {q.name: leaf("input", i) for i, q in enumerate(model.free)}
    values = {INITIAL_VALUE: leaf("setting", INITIAL_VALUE)} | values | dict(links or {})
    values |= {q.name: q.fixed for q in model.parameters if q.fixed is not None}
    values[INITIAL_VALUE] = values[INITIAL_VALUE] / leaf("setting", "reward_scale")
    known: dict[Leaf, Value] = {("parameter", name): value for name, value in values.items()}
    known |= meanings or {}
    if not forgone:
        known["trial", "shown"] = AFTER_CHOICE.chosen * AFTER_CHOICE.feedback
        known["trial", "outcome"] = AFTER_CHOICE.chosen * AFTER_CHOICE.reward
    if _varies([as_expr(values[INITIAL_VALUE])]):
        _keep_own_start(start, update)

    value, error, logit, lapse = substitute([rule.value, rule.error, logit, choice.lapse], known)
    starts = substitute(list(start.values()), {("trial", "in_state"): 1})
    program = Program(
        variables=tuple(start),
        start=for_option(substitute(starts, known), {("trial", "offered"): 1}),
        chosen=substitute([of_chosen(variable) for variable in update.values()], known),
        unchosen=for_option(substitute(list(update.values()), known), {("trial", "chosen"): 0}),
        value=value,
        error=error,
        logit=for_option([logit], {("trial", "offered"): 1})[0],
        probability=with_lapses(leaf("trial", "share"), lapse),
        log_probability=log_with_lapses(leaf("trial", "log_share"), lapse),
        greedy=choice.greedy,
    )
    if model.timed:
        timing = TimeSteps(*substitute(time_steps(choice, model.deadline), known))
        program = replace(program, timing=timing)
    return program.with_expressions(_merged(program.expressions))


def _keep_own_start(start: dict[str, Expr], update: dict[str, Expr]) -> None:
    """Have an option that is not on offer go by the starting value of its own trials."""
    initial = leaf("parameter", INITIAL_VALUE)
    absent = for_option(list(update.values()), {("trial", "chosen"): 0, ("trial", "offered"): 0})
    if (initial.op, initial.key) in leaves(absent):
        own = where(AFTER_CHOICE.offered, initial, leaf("variable", _OWN_START))
        changed = substitute(list(update.values()), {(initial.op, initial.key): own})
        update |= zip(update, changed, strict=True)
        start[_OWN_START], update[_OWN_START] = initial, own


def _varies(roots: Sequence[Expr]) -> bool:
    return not all(node.args or is_constant(node) for node in nodes(roots))


def _merged(roots: Sequence[Expr]) -> list[Expr]:
    """Make equal steps one and the same, so that each is worked out once."""
    found: dict[tuple[object, ...], Expr] = {}
    return evaluate(
        roots,
        lambda node: found.setdefault((node.op, node.key), node),
        lambda op, *args: found.setdefault((op, *map(id, args)), Expr(op, args)),
    )


def is_constant(node: Expr) -> bool:
    """Tell whether this is a number or placeholder that is the same on all a subject's trials."""
    return node.op in ("number", "input", "setting") or node.is_leaf("trial", "n_options")


def settings_of(model: Model) -> dict[str, float]:
    """Give the numbers behind a resolved model's ``setting`` placeholders."""
    start = model.initial_value
    assert model.reward_scale is not None and start is not None, "resolve the model first"
    return {
        "reward_scale": model.reward_scale,
        INITIAL_VALUE: 0.0 if isinstance(start, str) else start,
    }
