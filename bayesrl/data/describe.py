"""What was understood of the data, to be looked over before any fitting."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesrl.data.read import TrialSource, read_trials
from bayesrl.data.reading.columns import SPELLINGS
from bayesrl.data.trials import OPTIONAL_ROLES
from bayesrl.stats.rewards import typical_gap
from bayesrl.wording import listing, printable


@dataclass(frozen=True)
class Description:
    """Counts that summarise some trials. ``str()`` gives them as plain text.

    Attributes
    ----------
    n_subjects, n_trials, n_missed, n_episodes, n_stages, n_states : int
        With several stages, each choice counts as a trial.
    n_forced : int
        Trials that teach and are not scored: forced ones, and offers of one option.
    n_unshown : int
        Choices whose reward was not shown.
    n_forgone : int
        Outcomes shown for options that were not chosen.
    trials_per_subject : tuple of int
        The fewest and the most.
    choices, offers, experiments, phases : dict
        Choices by option, trials by offered set, subjects by experiment, and trials by phase.
    rewards : Series
        How often each reward was shown, in ascending order of reward.
    reward_scale : float
        The typical gap between rewards, by which they are divided by default.
    covariates, notes : tuple of str
    """

    n_subjects: int
    n_trials: int
    n_missed: int
    n_forced: int
    n_unshown: int
    n_forgone: int
    n_episodes: int
    n_stages: int
    n_states: int
    trials_per_subject: tuple[int, int]
    choices: dict[str, int]
    offers: dict[str, int]
    experiments: dict[str, int]
    phases: dict[str, int]
    rewards: pd.Series
    reward_scale: float
    covariates: tuple[str, ...]
    notes: tuple[str, ...]

    def facts(self) -> list[tuple[str, str]]:
        """Return a heading and a line of text for each fact that applies."""
        fewest, most = self.trials_per_subject
        each = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
        facts = {
            "Subjects": f"{self.n_subjects:,}",
            "Experiments (subjects)": _tally(self.experiments),
            "Trials": f"{self.n_trials:,} ({each} a subject)",
            "Phases (trials)": _tally(self.phases),
            "Episodes": "one a subject"
            if self.n_episodes == self.n_subjects
            else f"{self.n_episodes:,}, in each of which learning starts afresh",
            "Stages a trial": f"{self.n_stages}" if self.n_stages > 1 else "",
            "States": f"{self.n_states:,}" if self.n_states > 1 else "",
            "Options (choices)": _tally(self.choices),
            "Offered sets (trials)": _tally(self.offers),
            "Rewards": self._rewards(),
            "Reward scale": f"{self.reward_scale:g} (the typical gap between rewards)",
            "Missed trials": f"{self.n_missed:,}",
            "Forced trials": f"{self.n_forced:,}" if self.n_forced else "",
            "Choices without feedback": f"{self.n_unshown:,}",
            "Forgone outcomes shown": f"{self.n_forgone:,}" if self.n_forgone else "",
            "Other columns": listing(self.covariates, 20),
        }
        return [(heading, text) for heading, text in facts.items() if text]

    def _rewards(self) -> str:
        values = self.rewards.index
        if len(values) <= 6:
            return _tally({f"{value:g}": n for value, n in self.rewards.items()}) or "none shown"
        mean = np.average(values, weights=self.rewards)
        return f"{values[0]:g} to {values[-1]:g}, mean {mean:.4g}"

    def __str__(self) -> str:
        facts = self.facts()
        width = max(len(heading) for heading, _ in facts)
        lines = [f"{heading:{width}}  {text}" for heading, text in facts]
        if self.notes:
            lines += ["", *(f"- {note}" for note in self.notes)]
        return "\n".join(map(printable, lines))

    __repr__ = __str__


def describe(trials: TrialSource) -> Description:
    """Summarise trials: subjects, options, offers, rewards, and what was left out.

    Parameters
    ----------
    trials : Trials, DataFrame or path

    Returns
    -------
    Description
    """
    trials = read_trials(trials)
    table, made, ends = trials.table, trials.choice >= 0, trials.ends_trial
    sizes = np.bincount(trials.subject_index[ends])
    shown = trials.reward[~np.isnan(trials.reward)]
    chosen = np.bincount(trials.choice[trials.scored], minlength=trials.n_options)
    own = {*SPELLINGS, *(f"reward_{option}" for option in trials.actions)} - {"gain", "loss"}
    own |= set(OPTIONAL_ROLES) - set(trials.covariates)
    outcomes = shown if trials.outcomes is None else trials.outcomes
    return Description(
        n_subjects=trials.n_subjects,
        n_trials=int(ends.sum()),
        n_missed=int((~made & ends).sum()),
        n_forced=int((made & ~trials.scored).sum()),
        n_unshown=int((made & ends & np.isnan(trials.reward)).sum()),
        n_forgone=int(np.isfinite(outcomes).sum()) - len(shown),
        n_episodes=int(trials.new_episode.sum()),
        n_stages=int(trials.stage.max()),
        n_states=len(trials.states),
        trials_per_subject=(int(sizes.min()), int(sizes.max())),
        choices=dict(zip(trials.options, chosen.tolist(), strict=True)),
        offers=dict(
            zip(trials.offer_labels, np.bincount(trials.offered_set).tolist(), strict=True)
        ),
        experiments=_counts(table.iloc[trials.bounds[:-1]], "experiment"),
        phases=_counts(table, "phase"),
        rewards=pd.Series(shown).value_counts().sort_index(),
        reward_scale=typical_gap(trials.followed_outcomes.ravel()),
        covariates=tuple(name for name in table if name not in own),
        notes=trials.notes,
    )


def _counts(table: pd.DataFrame, name: str) -> dict[str, int]:
    counts = table[name].value_counts(sort=False) if name in table else {}
    return {str(label): int(count) for label, count in counts.items()}


def _tally(counts: dict[str, int]) -> str:
    return listing([f"{label} ({count:,})" for label, count in counts.items()], 16)
