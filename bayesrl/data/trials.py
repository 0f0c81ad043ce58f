"""The trial table, and the arrays for models that follow from it."""

import hashlib
import html
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bayesrl.data.dtypes import table_column
from bayesrl.data.options import (
    NOT_ON_OFFER,
    OfferedSets,
    Offers,
    distinct_states,
    find_choices,
    find_offers,
    find_pairs,
    find_states,
    offers_in_states,
)
from bayesrl.data.states import Pair, option_labels
from bayesrl.errors import DataError
from bayesrl.wording import listing, natural_key, notebook_html

# Files use these names for other things too, so a table may have one as a mere covariate.
OPTIONAL_ROLES = ("forced", "state", "stage")


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """People's choices and rewards: a row a trial, in play order, one subject after another.

    Make one with `read_trials`.

    Attributes
    ----------
    table : DataFrame
        The trial table and its covariates. The index is each row's position in the input.
        ``choice`` and ``offered`` are categorical.
    subjects : Index
        Labels in order of first appearance; "experiment/subject" where ids repeat across
        experiments.
    pairs : tuple of Pair
        Each option's stage, state and action, in natural order.
    bounds : ndarray
        Subject ``s`` has rows ``bounds[s]:bounds[s + 1]``.
    new_episode : ndarray
        True where learning starts afresh, which includes each subject's first row.
    notes : tuple of str
        What was understood or left out in reading, and why.
    covariates : tuple of str
        Columns that do not have the meaning of their name, such as a group called ``forced``.
    """

    table: pd.DataFrame
    subjects: pd.Index
    pairs: tuple[Pair, ...]
    bounds: NDArray[np.int64]
    new_episode: NDArray[np.bool_]
    notes: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()

    @classmethod
    def from_table(
        cls,
        table: pd.DataFrame,
        options: Sequence[str | Pair] = (),
        covariates: Sequence[str] = (),
        notes: Sequence[str] = (),
    ) -> Self:
        """Build trials from a table that a program made, with no cleaning or guessing.

        Parameters
        ----------
        table : DataFrame
            Has the trial table's exact column names, its rows in play order, and each subject's
            rows together. Categorical columns are the fastest.
        options : sequence of str or Pair, optional
            Actions that exist even if the table never names them, or else all the pairs.
        covariates, notes : sequence of str, optional
            As in `Trials`.

        Returns
        -------
        Trials
        """
        first = changes(*(table[name] for name in ("experiment", "subject") if name in table))
        new_episode = first | changes(table["episode"]) if "episode" in table else first
        table = pd.DataFrame({name: table_column(table[name]) for name in table}, copy=False)
        pairs = tuple(x for x in options if isinstance(x, Pair))
        if not pairs:
            stage, state = _stages(table, covariates), _role(table, covariates, "state")
            pairs = find_pairs(table, list(map(str, options)), stage, state)
        subjects = _subject_labels(table.iloc[np.flatnonzero(first)])
        bounds = np.append(np.flatnonzero(first), len(table)).astype(np.int64)
        return cls(
            table, subjects, pairs, bounds, new_episode, (*notes,), (*covariates,)
        ).validated()

    def validated(self) -> Self:
        """Return these trials after checking every size and index, which compiled code trusts."""
        rows, bounds, n = len(self.table), self.bounds, self.n_options
        if not rows:
            raise DataError("There are no trials.")
        if not self.subjects.is_unique:
            raise DataError("Each subject's rows must be together. Use read_trials to sort them.")
        if not (
            self.new_episode.shape == (rows,)
            and bounds.shape == (self.n_subjects + 1,)
            and (bounds[0], bounds[-1]) == (0, rows)
            and (np.diff(bounds) > 0).all()
            and self.new_episode[bounds[:-1]].all()
            and all(len(set(offer)) == len(offer) for offer in self.offered_sets)
        ):
            raise DataError("The trials are damaged: a size or an index is out of range.")
        allowed = np.zeros((len(self.offered_sets), n + 1), bool)
        for row, offer in zip(allowed, self.offered_sets, strict=True):
            row[0] = row[np.add(offer, 1)] = True  # a missed trial, and the options on offer
        choice = self.choice  # refuses one that is no option
        if not allowed.all() and not allowed.take(self.offered_set * (n + 1) + choice + 1).all():
            raise DataError(NOT_ON_OFFER)
        return self

    def with_columns(self, **columns: ArrayLike) -> Self:
        """Copy with some columns of `table` added or changed, and so every array with them."""
        return replace(self, table=self.table.assign(**columns))

    def with_choices(self, choice: np.ndarray, reward: np.ndarray) -> Self:
        """Copy with other choices, as indices into `options`, and other rewards.

        At a later stage the state, and so the offer, are those of the new choice.
        """
        actions = pd.Categorical([pair.action for pair in self.pairs], self.actions)
        columns: dict[str, Any] = {
            "choice": actions.take(choice, allow_fill=True),
            "reward": reward,
        }
        moved = (choice >= 0) & (self.option_state[choice] != self.state)
        if moved.any():
            state = np.where(moved, self.option_state[choice], self.state)
            columns["state"] = np.array([label for _, label in self.states])[state]
            if "offered" in self.table:
                columns["offered"] = offers_in_states(self._spellings, self.pairs, state)
        return self.with_columns(**columns)

    @cached_property
    def options(self) -> tuple[str, ...]:
        """The options' labels: an action's own, or as in ``left: go`` where there are states."""
        return option_labels(self.pairs)

    @cached_property
    def actions(self) -> list[str]:
        """The labels of the ``choice`` column, in natural order."""
        return sorted({pair.action for pair in self.pairs}, key=natural_key)

    @cached_property
    def states(self) -> list[tuple[int, str]]:
        """The distinct pairs of a stage and a state's label."""
        return distinct_states(self.pairs)

    @cached_property
    def option_state(self) -> NDArray[np.int64]:
        """Each option's index into `states`."""
        return np.array([self.states.index(pair[:2]) for pair in self.pairs])

    @cached_property
    def action_index(self) -> NDArray[np.int64]:
        """Each option's place among those of its state, from 0."""
        return np.arange(self.n_options) - np.searchsorted(self.option_state, self.option_state)

    @cached_property
    def state_index(self) -> NDArray[np.int64]:
        """The place of each option's state among those of its stage, from 0."""
        stages = [stage for stage, _ in self.states]
        return self.option_state - np.searchsorted(stages, stages)[self.option_state]

    @cached_property
    def stage(self) -> NDArray[np.int64]:
        """Each row's stage, from 1."""
        return _stages(self.table, self.covariates)

    @property
    def ends_trial(self) -> NDArray[np.bool_]:
        """True on the row of each trial's last stage."""
        return np.append(self.stage[1:] == 1, True)

    @cached_property
    def state(self) -> NDArray[np.int64]:
        """Each row's index into `states`. A missed trial's blank is its stage's first state."""
        column = _role(self.table, self.covariates, "state")
        return find_states(self.table, self.pairs, self.stage, column)

    @cached_property
    def choice(self) -> NDArray[np.int32]:
        """Each row's index into `options`, or -1 on a missed trial."""
        return find_choices(self.table, self.pairs, self.state)

    @cached_property
    def reward(self) -> NDArray[np.float64]:
        """Each row's reward, which is NaN unless it was shown."""
        shown = self.choice >= 0
        if "feedback" in self.table:
            shown &= _floats(self.table["feedback"]) != 0
        return np.where(shown, _floats(self.table["reward"]), np.nan)

    @cached_property
    def outcomes(self) -> NDArray[np.float64] | None:
        """Shown outcomes by row and option, or NaN. None without ``reward_<option>`` columns."""
        names = [f"reward_{pair.action}" for pair in self.pairs]
        if not any(name in self.table for name in names):
            return None
        outcomes = self.table.reindex(columns=names).to_numpy(np.float64, True, na_value=np.nan)
        outcomes[self.option_state != self.state[:, None]] = np.nan
        outcomes[np.arange(len(self)), self.choice] = self.reward
        outcomes[np.isnan(self.reward)] = np.nan
        return np.ascontiguousarray(outcomes)

    @cached_property
    def gain(self) -> NDArray[np.float64] | None:
        """Each reward's gain, where columns ``gain`` and ``loss`` add up to it; otherwise None."""
        if any(
            self.table.dtypes.get(name, np.dtype(object)).kind not in "iuf"
            for name in ("gain", "loss")
        ):
            return None
        gain, loss = (np.nan_to_num(_floats(self.table[name])) for name in ("gain", "loss"))
        shown = ~np.isnan(self.reward)
        return gain * shown if np.allclose((gain - abs(loss))[shown], self.reward[shown]) else None

    @cached_property
    def forced(self) -> NDArray[np.bool_] | None:
        """True where the choice was made for the person. None without a ``forced`` column."""
        column = _role(self.table, self.covariates, "forced")
        return None if column is None else _floats(column) > 0

    @cached_property
    def _spellings(self) -> Offers:
        return find_offers(self.table, self.pairs, self.state)

    @cached_property
    def _offers(self) -> Offers:
        return self._spellings.merged()

    @property
    def offered_sets(self) -> OfferedSets:
        """The distinct offered sets, as indices into `options` in the order first spelt."""
        return self._offers.sets

    @property
    def offered_set(self) -> NDArray[np.int32]:
        """Each row's index into `offered_sets`."""
        return self._offers.rows

    @property
    def offer_labels(self) -> list[str]:
        """The `offered_sets` as text, such as ``A|C``."""
        return ["|".join(self.options[i] for i in offer) for offer in self.offered_sets]

    @property
    def offered_options(self) -> NDArray[np.int16]:
        """Indices into `options` by row and position in the offer, padded with -1."""
        return self._offers.padded()

    @property
    def placed_options(self) -> NDArray[np.int16]:
        """The same in the order of each row's own spelling, which is that on the screen."""
        return self._spellings.padded()

    @property
    def offered_actions(self) -> list[str]:
        """The `offered_sets` as the ``offered`` column spells them."""
        return ["|".join(self.pairs[i].action for i in offer) for offer in self.offered_sets]

    @property
    def phases(self) -> pd.Series:
        """Each row's phase as text, which is empty where it has none."""
        return self.table.get("phase", pd.Series("", self.table.index)).astype("str").fillna("")

    def __len__(self) -> int:
        return len(self.table)

    @property
    def n_subjects(self) -> int:
        """The number of subjects."""
        return len(self.subjects)

    @property
    def n_options(self) -> int:
        """The number of options."""
        return len(self.pairs)

    @cached_property
    def scored(self) -> NDArray[np.bool_]:
        """True where the person chose freely among two or more options."""
        free = (self.choice >= 0) & (self.n_offered > 1)
        return free if self.forced is None else free & ~self.forced

    @cached_property
    def n_choices(self) -> NDArray[np.int64]:
        """The number of each subject's choices that are `scored`."""
        return np.add.reduceat(self.scored, self.bounds[:-1], dtype=np.int64)

    @cached_property
    def followed(self) -> NDArray[np.bool_]:
        """True where a scored choice comes later in the episode, so that an outcome can matter."""
        rows, starts = np.arange(len(self)), np.flatnonzero(self.new_episode)
        last = np.maximum.reduceat(np.where(self.scored, rows, -1), starts)
        return rows < last[np.cumsum(self.new_episode) - 1]

    @property
    def followed_outcomes(self) -> NDArray[np.float64]:
        """The outcomes shown on `followed` rows, as [row, any]; or all, if those do not vary."""
        shown = self.reward[:, None] if self.outcomes is None else self.outcomes
        kept = np.where(self.followed[:, None], shown, np.nan)
        return kept if np.fmin.reduce(kept, None) < np.fmax.reduce(kept, None) else shown

    @cached_property
    def summarised_reward(self) -> NDArray[np.float64]:
        """`reward`, less any that is not `followed` and lies beyond all those that are."""
        outcomes = self.followed_outcomes.ravel()
        within = (np.fmin.reduce(outcomes) <= self.reward) & (
            self.reward <= np.fmax.reduce(outcomes)
        )
        return np.where(within, self.reward, np.nan)

    @cached_property
    def n_offered(self) -> NDArray[np.int64]:
        """The number of options on offer in each row."""
        return np.array([len(offered_set) for offered_set in self.offered_sets])[self.offered_set]

    def rows(self, subject: int) -> slice:
        """Give the rows of the subject with this index."""
        return slice(*self.bounds[subject : subject + 2].tolist())

    @cached_property
    def subject_index(self) -> NDArray[np.int64]:
        """Each row's index into `subjects`."""
        return np.repeat(np.arange(self.n_subjects), np.diff(self.bounds))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that a likelihood sees. Covariates do not enter it."""
        names = [
            list(map(str, self.subjects)),
            self.options,
            [sorted(m) for m in self.offered_sets],
        ]
        digest = hashlib.sha256(json.dumps(names).encode())
        for array in (self.bounds, self.choice, self.offered_set, self.new_episode):
            digest.update(array.tobytes())
        for values in (self.reward, self.outcomes):
            if values is not None:  # NaN and zero each have several bit patterns
                digest.update(np.where(np.isnan(values), np.inf, values + 0.0).tobytes())
        if self.forced is not None and self.forced.any():
            digest.update(self.forced.tobytes())
        return digest.hexdigest()

    def same_choices(self, other: "Trials") -> bool:
        """Tell whether both score the same people's same choices, whatever those paid."""

        def scored(trials: Trials) -> list[np.ndarray]:
            actions = np.array([pair.action for pair in trials.pairs])[trials.choice[trials.scored]]
            return [trials.subjects.astype("str"), trials.bounds, trials.scored, actions]

        return all(map(np.array_equal, scored(self), scored(other)))

    def select(self, row_mask: ArrayLike) -> Self:
        """Keep some rows.

        Parameters
        ----------
        row_mask : array of bool
            One entry a row, in the order of `table`.

        Returns
        -------
        Trials
            With the same options and labels, and without the subjects who have no row left.
        """
        keep = np.asarray(row_mask)
        if keep.dtype != bool or keep.shape != (len(self),):
            raise DataError(f"select needs True or False for each of the {len(self)} rows.")
        if not keep.any():
            raise DataError("The selection leaves no trials.")
        counts = np.bincount(self.subject_index[keep], minlength=self.n_subjects)
        return replace(
            self,
            table=self.table[keep],
            subjects=self.subjects[counts > 0],
            bounds=np.append(0, np.cumsum(counts[counts > 0])),
            new_episode=changes(np.cumsum(self.new_episode)[keep]),
        )

    def scoring_only(self, rows: NDArray[np.bool_]) -> Self:
        """Treat every other row as forced: it teaches, keeps its place, and is not scored."""
        forced = ~rows if self.forced is None else ~rows | self.forced
        others = tuple(name for name in self.covariates if name != "forced")
        return replace(self.with_columns(forced=forced.astype(np.int64)), covariates=others)

    def to_frame(self) -> pd.DataFrame:
        """Return a trial table that `read_trials` reads back to the same trials.

        Returns
        -------
        DataFrame
            `table`, with the offers and the order of trials spelt out. An option that `select`
            left with no offer is not in it.
        """
        text = {name: "str" for name in ("choice", "offered") if name in self.table}
        frame = self.table.reset_index(drop=True).astype(text)
        start = self.bounds[self.subject_index]
        first = changes(start)
        if not _subject_labels(frame[first]).equals(self.subjects):
            frame["subject"] = self.subjects[self.subject_index]
        if "offered" not in frame:
            frame["offered"] = np.array(self.offered_actions)[self.offered_set]
        if (
            "trial" not in frame
            or not (first | (self.stage > 1) | (frame["trial"].diff() > 0)).all()
        ):
            frame["trial"] = pd.Series(self.stage == 1).groupby(start).cumsum()
        # Each episode needs a label of its own.
        if (
            "episode" in frame
            and frame.assign(subject=start)[self.new_episode]
            .duplicated(["subject", "episode"])
            .any()
        ):
            count = np.cumsum(self.new_episode)
            frame["episode"] = count - count[start] + 1
        return frame

    def __repr__(self) -> str:
        return (
            f"Trials(subjects: {self.n_subjects:,}, trials: {len(self):,}, "
            f"missed: {(self.choice < 0).sum():,}, options: {listing(self.options)})"
        )

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self.notes)
        table = self.table.to_html(max_rows=10, max_cols=20, border=0)
        return notebook_html(f"<p><b>{html.escape(repr(self))}</b></p><ul>{notes}</ul>{table}")


