"""Learning rules: a function of plain arithmetic, recorded once."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Final, Literal

from bayesrl.arguments import refuse_unknown
from bayesrl.errors import ModelError
from bayesrl.modeling.choice import ChoiceRule
from bayesrl.modeling.expression import (
    Expr,
    Leaf,
    Value,
    as_expr,
    for_option,
    leaf,
    leaves,
    reductions,
    substitute,
)
from bayesrl.modeling.maths import of_chosen, where
from bayesrl.modeling.mistakes import recording
from bayesrl.modeling.parameters import Parameter, check_declared, is_number
from bayesrl.modeling.trial import (
    AFTER_CHOICE,
    BEFORE_CHOICE,
    Names,
    placeholders,
    reads_the_choice,
)

INITIAL_VALUE = "initial_value"
# As a starting value: the middle of the rewards of each offered set.
BY_OFFER: Final = "offer"
SCOPES = ("option", "state", "learner")
NEEDS = ("two_options", "two_steps")


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """A recorded learning rule, made by `learning_rule`. Call it to use it inside another.

    Attributes
    ----------
    name, description : str
    parameters : tuple of Parameter
    start, update : dict of str to Expr
        Each variable of one option, at the start of an episode and after a choice.
    value, bias, error : Expr
        An option's value, its pull apart from its value, and the chosen option's prediction error.
    initial_value : float, "offer" or None
        The default starting value; None takes the middle of the rewards.
    choice_rule : str
        The default choice rule.
    max_trials : int or None
        The longest episode that the rule is right for.
    needs : str
        The kind of task that it is for.
    """

    name: str
    description: str
    parameters: tuple[Parameter, ...]
    start: dict[str, Expr]
    update: dict[str, Expr]
    value: Expr
    bias: Expr
    error: Expr
    initial_value: float | Literal["offer"] | None
    choice_rule: str | ChoiceRule
    max_trials: int | None = None
    needs: str = ""
    function: Callable[..., Any] | None = field(default=None)

    def __call__(self, state: Any, trial: Any, p: Any) -> Any:
        """Apply the rule's own function."""
        if self.function is None:
            raise ModelError(f"{self.name} came from a saved fit, so it cannot be called.")
        if isinstance(p, Names):
            # A misspelt name would leave the rule to read the value that it was meant to replace.
            own = [*(parameter.name for parameter in self.parameters), INITIAL_VALUE]
            refuse_unknown(p._added, own, f"{self.name} has no parameter", ModelError)
            p = Names(p._label, p._values)
        return self.function(state, trial, p)

    def __getstate__(self) -> dict[str, Any]:
        # The record is all that another process needs, and it may not have the function's file.
        return self.__dict__ | {"function": None}

    def __repr__(self) -> str:
        return f"<learning rule {self.name}({', '.join(p.name for p in self.parameters)})>"

    @property
    def expressions(self) -> list[Expr]:
        """Everything recorded: starts, updates, value, bias and prediction error."""
        return [*self.start.values(), *self.update.values(), self.value, self.bias, self.error]


