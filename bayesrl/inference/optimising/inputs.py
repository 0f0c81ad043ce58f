"""What a maximum-likelihood search moves: each parameter, or its value in some conditions.

A formula with k coefficients a subject is fixed by the parameter's values in k conditions, its
*anchors*. Searching over those keeps every input in a bounded range, with reachable ends.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import qr
from scipy.special import expit, ndtr, ndtri

from bayesrl.data.trials import Trials
from bayesrl.engine.likelihood import Likelihood
from bayesrl.inference.hierarchy import Design, Term
from bayesrl.inference.hierarchy.predictors import counted
from bayesrl.inference.hierarchy.terms import Hierarchy, recorded_link
from bayesrl.modeling.expression import Expr, leaf
from bayesrl.modeling.maths import exp, log
from bayesrl.modeling.mixture import single
from bayesrl.modeling.model import Model
from bayesrl.modeling.parameters import Parameter

# An anchor's input is a share whose log odds, over this, are its probit: nearly its own share of
# the range. The margin keeps the probit finite at the ends, where it comes to ±9.5.
_LOGITS_A_PROBIT, _MARGIN = 1.7, 1e-7
# An unbounded parameter is the sinh of this share of that, and so reaches about ±150.
_SINH_SHARE = 0.6
ALONE = "fit to each person alone"


@dataclass(frozen=True, eq=False)
class Anchors:
    """The conditions at which one parameter is estimated.

    Attributes
    ----------
    labels : list of str
    weights, average : ndarray
        [trial, anchor]: the anchors' weights in a trial's probit, and in its subject's average.
    """

    labels: list[str]
    weights: np.ndarray
    average: np.ndarray

    @classmethod
    def of(cls, design: Design, terms: list[Term], trials: Trials) -> Self:
        """Pick conditions that occur, and that lie as far apart as they can."""
        rows = np.arange(len(trials))
        codes, used = design.on_trials(terms, rows), rows[counted(trials)]
        cells, first = np.unique(codes[used], axis=0, return_index=True)
        pivots = qr(cells.T, mode="r", pivoting=True)[1][: np.linalg.matrix_rank(cells)]
        columns = [design.predictors[name] for name in dict.fromkeys(sum(terms, ()))]
        picked = sorted(used[first[pivots]], key=lambda row: [c.values[row] for c in columns])
        labels = [", ".join(column.label_of(row) for column in columns) for row in picked]
        between = {column.name: column.values for column in columns if not column.within}
        inverse = np.linalg.pinv(codes[picked])
        average = design.code(terms, between, len(rows)) @ inverse
        return cls(labels, (codes @ inverse).round(12), average)


@dataclass(frozen=True, eq=False)
class Inputs:
    """A resolved model, trials, and the anchors of the parameters whose formulas can be fitted."""

    trials: Trials
    model: Model
    anchors: dict[str, Anchors]

    @classmethod
    def of(cls, hierarchy: Hierarchy) -> Self:
        """Keep the within-subject terms, and every term of a shared parameter."""
        model, anchors = single(hierarchy.model, ALONE), {}
        for design in hierarchy.designs:
            terms = list(design.terms) if design.parameter.shared else design.within_terms
            if terms[1:]:
                anchors[design.parameter.name] = Anchors.of(design, terms, hierarchy.trials)
        return cls(hierarchy.trials, model, anchors)

    def select(self, rows: np.ndarray) -> Self:
        """Keep the marked rows."""
        anchors = {
            name: replace(own, weights=own.weights[rows], average=own.average[rows])
            for name, own in self.anchors.items()
        }
        return replace(self, trials=self.trials.select(rows), anchors=anchors)

    @property
    def owners(self) -> list[Parameter]:
        """Each input's parameter."""
        return [p for p in self.model.free for _ in self._places(p)]

    @property
    def ranges(self) -> np.ndarray:
        """Each input's lowest and highest value, as two rows."""
        ends = [(0, 1) if self._by_share(p) else (p.lower, p.upper) for p in self.owners]
        return np.array(ends, float).reshape(-1, 2).T.copy()

    def likelihood(self) -> Likelihood:
        """Make the likelihood that takes these inputs."""
        links: dict[str, Expr] = {}
        covariates = np.empty((len(self.trials), 0))
        for p in self.model.free:
            inputs = [leaf("input", i) for i in self._places(p)]
            links[p.name] = inputs[0] if p.link == "probit" else p.from_link(_linked(p, inputs[0]))
            if p.name in self.anchors:
                weights = (leaf("covariate", covariates.shape[1] + i) for i in range(len(inputs)))
                probit = sum(w * _linked(p, x) for w, x in zip(weights, inputs, strict=True))
                links[p.name] = recorded_link(self.model, p, probit)
                covariates = np.hstack([covariates, self.anchors[p.name].weights])
        return Likelihood(self.trials, self.model, links, covariates)

    def shares_for(self, plain: pd.DataFrame) -> np.ndarray:
        """Give [input, subject], as shares of their ranges, for values without any effect."""
        shares = []
        with np.errstate(divide="ignore"):
            for p in self.owners:
                z = p.to_link(plain[p.name].to_numpy())
                z = np.arcsinh(z) / _SINH_SHARE if p.link == "identity" else z
                shares.append(expit(_LOGITS_A_PROBIT * z) if self._by_share(p) else ndtr(z))
        return np.array(shares)

    def linked(self, values: np.ndarray, margin: float) -> np.ndarray:
        """Put ``values[input, ...]`` on their links' scales, at least this share from an end."""
        linked = np.empty_like(values)
        for i, (p, low, high) in enumerate(zip(self.owners, *self.ranges, strict=True)):
            share = ((values[i] - low) / (high - low)).clip(margin, 1 - margin)
            linked[i] = _linked(p, share) if self._by_share(p) else ndtri(share)
        return linked

    def estimates(self, values: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        """Name ``values[input, subject]``, and count the inputs of each subject's own that count.

        A condition that a subject never met is blank and costs them nothing.
        """
        trials, columns = self.trials, {}
        n_own, made = np.zeros(trials.n_subjects, int), counted(trials)[:, None]
        for p in self.model.free:
            own = values[self._places(p)]
            if (anchors := self.anchors.get(p.name)) is None:
                columns[p.name] = p.from_link(_linked(p, own[0])) if self._by_share(p) else own[0]
                n_own += not p.shared
                continue
            met = np.split(anchors.weights * made, trials.bounds[1:-1])
            rank = np.array([np.linalg.matrix_rank(weights) for weights in met])
            probits = _linked(p, own)
            average = (anchors.average[trials.bounds[:-1]] * probits.T).sum(axis=1)
            columns[p.name] = np.where(p.shared | (rank == len(own)), p.from_link(average), np.nan)
            for i, label in enumerate(anchors.labels):
                known = [p.shared or weights[:, i].any() for weights in met]
                columns[f"{p.name}[{label}]"] = np.where(known, p.from_link(probits[i]), np.nan)
            n_own += 0 if p.shared else rank
        return pd.DataFrame(columns, trials.subjects), n_own

    def _by_share(self, parameter: Parameter) -> bool:
        return parameter.name in self.anchors or parameter.link != "probit"

    def _places(self, parameter: Parameter) -> range:
        sizes = [
            len(self.anchors[p.name].labels) if p.name in self.anchors else 1
            for p in self.model.free
        ]
        index = self.model.free.index(parameter)
        return range(sum(sizes[:index]), sum(sizes[: index + 1]))


def _linked(parameter: Parameter, share: Any) -> Any:
    """Map an input, recorded or as numbers, onto the scale of the parameter's link."""
    logarithm, power = (log, exp) if isinstance(share, Expr) else (np.log, np.exp)
    z = logarithm((share + _MARGIN) / (1 - share + _MARGIN)) / _LOGITS_A_PROBIT
    return (
        (power(_SINH_SHARE * z) - power(-_SINH_SHARE * z)) / 2
        if parameter.link == "identity"
        else z
    )
