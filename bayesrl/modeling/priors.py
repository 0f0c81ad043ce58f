"""Priors, named and parametrised as in PyMC."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesrl.errors import ModelError

# The shapes of log density that compiled code knows; see `hierarchy.population.log_prior`.
NORMAL, STUDENT, FLAT, GAMMA, LOG_NORMAL, INVERSE_GAMMA, BETA, PARTIAL_CORRELATION = range(8)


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
    last : {"rate", "scale", ""}
        What the last argument is, where papers use either for it.
    """

    arguments: tuple[str, ...]
    shape: int
    coded: Callable[..., tuple[float, ...]] = lambda *arguments: arguments
    positive: bool = False
    last: str = ""


FAMILIES = {
    "Normal": Family(("mu", "sigma"), NORMAL),
    "TruncatedNormal": Family(("mu", "sigma", "lower", "upper"), NORMAL, lambda *x: x[:2]),
    "StudentT": Family(("nu", "mu", "sigma"), STUDENT, lambda nu, mu, sigma: (mu, sigma, nu)),
    "Cauchy": Family(("alpha", "beta"), STUDENT, lambda alpha, beta: (alpha, beta, 1)),
    "Uniform": Family(("lower", "upper"), FLAT),
    "Beta": Family(("alpha", "beta"), BETA),
    "HalfNormal": Family(("sigma",), NORMAL, lambda sigma: (0, sigma), positive=True),
    "HalfStudentT": Family(("nu", "sigma"), STUDENT, lambda nu, s: (0, s, nu), positive=True),
    "HalfCauchy": Family(("beta",), STUDENT, lambda beta: (0, beta, 1), positive=True),
    "Exponential": Family(("lam",), GAMMA, lambda lam: (1, lam), positive=True, last="rate"),
    "Gamma": Family(("alpha", "beta"), GAMMA, positive=True, last="rate"),
    "InverseGamma": Family(("alpha", "beta"), INVERSE_GAMMA, positive=True, last="scale"),
    "LogNormal": Family(("mu", "sigma"), LOG_NORMAL, positive=True),
    "LKJ": Family(("eta",), PARTIAL_CORRELATION, positive=True),
}
_OPEN_ENDS = {"lower": -math.inf, "upper": math.inf}


