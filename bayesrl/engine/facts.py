"""Finding the numbers behind what a rule reads of the trials: columns, identities and positions."""

import numpy as np
import pandas as pd

from bayesrl.arguments import refuse_unknown
from bayesrl.data.reading.cells import match_key
from bayesrl.data.response_times import longest_times, times_in_seconds
from bayesrl.data.transitions import crossed
from bayesrl.data.trials import Trials
from bayesrl.engine.timing import IS_TIMED, LONGEST, RECORDED
from bayesrl.errors import DataError, ModelError
from bayesrl.modeling.expression import Expr, Leaf, Value, as_expr, leaf, leaves
from bayesrl.modeling.maths import largest, maximum
from bayesrl.modeling.mixture import AnyModel
from bayesrl.modeling.model import Model
from bayesrl.wording import listing

# Columns that hold what followed from the choice, and where a rule finds them instead.
_FOLLOW_THE_CHOICE = {"choice": "chosen", "reward": "reward", "gain": "gain", "loss": "loss"}
_OFFERED = leaf("trial", "offered")
# In seconds: how late a simulated contaminant can come, where no real times say.
USUAL_LONGEST = 5.0


class Facts:
    """Collects the covariates (a number a row) and attributes (one an option) that a model needs.

    Attributes
    ----------
    meanings : dict
        What stands for each of the model's placeholders that depend on the trials.
    gain : int or None
        The covariate that holds each trial's gain, where the reward alone does not give it.
    times : ndarray or None
        For a timed model, each row's response time in seconds, or NaN.
    """

    def __init__(self, model: Model, trials: Trials, covariates: np.ndarray) -> None:
        self.model, self.trials, self.covariates = model, trials, covariates
        self.attributes: list[tuple[float, ...]] = []
        self.gain: int | None = None
        self._check_needs()
        used = leaves(model.expressions)
        self.meanings: dict[Leaf, Value] = {
            (op, key): self._fact(*key) if op == "fact" else self._trait(*key)
            for op, key in sorted(x for x in used if x[0] in ("fact", "trait"))
        }
        if ("trial", "in_state") in used or model.perseveration:
            self.meanings["trial", "in_state"] = self._in_state()
        self.times = self._add_times(model.time_unit) if model.timed and model.time_unit else None
        if trials.stage.max() == 1:
            self.meanings["trial", "stage"] = 1
        if ("trial", "gain") in used and trials.gain is None:
            self.meanings["trial", "gain"] = maximum(leaf("trial", "reward"), 0)
        elif ("trial", "gain") in used and trials.gain is not None:
            self.gain = self.covariate(trials.gain / np.float64(model.reward_scale)).key

    def covariate(self, values: np.ndarray) -> Expr:
        """Add a number for each row, and give its placeholder."""
        self.covariates = np.column_stack([self.covariates, values])
        return leaf("covariate", self.covariates.shape[1] - 1)

    def _add_times(self, unit: str) -> np.ndarray:
        model, trials = self.model, self.trials
        times = times_in_seconds(trials, unit, model.deadline)
        timed = ~np.isnan(times)
        own = np.nan_to_num(longest_times(trials, times), nan=USUAL_LONGEST)
        stated, some = model.deadline or model.longest_time, 0 < timed.sum() < trials.scored.sum()
        meanings = {
            # A blank's stand-in is never scored, and only has to keep the slopes finite.
            RECORDED: self.covariate(np.where(timed, times, 1)),
            IS_TIMED: self.covariate(timed) if some else float(timed.any()),
            LONGEST: stated or self.covariate(own),
        }
        self.meanings |= {(x.op, x.key): meaning for x, meaning in meanings.items()}
        return times

    def _attribute(self, values: np.ndarray | list[bool] | list[int]) -> Expr:
        numbers = tuple(map(float, values))
        if len(set(numbers)) == 1:
            return as_expr(numbers[0])
        if numbers not in self.attributes:
            self.attributes.append(numbers)
        return leaf("attribute", self.attributes.index(numbers))

    def _check_needs(self) -> None:
        trials, name = self.trials, self.model.name
        needs = self.model.rule.needs or self.model.choice.needs
        second = {pair.state for pair in trials.pairs if pair.stage == 2}
        if "two_steps" in needs and (trials.stage.max(), len(second)) != (2, 2):
            raise ModelError(
                f"{name} needs two stages, the second with two states. Give the columns choice1, "
                "state2 and choice2, or a row a choice with stage and state."
            )
        if needs and (most := trials.n_offered[trials.choice >= 0].max(initial=0)) > 2:
            raise ModelError(f"{name} is for choices between two options, but these offer {most}.")

    def _in_state(self) -> Value:
        states = pd.factorize(pd.Series([pair[:2] for pair in self.trials.pairs]))[0]
        if not states.any():
            return 1
        sizes = np.bincount(states)
        if all(len(offer) == sizes[states[offer[0]]] for offer in self.trials.offered_sets):
            return _OFFERED
        return (own := self._attribute(states)) == largest(own, _OFFERED)

    def _fact(self, kind: str, name: str = "", value: str = "") -> Value:
        trials = self.trials
        if kind == "reward_scale":
            return leaf("setting", "reward_scale")
        if kind == "n_states":
            # A missed trial's blank is no further state.
            blank = np.asarray(pd.isna(trials.table.get("state", 0))) & (trials.choice < 0)
            states = pd.Series(trials.state).mask(blank).groupby(np.cumsum(trials.new_episode))
            return self.covariate(states.transform("nunique").to_numpy().clip(1))
        if kind == "count":
            # A later stage's state follows from the choice.
            same = [
                np.cumsum(trials.new_episode),
                np.where(trials.stage == 1, trials.state, -trials.stage),
            ]
            return self.covariate(pd.Series(trials.state).groupby(same).cumcount().to_numpy() + 1)
        if kind == "column":
            return self.covariate(self._numbers(name, trials.choice >= 0))
        codes, levels = pd.factorize(self._column(name))
        keys = [match_key(str(level)) for level in levels]
        problem = f"{self.model.name} looks in the column {name} for the value"
        refuse_unknown([match_key(value)], keys, problem, DataError)
        return self.covariate(np.append(np.equal(keys, match_key(value)), False)[codes])

    def _trait(self, kind: str, label: str = "") -> Value:
        trials = self.trials
        if kind in ("action", "state"):
            keys = [match_key(getattr(pair, kind)) for pair in trials.pairs]
            role = "choice" if kind == "action" else kind
            if match_key(label) not in keys:
                raise DataError(
                    f"{self.model.name} needs the {kind} {label!r}, but these trials have "
                    f"{listing(list(dict.fromkeys(filter(None, keys))) or ['none'])}. If one "
                    f"of them is that, name it in codes.{role}."
                )
            return self._attribute([key == match_key(label) for key in keys])
        if kind == "option_stage":
            return self._attribute([pair.stage for pair in trials.pairs])
        if kind == "state_index":
            return self._attribute(trials.state_index)
        index = self._attribute(trials.action_index)
        if kind == "action_index":
            return index
        if kind == "usual_state":
            flipped = crossed(trials)
            return abs(index - self.covariate(flipped)) if flipped.any() else index
        # The rest are known for the offered options, and are looked up by position.
        placed, total = trials.placed_options, as_expr(0)
        for position, option in enumerate(placed.T):
            there = index == self.covariate(np.where(option < 0, -1, trials.action_index[option]))
            own = position + 1 if kind == "position" else self._option_values(label, option)
            total = total + there * own
        return _OFFERED * total - (kind == "position")

    def _option_values(self, stem: str, option: np.ndarray) -> Expr:
        values = np.zeros(len(option))
        for i in np.unique(option[option >= 0]):
            rows = (option == i) & (self.trials.choice >= 0)
            values[rows] = self._numbers(f"{stem}_{self.trials.pairs[i].action}", rows)[rows]
        return self.covariate(values)

    def _column(self, name: str) -> pd.Series:
        follow = _FOLLOW_THE_CHOICE | {f"reward_{x}": "outcome" for x in self.trials.actions}
        if name in follow:
            raise ModelError(
                f"{self.model.name} reads the column {name}, which follows from the choice and "
                f"would be stale in a simulation. Use trial.{follow[name]}."
            )
        columns = list(map(str, self.trials.table))
        refuse_unknown([name], columns, f"{self.model.name} reads a missing column", DataError)
        return self.trials.table[name]

    def _numbers(self, name: str, needed: np.ndarray) -> np.ndarray:
        column = self._column(name)
        values = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(
            float, na_value=np.nan
        )
        if (bad := needed & ~np.isfinite(values)).any():
            row = int(bad.argmax())
            cell = column.iloc[row]
            raise DataError(
                f"{self.model.name} reads the column {name} as a number, but it is "
                f"{'blank' if pd.isna(cell) else repr(str(cell))} on row {column.index[row] + 1} "
                f'of the data. Correct it, or for labels use trial.has("{name}", ...).'
            )
        return np.where(np.isfinite(values), values, 0)


def columns_read(model: AnyModel, trials: Trials) -> list[str]:
    """Name the columns of the table that a model's arithmetic reads."""
    used = leaves(step for part in model.components for step in part.expressions)
    keys = [key for op, key in used if op in ("fact", "trait")]
    names = {key[1] for key in keys if key[0] in ("column", "has")}
    names |= {
        f"{key[1]}_{p.action}" for key in keys if key[0] == "option_column" for p in trials.pairs
    }
    return sorted(names & set(trials.table))
