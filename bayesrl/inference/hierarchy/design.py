"""One parameter's formula as coefficients, and the comparisons that they stand for."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from bayesrl.data.trials import Trials
from bayesrl.inference.hierarchy.formulas import Term
from bayesrl.inference.hierarchy.predictors import Predictor
from bayesrl.modeling.parameters import Parameter

# Beyond this many pairs in a term, levels are compared with the first alone.
_MOST_PAIRS = 45
# In standard deviations: half the step over which a slope on the natural scale is taken.
_STEP = 1e-3


@dataclass(frozen=True, eq=False)
class Contrast:
    """A weighted sum of a parameter's values in some cells of the design.

    Attributes
    ----------
    term, label : str
    kind : {"level", "difference", "interaction", "slope"}
    cells, weights : ndarray
        [cell, coefficient] and [cell].
    row : ndarray
        The coefficients' weights in the same sum on the link scale.
    values : dict of str to ndarray
        [cell], for each column that is not at its average.
    """

    term: str
    label: str
    kind: Literal["level", "difference", "interaction", "slope"]
    cells: np.ndarray
    weights: np.ndarray
    row: np.ndarray
    values: Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Design:
    """How one parameter depends on columns of the data.

    Attributes
    ----------
    parameter : Parameter
    terms : tuple of tuple of str
        Each term's columns. The first is the intercept, which has none.
    predictors : dict of str to Predictor
    by_level : bool
        Subjects have one effect for each level of the only within-subject factor, in place of an
        average and differences.
    """

    parameter: Parameter
    terms: tuple[Term, ...]
    predictors: Mapping[str, Predictor]
    by_level: bool = False

    @cached_property
    def within_terms(self) -> list[Term]:
        """The intercept, and the terms all of whose columns vary within subjects."""
        return [term for term in self.terms if term == self.within_part(term)]

    @cached_property
    def coefficient_terms(self) -> list[Term]:
        """Each coefficient's term."""
        return [term for term in self.terms for _ in self.labels(term)]

    def within_part(self, term: Term) -> Term:
        """Keep the columns that vary within subjects."""
        return tuple(name for name in term if self.predictors[name].within)

    def is_partial(self, term: Term) -> bool:
        """Tell whether a term's coefficients are partially pooled."""
        return any(self.predictors[name].partial for name in term)

    def labels(self, term: Term) -> list[str]:
        """Say what each of a term's coded columns measures."""
        parts = [self.predictors[name].labels for name in term]
        return [" × ".join(labels) for labels in itertools.product(*parts)]

    def code(self, terms: Sequence[Term], values: Mapping[str, np.ndarray], n: int) -> np.ndarray:
        """Code ``n`` rows as [row, column]. A predictor without values is held at its average."""
        blocks = []
        for term in terms:
            block = np.ones((n, 1))
            for name in term:
                predictor = self.predictors[name]
                absent = np.zeros((1, len(predictor.labels)))
                codes = predictor.code(values[name]) if name in values else absent
                block = (block[:, :, None] * codes[:, None, :]).reshape(n, -1)
            blocks.append(block)
        return np.hstack(blocks)

    def on_trials(self, terms: Sequence[Term], rows: np.ndarray) -> np.ndarray:
        """Code the trials with these indices."""
        values = {name: predictor.values[rows] for name, predictor in self.predictors.items()}
        return self.code(terms, values, len(rows))

    def subject_means(self, trials: Trials) -> np.ndarray:
        """Give [subject, within-subject column, coefficient]: the means of subjects' effects."""
        own = [(term, i) for term in self.within_terms for i in range(len(self.labels(term)))]
        means = np.zeros((trials.n_subjects, len(own), len(self.coefficient_terms)))
        k = 0
        for term in self.terms:
            inside = self.within_part(term)
            outside = tuple(name for name in term if name not in inside)
            between = self.on_trials([outside], trials.bounds[:-1])
            sizes = {name: len(self.predictors[name].labels) for name in term}
            for index in np.ndindex(*sizes.values()):
                row, column = (
                    _flat_index(part, dict(zip(term, index, strict=True)), sizes)
                    for part in (inside, outside)
                )
                means[:, own.index((inside, row)), k] = between[:, column]
                k += 1
        return means

    @cached_property
    def conditions(self) -> dict[str, np.ndarray]:
        """The within-subject cells by label, each with its weights on a subject's effects."""
        factors = [t for t in self.within_terms[1:] if all(self.predictors[n].levels for n in t)]
        found = {}
        for term in factors:
            if not any(set(term) < set(other) for other in factors):
                for cell in np.ndindex(*(len(self.predictors[name].levels) for name in term)):
                    at = dict(zip(term, cell, strict=True))
                    values = {name: np.array([level]) for name, level in at.items()}
                    found[self.place(at)] = self.code(self.within_terms, values, 1)[0]
        return found

    def contrasts(self, every: bool = True) -> Iterator[Contrast]:
        """Give each term's levels and comparisons.

        With ``every``, all pairs of levels are compared, and in a two-way interaction each column's
        effect is also given at each level of the other. Without, the first level is the reference.
        """
        for term in self.terms[1:]:
            numeric = {name for name in term if not self.predictors[name].levels}
            simple = [(name,) for name in term] if every and len(term) == 2 else []
            for compared in [(), *simple, term]:
                if numeric <= set(compared):
                    yield from self._contrasts(term, compared, every)

    def _contrasts(self, term: Term, compared: Term, every: bool) -> Iterator[Contrast]:
        sizes = {name: len(self.predictors[name].levels) for name in term}
        every &= math.prod(math.comb(sizes[name], 2) or 1 for name in compared) <= _MOST_PAIRS
        pairs = [
            [pair for pair in itertools.combinations(range(sizes[name]), 2) if every or not pair[0]]
            or [(0, 0)]
            for name in compared
        ]
        held = [name for name in term if name not in compared]
        for cell in np.ndindex(*(sizes[name] for name in held)):
            for chosen in itertools.product(*pairs):
                at = dict(zip(held, cell, strict=True))
                yield self._contrast(term, at, dict(zip(compared, chosen, strict=True)))

    def _contrast(
        self, term: Term, at: Mapping[str, int], pairs: Mapping[str, tuple[int, ...]]
    ) -> Contrast:
        sides = np.array(list(itertools.product((0, 1), repeat=len(pairs))), int)
        values = {name: np.full(len(sides), level) for name, level in at.items()}
        weights, parts = np.prod(2.0 * sides - 1, axis=1), []
        for (name, pair), side in zip(pairs.items(), sides.T, strict=True):
            predictor = self.predictors[name]
            if levels := predictor.levels:
                values[name] = np.array(pair)[side]
                parts.append(f"{name}: {levels[pair[1]]} - {levels[pair[0]]}")
            else:
                ends = predictor.centre + _STEP * predictor.spread * np.array([-1, 1])
                values[name], weights = ends[side], weights / (ends[1] - ends[0])
                parts.append(f"{name}: per unit")
        cells = self.code(self.terms, values, len(sides))
        # Terms that lack a compared column cancel; this makes them do so exactly.
        row = weights @ cells * [set(pairs) <= set(other) for other in self.coefficient_terms]
        parts = [f"({part})" for part in parts] if parts[1:] else parts
        label = " at ".join(filter(None, [" × ".join(parts), self.place(at)]))
        contrast = Contrast(":".join(term), label, "level", cells, weights, row, values)
        if len(pairs) == 1:
            is_factor = self.predictors[next(iter(pairs))].levels
            return replace(contrast, kind="difference" if is_factor else "slope")
        return replace(contrast, kind="interaction") if pairs else contrast

    def place(self, at: Mapping[str, int]) -> str:
        """Label a cell, given each factor's level."""
        return ", ".join(f"{name}={self.predictors[name].levels[i]}" for name, i in at.items())


def _flat_index(part: Term, index: Mapping[str, int], sizes: Mapping[str, int]) -> int:
    flat = 0
    for name in part:
        flat = flat * sizes[name] + index[name]
    return flat
