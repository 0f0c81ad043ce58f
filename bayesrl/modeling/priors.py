"""Priors on the group level, named and parametrised as in PyMC."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

import numpy as np

from bayesrl.errors import ModelError

FAMILIES = {
    "Normal": ("mu", "sigma"),
    "StudentT": ("nu", "mu", "sigma"),
    "Cauchy": ("alpha", "beta"),
    "Uniform": ("lower", "upper"),
    "HalfNormal": ("sigma",),
    "HalfStudentT": ("nu", "sigma"),
    "HalfCauchy": ("beta",),
    "Exponential": ("lam",),
    "Gamma": ("alpha", "beta"),
    "InverseGamma": ("alpha", "beta"),
    "LogNormal": ("mu", "sigma"),
    "LKJ": ("eta",),
}
_UNBOUNDED = ("Normal", "StudentT", "Cauchy")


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
        names = FAMILIES[family]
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
        return dict(zip(FAMILIES[self.family], self.args, strict=True))

    @property
    def support(self) -> tuple[float, float]:
        """The lowest and highest possible value."""
        if self.family == "Uniform":
            return self.args[0], self.args[1]
        return (-math.inf if self.family in _UNBOUNDED else 0.0), math.inf

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """Draw ``n`` values. An LKJ prior has none of its own."""
        a, b, c = (*self.args, 0.0, 0.0)[:3]
        return {
            "Normal": lambda: rng.normal(a, b, n),
            "HalfNormal": lambda: abs(rng.normal(0, a, n)),
            "StudentT": lambda: b + c * rng.standard_t(a, n),
            "HalfStudentT": lambda: abs(b * rng.standard_t(a, n)),
            "Cauchy": lambda: a + b * rng.standard_cauchy(n),
            "HalfCauchy": lambda: abs(a * rng.standard_cauchy(n)),
            "Uniform": lambda: rng.uniform(a, b, n),
            "Exponential": lambda: rng.exponential(1 / a, n),
            "Gamma": lambda: rng.gamma(a, 1 / b, n),
            "InverseGamma": lambda: b / rng.gamma(a, 1, n),
            "LogNormal": lambda: rng.lognormal(a, b, n),
        }[self.family]()

    def __str__(self) -> str:
        numbers = (repr(value).removesuffix(".0") for value in self.args)
        return f"{self.family}({', '.join(numbers)})"
