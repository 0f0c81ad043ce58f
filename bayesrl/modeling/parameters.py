"""A parameter's range, priors and role, in one place."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
from scipy.special import ndtr, ndtri

from bayesrl.errors import BayesrlWarning, ModelError
from bayesrl.modeling.expression import Expr, apply
from bayesrl.modeling.maths import exp, minimum
from bayesrl.modeling.priors import CutPrior, Prior

# Names that results use for their own columns and dimensions.
_RESERVED = ("chain", "draw", "subject", "nll", "aic", "bic", "n_choices", "on_bound", "replace")
# Keeps the products of a positive parameter finite, however far out a proposal goes.
_LARGEST_LOG = 30.0
# Stands for a draw that rounds to the end of a range.
_FARTHEST = 8.0
# A prior with less than this within a range was meant for another scale.
_LEAST_MASS = 0.05
_TAILS, _PRIOR_DRAWS = (0.025, 0.975), 20_000


@dataclass(frozen=True)
class Parameter:
    """One parameter of a model.

    A subject has ``z ~ Normal(mu, sigma)``. Their value is ``lower + (upper - lower) * Phi(z)``;
    with no upper end it is ``lower + exp(z)``, and with no end at all it is ``z``.

    Parameters
    ----------
    name : str
        What the rule calls it: ``p.<name>``.
    lower, upper : float or None
        Its range. None or infinity leaves the upper end open, or both.
    description : str
        A few words on what it means.
    mu, sigma : Prior or str
        Priors on the group's mean and standard deviation, on the scale of ``z``.
    prior : Prior or str, optional
        A prior on the parameter's own scale, cut to its range. It is that of the group's median,
        in place of ``mu``, and in `fit_map` that of each person.
    fixed : float, optional
        A value for everyone, which is then not fitted.
    shared : bool
        Fit one value for all subjects.
    needs : {"gains", "losses"}, optional
        The rewards, above or below 0, without which it does not mean what it says.
    """

    name: str
    lower: Any = 0.0
    upper: Any = 1.0
    description: str = ""
    _: KW_ONLY
    mu: Prior | str = "Normal(0, 1)"
    sigma: Prior | str = "HalfNormal(1)"
    prior: Any = None
    fixed: float | None = None
    shared: bool = False
    needs: Literal["gains", "losses"] | None = None

    def __post_init__(self) -> None:
        name = self.name
        if not name.isidentifier() or name in _RESERVED or name.startswith(("_", "mu_", "sigma_")):
            raise ModelError(
                f"{name!r} cannot name a parameter. Use a Python name that does not start with "
                f"_, mu_ or sigma_ and is none of {', '.join(_RESERVED)}."
            )
        for key, end in {"lower": -math.inf, "upper": math.inf}.items():
            if getattr(self, key) is None:
                object.__setattr__(self, key, end)
        lower, upper = self.lower, self.upper
        numbers = isinstance(lower, Real) and isinstance(upper, Real) and lower < upper
        if not numbers or (math.isinf(lower) and math.isfinite(upper)):
            raise ModelError(
                f"The range of {name} must be two numbers, the lower first. The upper end may be "
                "None, or both may."
            )
        if self.fixed is not None and not is_number(self.fixed):
            raise ModelError(f"{name} must be fixed at a number, not at {self.fixed!r}.")
        if self.fixed is not None and not self.lower <= self.fixed <= self.upper:
            raise ModelError(
                f"{name} is fixed at {self.fixed:g}, outside its range {self.range_text}. "
                "Choose a value in the range, or widen the range."
            )
        if self.needs not in (None, "gains", "losses"):
            raise ModelError(f"{name} can need 'gains' or 'losses', not {self.needs!r}.")
        for key in ("lower", "upper", "fixed"):  # NumPy's integers cannot be saved as JSON
            object.__setattr__(self, key, None if (x := getattr(self, key)) is None else float(x))
        object.__setattr__(self, "mu", check_prior(f"mu_{name}", self.mu))
        object.__setattr__(self, "sigma", check_prior(f"sigma_{name}", self.sigma))
        if self.prior is not None:
            object.__setattr__(self, "prior", self._checked(Prior.parse(self.prior)))

    def _checked(self, prior: Prior) -> Prior:
        if prior.ambiguous:
            raise ModelError(_rate_or_scale(self.name, prior))
        too_wide = prior.family == "Beta" and (self.lower < 0 or self.upper > 1)
        if (
            prior.family == "LKJ"
            or too_wide
            or prior.cut(self.lower, self.upper).mass < _LEAST_MASS * prior.cut().mass
        ):
            raise ModelError(
                f"The prior {prior} does not suit {self.name}, whose range is {self.range_text}. "
                "Change one or the other."
            )
        return prior

    @property
    def median_prior(self) -> "Prior | MedianPrior":
        """The prior on the group's mean, on the link's scale, however it was stated."""
        return Prior.parse(self.mu) if self.prior is None else MedianPrior(self.prior, self)

    @property
    def range_text(self) -> str:
        """The range, as it is printed."""
        return f"[{self.lower:g}, {self.upper:g}]".replace("[-inf", "(−∞").replace("inf]", "∞)")

    @property
    def link(self) -> Literal["probit", "log", "identity"]:
        """The scale on which subjects are normally distributed."""
        return (
            "probit" if self.upper < math.inf else "log" if self.lower > -math.inf else "identity"
        )

    @property
    def implied_text(self) -> str:
        """What the priors say on the parameter's own scale, with 95% probability."""
        rng, mu, sigma = np.random.default_rng(0), self.median_prior, Prior.parse(self.sigma)
        text = f"the group's median is {self.span_text(mu.quantiles(_TAILS))}"
        if not self.shared:
            own = rng.normal(mu.draw(rng, _PRIOR_DRAWS), sigma.draw(rng, _PRIOR_DRAWS))
            text += f" and a person's value {self.span_text(np.quantile(own, _TAILS), 2)}"
        return f"{text} (95%)"

    def span_text(self, linked: np.ndarray, digits: int = 3) -> str:
        """Write an interval on the link's scale as one on the parameter's own."""
        width = self.upper - self.lower if self.link == "probit" else 10
        places = max(0, digits - 1 - math.floor(math.log10(width * 0.999)))
        return " to ".join(f"{x:z.{places}f}" for x in self.from_link(linked))

    def from_link(self, z: Any) -> Any:
        """Map a number, array or recorded quantity from the link's scale onto the range."""
        recorded = isinstance(z, Expr)
        if self.link == "probit":
            return self.from_unit(apply("ndtr", z) if recorded else ndtr(z))
        if self.link == "identity":
            return z
        bounded = minimum(z, _LARGEST_LOG) if recorded else np.minimum(z, _LARGEST_LOG)
        return self.lower + (exp(bounded) if recorded else np.exp(bounded))

    def to_link(self, value: Any) -> Any:
        """Undo `from_link`."""
        if self.link == "probit":
            return ndtri((value - self.lower) / (self.upper - self.lower))
        return np.log(value - self.lower) if self.link == "log" else value

    def log_slope(self, z: Any) -> Any:
        """Give the logarithm of the slope of `from_link`."""
        if self.link == "probit":
            return math.log((self.upper - self.lower) / math.sqrt(2 * math.pi)) - z * z / 2
        return z if self.link == "log" else 0 * z

    def from_unit(self, share: Any) -> Any:
        """Map a share in [0, 1] onto the range: evenly, or if that is open by a normal quantile."""
        if self.link != "probit":
            return self.from_link(ndtri(share))
        return self.lower + (self.upper - self.lower) * share


