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
        - ``probit_mean``, ``probit_lower``, ``probit_upper``: the same on the link scale.
        - ``p_direction``: the probability of the likelier sign, on the parameter's own scale.
        - ``log_bf10``: the natural log of the Savage-Dickey Bayes factor against zero on the probit
          scale (Wagenmakers, Lodewyckx, Kuriyal & Grasman 2010). Partially pooled experiments have
          none by pair; see `experiments_differ`.
    """
    group, rows = _checked(fit).sampled()[0], []
    for design in _designs(fit):
        name = design.parameter.name
        own = fit.hierarchy.terms_of(name, "coefficient")
        partial = {":".join(term) for term in design.terms if design.is_partial(term)}
        for contrast in design.contrasts():
            row = _describe(design, contrast, group[:, own])
            if bayes_factors and contrast.kind != "level" and contrast.term not in partial:
                row["log_bf10"] = log_bf10(fit, contrast.row[None] @ _coefficients(fit)[own])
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
        for design in _designs(_checked(fit))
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
    designs = [design for design in _designs(_checked(fit)) if "experiment" in design.predictors]
    if not designs:
        raise BayesrlError(
            "This fit has one mean for all experiments. Fit with experiments='separate' or "
            "'partial' to see whether they differ."
        )
    group, rows, tested = fit.sampled()[0], {}, []
    for design in designs:
        p = design.parameter
        own = group[:, fit.hierarchy.terms_of(p.name, "coefficient")]
        levels = [c for c in design.contrasts(False) if (c.term, c.kind) == ("experiment", "level")]
        spread = np.std([level.natural(p, own) for level in levels], axis=0, ddof=1)
        tested.append(_term_rows(fit, design, ("experiment",)))
        rows[p.name] = [spread.mean(), *interval(spread), log_bf10(fit, tested[-1])]
    if len(designs) > 1:
        rows["all parameters"] = [*[np.nan] * 3, log_bf10(fit, np.vstack(tested))]
    table = pd.DataFrame.from_dict(rows, "index", columns=["spread", "lower", "upper", "log_bf10"])
    clear = [table["log_bf10"] > np.log(3), table["log_bf10"] < -np.log(3)]
    table["verdict"] = np.select(clear, ["differ", "alike"], "undecided")
    return table.rename_axis("parameter")


def _checked(fit: Fit) -> Fit:
    if not isinstance(fit, Fit):
        raise BayesrlError("Give a fit, as made by bayesrl.fit(trials, model, formulas=...).")
    if not fit.converged:
        warnings.warn(f"{fit.model.name}: {fit.convergence}", ConvergenceWarning, stacklevel=3)
    return fit


def _designs(fit: Fit) -> list[Design]:
    return [fit.hierarchy.design_of(parameter.name) for parameter in fit.model.free]


def _coefficients(fit: Fit) -> np.ndarray:
    return np.eye(fit.hierarchy.design.shape[2])


def _term_rows(fit: Fit, design: Design, term: Term) -> np.ndarray:
    own = _coefficients(fit)[fit.hierarchy.terms_of(design.parameter.name, "coefficient")]
    return own[[other == term for other in design.coefficient_terms]]


def _describe(design: Design, contrast: Contrast, coefficients: np.ndarray) -> dict[str, object]:
    natural, probit = contrast.natural(design.parameter, coefficients), coefficients @ contrast.row
    direction = max((natural > 0).mean(), (natural < 0).mean())
    values = [
        *(design.parameter.name, contrast.term, contrast.kind, contrast.label),
        *(natural.mean(), natural.std(ddof=1), *interval(natural)),
        *(probit.mean(), *interval(probit)),
        *(np.nan if contrast.kind == "level" else direction, np.nan),
    ]
    return dict(zip(_CONTRAST_COLUMNS, values, strict=True))