def _role(table: pd.DataFrame, covariates: Sequence[str], name: str) -> pd.Series | None:
    return None if name in covariates else table.get(name)


def _stages(table: pd.DataFrame, covariates: Sequence[str]) -> NDArray[np.int64]:
    column = _role(table, covariates, "stage")
    return np.ones(len(table), np.int64) if column is None else column.to_numpy(np.int64)


def changes(*columns: pd.Series | np.ndarray) -> NDArray[np.bool_]:
    """Mark the first row, and each row where any of the columns differs from the row before."""
    changed = np.zeros(len(columns[0]), bool)
    changed[:1] = True
    for column in columns:
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes = pd.Series(column, copy=False).array.codes
        else:
            codes = np.asarray(column) if column.dtype.kind in "biu" else pd.factorize(column)[0]
        changed[1:] |= codes[1:] != codes[:-1]
    return changed


def _floats(column: pd.Series) -> NDArray[np.float64]:
    return column.to_numpy(np.float64, na_value=np.nan)


def _subject_labels(first_rows: pd.DataFrame) -> pd.Index:
    labels = first_rows["subject"].tolist()
    if "experiment" in first_rows and len(set(labels)) < len(labels):
        labels = [f"{e}/{s}" for e, s in zip(first_rows["experiment"], labels, strict=True)]
    return pd.Index(labels, name="subject")
