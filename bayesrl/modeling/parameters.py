"""A parameter's range, priors and role, in one place."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
from scipy.special import ndtr, ndtri

from bayesrl.errors import ModelError
from bayesrl.modeling.expression import Expr, apply
from bayesrl.modeling.priors import Prior

# Names that results use for their own columns and dimensions.
_RESERVED = ("chain", "draw", "subject", "nll", "aic", "bic", "n_choices", "on_bound", "replace")
_TAILS, _PRIOR_DRAWS = (0.025, 0.975), 20_000


@dataclass(frozen=True)
class Parameter:
    """One parameter of a model.

    A subject's value is ``lower + (upper - lower) * Phi(z)``, with ``z ~ Normal(mu, sigma)``.

    Parameters
    ----------
    name : str
        What the rule calls it: ``p.<name>``.
    lower, upper : float
        Its range.
    description : str
        A few words on what it means.
    mu, sigma : Prior or str
        Priors on the group's mean and standard deviation, on the probit scale.
    fixed : float, optional
        A value for everyone, which is then not fitted.
    shared : bool
        Fit one value for all subjects.
    needs : {"gains", "losses"}, optional
        The rewards, above or below 0, without which it does not mean what it says.
    """

    name: str
    lower: float = 0.0
    upper: float = 1.0
    description: str = ""
    _: KW_ONLY
    mu: Prior | str = "Normal(0, 1)"
    sigma: Prior | str = "HalfNormal(1)"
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
        ends = (self.lower, self.upper)
        if not (all(map(is_number, ends)) and 0 < self.upper - self.lower < math.inf):
            raise ModelError(f"The range of {name} must be two finite numbers, the lower first.")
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

    @property
    def range_text(self) -> str:
        """The range, as it is printed."""
        return f"[{self.lower:g}, {self.upper:g}]"

    @property
    def implied_text(self) -> str:
        """What the priors say on the parameter's own scale, with 95% probability."""
        rng, mu, sigma = np.random.default_rng(0), Prior.parse(self.mu), Prior.parse(self.sigma)
        text = f"the group's median is {self.span_text(mu.quantiles(_TAILS))}"
        if not self.shared:
            own = rng.normal(mu.draw(rng, _PRIOR_DRAWS), sigma.draw(rng, _PRIOR_DRAWS))
            text += f" and a person's value {self.span_text(np.quantile(own, _TAILS), 2)}"
        return f"{text} (95%)"

    def span_text(self, probits: np.ndarray, digits: int = 3) -> str:
        """Write an interval of probits on the parameter's own scale."""
        places = max(0, digits - 1 - math.floor(math.log10((self.upper - self.lower) * 0.999)))
        return " to ".join(f"{x:z.{places}f}" for x in self.from_probit(probits))

    def from_probit(self, probit: Any) -> Any:
        """Map a number, array or recorded quantity from the probit scale onto the range."""
        return self.from_unit(apply("ndtr", probit) if isinstance(probit, Expr) else ndtr(probit))

    def to_probit(self, value: Any) -> Any:
        """Undo `from_probit`."""
        return ndtri((value - self.lower) / (self.upper - self.lower))

    def from_unit[T](self, share: T) -> T:
        """Map a number, array or recorded quantity in [0, 1] onto the range."""
        return self.lower + (self.upper - self.lower) * share  # type: ignore[operator, return-value]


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
    return prior