@dataclass(frozen=True)
class MedianPrior:
    """A prior that is stated on a parameter's own scale, as one on the scale of its link."""

    stated: Prior
    parameter: Parameter

    @cached_property
    def cut(self) -> CutPrior:
        """The part of the stated prior that lies within the parameter's range."""
        return self.stated.cut(self.parameter.lower, self.parameter.upper)

    @property
    def support(self) -> tuple[float, float]:
        """The lowest and highest possible value."""
        with np.errstate(divide="ignore"):
            return tuple(self.parameter.to_link(np.array(self.cut.ends)))

    def quantiles(self, shares: Any) -> np.ndarray:
        """Give the values below which these shares of it lie."""
        with np.errstate(divide="ignore"):
            linked = self.parameter.to_link(self.cut.quantiles(shares))
        return np.nan_to_num(linked, posinf=_FARTHEST, neginf=-_FARTHEST)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """Give its log density at some values."""
        return self.cut.log_density(self.parameter.from_link(z)) + self.parameter.log_slope(z)

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """Draw ``n`` values."""
        return self.quantiles(rng.random(n))

    def __str__(self) -> str:
        cut = self.cut.ends != self.stated.support
        within = f", cut to {self.parameter.range_text}," if cut else ""
        return f"{self.stated}{within} for the median on its own scale"


def check_declared(parameters: Sequence[object], decorator: str) -> None:
    """Refuse a decorator's arguments unless they are parameters."""
    if not all(isinstance(parameter, Parameter) for parameter in parameters):
        raise ModelError(
            f'Write @{decorator}(Parameter("alpha", 0, 1), ...) with a Parameter for each '
            f"parameter, or @{decorator}() if there are none."
        )


def is_number(value: object) -> bool:
    """Tell whether a user's setting is one finite number."""
    return isinstance(value, Real) and math.isfinite(value)


def check_prior(name: str, prior: Prior | str) -> Prior:
    """Read a prior and refuse one that does not suit the named group-level quantity."""
    prior = Prior.parse(prior)
    if (name == "correlation") != (prior.family == "LKJ"):
        raise ModelError(f"{name} cannot have the prior {prior}: correlations alone take LKJ(eta).")
    if name.startswith("sigma_") and prior.support[0] < 0:
        raise ModelError(
            f"{name} is a standard deviation, but {prior} allows negative values. "
            "Use a positive prior, such as HalfNormal(1)."
        )
    if prior.ambiguous:
        warnings.warn(f"{_rate_or_scale(name, prior)} It is read as a rate.", BayesrlWarning, 2)
    return Prior(prior.family, **prior.arguments)


def _rate_or_scale(name: str, prior: Prior) -> str:
    return (
        f"In the {prior.family} prior of {name}, {prior.args[-1]:g} could be a rate or a scale. "
        f"Write {prior} or {str(prior).replace('rate', 'scale')}."
    )
