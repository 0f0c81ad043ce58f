"""What a fit says about groups, conditions, covariates and experiments."""

import warnings

import numpy as np
import pandas as pd

from bayesrl.effects.savage_dickey import log_bf10
from bayesrl.errors import BayesrlError, ConvergenceWarning
from bayesrl.inference.hierarchy import Term
from bayesrl.inference.hierarchy.design import Contrast, Design
from bayesrl.inference.results.fit import Fit
from bayesrl.stats.intervals import interval

_CONTRAST_COLUMNS = [
    *("parameter", "term", "kind", "contrast", "mean", "sd", "lower", "upper"),
    *("probit_mean", "probit_lower", "probit_upper", "p_direction", "log_bf10"),
]


def contrasts(fit: Fit, *, bayes_factors: bool = True) -> pd.DataFrame:
    """Tabulate each level's value, differences between levels, interactions and slopes.

    Values are the median subject's, with the formula's other columns at their average.

    Parameters
    ----------
    fit : Fit
        Made with `formulas` or `experiments`; for any other the table is empty.
    bayes_factors : bool
        A large Bayes factor takes a short fit without the effect. False leaves them all out.

    Returns
    -------
    DataFrame
        - ``parameter``, ``term``, ``contrast``: what the row is about.
        - ``kind``: "level", "difference", "interaction" (a difference of differences or of slopes)
          or "slope" (per unit, at the covariate's mean).
        - ``mean``, ``sd``, ``lower``, ``upper``: on the parameter's own scale, with a 95% interval.
        - ``probit_mean``, ``probit_lower``, ``probit_upper``: the same on the link scale. For a
          mixture's share that is its log odds against the other components' geometric mean.
        - ``p_direction``: the probability of the likelier sign, on the parameter's own scale.
        - ``log_bf10``: the natural log of the Savage-Dickey Bayes factor against zero on the probit
          scale (Wagenmakers, Lodewyckx, Kuriyal & Grasman 2010). Partially pooled experiments have
          none by pair; see `experiments_differ`.
    """
    group, rows = checked_fit(fit).sampled()[0], []
    for design in _designs(fit):
        own = _coefficients(fit, design)
        partial = {":".join(term) for term in design.terms if design.is_partial(term)}
        for contrast in design.contrasts():
            linked = group[:, : own.shape[1]] @ (contrast.row @ own)
            row = _describe(design, contrast, _natural(fit, design, contrast, group), linked)
            if bayes_factors and contrast.kind != "level" and contrast.term not in partial:
                row["log_bf10"] = log_bf10(fit, contrast.row[None] @ own)
            rows.append(row)
    return pd.DataFrame(rows, columns=_CONTRAST_COLUMNS)


def effect_tests(fit: Fit) -> pd.DataFrame:
    """Test each term of each formula as a whole, as an analysis of variance does.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    DataFrame
        ``parameter``, ``term`` and ``log_bf10``: the natural log of the Bayes factor for the fitted
        model over the same model without that term's mean effect.
    """
    rows = [
        (design.parameter.name, ":".join(term), log_bf10(fit, _term_rows(fit, design, term)))
        for design in _designs(checked_fit(fit))
        for term in design.terms[1:]
    ]
    return pd.DataFrame(rows, columns=["parameter", "term", "log_bf10"])


def experiments_differ(fit: Fit) -> pd.DataFrame:
    """Weigh the evidence that experiments have different means.

    Parameters
    ----------
    fit : Fit
        Made with ``experiments="separate"`` or ``"partial"``, or with experiment in a formula.

    Returns
    -------
    DataFrame
        A row a parameter and, if there are several, a row "all parameters".

        - ``spread``, ``lower``, ``upper``: the standard deviation of the experiments' values on the
          parameter's own scale, with a 95% interval.
        - ``log_bf10``: the natural log of the Bayes factor for different means over one mean.
        - ``verdict``: "differ" or "alike" where the Bayes factor passes 3, or else "undecided".
    """
    designs = [design for design in _designs(checked_fit(fit)) if "experiment" in design.predictors]
    if not designs:
        raise BayesrlError(
            "This fit has one mean for all experiments. Fit with experiments='separate' or "
            "'partial' to see whether they differ."
        )
    group, rows, tested = fit.sampled()[0], {}, []
    for design in designs:
        p = design.parameter
        levels = [c for c in design.contrasts(False) if (c.term, c.kind) == ("experiment", "level")]
        spread = np.std([_natural(fit, design, level, group) for level in levels], axis=0, ddof=1)
        tested.append(_term_rows(fit, design, ("experiment",)))
        rows[p.name] = [spread.mean(), *interval(spread), log_bf10(fit, tested[-1])]
    if len(designs) > 1:
        rows["all parameters"] = [*[np.nan] * 3, log_bf10(fit, np.vstack(tested))]
    table = pd.DataFrame.from_dict(rows, "index", columns=["spread", "lower", "upper", "log_bf10"])
    clear = [table["log_bf10"] > np.log(3), table["log_bf10"] < -np.log(3)]
    table["verdict"] = np.select(clear, ["differ", "alike"], "undecided")
    return table.rename_axis("parameter")


def checked_fit(fit: Fit) -> Fit:
    """Refuse what is no fit, and warn of one that did not converge."""
    if not isinstance(fit, Fit):
        raise BayesrlError("Give a fit, as made by bayesrl.fit(trials, model, formulas=...).")
    if not fit.converged:
        warnings.warn(f"{fit.model.name}: {fit.convergence}", ConvergenceWarning, stacklevel=3)
    return fit


def _designs(fit: Fit) -> list[Design]:
    return [fit.hierarchy.design_of(parameter.name) for parameter in fit.model.free]


def _coefficients(fit: Fit, design: Design) -> np.ndarray:
    """Give [own coefficient, any]. Those of a share are measured from the others' mean."""
    hierarchy, p = fit.hierarchy, design.parameter
    every, rivals = (
        np.eye(hierarchy.design.shape[2]),
        fit.model.shares if p in fit.model.shares else (),
    )
    others = [every[hierarchy.terms_of(q.name, "coefficient")] for q in rivals if q != p]
    return every[hierarchy.terms_of(p.name, "coefficient")] - sum(others) / max(len(others), 1)


def _natural(fit: Fit, design: Design, contrast: Contrast, group: np.ndarray) -> np.ndarray:
    return fit.hierarchy.in_cells(design.parameter, group, contrast.cells) @ contrast.weights


def _term_rows(fit: Fit, design: Design, term: Term) -> np.ndarray:
    return _coefficients(fit, design)[[other == term for other in design.coefficient_terms]]


def direction(contrast: Contrast, values: np.ndarray) -> float:
    """Give the probability of an effect's likelier sign; a level has none."""
    return np.nan if contrast.kind == "level" else max((values > 0).mean(), (values < 0).mean())


def _describe(
    design: Design, contrast: Contrast, natural: np.ndarray, probit: np.ndarray
) -> dict[str, object]:
    values = [
        *(design.parameter.name, contrast.term, contrast.kind, contrast.label),
        *(natural.mean(), natural.std(ddof=1), *interval(natural)),
        *(probit.mean(), *interval(probit)),
        *(direction(contrast, natural), np.nan),
    ]
    return dict(zip(_CONTRAST_COLUMNS, values, strict=True))
