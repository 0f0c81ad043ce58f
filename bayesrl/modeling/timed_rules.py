"""The built-in rules for choices and response times: a diffusion, and a ballistic race."""

from functools import partial
from typing import NamedTuple

from bayesrl.modeling.choice import timed_choice_rule
from bayesrl.modeling.expression import Expr, Value
from bayesrl.modeling.first_passage import log_race, log_wiener
from bayesrl.modeling.maths import (
    exp,
    log,
    maximum,
    mean,
    minimum,
    normal_cdf,
    product,
    sigmoid,
    total,
    where,
)
from bayesrl.modeling.parameters import Parameter
from bayesrl.modeling.trial import Names

# People's thresholds and times differ by tens of percent, where their drifts can differ tenfold.
_positive = partial(Parameter, lower=0, upper=None, sigma="HalfNormal(0.5)")
_switch = partial(Parameter, mu="Normal(0, 0.5)", sigma="HalfNormal(0.5)", fixed=0)
_DRIFT = Parameter("drift", 0, None, "drift rate for each unit of value", mu="Normal(0, 1.5)")
_COMMON = (
    _positive("non_decision", description="seconds not spent deciding", mu="Normal(-1.2, 0.7)"),
    Parameter("contamination", 0, 1, "share of responses that are no decision", mu="Normal(-2, 1)"),
    _switch("start_bias", -0.5, 0.5, "head start of the first position"),
    Parameter("saturation", 0, None, "1 over the largest drift rate that values give", fixed=0),
    _switch("threshold_trend", None, None, "power of the trial's count in the threshold"),
    _switch("threshold_value", None, None, "change in log threshold with the summed values"),
)
# A threshold with a trend is stated at this count of trials (Pedersen, Frank & Biele 2017).
_STATED_AT = 10
# Limits that keep exponentials finite, far beyond any change that a person shows.
_MOST_LOG_CHANGE, _SATURATED = 10, 300
# Keeps 0 / 0 out of the chance of a diffusion without drift.
_LEAST_PULL = 1e-7
# A faster racer is as sure to finish, and the chance that it does not would round to 0.
_SURE = 30


def _threshold(value: Value, trial: Names, p: Names) -> Expr:
    change = p.threshold_trend * log(trial.count / _STATED_AT)
    change += p.threshold_value * total(value, trial.offered)
    return p.threshold * exp(minimum(maximum(change, -_MOST_LOG_CHANGE), _MOST_LOG_CHANGE))


def _drift(lead: Value, p: Names) -> Expr:
    rate, saturation = p.drift * lead, where(p.saturation == 0, 1, p.saturation)
    tanh = 2 * sigmoid(maximum(2 * saturation * rate, -_SATURATED)) - 1
    return where(p.saturation == 0, rate, tanh * (1 / saturation))


def _head_start(trial: Names, p: Names) -> Expr:
    return where(trial.position == 0, p.start_bias, -p.start_bias)


class _Diffusion(NamedTuple):
    """A diffusion as one option sees it, whose own bound is the upper one."""

    drift: Expr
    threshold: Expr
    start: Expr

    @classmethod
    def of(cls, value: Value, trial: Names, p: Names) -> "_Diffusion":
        lead, bias = (2 * x - total(x, trial.offered) for x in (value, trial.bias))
        threshold = _threshold(value, trial, p)
        # From midway the log odds are drift times threshold, so a bias keeps its meaning.
        drift = _drift(lead, p) + bias * (1 / threshold)
        return cls(drift, threshold, 0.5 + _head_start(trial, p))

    @property
    def log_weight(self) -> Expr:
        pull = self.drift * self.threshold
        x = (abs(pull) + _LEAST_PULL) * self.start
        return pull / 2 + x + log(1 - exp(-2 * x))

    @property
    def typical(self) -> Expr:
        return self.threshold**2 / (4 + 2 * self.threshold * abs(self.drift))


@timed_choice_rule(
    _DRIFT,
    _positive("threshold", description="distance between the bounds", mu="Normal(0.5, 0.5)"),
    *_COMMON,
    earliest=lambda value, trial, p: p.non_decision,
    typical=lambda *given: _Diffusion.of(*given).typical,
    log_weight=lambda *given: _Diffusion.of(*given).log_weight,
    lapse=lambda value, trial, p: p.contamination,
    needs="two_options",
)
def ddm(value: Value, trial: Names, p: Names) -> Value:
    """A drift diffusion between two options (Ratcliff, 1978), with contaminants."""
    return log_wiener(trial.time - p.non_decision, *_Diffusion.of(value, trial, p))


class _Racer(NamedTuple):
    speed: Expr
    threshold: Expr
    start_range: Expr

    @classmethod
    def of(cls, value: Value, trial: Names, p: Names) -> "_Racer":
        lead, bias = (x - mean(x, trial.offered) for x in (value, trial.bias))
        threshold = _threshold(value, trial, p) * (1 - 2 * _head_start(trial, p))
        return cls(p.baseline + _drift(lead, p) + bias, threshold, p.start_range)

    @property
    def typical(self) -> Expr:
        return (self.threshold + self.start_range / 2) / maximum(self.speed, 1)


@timed_choice_rule(
    _DRIFT,
    _positive("baseline", description="speed of an option of average value", mu="Normal(0.7, 0.5)"),
    _positive("threshold", description="its height above the highest start", mu="Normal(0, 0.7)"),
    _positive("start_range", description="range of the starts", mu="Normal(-0.5, 0.7)"),
    *_COMMON,
    earliest=lambda value, trial, p: p.non_decision,
    typical=lambda *given: _Racer.of(*given).typical,
    lapse=lambda value, trial, p: p.contamination,
)
def lba(value: Value, trial: Names, p: Names) -> Value:
    """A linear ballistic race (Brown & Heathcote, 2008), with contaminants."""
    racer = _Racer.of(value, trial, p)
    # A race that no one would finish is run again.
    endless = product(normal_cdf(-minimum(racer.speed, _SURE)), trial.offered)
    return log_race(trial.time - p.non_decision, *racer) - log(1 - endless)
