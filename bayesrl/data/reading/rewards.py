"""What each choice paid, what the other options would have paid, and what was shown."""

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.choices import Choices, outcome_columns
from bayesrl.data.reading.filters import describe_tests, matching
from bayesrl.data.reading.reader import Reader
from bayesrl.data.reading.reward_guards import mirrors_outcome
from bayesrl.errors import DataError
from bayesrl.wording import listing


def read_rewards(reader: Reader, choices: Choices) -> dict[str, np.ndarray]:
    """Return the trial table's reward, feedback and reward_<option> columns."""
    roles, made = reader.roles, ~choices.chosen.isna()
    outcomes = _outcomes(reader, choices, made)
    parts = [reader.numbers(name, "reward", made) for name in roles.get("reward", [])]
    parts += [reader.numbers(name, "gain", made) for name in roles.get("gain", [])]
    parts += [_loss(reader, name, made) for name in roles.get("loss", [])]
    if len(parts) > 1:
        reward = np.where(np.isnan(parts).all(axis=0), np.nan, np.nansum(parts, axis=0))
    elif parts:
        reward = parts[0]
    else:
        reward = np.full(len(made), np.nan)
        for code, option in enumerate(choices.chosen.categories):
            reward = np.where(choices.chosen.codes == code, outcomes.get(option, np.nan), reward)
    if np.isnan(reward).all():
        raise DataError(
            f"{reader.rows}: every reward is blank. Set columns.reward to the right one."
        )
    columns = {"reward": reward} | {f"reward_{option}": x for option, x in outcomes.items()}
    if "feedback" in roles or reader.layout.no_feedback:
        columns["feedback"] = _shown(reader, reward, made).astype(np.int64)
    return columns


def _loss(reader: Reader, name: str, made: np.ndarray) -> np.ndarray:
    """Read losses as negative, whichever sign the file gives them."""
    loss = reader.numbers(name, "loss", made)
    if (loss < 0).any():
        reader.rows.refuse(
            loss > 0,
            name,
            "is positive, while other losses are negative. To add columns as they are, list them: "
            f'columns.reward = ["gain", "{name}"].',
        )
    reader.note(f"The reward is the gain less the size of the loss in {name!r}.")
    return 0.0 - np.abs(loss)


def _outcomes(reader: Reader, choices: Choices, made: np.ndarray) -> dict[str, np.ndarray]:
    """Read the outcomes that were shown for each option, chosen or not."""
    roles, options, slots = reader.roles, choices.options, choices.slots
    for option, name in outcome_columns(reader, options).items():
        if option in options and f"reward_{option}" not in reader.layout.columns:
            roles[f"reward_{option}"] = [name]
    outcomes = {}
    for role in [role for role in roles if role.startswith("reward_")]:
        if (option := role.removeprefix("reward_")) not in options:
            raise DataError(f"columns.{role} names no option. The options are {listing(options)}.")
        outcomes[option] = reader.numbers(roles[role][0], role, made)

    def record(values: np.ndarray, owners: pd.Categorical) -> None:
        for code, option in enumerate(owners.categories):
            outcomes[option] = np.where(owners.codes == code, values, outcomes.get(option, np.nan))

    if slots is None:
        order = reader.layout.options or options
        slots = cells.relabel(lambda _: "|".join(order), choices.chosen)
    if names := roles.get("outcomes"):
        if (most := max(text.count("|") + 1 for text in slots.categories)) != len(names):
            raise DataError(f"columns.outcomes needs {most} columns, in the order of the offer.")
        for i, name in enumerate(names):
            owners = cells.relabel(lambda s, i=i: "".join(s.split("|")[i : i + 1]), slots)
            record(reader.numbers(name, "outcomes", made), owners)
    for name in roles.get("forgone", []):
        values = reader.numbers(name, "forgone", made)
        other = cells.relabel(_other_option, choices.chosen, slots)
        reader.rows.refuse(
            made & other.isna() & ~np.isnan(values),
            name,
            "belongs to no one option, as the offer was not of two. Use columns.outcomes.",
        )
        record(values, other)
    return {option: outcomes[option] for option in options if option in outcomes}


def _other_option(chosen: str, offer: str) -> str:
    others = set(offer.split("|")) - {chosen, ""}
    return others.pop() if chosen and len(others) == 1 else ""


def _shown(reader: Reader, reward: np.ndarray, made: np.ndarray) -> np.ndarray:
    shown = np.ones(len(reward), bool)
    for name in reader.roles.get("feedback", []):
        flags = reader.numbers(name, "feedback", needed=False)
        fix = (
            f'If it is the reward, set columns.reward = "{name}". If it says whether the reward '
            f'was shown, set columns.feedback = "{name}", with codes.feedback unless it is 1 or 0. '
            'If it is neither, set columns.feedback = "".'
        )
        blank = cells.where(
            lambda label: cells.match_key(label) in cells.MISSING, reader.labels(name, "feedback")
        )
        reader.rows.refuse(made & ~blank & ~np.isin(flags, (0, 1)), name, f"is not 1 or 0. {fix}")
        shown = flags != 0
        known = made & ~np.isnan(reward)
        # A column of wins and losses would hide every loss.
        if "feedback" not in reader.layout.columns and mirrors_outcome(shown[known], reward[known]):
            raise DataError(
                f"{reader.rows}: column {name!r} parts the high rewards from the low ones, so it "
                f"may be the outcome and not a record of what was shown. {fix}"
            )
    for tests in reader.layout.no_feedback:
        hidden = matching(reader, tests)
        reader.note(f"No feedback on the {hidden.sum():,} trials where {describe_tests(tests)}.")
        shown &= ~hidden
    return shown
