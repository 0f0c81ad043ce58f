"""Priors on the group level, named and parametrised as in PyMC."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesrl.errors import ModelError

# The shapes of log density that compiled code knows; see `hierarchy.population.log_prior`.
NORMAL, STUDENT, FLAT, GAMMA, LOG_NORMAL, INVERSE_GAMMA, PARTIAL_CORRELATION = range(7)


class Family(NamedTuple):
    """All that is known of one kind of prior.

    Attributes
    ----------
    arguments : tuple of str
        PyMC's names, in its order.
    shape : int
    coded : callable
        From the arguments to the shape's own: a centre, a width and degrees of freedom for a bell,
        a shape and a rate or scale for a gamma, and two ends for a flat one.
    positive : bool
        Whether it lies above 0. A bell that does is its own upper half.
    """

    arguments: tuple[str, ...]
    shape: int
    coded: Callable[..., tuple[float, ...]] = lambda *arguments: arguments
    positive: bool = False


FAMILIES = {
    "Normal": Family(("mu", "sigma"), NORMAL),
    "StudentT": Family(("nu", "mu", "sigma"), STUDENT, lambda nu, mu, sigma: (mu, sigma, nu)),
    "Cauchy": Family(("alpha", "beta"), STUDENT, lambda alpha, beta: (alpha, beta, 1)),
    "Uniform": Family(("lower", "upper"), FLAT),
    "HalfNormal": Family(("sigma",), NORMAL, lambda sigma: (0, sigma), positive=True),
    "HalfStudentT": Family(("nu", "sigma"), STUDENT, lambda nu, s: (0, s, nu), positive=True),
    "HalfCauchy": Family(("beta",), STUDENT, lambda beta: (0, beta, 1), positive=True),
    "Exponential": Family(("lam",), GAMMA, lambda lam: (1, lam), positive=True),
    "Gamma": Family(("alpha", "beta"), GAMMA, positive=True),
    "InverseGamma": Family(("alpha", "beta"), INVERSE_GAMMA, positive=True),
    "LogNormal": Family(("mu", "sigma"), LOG_NORMAL, positive=True),
    "LKJ": Family(("eta",), PARTIAL_CORRELATION, positive=True),
}


@dataclass(frozen=True, init=False)
class Prior:
    """A distribution with numbers for its arguments.

    Parameters
    ----------
    family : str
        A PyMC distribution's name: Normal, StudentT, Cauchy, Uniform, HalfNormal, HalfStudentT,
        HalfCauchy, Exponential, Gamma, InverseGamma or LogNormal; or LKJ, for correlations.
    *args, **kwargs : float
        Its arguments, in PyMC's order or under PyMC's names.

    Examples
    --------
    >>> Prior("Normal", mu=-1, sigma=0.5) == Prior.parse("Normal(-1, 0.5)")
    True
    """

    family: str
    args: tuple[float, ...]

    def __init__(self, family: str, *args: float, **kwargs: float) -> None:
        known = {name.lower(): name for name in FAMILIES}
        if family.lower() not in known:
            raise ModelError(f"Unknown prior {family!r}. Use one of {', '.join(FAMILIES)}.")
        family = known[family.lower()]
        names = FAMILIES[family].arguments
        if len(args) > len(names) or set(kwargs) != set(names[len(args) :]):
            raise ModelError(f"Write this prior as {family}({', '.join(names)}).")
        object.__setattr__(self, "family", family)
        values = (*args, *(kwargs[name] for name in names[len(args) :]))
        object.__setattr__(self, "args", tuple(float(value) for value in values))
        for name, value in self.arguments.items():
            signed = name in ("mu", "lower", "upper") or (family, name) == ("Cauchy", "alpha")
            if not math.isfinite(value) or not (signed or value > 0):
                raise ModelError(f"In {self}, {name} must be {'finite' if signed else 'above 0'}.")
        if self.support[0] >= self.support[1]:
            raise ModelError(f"In {self}, lower must be below upper.")

    @classmethod
    def parse(cls, prior: Prior | str) -> Prior:
        """Read text such as ``"Normal(0, sigma=2)"``; a `Prior` passes through."""
        if isinstance(prior, Prior):
            return prior
        problem = ModelError(f"Cannot read the prior {prior!r}. Write it like 'Normal(0, 1)'.")
        call = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", prior) if isinstance(prior, str) else None
        if call is None:
            raise problem
        parts = [part.rpartition("=") for part in call[2].split(",")]
        try:
            args = [float(value) for name, _, value in parts if not name]
            kwargs = {name.strip(): float(value) for name, _, value in parts if name}
        except ValueError:
            raise problem from None
        return cls(call[1], *args, **kwargs)

    @property
    def arguments(self) -> dict[str, float]:
        """The arguments under PyMC's names."""
        return dict(zip(FAMILIES[self.family].arguments, self.args, strict=True))

    @property
    def support(self) -> tuple[float, float]:
        """The lowest and highest possible value."""
        if self.family == "Uniform":
            return self.args[0], self.args[1]
        return (0.0 if FAMILIES[self.family].positive else -math.inf), math.inf

    @property
    def coded(self) -> tuple[int, float, float, float]:
        """Its family's shape, and that shape's three arguments."""
        family = FAMILIES[self.family]
        a, b, c = (*family.coded(*self.args), 0.0, 0.0)[:3]
        return family.shape, a, b, c

    def quantiles(self, shares: ArrayLike) -> np.ndarray:
        """Give the values below which these shares of it lie. An LKJ prior has none of its own."""
        # Only summaries and simulations need this, and it is slow to import.
        from scipy import stats

        shape, a, b, c = self.coded
        whole = {
            NORMAL: lambda p: stats.norm.ppf(p, a, b),
            STUDENT: lambda p: stats.t.ppf(p, c, a, b),
            FLAT: lambda p: stats.uniform.ppf(p, a, b - a),
            GAMMA: lambda p: stats.gamma.ppf(p, a, scale=1 / b),
            INVERSE_GAMMA: lambda p: stats.invgamma.ppf(p, a, scale=b),
            LOG_NORMAL: lambda p: stats.lognorm.ppf(p, b, scale=math.exp(a)),
        }[shape]
        is_half = shape in (NORMAL, STUDENT) and FAMILIES[self.family].positive
        return whole((1 + np.asarray(shares)) / 2 if is_half else shares)

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """Draw ``n`` values."""
        return self.quantiles(rng.random(n))

    def __str__(self) -> str:
        numbers = (repr(value).removesuffix(".0") for value in self.args)
        return f"{self.family}({', '.join(numbers)})"
