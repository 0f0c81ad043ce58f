"""Functions of a fit's parameters: for each subject, for the group, and between its cells."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.arguments import refuse_unknown
from bayesrl.effects.arithmetic import parse_arithmetic
from bayesrl.effects.contrasts import checked_fit, direction
from bayesrl.errors import ModelError
from bayesrl.inference.hierarchy import Design
from bayesrl.inference.results.fit import Fit
from bayesrl.modeling.mixture import AnyModel
from bayesrl.stats.intervals import interval

type Quantity = str | Callable[..., Any]

_SUMMARY = ["mean", "sd", "lower", "upper"]


@dataclass(frozen=True, eq=False, repr=False)
class Derived:
    """Posterior means, SDs and 95% intervals of some quantities. Made by `derive`.

    Attributes
    ----------
    group : DataFrame
        A row a quantity, at the group's median of each parameter.
    subjects : DataFrame
        By quantity and subject, at the average condition.
    contrasts : DataFrame
        The rows that `contrasts` would give, for every formula of a parameter that the quantity
        reads, with ``p_direction``. It is empty without formulas.
    """

    group: pd.DataFrame
    subjects: pd.DataFrame
    contrasts: pd.DataFrame

    def __repr__(self) -> str:
        return "\n".join(str(x.round(3)) for x in (self.group, self.contrasts) if len(x))


def derive(fit: Fit, quantities: Mapping[str, Quantity]) -> Derived:
    """Work out functions of a fit's parameters at every draw.

    Parameters
    ----------
    fit : Fit
    quantities : dict of str to str or callable
        Arithmetic, as in ``{"theta": "3^c - 1"}``, with ``exp``, ``log``, ``sqrt``, ``abs``,
        ``min`` and ``max``; or a function of arrays whose arguments are named after parameters.

    Returns
    -------
    Derived
    """
    check_quantities(quantities, [checked_fit(fit).model])
    group, subjects, rows = {}, {}, []
    for name, quantity in quantities.items():
        own = _Quantity(fit, name, quantity)
        group[name] = _summary(own.in_cells({}, 1)[:, 0])
        subjects[name] = pd.DataFrame(own.by_subject(), fit.trials.subjects, _SUMMARY)
        for c in own.joint_design().contrasts():
            values = own.in_cells(c.values, len(c.weights)) @ c.weights
            rows.append([name, c.term, c.kind, c.label, *_summary(values), direction(c, values)])
    return Derived(
        pd.DataFrame.from_dict(group, "index", columns=_SUMMARY).rename_axis("quantity"),
        pd.concat(subjects, names=["quantity"]),
        pd.DataFrame(
            rows, columns=["quantity", "term", "kind", "contrast", *_SUMMARY, "p_direction"]
        ),
    )


def _parsed(quantity: Quantity) -> tuple[list[str], Callable[..., Any]]:
    if callable(quantity):
        return list(inspect.signature(quantity).parameters), quantity
    return parse_arithmetic(str(quantity))


def quantities_of(quantities: Mapping[str, Quantity], model: AnyModel) -> dict[str, Quantity]:
    """Keep the quantities that read only this model's parameters, and one that it fits."""
    names, free = ({p.name for p in own} for own in (model.parameters, model.free))
    read = {name: set(_parsed(quantity)[0]) for name, quantity in quantities.items()}
    return {name: quantities[name] for name, own in read.items() if own <= names and own & free}


def check_quantities(quantities: Mapping[str, Quantity], models: Iterable[AnyModel]) -> None:
    """Refuse a quantity that none of some models can give."""
    if not (isinstance(quantities, Mapping) and quantities):
        raise ModelError("Give derived quantities by name, as in {'theta': '3^c - 1'}.")
    models = list(models)
    known = dict.fromkeys(p.name for model in models for p in model.parameters)
    for name, quantity in quantities.items():
        refuse_unknown(
            _parsed(quantity)[0], known, f"{name} reads an unknown parameter", ModelError
        )
        if not any(quantities_of({name: quantity}, model) for model in models):
            raise ModelError(
                f"{name} must read parameters of one model, and at least one that it fits."
            )


class _Quantity:
    def __init__(self, fit: Fit, name: str, quantity: Quantity) -> None:
        self.fit, self.name, (read, self.function) = fit, name, _parsed(quantity)
        used = [p for p in fit.model.parameters if p.name in read]
        self.fixed = {p.name: p.fixed for p in used if p.fixed is not None}
        self.designs = [fit.hierarchy.design_of(p.name) for p in used if p.fixed is None]
        self.group = fit.sampled()[0]

    def _at(self, values: dict[str, np.ndarray]) -> np.ndarray:
        with np.errstate(all="ignore"):
            found = np.asarray(self.function(**self.fixed, **values), float)
        if found.shape != next(iter(values.values())).shape or not np.isfinite(found).all():
            raise ModelError(
                f"{self.name} is not one finite number at every draw. Look for a division by 0, "
                "or a log or root of a negative value."
            )
        return found

    def in_cells(self, columns: Mapping[str, np.ndarray], n: int) -> np.ndarray:
        hierarchy = self.fit.hierarchy
        return self._at(
            {
                x.parameter.name: hierarchy.in_cells(
                    x.parameter, self.group, x.code(x.terms, columns, n)
                )
                for x in self.designs
            }
        )

    def by_subject(self) -> np.ndarray:
        names, posterior = [design.parameter.name for design in self.designs], self.fit.posterior
        values = self._at({name: np.concatenate(posterior[name].values) for name in names})
        return self.fit.members.describe(values, names)

    def joint_design(self) -> Design:
        """Give a design with every term of the parameters' own."""
        predictors: dict[str, Any] = {}
        for design in self.designs:
            for name, predictor in design.predictors.items():
                if predictors.setdefault(name, predictor).levels != predictor.levels:
                    raise ModelError(f"{self.name} needs its formulas to read {name} in one way.")
        terms = {frozenset(term): term for design in self.designs for term in design.terms}
        return Design(self.designs[0].parameter, tuple(sorted(terms.values(), key=len)), predictors)


def _summary(values: np.ndarray) -> list[float]:
    return [values.mean(), values.std(ddof=1), *interval(values)]
