"""Reading a formula against the data, and refusing what cannot be estimated."""

import math
from dataclasses import replace

import numpy as np

from bayesrl.data.trials import Trials
from bayesrl.errors import DataError, ModelError
from bayesrl.inference.hierarchy.design import Design
from bayesrl.inference.hierarchy.formulas import Formula, Structure, parse_formula
from bayesrl.inference.hierarchy.predictors import counted, name_subjects, read_predictor
from bayesrl.modeling.parameters import Parameter

MAX_COEFFICIENTS = 64


def build_design(trials: Trials, parameter: Parameter, structure: Structure) -> Design:
    """Give a parameter the terms of its formula, and those that ``experiments`` adds."""
    name, pooling = parameter.name, structure.experiments
    text = structure.formulas.get(name)
    terms, calls = Formula([], {}) if text is None else parse_formula(name, text)
    if pooling != "pooled" and "experiment" not in trials.table:
        raise DataError(f"experiments={pooling!r} needs a column named experiment in the data.")
    if pooling == "partial" and "experiment" in calls:
        raise ModelError(
            f"experiments='partial' already gives {name} a mean for each experiment. Take "
            "experiment out of its formula, or use experiments='separate'."
        )
    if pooling != "pooled" and "experiment" not in calls:
        terms, calls = [("experiment",), *terms], {"experiment": ""} | calls
    predictors = {column: read_predictor(trials, column, call) for column, call in calls.items()}
    if pooling == "partial":
        predictors["experiment"] = replace(predictors["experiment"], partial=True)
    size = sum(math.prod(len(predictors[column].labels) for column in term) for term in terms)
    if size > MAX_COEFFICIENTS:
        raise ModelError(
            f"The formula for {name} needs {size:,} coefficients; the limit is {MAX_COEFFICIENTS}. "
            "Drop interactions, or merge levels."
        )
    within = [predictor for predictor in predictors.values() if predictor.within]
    by_level = structure.correlated and len(within) == 1 and bool(within[0].levels)
    design = Design(parameter, ((), *terms), predictors, by_level and not parameter.shared)
    if terms:
        _check_identified(design, trials)
    return design


def _check_identified(design: Design, trials: Trials) -> None:
    name, predictors = design.parameter.name, design.predictors
    terms = [term for term in design.terms if not design.is_partial(term)]
    rows = np.flatnonzero(counted(trials)) if design.within_terms[1:] else trials.bounds[:-1]
    blocks = (design.on_trials(terms, part) for part in np.array_split(rows, len(rows) // 9999 + 1))
    products = np.asarray(sum(block.T @ block for block in blocks))
    owners = [term for term in terms for _ in design.labels(term)]
    for k, term in enumerate(owners):
        sizes, directions = np.linalg.eigh(products[: k + 1, : k + 1])
        if sizes[0] > 1e-10 * sizes[-1]:
            continue
        factors = [column for column in term if predictors[column].levels]
        seen = set(zip(*(predictors[column].values[rows] for column in factors), strict=True))
        for cell in np.ndindex(*(len(predictors[column].levels) for column in factors)):
            if factors and cell not in seen:
                nearest = predictors[factors[0]].values == cell[0]
                raise DataError(
                    f"{':'.join(term)} cannot be estimated for {name}: no subject made a choice at "
                    f"{design.place(dict(zip(factors, cell, strict=True)))}. "
                    f"{design.place({factors[0]: cell[0]})} has {name_subjects(trials, nearest)}. "
                    "Drop the interaction, or merge levels."
                )
        tied = (t for t, x in zip(owners, directions[:, 0], strict=False) if t and abs(x) > 1e-6)
        others = " and ".join(":".join(t) for t in dict.fromkeys(tied) if t != term)
        raise DataError(
            f"The effect of {':'.join(term)} on {name} cannot be told apart from that of "
            f"{others or 'the intercept'}: one follows from the other for "
            f"{name_subjects(trials, rows)}. Leave one of them out."
        )
    between = [term for term in owners if not design.within_part(term)]
    if between[1:] and len(between) >= trials.n_subjects and not design.parameter.shared:
        raise DataError(
            f"{', '.join(dict.fromkeys(':'.join(term) for term in between[1:]))} would give each "
            f"of {name_subjects(trials, rows)} a mean of their own for {name}, which cannot be "
            "told apart from the variation between subjects. Use fewer terms or levels."
        )
