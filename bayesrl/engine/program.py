"""A model's arithmetic, assembled into the steps that the scan and the compiled loops follow."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from bayesrl.modeling.choice import learn_habit, log_with_lapses, with_lapses
from bayesrl.modeling.expression import (
    Expr,
    Leaf,
    Value,
    apply,
    as_expr,
    encode,
    evaluate,
    leaf,
    leaves,
    nodes,
    substitute,
)
from bayesrl.modeling.maths import of_chosen, where
from bayesrl.modeling.model import Model
from bayesrl.modeling.rule import INITIAL_VALUE, placeholders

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
        What the softmax, or the greedy choice, compares.
    probability, log_probability : Expr
        An option's, from ``trial.share`` or ``trial.log_share``: that before any lapses.
    greedy : bool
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
    tables: list[list[Expr]] = field(default_factory=list)

    @property
    def expressions(self) -> list[Expr]:
        """Every step outside the tables."""
        single = [self.value, self.error, self.logit, self.probability, self.log_probability]
        return [*self.start, *self.chosen, *self.unchosen, *single]

    @property
    def with_tables(self) -> list[Expr]:
        """Every step."""
        return [*self.expressions, *(step for table in self.tables for step in table)]

    def with_expressions(self, steps: Sequence[Expr]) -> "Program":
        """Copy with other steps in the place of `expressions`."""
        n = len(self.variables)
        start, chosen, unchosen = (list(steps[i * n : (i + 1) * n]) for i in range(3))
        value, error, logit, probability, log_probability = steps[3 * n :]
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
        )

    def updates(self, feedback: int) -> tuple[dict[int, Expr], dict[int, Expr]]:
        """Give the variables that change, by number: the chosen option's, and the others'.

        The first also holds every variable in the second, changed or not.
        """
        chosen, unchosen = (_given(steps, feedback) for steps in (self.chosen, self.unchosen))
        names = list(enumerate(self.variables))
        others = {i: unchosen[i] for i, name in names if not unchosen[i].is_leaf("variable", name)}
        own = [
            i for i, name in names if i in others or not chosen[i].is_leaf("chosen_variable", name)
        ]
        return {i: chosen[i] for i in own}, others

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
        """Whether an option's start depends on the trial on which it is first offered."""
        return _reads_trials(self.start)

    @cached_property
    def key(self) -> str:
        """Text that is equal for two programs only when their arithmetic is."""
        return json.dumps([self.variables, self.greedy, encode(self.with_tables)])

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self.key == other.key


def assemble(
    model: Model,
    links: Mapping[str, Expr] | None = None,
    *,
    forgone: bool,
    start_value: Expr | None = None,
) -> Program:
    """Join a model's learning rule, choice rule and settings.

    ``links`` gives each free parameter in terms of ``input`` and ``covariate`` placeholders; by
    default the inputs are the free parameters themselves. ``start_value`` is the starting value in
    the same terms, where it goes by offer. ``forgone`` says whether unchosen outcomes are ever
    shown.
    """
    rule, choice = model.rule, model.choice
    p = placeholders("p", "parameter", [parameter.name for parameter in model.parameters])
    start, update = dict(rule.start), dict(rule.update)
    logit = (choice.theta(p) if choice.theta else 1) * rule.value + rule.bias
    if model.perseveration:
        habit = leaf("variable", _HABIT)
        start[_HABIT], update[_HABIT] = as_expr(0), learn_habit(habit, p)
        logit = logit + p.stickiness * habit

    if links is None:
        links = {parameter.name: leaf("input", i) for i, parameter in enumerate(model.free)}
    stated = leaf("setting", INITIAL_VALUE) if start_value is None else start_value
    values: dict[str, Value] = {INITIAL_VALUE: stated, **links}
    values |= {q.name: q.fixed for q in model.parameters if q.fixed is not None}
    values[INITIAL_VALUE] = values[INITIAL_VALUE] / leaf("setting", "reward_scale")
    known: dict[Leaf, Value] = {("parameter", name): value for name, value in values.items()}
    initial = leaf("parameter", INITIAL_VALUE)
    if _reads_trials([as_expr(values[INITIAL_VALUE])]):
        # An option that is not on offer keeps the starting value of its own trials.
        own = where(leaf("trial", "offered"), initial, leaf("variable", _OWN_START))
        if ("parameter", INITIAL_VALUE) in leaves(update.values()):
            changed = substitute(list(update.values()), {("parameter", INITIAL_VALUE): own})
            update = dict(zip(update, changed, strict=True))
            start[_OWN_START], update[_OWN_START] = initial, own
    passed_over: dict[Leaf, Value] = {("trial", "chosen"): 0}
    if not forgone:
        passed_over |= {("trial", "shown"): 0, ("trial", "outcome"): 0}

    value, error, logit, lapse = substitute(
        [rule.value, rule.error, logit, as_expr(choice.lapse(p))], known
    )
    program = Program(
        variables=tuple(start),
        start=substitute(list(start.values()), known),
        chosen=substitute([of_chosen(variable) for variable in update.values()], known),
        unchosen=substitute(list(update.values()), known | passed_over),
        value=value,
        error=error,
        logit=logit,
        probability=with_lapses(leaf("trial", "share"), lapse),
        log_probability=log_with_lapses(leaf("trial", "log_share"), lapse),
        greedy=choice.theta is None,
    )
    return program.with_expressions(_merged(program.expressions))


def _reads_trials(roots: Sequence[Expr]) -> bool:
    return any(op in ("covariate", "entry") for op, _ in leaves(roots))


def _merged(roots: Sequence[Expr]) -> list[Expr]:
    """Make equal steps one and the same, so that each is worked out once."""
    found: dict[tuple[object, ...], Expr] = {}
    return evaluate(
        roots,
        lambda node: found.setdefault((node.op, node.key), node),
        lambda op, *args: found.setdefault((op, *map(id, args)), Expr(op, args)),
    )


def _given(roots: Sequence[Expr], feedback: int) -> list[Expr]:
    """Simplify for a trial with or without feedback. Steps that do not read it stay themselves."""
    new: dict[Expr, Expr] = {}
    for node in nodes(roots):
        if node.is_leaf("trial", "feedback"):
            new[node] = as_expr(feedback)
        elif any(arg in new for arg in node.args):
            new[node] = apply(node.op, *(new.get(arg, arg) for arg in node.args))
    return [new.get(root, root) for root in roots]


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