@dataclass(frozen=True, init=False)
class Prior:
    """A distribution with numbers for its arguments.

    Parameters
    ----------
    family : str
        A PyMC distribution's name: Normal, TruncatedNormal, StudentT, Cauchy, Uniform, Beta,
        HalfNormal, HalfStudentT, HalfCauchy, Exponential, Gamma, InverseGamma or LogNormal; or
        LKJ, for correlations.
    *args, **kwargs : float
        Its arguments, in PyMC's order or under PyMC's names. Gamma, InverseGamma and Exponential
        also take ``shape``, and ``rate`` or ``scale``.

    Examples
    --------
    >>> Prior("Gamma", shape=2, scale=4) == Prior.parse("Gamma(2, rate=0.25)")
    True
    """

    family: str
    args: tuple[float, ...]
    # Whether a rate was given without a word to tell it from a scale.
    ambiguous: bool = field(compare=False, repr=False)

    def __init__(self, family: str, *args: float, **kwargs: float) -> None:
        known = {name.lower(): name for name in FAMILIES}
        if family.lower() not in known:
            raise ModelError(f"Unknown prior {family!r}. Use one of {', '.join(FAMILIES)}.")
        family = known[family.lower()]
        names, last = FAMILIES[family].arguments, FAMILIES[family].last
        given = [*zip(names, args, strict=False), *(_as_pymc(family, *x) for x in kwargs.items())]
        values = (_OPEN_ENDS if family == "TruncatedNormal" else {}) | dict(given)
        if len(dict(given)) < len(args) + len(kwargs) or values.keys() != set(names):
            raise ModelError(f"Write this prior as {family}({', '.join(names)}).")
        object.__setattr__(self, "family", family)
        object.__setattr__(self, "args", tuple(float(values[name]) for name in names))
        ambiguous = last == "rate" and len(args) == len(names) and args[-1] != 1
        object.__setattr__(self, "ambiguous", ambiguous)
        for name, value in self.arguments.items():
            signed = name in ("mu", "lower", "upper") or (family, name) == ("Cauchy", "alpha")
            is_open = family == "TruncatedNormal" and value == _OPEN_ENDS.get(name)
            if not (is_open or math.isfinite(value)) or not (signed or value > 0):
                raise ModelError(f"In {self}, {name} must be {'finite' if signed else 'above 0'}.")
        if self.support[0] >= self.support[1]:
            raise ModelError(f"In {self}, lower must be below upper.")

    @classmethod
    def parse(cls, prior: Any) -> Prior:
        """Read text such as ``"Normal(0, sigma=2)"``, or PyMC's ``Normal.dist(0, 2)``."""
        if isinstance(prior, Prior):
            return prior
        if getattr(prior, "owner", None):
            return _from_pymc(prior)
        problem = ModelError(f"Cannot read the prior {prior!r}. Write it like 'Normal(0, 1)'.")
        call = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", prior) if isinstance(prior, str) else None
        if call is None:
            raise problem
        parts = [re.fullmatch(r"\s*(?:([a-z]+)[\s=]+)?(.*)", x, re.S) for x in call[2].split(",")]
        try:
            args = [float(part[2]) for part in parts if part and not part[1]]
            kwargs = {part[1]: float(part[2]) for part in parts if part and part[1]}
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
        if "lower" in self.arguments:
            return self.args[-2], self.args[-1]
        if self.family == "Beta":
            return 0.0, 1.0
        return (0.0 if FAMILIES[self.family].positive else -math.inf), math.inf

    @property
    def coded(self) -> tuple[int, float, float, float]:
        """Its family's shape, and that shape's three arguments."""
        family = FAMILIES[self.family]
        a, b, c = (*family.coded(*self.args), 0.0, 0.0)[:3]
        return family.shape, a, b, c

    def cut(self, lower: float = -math.inf, upper: float = math.inf) -> CutPrior:
        """Keep the part between two values. An LKJ prior has no values of its own."""
        # Only summaries and simulations need this, and it is slow to import.
        from scipy import stats

        shape, a, b, c = self.coded
        family, arguments = {
            NORMAL: lambda: (stats.norm, (a, b)),
            STUDENT: lambda: (stats.t, (c, a, b)),
            FLAT: lambda: (stats.uniform, (a, b - a)),
            GAMMA: lambda: (stats.gamma, (a, 0, 1 / b)),
            INVERSE_GAMMA: lambda: (stats.invgamma, (a, 0, b)),
            LOG_NORMAL: lambda: (stats.lognorm, (b, 0, math.exp(a))),
            BETA: lambda: (stats.beta, (a, b)),
        }[shape]()
        ends = max(lower, self.support[0]), min(upper, self.support[1])
        return CutPrior(family, arguments, ends, tuple(family.cdf(ends, *arguments)))

    def quantiles(self, shares: ArrayLike) -> np.ndarray:
        """Give the values below which these shares of it lie."""
        return self.cut().quantiles(shares)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Give its log density at some values."""
        return self.cut().log_density(values)

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """Draw ``n`` values."""
        return self.quantiles(rng.random(n))

    def __str__(self) -> str:
        numbers = [repr(value).removesuffix(".0") for value in self.args]
        if last := FAMILIES[self.family].last:
            numbers[-1] = f"{last}={numbers[-1]}"
        return f"{self.family}({', '.join(numbers)})"


class CutPrior(NamedTuple):
    """One of SciPy's families with its arguments, between two ends, and its shares below those."""

    family: Any
    arguments: tuple[float, ...]
    ends: tuple[float, float]
    shares: tuple[float, ...]

    @property
    def mass(self) -> float:
        """The share of the whole distribution that is kept."""
        return self.shares[1] - self.shares[0]

    def quantiles(self, shares: ArrayLike) -> np.ndarray:
        """Give the values below which these shares of it lie."""
        return self.family.ppf(self.shares[0] + self.mass * np.asarray(shares), *self.arguments)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Give its log density at some values."""
        whole = self.family.logpdf(values, *self.arguments) - math.log(self.mass)
        return np.where((self.ends[0] <= values) & (values <= self.ends[1]), whole, -np.inf)


def _as_pymc(family: str, name: str, value: float) -> tuple[str, float]:
    """Give an argument under PyMC's name, from the name that papers use."""
    names, last = FAMILIES[family].arguments, FAMILIES[family].last
    if last and name in ("rate", "scale"):
        return names[-1], value if name == last or not value else 1 / value
    return ("alpha" if last and name == "shape" else name), value


def _from_pymc(variable: Any) -> Prior:
    import pymc as pm
    from pymc.pytensorf import rvs_in_graph

    op = variable.owner.op
    family = next((x for x in FAMILIES if isinstance(op, getattr(pm, x, type(None)))), None)
    inputs = op.dist_params(variable.owner) if family else []
    if family is None or variable.ndim or rvs_in_graph(inputs):
        raise ModelError(
            f"Cannot use {variable} as a prior. Give plain numbers to the .dist() of one of "
            f"{', '.join(list(FAMILIES)[:-1])}."
        )
    names = FAMILIES[family].arguments
    # PyTensor gives a half distribution a centre, and holds a rate as its scale.
    values = dict(zip(names, [float(x.eval()) for x in inputs][-len(names) :], strict=True))
    if FAMILIES[family].last == "rate":
        values["scale"] = values.pop(names[-1])
    return Prior(family, **values)
