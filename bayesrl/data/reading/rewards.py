"""What each choice paid, what the other options would have paid, and what was shown."""

import re

import numpy as np

from bayesrl.data.reading import cells
from bayesrl.data.reading.choices import outcome_columns
from bayesrl.data.reading.columns import usual_role
from bayesrl.data.reading.filters import rows_where
from bayesrl.data.reading.reward_guards import check_own_outcome, mirrors_outcome
from bayesrl.data.reading.table import RawTable
from bayesrl.errors import DataError
from bayesrl.wording import listing

_OBTAINED = re.compile("(?<!un)(?<!not.)(chosen|obtained|received)", re.IGNORECASE)


def map_rewards(table: RawTable, options: list[str]) -> None:
    """Map the reward, feedback and reward_<option> columns."""
    roles, layout, chosen = table.roles, table.layout, table.mapped["choice"]
    made = chosen != ""
    outcomes = _outcomes(table, options, made)
    own = np.full(len(made), np.nan)
    for option, values in outcomes.items():
        own = np.where(chosen == option, values, own)
    parts = [table.numbers(name, "reward", made) for name in table.columns("reward")]
    parts += [table.numbers(name, "gain", made) for name in table.columns("gain")]
    parts += [_loss(table, name, made) for name in table.columns("loss")]
    reward = parts[0] if parts else own
    if parts[1:]:
        reward = np.where(np.isnan(parts).all(axis=0), np.nan, np.nansum(parts, axis=0))
    if np.isnan(reward).all():
        raise table.error("every reward is blank. Set columns.reward to the right one.")
    shown = _shown(table, reward, made) & ~rows_where(table, layout.no_feedback, "No feedback")
    check_own_outcome(table, np.where(shown, reward, np.nan), own)
    hidden = rows_where(table, layout.no_forgone, "No forgone outcome was shown")
    columns = {f"reward_{option}": np.where(hidden, np.nan, x) for option, x in outcomes.items()}
    columns = {"reward": reward, **columns}
    for name in table.columns("multiplier"):
        factor = table.numbers(name, "multiplier", made)
        problem = "leaves a reward without its multiplier. Fill it in, or set codes.multiplier."
        table.refuse(made & shown & np.isnan(factor) & ~np.isnan(reward), name, problem)
        columns = {role: values * factor for role, values in columns.items()}
        table.notes.append(f"Rewards are multiplied by {name!r}.")
    table.mapped |= columns
    if "feedback" in roles or layout.no_feedback:
        table.mapped["feedback"] = shown.astype(np.int64)


def _loss(table: RawTable, name: str, made: np.ndarray) -> np.ndarray:
    """Read losses as negative, whichever sign the file gives them."""
    loss = table.numbers(name, "loss", made)
    fix = f'To add columns as they are, list them: columns.reward = ["gain", "{name}"].'
    table.refuse((loss > 0) & (loss < 0).any(), name, f"is positive, unlike other losses. {fix}")
    table.notes.append(f"The reward is the gain less the size of the loss in {name!r}.")
    return 0.0 - np.abs(loss)


def _outcomes(table: RawTable, options: list[str], made: np.ndarray) -> dict[str, np.ndarray]:
    """Read the outcomes that were recorded for each option, chosen or not."""
    roles, chosen, outcomes = table.roles, table.mapped["choice"], {}
    for option, name in outcome_columns(table, options).items():
        if option in options and f"reward_{option}" not in table.layout.columns:
            roles[f"reward_{option}"] = [name]
    for role in [role for role in roles if role.startswith("reward_")]:
        if (option := role.removeprefix("reward_")) not in options:
            raise DataError(f"columns.{role} names no option. The options are {listing(options)}.")
        outcomes[option] = table.numbers(roles[role][0], role, made)
    for role in [role for role in ("outcomes", "forgone") if role in roles]:
        names, everything = roles[role], "|".join(table.layout.options or options)
        owners = table.mapped.get("offered", cells.relabel(lambda _, x=everything: x, chosen))
        if role == "forgone":
            owners = cells.relabel(_others, chosen, owners)
        values = [table.numbers(name, role, made) for name in names]
        _check_places(table, role, owners, made & ~np.isnan(values).all(axis=0))
        for i, column in enumerate(values):
            owner = cells.relabel(lambda text, i=i: "".join(text.split("|")[i : i + 1]), owners)
            for option in filter(None, owner.categories):
                outcomes[option] = np.where(owner == option, column, outcomes.get(option, np.nan))
    return {option: outcomes[option] for option in options if option in outcomes}


def _others(chosen: str, offer: str) -> str:
    return "|".join(x for x in dict.fromkeys(offer.split("|")) if chosen and x not in ("", chosen))


def _check_places(table: RawTable, role: str, owners: cells.Labels, recorded: np.ndarray) -> None:
    """Refuse columns of outcomes that cannot be matched one by one with some options."""
    names = table.roles[role]
    most = max((text.count("|") + 1 for text in owners[recorded].unique()), default=0)
    misfit = 0 < most < len(names) or _OBTAINED.search(names[0]) or usual_role(names[0]) == "reward"
    if most > len(names) or (role == "outcomes" and misfit):
        raise table.error(
            f"columns.{role} cannot be {listing(names)}. Give columns.outcomes a column for each "
            "option in the order of the offer. Or give columns.reward the chosen option's outcome, "
            "and columns.forgone a column for each other option, in the order of the offer."
        )


def _shown(table: RawTable, reward: np.ndarray, made: np.ndarray) -> np.ndarray:
    if "feedback" not in table.roles:
        return np.ones(len(reward), bool)
    name, known = table.roles["feedback"][0], made & ~np.isnan(reward)
    flags = table.numbers(name, "feedback")
    fix = f'If it is the reward, set columns.reward = "{name}"'
    filled = cells.where(cells.blank_if_missing, table.labels(name, "feedback"))
    problem = f'is not 1 or 0. {fix}. Otherwise set codes.feedback, or columns.feedback = "".'
    table.refuse(made & filled & ~np.isin(flags, (0, 1)), name, problem)
    # A column of wins and losses would hide every loss.
    if "feedback" not in table.layout.columns and mirrors_outcome(flags[known] != 0, reward[known]):
        sign = f"column {name!r} parts high rewards from low, so it may be the outcome. {fix}"
        raise table.doubt("feedback", name, sign, "it says whether the reward was shown")
    return flags != 0
