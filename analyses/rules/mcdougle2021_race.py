"""The race of McDougle & Collins (2021), in its own units: milliseconds, and speeds of SD 0.1."""

import math

from bayesrl import Names, Parameter, Value, timed_choice_rule
from bayesrl.maths import log_race, maximum

SPREAD = 0.1
# The stored fits never let a density fall below this, for each second.
LOG_FLOOR = math.log(1e-5 * 1000)


@timed_choice_rule(
    Parameter("eta", 0, 3, "speed for each unit of value"),
    Parameter("start_range", 0, 500, "range of the starts"),
    Parameter("gap", 0, 1000, "height of the bound above the highest start"),
    Parameter("delay", 0, 1000, "milliseconds not spent deciding", fixed=150),
    earliest=lambda value, trial, p: p.delay / 1000,
    typical=lambda value, trial, p: (p.gap + p.start_range / 2) / (p.eta * value + SPREAD) / 1000,
)
def floored_race(value: Value, trial: Names, p: Names) -> Value:
    """A ballistic race with a floor under its density, for scoring and not for simulating."""
    sizes = (x / (1000 * SPREAD) for x in (p.gap, p.start_range))
    return maximum(log_race(trial.time - p.delay / 1000, p.eta * value / SPREAD, *sizes), LOG_FLOOR)
