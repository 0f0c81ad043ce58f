"""Choice rules: how values become choice probabilities."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from bayesrl.arguments import refuse_unknown
from bayesrl.errors import ModelError
from bayesrl.modeling.expression import Expr, Leaf, Value, as_expr, leaf, leaves, substitute
from bayesrl.modeling.maths import exp, log, smallest, where
from bayesrl.modeling.mistakes import recording
from bayesrl.modeling.parameters import Parameter, check_declared
from bayesrl.modeling.trial import BEFORE_CHOICE, Names, placeholders, reads_the_choice

type OfOption = Callable[[Any, Any, Any], Value]

# Values this close, relative to their size, tie under a greedy rule: rounding must not decide.
TIE_TOLERANCE = 1e-12
# These stand for the learning rule's value of an option, its pull in log odds, the response time,
# and the integral of the option's density over time.
VALUE, BIAS, TIME, MASS = (leaf("trial", name) for name in ("value", "bias", "time", "mass"))
_WITH_BIAS = Names("trial", BEFORE_CHOICE._values | {"bias": BIAS})
_WITH_TIME = Names("trial", _WITH_BIAS._values | {"time": TIME})


class Timing(NamedTuple):
    """What a choice rule says of response times; see `timed_choice_rule`."""

    log_density: Expr
    earliest: Expr
    typical: Expr


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceRule:
    """A recorded choice rule. Make your own with `choice_rule` or `timed_choice_rule`.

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
    timing : Timing or None
        For a rule of response times too.
    needs : str
        The kind of task that it is for.
    """

    name: str
    description: str
    parameters: tuple[Parameter, ...] = ()
    logit: Expr = VALUE
    lapse: Expr = field(default=as_expr(0))
    greedy: bool = False
    timing: Timing | None = None
    needs: str = ""

    def __repr__(self) -> str:
        return f"<choice rule {self.name}({', '.join(p.name for p in self.parameters)})>"

    @property
    def expressions(self) -> list[Expr]:
        """Everything recorded: the logit, the lapse and any timing."""
        return [self.logit, self.lapse, *(self.timing or ())]

    def given(self, known: Mapping[Leaf, Value]) -> "ChoiceRule":
        """Copy with some placeholders replaced."""
        logit, lapse, *timing = substitute(self.expressions, known)
        return replace(self, logit=logit, lapse=lapse, timing=Timing(*timing) if timing else None)

    def renamed(self, names: Mapping[str, str]) -> "ChoiceRule":
        """Copy with other names for some parameters."""
        rule = self.given({("parameter", a): leaf("parameter", b) for a, b in names.items()})
        parameters = (replace(p, name=names.get(p.name, p.name)) for p in self.parameters)
        return replace(rule, parameters=tuple(parameters))


def choice_rule(
    *parameters: Parameter, log_weight: bool = False
) -> Callable[[OfOption], ChoiceRule]:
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

    def record(function: OfOption) -> ChoiceRule:
        with recording(function):
            weight = _recorded(function, BEFORE_CHOICE, parameters)
            return _checked(function, parameters, logit=weight if log_weight else log(weight))

    return record


def timed_choice_rule(
    *parameters: Parameter,
    earliest: OfOption,
    typical: OfOption,
    log_weight: OfOption | None = None,
    lapse: OfOption | None = None,
    needs: Literal["", "two_options"] = "",
) -> Callable[[OfOption], ChoiceRule]:
    """Turn a function ``(value, trial, p)`` into a rule for choices and their response times.

    It gives the log density, per second, of choosing this option at ``trial.time``. Over the offer
    and all times the density must add up to 1. Choice probabilities and simulated times follow from
    it. ``trial.bias`` is the option's pull in log odds, from the learning rule, perseveration and a
    side bias. Each keyword's function takes the same three arguments, without ``trial.time``.

    Parameters
    ----------
    *parameters : Parameter
    earliest : callable
        The time before which the density is 0.
    typical : callable
        A typical time from then to the response, to within a factor of about two.
    log_weight : callable, optional
        The log of the option's probability at any time, up to a constant. It spares integrating.
    lapse : callable, optional
        The share of contaminants, whose option is even and whose time is uniform.
    needs : {"two_options"}, optional
        Refuse offers of more than two.

    Returns
    -------
    callable
        A decorator. Give its result to `get_model` as the ``choice_rule``.
    """
    check_declared(parameters, "timed_choice_rule")
    refuse_unknown([needs] if needs else [], ["two_options"], "A rule cannot need", ModelError)

    def record(function: OfOption) -> ChoiceRule:
        def part(given: OfOption) -> Expr:
            return _recorded(given, _WITH_BIAS, parameters)

        with recording(function):
            log_density = _recorded(function, _WITH_TIME, parameters)
            if (TIME.op, TIME.key) not in leaves([log_density]):
                raise ModelError(f"{function.__name__} never uses trial.time.")
            # The option that is soonest sets the times at which all are integrated.
            soonest = (smallest(part(x), BEFORE_CHOICE.offered) for x in (earliest, typical))
            share = part(lapse) if lapse else as_expr(0)
            if any(op not in ("parameter", "number", "fact") for op, _ in leaves([share])):
                raise ModelError("A lapse may read only the parameters and the trial's columns.")
            return _checked(
                function,
                parameters,
                logit=part(log_weight) if log_weight else log(MASS),
                lapse=share,
                timing=Timing(log_density, *soonest),
                needs=needs,
            )

    return record


def _recorded(function: OfOption, trial: Names, parameters: tuple[Parameter, ...]) -> Expr:
    p = placeholders("p", "parameter", [parameter.name for parameter in parameters])
    # As a state variable, the value leaves a mark if it goes through of_chosen.
    result = as_expr(function(leaf("variable", "value"), trial, p))
    if reads_the_choice([result]):
        raise ModelError("A choice rule comes before the choice, so cannot use of_chosen.")
    return substitute([result], {("variable", "value"): VALUE})[0]


def _checked(function: OfOption, parameters: tuple[Parameter, ...], **parts: Any) -> ChoiceRule:
    summary = (inspect.getdoc(function) or function.__name__).partition("\n")[0].rstrip(".")
    # It is printed inside sentences.
    summary = re.sub(r"^(A|An|The) ", lambda article: article[0].lower(), summary)
    rule = ChoiceRule(function.__name__, summary, parameters, **parts)
    used = leaves(rule.expressions)
    if unused := [q.name for q in parameters if ("parameter", q.name) not in used]:
        raise ModelError(f"{function.__name__} never uses its parameter {unused[0]!r}.")
    return rule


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