def learning_rule(
    *parameters: Parameter,
    start: Callable[..., Any] | float | dict[str, float] | None = None,
    scope: Mapping[str, str] | None = None,
    value: Callable[[Any, Any, Any], Value] | None = None,
    bias: Callable[[Any, Any, Any], Value] | None = None,
    error: Callable[[Any, Any, Any], Value] | None = None,
    initial_value: float | Literal["offer"] | None = None,
    without_feedback: bool = False,
    choice_rule: str | ChoiceRule = "softmax",
    max_trials: int | None = None,
    needs: str = "",
) -> Callable[[Callable[..., Any]], Rule]:
    """Turn a function ``(state, trial, p)`` that updates one option into a learning rule.

    The rule takes its name and description from the function.

    Parameters
    ----------
    *parameters : Parameter
        Those of the learning rule; the choice rule brings its own.
    start : number, dict or callable, optional
        An option's first state: a number, a dict of named variables, or ``start(p)`` giving either.
        With a dict, the function reads ``state.<variable>`` and returns a dict of those that
        change. The default is ``p.initial_value``.
        ``start(p, trial)`` can tell which option it is, and reads the trial of its first offer.
    scope : dict of str to {"option", "state", "learner"}, optional
        Whose each state variable is; by default an option's. A state's variable takes the chosen
        option's new value for all that state's options, and the learner's for all options.
    value : callable, optional
        ``value(state, trial, p)`` is what the choice rule sees. The default is the first variable.
    bias : callable, optional
        ``bias(state, trial, p)`` is a pull in log odds: the softmax compares θ · value + bias.
    error : callable, optional
        ``error(state, trial, p)`` is the prediction error reported among the latents. The default
        is the reward minus the first variable.
    initial_value : float or "offer", optional
        The default for ``p.initial_value``. Leave it out for an averaging rule, which starts in
        the middle of the rewards; give 0 for a cumulative one, or "offer" for the middle of each
        offered set's rewards.
    without_feedback : bool
        Also run the function after choices without feedback, where ``trial.feedback`` and
        ``trial.reward`` are 0. By default such a trial changes nothing.
    choice_rule : str or ChoiceRule
        The choice rule to use when none is named.
    max_trials : int, optional
        For a rule that is an approximation: episodes with more choices than this are refused.
    needs : {"two_options", "two_steps"}, optional
        Refuse offers of more than two; or also anything but two stages, the second with two states.

    Returns
    -------
    callable
        A decorator that gives a `Rule`, which works wherever a model does.
    """
    check_declared(parameters, "learning_rule")
    refuse_unknown([needs] if needs else [], NEEDS, "A rule cannot need", ModelError)
    if initial_value not in (None, BY_OFFER) and not is_number(initial_value):
        raise ModelError("A rule's initial_value is a number. To fit it, tell get_model so.")

    def record(function: Callable[..., Any]) -> Rule:
        with recording(function):
            names = [parameter.name for parameter in parameters]
            if len({*names, INITIAL_VALUE}) <= len(names):
                raise ModelError(f"Parameters need distinct names, other than {INITIAL_VALUE}.")
            p = placeholders("p", "parameter", [*names, INITIAL_VALUE])
            trial, offer = AFTER_CHOICE, BEFORE_CHOICE
            begun: Any = p.initial_value if start is None else start
            if callable(begun):
                begun = begun(*(p, offer)[: len(inspect.signature(begun).parameters)])
            if not (starts := _variables(begun)):
                raise ModelError('start needs at least one variable, as in {"value": 0}.')
            first = leaf("variable", next(iter(starts)))
            state = placeholders("state", "variable", starts) if isinstance(begun, dict) else first
            rule = Rule(
                name=function.__name__,
                description=inspect.getdoc(function) or "",
                parameters=parameters,
                start=starts,
                update=_updates(function(state, trial, p), starts, scope or {}, without_feedback),
                value=as_expr(value(state, offer, p)) if value else first,
                bias=as_expr(bias(state, offer, p) if bias else 0),
                error=of_chosen(error(state, trial, p) if error else trial.reward - first),
                initial_value=initial_value,
                choice_rule=choice_rule,
                max_trials=max_trials,
                needs=needs,
                function=function,
            )
            _check_used(rule)
            return rule

    return record


def _variables(state: Any) -> dict[str, Expr]:
    if state is None:
        raise ModelError("The function returns nothing. End it with: return the new value.")
    named = state if isinstance(state, dict) else {"value": state}
    return {name: as_expr(variable) for name, variable in named.items()}


def _updates(
    result: Any, starts: dict[str, Expr], scope: Mapping[str, str], without_feedback: bool
) -> dict[str, Expr]:
    changed = _variables(result)
    refuse_unknown(changed, starts, "start does not give the state variable", ModelError)
    refuse_unknown(scope, starts, "start does not give the state variable", ModelError)
    refuse_unknown(scope.values(), SCOPES, "A state variable cannot belong to", ModelError)
    for name in changed.keys() & scope.keys():
        if scope[name] == "learner":
            changed[name] = of_chosen(changed[name])
        elif scope[name] == "state":
            absent: dict[Leaf, Value] = {("trial", x): 0 for x in ("chosen", "offered", "in_state")}
            (elsewhere,) = for_option([changed[name]], absent)
            changed[name] = where(AFTER_CHOICE.in_state, of_chosen(changed[name]), elsewhere)
    kept = {name: leaf("variable", name) for name in starts}
    if without_feedback:
        return kept | changed
    feedback = leaf("trial", "feedback")
    shown = substitute(list(changed.values()), {("trial", "feedback"): 1})
    return kept | {
        name: Expr("where", (feedback, new, kept[name]))
        for name, new in zip(changed, shown, strict=True)
    }


def _check_used(rule: Rule) -> None:
    used = leaves([*rule.start.values(), *rule.update.values(), rule.value, rule.bias])
    for parameter in rule.parameters:
        if ("parameter", parameter.name) not in used:
            raise ModelError(
                f"{rule.name} never uses its parameter {parameter.name!r}, so no data could "
                "estimate it. Use it or remove it."
            )
    if reads_the_choice([*rule.start.values(), rule.value, rule.bias]):
        raise ModelError(
            "start, value and bias come before the choice, so they cannot use of_chosen."
        )
    if reductions(rule.start.values()):
        raise ModelError(
            "Each option starts on its own, when it is first offered, so start cannot combine "
            "options. For their number, use trial.n_offered or trial.n_options."
        )
