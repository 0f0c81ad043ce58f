"""Tasks: which options are offered how often, and what they pay."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data.limits import MAX_OPTIONS, MAX_TRIALS_PER_SUBJECT
from bayesrl.errors import DataError
from bayesrl.wording import listing, natural_key

_NO_OTHER_KEYS = {"extra": "forbid"}


@dataclass(frozen=True)
class Payoff:
    """What an option pays.

    Parameters
    ----------
    p : float or sequence of float
        Alone, the chance of 1 rather than 0. With `values`, the chance of each.
    values : sequence of float
        A finite set of gains and losses, equally likely unless `p` is given.
    mean, sd : float
        A Gaussian reward.
    drift : float
        The SD of a random step that `mean`, or a lone `p`, takes on every trial. A chance is
        reflected at 0 and 1.
    pull : float
        The share of the way back to the stated value that the walk goes on every trial.
    spread : float
        The SD around the stated value at which each episode starts.

    Examples
    --------
    >>> Payoff(values=(100, -1150), p=(0.9, 0.1)).expected
    -25.0
    """

    p: float | tuple[float, ...] | None = None
    _: KW_ONLY
    values: tuple[float, ...] = ()
    mean: float | None = None
    sd: float = 0.0
    drift: float = 0.0
    pull: float = 0.0
    spread: float = 0.0

    __pydantic_config__ = _NO_OTHER_KEYS

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", tuple(self.values))
        if np.asarray(self.p).ndim:
            object.__setattr__(self, "p", tuple(self._chances.tolist()))
        widths = (self.sd, self.drift, self.pull, self.spread)
        given = [x for x in (self.mean, *self.values, *self._chances, *widths) if x is not None]
        if not all(isinstance(x, Real) and math.isfinite(x) for x in given):
            raise DataError("A payoff is stated in finite numbers.")
        discrete = self.p is not None or bool(self.values)
        if discrete == (self.mean is not None) or (discrete and self.sd):
            raise DataError("A payoff needs p, or values (with p), or mean and sd.")
        if min(widths) < 0 or self.pull > 1:
            raise DataError("A payoff's sd, drift and spread are 0 or more, and pull is 0 to 1.")
        if self.values and self.wanders:
            raise DataError("A set of values cannot drift. Give p alone, or mean and sd.")
        if discrete:
            if len(self._chances) != (len(self.values) or 1) and self.p is not None:
                raise DataError("A payoff needs one chance in p for each of its values.")
            chances = self.outcomes[1]
            if chances.min() < 0 or not math.isclose(chances.sum(), 1):
                raise DataError(f"p = {self.p}: chances lie between 0 and 1, and add up to 1.")

    @property
    def _chances(self) -> np.ndarray:
        return np.asarray(self.p).ravel()

    @property
    def outcomes(self) -> tuple[np.ndarray, np.ndarray]:
        """The possible rewards and their chances; both empty for a Gaussian."""
        if self.mean is not None:
            return np.empty(0), np.empty(0)
        n, chances = len(self.values), self._chances
        if not n:
            return np.array([1.0, 0.0]), np.array([chances[0], 1 - chances[0]])
        return np.array(self.values, float), np.full(n, 1 / n) if self.p is None else chances

    @property
    def expected(self) -> float:
        """The expected reward, before any drift."""
        return float(np.dot(*self.outcomes) if self.mean is None else self.mean)

    @property
    def wanders(self) -> bool:
        """Whether the expected reward is itself random."""
        return bool(self.drift or self.spread)


@dataclass(frozen=True)
class Phase:
    """A run of trials, in an order shuffled for each subject.

    Parameters
    ----------
    name : str
    trials : int or dict of str to int
        How many trials offer every option, or how many offer each set: ``{"A|B": 100}``.
    feedback : bool
        Whether rewards are shown.
    forgone : bool
        Whether the outcomes of the other offered options are shown too.
    new_episode : bool
        Whether learning starts afresh.
    options : dict of str to Payoff or float
        Payoffs that differ from the task's during this phase, as in a reversal.
    """

    name: str
    trials: int | Mapping[str, int]
    _: KW_ONLY
    feedback: bool = True
    forgone: bool = False
    new_episode: bool = False
    options: Mapping[str, Payoff | float] = field(default_factory=dict)

    __pydantic_config__ = _NO_OTHER_KEYS

    def __post_init__(self) -> None:
        counts = list(self.trials.values()) if isinstance(self.trials, Mapping) else [self.trials]
        if not counts or not all(isinstance(n, Integral) and n > 0 for n in counts):
            raise DataError(f"Phase {self.name!r}: trial counts must be whole numbers above 0.")
        if any(flag not in (0, 1) for flag in (self.feedback, self.forgone, self.new_episode)):
            raise DataError(
                f"Phase {self.name!r}: feedback, forgone and new_episode are true or false, "
                "without quotes."
            )


@dataclass(frozen=True)
class Task:
    """A choice task. `get_task` gives the built-in ones.

    Parameters
    ----------
    options : dict of str to Payoff or float
        What each option pays. A number is the chance of 1 rather than 0.
    phases : sequence of Phase
    name : str

    Examples
    --------
    >>> task = Task({"A": 0.8, "B": 0.2}, [Phase("learning", 60)])
    >>> task.expected_rewards().to_dict()
    {'A': 0.8, 'B': 0.2}
    """

    options: Mapping[str, Payoff | float]
    phases: Sequence[Phase]
    name: str = "task"

    __pydantic_config__ = _NO_OTHER_KEYS

    def __post_init__(self) -> None:
        if not 2 <= len(self.options) <= MAX_OPTIONS:
            raise DataError(f"A task needs from 2 to {MAX_OPTIONS} options.")
        if not all(isinstance(x, str) and x and "|" not in x for x in self.options):
            raise DataError("An option's label is text, without the character |.")
        if not self.phases or not all(isinstance(phase, Phase) for phase in self.phases):
            raise DataError("A task needs a list of phases, such as [Phase('learning', 100)].")
        for phase in self.phases:
            self.payoffs(phase)
            for offer in (*self.offers(phase), tuple(phase.options)):
                if len(set(offer) & set(self.options)) < len(offer):
                    raise DataError(
                        f"Phase {phase.name!r} names {'|'.join(map(str, offer))}. Name each "
                        f"option once, with only | between them, from: {listing(self.labels)}."
                    )
        if self.n_trials > MAX_TRIALS_PER_SUBJECT:
            raise DataError(f"A task can have at most {MAX_TRIALS_PER_SUBJECT:,} trials.")

    @property
    def labels(self) -> tuple[str, ...]:
        """The options' labels, in natural order."""
        return tuple(sorted(self.options, key=natural_key))

    @property
    def n_trials(self) -> int:
        """The number of trials that one subject plays."""
        return sum(sum(self.offers(phase).values()) for phase in self.phases)

    def offers(self, phase: Phase) -> dict[tuple[str, ...], int]:
        """Count a phase's trials by offered set."""
        if isinstance(phase.trials, Mapping):
            return {tuple(text.split("|")): count for text, count in phase.trials.items()}
        return {self.labels: phase.trials}

    def payoffs(self, phase: Phase | None = None) -> dict[str, Payoff]:
        """Give each option's payoff, as the task states it or during one phase."""
        stated = {**self.options, **(phase.options if phase else {})}
        return {label: _as_payoff(stated[label]) for label in self.labels}

    def expected_rewards(self, phase: str | None = None) -> pd.Series:
        """Give each option's expected reward.

        Parameters
        ----------
        phase : str, optional
            During the first phase of this name; by default, as the task's options state it.

        Returns
        -------
        Series
            By option. For a drifting option, the value that it drifts around.
        """
        found = next((p for p in self.phases if p.name == phase), None)
        if phase is not None and found is None:
            names = listing([p.name for p in self.phases])
            raise DataError(f"The task has no phase {phase!r}. Its phases are: {names}.")
        expected = {label: payoff.expected for label, payoff in self.payoffs(found).items()}
        return pd.Series(expected, name="expected_reward").rename_axis("option")


def _as_payoff(stated: Any) -> Payoff:
    return stated if isinstance(stated, Payoff) else Payoff(stated)
