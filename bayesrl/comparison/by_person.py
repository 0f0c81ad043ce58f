"""How people divide between models, by each person's own BIC or other score."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from bayesrl.wording import listing

# Scores this close are a tie: the optimiser promises no more.
TIE = 2e-3
TIMED_AND_NOT = (
    "Some of these models have response times and some do not, so BIC cannot compare them. Give "
    "models of one kind, or use compare, which scores the choices alone."
)


def alike_by_person(bic: pd.DataFrame, model: str) -> list[str]:
    """Name the other models whose BIC ties with this one's for everyone."""
    tied = (bic.sub(bic[model], axis=0).abs() <= TIE).all()
    return [name for name in bic if name != model and tied[name]]


def alike_text(model: str, others: Sequence[str]) -> str:
    """Say that BIC by person has nothing to say about some models."""
    return (
        f"BIC by person cannot tell {model} from {listing(others)}: fitted to each person alone "
        "they are the same, as when they differ only between people."
    )


def wins(scores: pd.DataFrame) -> pd.Series:
    """Count the rows in which each column is highest, with no other tied."""
    top = scores.ge(scores.max(axis=1) - TIE, axis=0)
    return top[top.sum(axis=1) == 1].sum()


class Split(NamedTuple):
    """How many people favour a model, its rival, and neither."""

    ahead: int
    behind: int
    tied: int

    @classmethod
    def of(cls, scores: pd.DataFrame, model: str, rival: str) -> "Split":
        """Count from each person's scores, where higher is better."""
        ahead, behind = wins(scores[[model, rival]])
        return cls(ahead, behind, len(scores) - ahead - behind)
