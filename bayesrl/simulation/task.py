"""Tasks: which options are offered how often, and what they pay."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.arguments import refuse_unknown
from bayesrl.data.limits import MAX_OPTIONS, MAX_TRIALS_PER_SUBJECT
from bayesrl.data.states import START, Pair, option_labels, sorted_pairs
from bayesrl.errors import DataError
from bayesrl.wording import listing

MAX_WINDOW, MAX_CRITERION = 12, 100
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

    def raised(self, amount: float) -> "Payoff":
        """Copy with this added to the mean, to each value, or to a lone chance."""
        if self.mean is not None:
            return replace(self, mean=self.mean + amount)
        if self.values:
            return replace(self, values=tuple(value + amount for value in self.values))
        return replace(self, p=float(np.clip(self._chances[0] + amount, 0, 1)))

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
        With states: how many show each state, or how many show the ones named.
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
class History:
    """Rewards that depend on past choices.

    Parameters
    ----------
    option : str
    gain : float
        What each choice of that option in the window adds to every option's reward, or chance.
    window : int
        How many of the latest choices count, up to 12.
    """

    option: str
    gain: float
    window: int = 10

    __pydantic_config__ = _NO_OTHER_KEYS

    def __post_init__(self) -> None:
        if self.window not in range(1, MAX_WINDOW + 1) or not math.isfinite(self.gain):
            raise DataError(
                f"A history needs a number for gain, and a window of 1 to {MAX_WINDOW}."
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
    states : dict of str to dict
        In place of `options`: what each action pays in each state.
    transitions : dict of str to dict
        Puts a first stage before the `states`: each of its actions' chance of leading to each.
    reverse_after : int, optional
        Two options swap their payoffs after this many choices in a row of the better one.
    history : History, optional

    Examples
    --------
    >>> task = Task({"A": 0.8, "B": 0.2}, [Phase("learning", 60)])
    >>> task.expected_rewards().to_dict()
    {'A': 0.8, 'B': 0.2}
    """

    options: Mapping[str, Payoff | float] = field(default_factory=dict)
    phases: Sequence[Phase] = ()
    name: str = "task"
    _: KW_ONLY
    states: Mapping[str, Mapping[str, Payoff | float]] = field(default_factory=dict)
    transitions: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    reverse_after: int | None = None
    history: History | None = None

    __pydantic_config__ = _NO_OTHER_KEYS

    def __post_init__(self) -> None:
        if self.options and self.states:
            raise DataError(
                "A task has options, or states with options of their own, but not both."
            )
        names = [*self.options, *self.transitions, *self.states, *chain(*self.states.values())]
        if not all(isinstance(x, str) and x and "|" not in x for x in names):
            raise DataError("An option's label is text, without the character |.")
        if not 2 <= len(self.pairs) <= MAX_OPTIONS:
            raise DataError(f"A task needs from 2 to {MAX_OPTIONS} options.")
        if not self.phases or not all(isinstance(phase, Phase) for phase in self.phases):
            raise DataError("A task needs a list of phases, such as [Phase('learning', 100)].")
        for phase in self.phases:
            self.payoffs(phase)
            for offer in (*self.offers(phase), tuple(phase.options)):
                if len(set(offer) & set(self.labels)) < len(offer):
                    raise DataError(
                        f"Phase {phase.name!r} names {'|'.join(map(str, offer))}. Name a state, "
                        "or each option once with only | between them, from: "
                        f"{listing(self.labels)}."
                    )
        if self.n_trials * self.n_stages > MAX_TRIALS_PER_SUBJECT:
            raise DataError(f"A task can have at most {MAX_TRIALS_PER_SUBJECT:,} trials.")
        self._check_contingencies()

    def _check_contingencies(self) -> None:
        if sum(map(bool, (self.states, self.reverse_after is not None, self.history))) > 1:
            raise DataError("A task can have only one of states, reverse_after and history.")
        for action, chances in self.transitions.items():
            refuse_unknown(chances, self.states, f"{action} leads to the unknown state", DataError)
            if min(chances.values(), default=-1) < 0 or not math.isclose(sum(chances.values()), 1):
                raise DataError(
                    f"The chances of the states that {action} leads to must add up to 1."
                )
        if self.transitions and any(phase.forgone for phase in self.phases):
            raise DataError("A task with two stages cannot show forgone outcomes.")
        if self.reverse_after is not None and not (
            self.reverse_after in range(1, MAX_CRITERION + 1)
            and self.expected_rewards().nunique() == len(self.options) == 2
        ):
            raise DataError(f"reverse_after is 1 to {MAX_CRITERION}, for two unequal options.")
        if self.history:
            refuse_unknown([self.history.option], self.options, "The history names", DataError)

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        """Each option's stage, state and action."""
        pairs = [
            Pair(1, START if self.transitions else "", x)
            for x in (*self.options, *self.transitions)
        ]
        pairs += [Pair(self.n_stages, state, x) for state, own in self.states.items() for x in own]
        return sorted_pairs(pairs)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The options' labels in natural order: with states, as in ``left: go``."""
        return option_labels(self.pairs)

    @property
    def n_stages(self) -> int:
        """The number of choices in a trial."""
        return 2 if self.transitions else 1

    @property
    def n_trials(self) -> int:
        """The number of trials that one subject plays."""
        return sum(sum(self.offers(phase).values()) for phase in self.phases)

    def offers(self, phase: Phase) -> dict[tuple[str, ...], int]:
        """Count a phase's trials by the set that their first stage offers."""
        whole: dict[str, tuple[str, ...]] = {}
        for pair, label in zip(self.pairs, self.labels, strict=True):
            if pair.stage == 1:
                whole[pair.state] = (*whole.get(pair.state, ()), label)
        if isinstance(phase.trials, Mapping):
            return {
                whole.get(text) or tuple(text.split("|")): n for text, n in phase.trials.items()
            }
        return dict.fromkeys(whole.values(), phase.trials)

    def payoffs(self, phase: Phase | None = None) -> dict[str, Payoff]:
        """Give each option's payoff, as the task states it or during one phase."""
        changed, payoffs = phase.options if phase else {}, {}
        for (stage, state, action), label in zip(self.pairs, self.labels, strict=True):
            own = self.states[state] if self.states and stage == self.n_stages else self.options
            payoffs[label] = _as_payoff(changed.get(label, own.get(action, Payoff(values=(0,)))))
        return payoffs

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
