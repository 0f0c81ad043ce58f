"""Which of a table's columns plays which role in the trial table."""

import re
from collections.abc import Sequence
from functools import lru_cache

from bayesrl.data.reading.layout import Layout
from bayesrl.errors import DataError
from bayesrl.wording import listing, suggest

type Roles = dict[str, list[str]]


def _numbered(*stems: str) -> list[str]:
    return [stem + end for stem in stems for end in ("", "id", "n", "no", "nr", "num", "number")]


# A role's usual names, then names that count only when none of those is there.
SPELLINGS = {
    "subject": (
        [*_numbered("subject", "subj", "sub", "participant", "ppt", "pp"), "participantprivateid"],
        ["id", "pid", "sid", "person", "userid", "workerid", "prolificid", "prolificpid"],
    ),
    "choice": (
        ["choice", "chosen", "chosenoption", "optionchosen", "deck"],
        ["response", "resp", "action", "arm", "selected", "selection"],
    ),
    "reward": (
        ["reward", "rewards", "outcome", "payoff", "rew", "rwd", "reinforcement", "points"],
        ["feedback", "rewarded", "win"],
    ),
    "offered": (["offered", "offeredoptions", "available", "availableoptions"], []),
    "feedback": (["feedback", "feedbackshown"], []),
    "trial": (
        [name for name in _numbered("trial") if name != "trialid"],
        ["trialindex", "trialinblock", "trialid"],
    ),
    "episode": (_numbered("episode"), []),
    "experiment": (_numbered("experiment", "exp"), []),
    "phase": (["phase"], []),
    "gain": (["gain", "gains", "win", "wins"], []),
    "loss": (["loss", "losses", "lose"], ["penalty", "penalties"]),
}
ID_NAMES = [key for tier in SPELLINGS["subject"] for key in tier]
BLOCKS = [*_numbered("visit", "day", "session", "run", "game", "block"), "blocklabel"]
_ROLES = [*SPELLINGS, "block", "outcomes", "forgone", "forced"]
_ROLES += ["state", "stage", "first_choice", "multiplier", "rt"]
PAYING = ("reward", "gain", "loss", "outcomes")  # the roles that can give a reward
_SEVERAL = {"subject", "experiment", "episode", "phase", "offered", "reward", "block"}
_SEVERAL |= {"outcomes", "forgone", "choice"}


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Return what the spellings of a column's name have in common."""
    return re.sub(r"[\s_.\-]", "", name.casefold())


def usual_role(name: str) -> str | None:
    """Return the role that a column of this name usually has."""
    key = name_key(name)
    return next((role for role, (usual, _) in SPELLINGS.items() if key in usual), None)


def known_names(layout: Layout) -> set[str]:
    """Return the keys of the names that mark a row as the header."""
    stated = [str(name) for names in layout.columns.values() for name in names]
    usual = [name for tiers in SPELLINGS.values() for tier in tiers for name in tier]
    return {name_key(name) for name in [*stated, *usual] if name and not name.isdigit()}


def find_column(names: Sequence[str], wanted: str | int, origin: str) -> str:
    """Return the column with this name, however spelt, or at this position, counted from 1."""
    if wanted in names:
        return str(wanted)
    alike = [name for name in names if name_key(name) == name_key(str(wanted))]
    if len(alike) == 1:
        return alike[0]
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise DataError(f"{origin} has no column {wanted!r}. {suggest(str(wanted), names, 'columns')}")


def find_roles(names: Sequence[str], layout: Layout, origin: str) -> Roles:
    """Return the columns of each role: those stated, else the one with a usual name."""
    roles: Roles = {}
    for role in [*layout.columns, *layout.codes]:
        if role in Layout.model_fields:
            raise DataError(f"{role} is a setting of its own. Move it up, to just below [data].")
        if role not in _ROLES and not role.startswith("reward_"):
            raise DataError(f"{role!r} is not a role. {suggest(role, _ROLES, 'roles')}")
    for role, wanted in layout.columns.items():
        roles[role] = [find_column(names, name, origin) for name in wanted if name != ""]
        if len(roles[role]) > 1 and role not in _SEVERAL:
            raise DataError(f"columns.{role} takes one column, not {listing(roles[role])}.")

    def spelt(spellings: list[str]) -> list[str]:
        taken = {name for columns in roles.values() for name in columns}
        return [name for name in names if name_key(name) in spellings and name not in taken]

    for role, (usual, fallback) in SPELLINGS.items():
        if role in roles or (role in ("gain", "loss") and roles.get("reward")):
            continue
        found = spelt(usual) if role == "reward" else spelt([role]) or spelt(usual)
        gain, loss = (spelt(SPELLINGS[part][0]) for part in ("gain", "loss"))
        in_parts = not found and ((gain and loss) or "outcomes" in roles or spelt(["gain"]))
        if role == "reward" and (in_parts or roles.get("gain") or roles.get("loss")):
            continue
        # A trial_id is often an item's number, so any other name outranks it.
        found = found or spelt([key for key in fallback if key != "trialid"]) or spelt(fallback)
        if len(found) > 1 and role != "reward":  # rival rewards are compared by their values
            raise rival_error(origin, role, found)
        roles[role] = found
    roles.setdefault("block", [name for key in BLOCKS for name in names if name_key(name) == key])
    return {role: columns for role, columns in roles.items() if columns}


def rival_error(origin: str, role: str, found: list[str]) -> DataError:
    """Say that several columns could have one role."""
    return DataError(
        f"{origin}: the columns {' and '.join(map(repr, found))} could each be the {role}. "
        f'Say which, as in columns.{role} = "{found[0]}".'
    )
