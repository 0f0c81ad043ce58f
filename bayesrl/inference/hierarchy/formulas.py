"""What a fit is asked to put in its hierarchy, and the parsing of formulas.

Study files and saved fits hold formulas, so no part of one is ever evaluated as Python.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from bayesrl.arguments import refuse_unknown
from bayesrl.errors import ModelError
from bayesrl.modeling.mixture import AnyModel

type Experiments = Literal["pooled", "separate", "partial"]
type Term = tuple[str, ...]

_EXPERIMENTS = ("pooled", "separate", "partial")
# Crossing n columns makes 2^n terms.
_MOST_CHARACTERS, _MOST_COLUMNS = 500, 8
_CALL = re.compile(r"(C|scale)\(\s*(?:`([^`]+)`|([\w.]+))\s*\)")
_ADVICE = {
    "|": "Subjects always get their own values and condition effects: leave out (… | subject).",
    "~": "Give only the right-hand side, as in {'c': 'group + age'}.",
    "^": "For a square, add a column that holds it. For interactions, use * or :.",
    "**": "For a square, add a column that holds it. For interactions, use * or :.",
}


@dataclass(frozen=True)
class Structure:
    """The arguments of `fit` that shape the hierarchy; a saved fit holds them as JSON.

    Attributes
    ----------
    formulas : dict of str to str
    experiments : {"pooled", "separate", "partial"}
    correlated : bool
    """

    formulas: Mapping[str, str] = field(default_factory=dict)
    experiments: Experiments = "pooled"
    correlated: bool = False

    def __post_init__(self) -> None:
        formulas = self.formulas
        if not (
            isinstance(formulas, Mapping) and all(isinstance(formulas[p], str) for p in formulas)
        ):
            raise ModelError("Give formulas by parameter, as in formulas={'c': 'group + age'}.")
        refuse_unknown([self.experiments], _EXPERIMENTS, "experiments cannot be", ModelError)
        if not isinstance(self.correlated, bool | np.bool_):
            raise ModelError(f"correlated must be True or False, not {self.correlated!r}.")
        object.__setattr__(self, "formulas", dict(formulas))
        object.__setattr__(self, "correlated", bool(self.correlated))

    def for_model(self, model: AnyModel) -> "Structure":
        """Keep the formulas of the parameters that a model fits, each under its full name."""
        free = [parameter.name for parameter in model.free]
        # A formula for one component's parameter outranks that for all of the same name.
        given = sorted(self.formulas.items(), key=lambda item: item[0] in free)
        own = {full: text for name, text in given for full in model.meant_by(name) if full in free}
        return replace(self, formulas=own)

    def check_owned(self, models: Iterable[AnyModel], lack: str = "no model has one") -> None:
        """Refuse a formula that none of some models has a use for."""
        models = list(models)
        free = dict.fromkeys(parameter.name for model in models for parameter in model.free)
        unused = [
            name
            for name in self.formulas
            if not any(Structure({name: ""}).for_model(model).formulas for model in models)
        ]
        refuse_unknown(
            unused, free, f"A formula needs a free parameter, and {lack} named", ModelError
        )


class Formula(NamedTuple):
    """A parsed formula.

    Attributes
    ----------
    terms : list of tuple of str
        Each term's columns, lower orders first. The intercept is left out.
    calls : dict of str to str
        By column: "C" or "scale" where the formula says how to read it, and otherwise "".
    """

    terms: list[Term]
    calls: dict[str, str]


def parse_formula(parameter: str, text: str) -> Formula:
    """Expand a formula into terms, and refuse one whose effects would not mean what they say."""
    # formulaic takes half a second to import, and most fits have no formula.
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    if len(text) > _MOST_CHARACTERS:
        raise ModelError(f"The formula for {parameter} is over {_MOST_CHARACTERS} characters long.")
    where = f"The formula for {parameter}, {text!r},"
    try:
        masked, calls = _mask(re.sub(rf"^\s*({re.escape(parameter)})?\s*~", "", text), where)
        parsed = DefaultFormulaParser(feature_flags=set()).get_terms(masked).root
    except FormulaicError:
        raise ModelError(
            f"{where} cannot be read. Join column names with +, * or :, as in 'group * visit + "
            "age', and put a name that has spaces or signs in back-ticks."
        ) from None
    if "1" not in parsed:
        raise ModelError(
            f"{where} drops the intercept, which is mu_{parameter}. Remove the 0 or -1; "
            "bayesrl.contrasts gives each level's value."
        )
    names = {f"x{i}": name for i, name in enumerate(calls)}
    used = [{factor.expr for factor in term.factors} - {"1"} for term in parsed]
    terms = [tuple(name for key, name in names.items() if key in keys) for keys in used if keys]
    for term in terms:
        for name in term:
            lower = tuple(other for other in term if other != name)
            if lower and lower not in terms:
                raise ModelError(
                    f"{where} has {':'.join(term)} without {':'.join(lower)}, so its meaning would "
                    f"depend on the coding. Write {' * '.join(term)}."
                )
    kept = {name: call for name, call in calls.items() if (name,) in terms}
    return Formula(sorted(dict.fromkeys(terms), key=len), kept)


def _mask(text: str, where: str) -> tuple[str, dict[str, str]]:
    """Write x0, x1, … for the columns, so that the parser meets nothing but names and operators."""
    from formulaic.parser.algos.tokenize import tokenize
    from formulaic.parser.types import Token

    parts, calls = [], dict[str, str]()
    for token in tokenize(text):
        word, call = token.token, ""
        if token.kind is Token.Kind.PYTHON and (match := _CALL.fullmatch(word)):
            call, word = match[1], match[2] or match[3]
        elif token.kind is not Token.Kind.NAME:
            if token.kind is Token.Kind.PYTHON or not re.fullmatch(r"[01()*:/]|[-+\s]+", word):
                advice = _ADVICE.get(word, "Compute it as a column of the data, and name that.")
                raise ModelError(
                    f"{where} has {word!r}, but may hold only column names, C(name) and "
                    f"scale(name). {advice}"
                )
            parts.append(word)
            continue
        if calls.setdefault(word, call) != call:
            raise ModelError(f"{where} reads {word} in two ways. Write it the same each time.")
        parts.append(f"x{list(calls).index(word)}")
    if len(calls) > _MOST_COLUMNS:
        raise ModelError(f"{where} names {len(calls)} columns; the limit is {_MOST_COLUMNS}.")
    return " ".join(parts), calls
