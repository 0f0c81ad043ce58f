"""Choice rules: how values become choice probabilities."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from bayesrl.errors import ModelError
from bayesrl.modeling.expression import Expr, Value, as_expr, leaf, leaves, substitute
from bayesrl.modeling.maths import exp, log, where
from bayesrl.modeling.mistakes import recording
from bayesrl.modeling.parameters import Parameter, check_declared
from bayesrl.modeling.trial import BEFORE_CHOICE, placeholders, reads_the_choice

# Values this close, relative to their size, tie under a greedy rule: rounding must not decide.
TIE_TOLERANCE = 1e-12
# Stands for the learning rule's value of an option.
VALUE = leaf("trial", "value")


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceRule:
    """A recorded choice rule. Make your own with `choice_rule`.

    Attributes
    ----------
    name, description : str
    parameters : tuple of Parameter
    logit : Expr
        The log of an option's weight. The offered options share the probability by their weights.
    lapse : Expr
        The probability of choosing evenly among the offered options instead.
    greedy : bool
        Whether the highest logit takes all.
    """

    name: str
    description: str
    parameters: tuple[Parameter, ...] = ()
    logit: Expr = VALUE
    lapse: Expr = field(default=as_expr(0))
    greedy: bool = False

    def __repr__(self) -> str:
        return f"<choice rule {self.name}({', '.join(p.name for p in self.parameters)})>"


def choice_rule(
    *parameters: Parameter, log_weight: bool = False
) -> Callable[[Callable[..., Value]], ChoiceRule]:
    """Turn a function ``(value, trial, p)`` that gives one option's weight into a choice rule.

    The offered options are chosen in proportion to their weights, so a probability will do. A
    learning rule's bias, perseveration and a side bias each multiply the weight by their exp.

    Parameters
    ----------
    *parameters : Parameter
    log_weight : bool
        Whether the function gives the weight's logarithm, which is faster and cannot overflow.

    Returns
    -------
    callable
        A decorator. Give its result to `get_model` as the ``choice_rule``.
    """
    check_declared(parameters, "choice_rule")

    def record(function: Callable[..., Value]) -> ChoiceRule:
        with recording(function):
            p = placeholders("p", "parameter", [parameter.name for parameter in parameters])
            # As a state variable, the value leaves a mark if it goes through of_chosen.
            weight = as_expr(function(leaf("variable", "value"), BEFORE_CHOICE, p))
            if reads_the_choice([weight]):
                raise ModelError("A choice rule comes before the choice, so cannot use of_chosen.")
            (weight,) = substitute([weight], {("variable", "value"): VALUE})
            used = leaves([weight])
            if unused := [q.name for q in parameters if ("parameter", q.name) not in used]:
                raise ModelError(f"{function.__name__} never uses its parameter {unused[0]!r}.")
            summary = (inspect.getdoc(function) or function.__name__).partition("\n")[0].rstrip(".")
            return ChoiceRule(
                function.__name__, summary, parameters, weight if log_weight else log(weight)
            )

    return record


_C = Parameter("c", 0, 5, "choice consistency; 0 is random")
_LAPSE = Parameter("lapse", 0, 1, "share of random choices")
_P = placeholders("p", "parameter", ["c", "beta", "lapse", "epsilon"])
_CONSISTENT = (3**_P.c - 1) * VALUE

CHOICE_RULES = {
    rule.name: rule
    for rule in (
        ChoiceRule("softmax", "softmax with θ = 3^c − 1", (_C,), _CONSISTENT),
        ChoiceRule(
            "softmax_beta",
            "softmax with θ = beta",
            (Parameter("beta", 0, 50, "inverse temperature"),),
            _P.beta * VALUE,
        ),
        ChoiceRule(
            "softmax_lapse",
            "softmax with θ = 3^c − 1, and random lapses",
            (_C, _LAPSE),
            _CONSISTENT,
            _P.lapse,
        ),
        ChoiceRule("softmax_plain", "softmax with θ = 1"),
        ChoiceRule(
            "softmax_plain_lapse",
            "softmax with θ = 1, and random lapses",
            (_LAPSE,),
            lapse=_P.lapse,
        ),
        ChoiceRule(
            "matching_lapse",
            "probabilities in proportion to the values, and random lapses",
            (_LAPSE,),
            log(VALUE),
            _P.lapse,
        ),
        ChoiceRule(
            "epsilon_greedy",
            "the highest value, or with probability epsilon any offered option",
            (Parameter("epsilon", 0, 1, "share of random choices"),),
            lapse=_P.epsilon,
            greedy=True,
        ),
        ChoiceRule("greedy", "always the highest value, ties split evenly", greedy=True),
    )
}


def with_lapses(share: Expr, lapse: Expr) -> Expr:
    """Mix an option's probability with an even choice among the offered options."""
    even = lapse * (1 / leaf("trial", "n_offered"))
    return (1 - lapse) * share + even


def log_with_lapses(log_share: Expr, lapse: Expr) -> Expr:
    """Do the same for a log probability, which stays exact however small where lapse is 0."""
    return where(lapse == 0, log_share, log(with_lapses(exp(log_share), lapse)))


PERSEVERATION = (
    Parameter("stickiness", -10, 10, "pull towards recently chosen options; below 0, away"),
    Parameter("habit_rate", 0, 1, "how fast the choice trace moves; 1 keeps the last choice only"),
)
SIDE_BIAS = Parameter("side_bias", None, None, "pull towards the first position, in log odds")


def learn_habit(habit: Expr, p: Any) -> Expr:
    """Move the choice traces of a state's options: the chosen one's to 1, the others' to 0."""
    return habit + p.habit_rate * leaf("trial", "in_state") * (leaf("trial", "chosen") - habit)
