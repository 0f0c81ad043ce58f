"""The densities of the times at which a diffusion and a ballistic race reach a threshold.

Each is a logarithm plus an exponent, so that it cannot underflow, and its exp needs no logarithm.
"""

import math

from bayesrl.modeling.expression import Expr, Value, apply, as_expr, leaf
from bayesrl.modeling.maths import exp, log, maximum, minimum, product, sqrt, where

# In units of threshold², the time up to which the series for short times is used. With the terms
# that are kept, both are then good to 1e-11.
_SHORT = 0.4
# A term of a series stops falling here, where it adds nothing; its powers stay normal numbers.
_LEAST_EXPONENT = -50
# Rounding could otherwise take a racer's chance of still running, or its density, below zero.
_LEAST = 1e-100
_SINE_TERMS = 10


def log_wiener(time: Value, drift: Value, threshold: Value, start: Value = 0.5) -> Expr:
    """Give the log density with which a diffusion of unit noise first reaches its upper bound.

    The two series are those of Navarro & Fuss (2009).

    Parameters
    ----------
    time : Value
        Since the diffusion began. At 0 or before, the density is 0.
    drift : Value
        Towards that bound.
    threshold : Value
        The distance between the bounds.
    start : Value
        Its place between them, from 0 at the lower to 1 at the upper.

    Returns
    -------
    Value
    """
    begun, d, scale = as_expr(time) > 0, 1 - as_expr(start), 1 / as_expr(threshold) ** 2
    t = where(begun, time, 1)
    u = t * scale
    short, rate, slowest = u < _SHORT, 1 / u, -(math.pi**2) / 2 * u
    # From midway these two are the same step.
    r, s = (exp(maximum(where(short, -2 * x * rate, slowest), _LEAST_EXPONENT)) for x in (d, 1 - d))
    both = (r * s) ** 2
    images = d + s * (d - 2 + (d + 2) * r**2) + both * ((d - 4) * s**2 + (d + 4) * both * r**2)
    cosine = _sine(0.5 - d)
    waves = 1 + r**3 * (4 * cosine + 3 * (4 * cosine * cosine - 1) * r**5)
    factor = where(
        short,
        images * rate * sqrt(rate * (0.5 / math.pi)),
        waves * (math.pi * _sine(minimum(d, 1 - d))),
    )
    exponent = drift * (threshold * d - 0.5 * drift * t) + where(
        short, -0.5 * d * d * rate, slowest
    )
    return log(where(begun, maximum(factor, 0) * scale, 0)) + exponent


def _sine(turn: Expr) -> Expr:
    """Give sin(π · turn) between -1/2 and 1/2, by its Taylor series."""
    angle, series = math.pi * turn, as_expr(1)
    for n in range(2 * _SINE_TERMS, 0, -2):
        series = 1 - series * angle * angle * (1 / (n * (n + 1)))
    return angle * series


def log_race(time: Value, speed: Value, threshold: Value, start_range: Value) -> Expr:
    """Give the log density with which this option wins a linear ballistic race among the offer.

    Each racer starts anywhere within a range and rises at a normally distributed speed, whose SD
    is 1 (Brown & Heathcote 2008). Races in which every speed is negative never end.

    Parameters
    ----------
    time : Value
        Since the race began. At 0 or before, the density is 0.
    speed : Value
        This option's mean speed.
    threshold : Value
        How far its threshold lies above the highest start.
    start_range : Value

    Returns
    -------
    Value
    """
    begun = as_expr(time) > 0
    t = where(begun, time, 1)
    # The speeds, less the mean, with which the highest and the lowest start finish just now.
    low, high = (x * (1 / t) - speed for x in (threshold, threshold + start_range))
    # Normal densities and tails are measured against the highest density between those two.
    exponent = -0.5 * minimum(maximum(low, 0), high) ** 2
    ends = []
    for z in (low, high):
        height = exp(-0.5 * z * z - exponent) * (1 / math.sqrt(2 * math.pi))
        tail = where(z > 0, height, -height) * apply("mills", where(z > 0, z, -z))
        ends.append((height, tail, height - z * tail))
    heights, tails, excesses = (first - second for first, second in zip(*ends, strict=True))
    density = (speed * ((low <= 0) * (high > 0) + tails) + heights) * (1 / start_range)
    share = t * (1 / start_range)
    running = where(low > 0, 1, share * where(high > 0, high, 0)) - share * exp(exponent) * excesses
    running = maximum(running, _LEAST)
    rivals = product(running, leaf("trial", "offered")) / running
    return log(where(begun, maximum(density, _LEAST), 0)) + log(rivals) + exponent
