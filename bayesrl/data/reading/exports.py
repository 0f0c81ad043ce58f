"""What experiment software writes, and hBayesDM's layouts. Each is a declaration."""

import re
from collections.abc import Callable
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import name_key
from bayesrl.data.reading.table import Table

type Numbers = Callable[[str], np.ndarray]


class Export(NamedTuple):
    """A kind of table. Columns are given as patterns for their `name_key`."""

    name: str
    marks: tuple[str, ...]  # the columns by which it is known
    unless: str = ""  # a column that shows it to be something else
    fits: Callable[[Table], bool] = lambda table: True
    settings: dict[str, Any] = {}  # noqa: RUF012
    derived: Callable[[Numbers], dict[str, np.ndarray]] = lambda column: {}
    subject: str = ""  # where no column has a usual name
    choice: str = ""
    rt: str = ""
    screens: str = ""  # where not every row is a trial, the columns that tell rows' kinds apart
    shares_responses: bool = False  # every screen's response goes in the `choice` column


def _is_selection(table: Table) -> bool:
    """Tell whether type holds pairs such as 12, and choice holds 1 and 0."""
    layout, names = table.layout, {name_key(name): name for name in table.frame}
    pairs, choices = (
        set(map(cells.match_key, table.labels(names[key]).categories)) - {key, ""}
        for key in ("type", "choice")
    )
    answers = choices - cells.MISSING_OR_LEVEL - set(map(cells.match_key, layout.missed))
    stated = layout.options or {"offered", "choice"} & layout.codes.keys()
    return bool(pairs) and pairs <= _PAIRS.keys() and answers <= {"0", "1"} and not stated


_PAIRS = {a + b: f"{a}|{b}" for a, b in permutations("123456", 2)}
_TAGS = r"(.*(task|screen|phase|part|stage|event|display|tag)|trial|zone|response)(type|name|id)"
_TAGS += r"|.*(task|screen|phase|part|stage|event|display|tag)|type|name|label|(is)?practi[cs]e"
PLAIN = Export("", ())
EXPORTS = (
    Export(
        "jsPsych's export",
        ("trialtype", "trialindex", "timeelapsed"),
        choice="response|keypress|buttonpressed",
        screens=_TAGS,
        shares_responses=True,
    ),
    Export(
        "Gorilla's export",
        ("eventindex", "participantp(rivate|ublic)id"),
        subject="participantprivateid",
        choice="response",
        rt="reactiontime",
        screens=_TAGS,
        shares_responses=True,
    ),
    Export(
        "PsychoPy's export",
        (".*this(rep|trial)?n", "expname|psychopyversion|.+keys"),
        choice=".+(keys|clickedname)",
        rt=".+(rt|time)",
        screens=".*thisn",
    ),
    Export(
        "OpenSesame's export",
        ("subjectnr", "responsetime.*|opensesameversion"),
        choice="response(?!time).+",
        rt="responsetime.*",
        screens="practice",
    ),
    Export("BIDS events", ("onset", "duration"), rt="responsetime", screens="(trial|event)type"),
    Export(
        "hBayesDM's go/no-go layout: cue is the state, and keyPressed 1 is go and 0 is nogo",
        ("cue", "keypressed", "outcome"),
        settings={
            "columns": {"choice": ["keypressed"], "state": ["cue"], "reward": ["outcome"]},
            "codes": {"choice": {"1": "go", "0": "nogo"}},
        },
    ),
    Export(
        "hBayesDM's two-step layout: second choices 1 and 2 are in the first state, and 3 and 4 in "
        "the second",
        ("level1choice", "level2choice"),
        unless="state2",
        settings={
            "columns": {
                "first_choice": ["level1choice"],
                "choice": ["level2choice"],
                "state": ["state2"],
            }
        },
        derived=lambda column: {"state2": np.ceil(column("level2choice") / 2)},
    ),
    Export(
        "hBayesDM's aversive learning layout: outcome 1 is a punishment, so its reward is -1, and "
        "the two sizes are the options' stakes",
        ("outcome", "bluepunish", "orangepunish"),
        unless="reward|stake[12]",
        settings={"columns": {"reward": ["reward"], "loss": [""]}},
        derived=lambda column: {
            "reward": 0 - column("outcome"),
            "stake_1": column("bluepunish"),
            "stake_2": column("orangepunish"),
        },
    ),
    Export(
        "hBayesDM's HGF layout: y is the choice, which is rewarded when it equals u",
        ("trialnum", "u", "y"),
        unless="reward",
        settings={"columns": {"choice": ["y"], "reward": ["reward"]}, "missed": ["-1"]},
        derived=lambda column: {
            "reward": np.where(column("u") >= 0, column("u") == column("y"), np.nan)
        },
    ),
    Export(
        "hBayesDM's probabilistic selection with response times layout: cond is the pair, and "
        "feedback is the reward",
        ("iter", "cond", "prob", "choice", "feedback"),
        settings={"columns": {"state": ["cond"], "reward": ["feedback"], "feedback": [""]}},
    ),
    Export(
        "hBayesDM's probabilistic selection layout: type 12 offers options 1 and 2, and choice 1 "
        "is the first of them and 0 the second",
        ("type", "choice"),
        unless="offered",
        fits=_is_selection,
        settings={
            "columns": {"offered": ["type"], "choice": ["choice"]},
            "codes": {"offered": _PAIRS},
            "positions": ["1", "0"],
        },
    ),
)


def named(table: Table, pattern: str) -> list[str]:
    """Return the columns whose `name_key` matches a pattern."""
    return [name for name in table.frame if pattern and re.fullmatch(pattern, name_key(name))]


def apply_export(table: Table) -> Export:
    """Add the settings and columns of the table's kind, unless the user's say otherwise."""
    for export in EXPORTS:
        overruled = table.layout.columns.keys() & export.settings.get("columns", {})
        marked = all(named(table, mark) for mark in export.marks)
        if marked and not overruled and not named(table, export.unless) and export.fits(table):
            break
    else:
        return PLAIN
    table.notes.append(f"Read as {export.name}.")
    for name, values in export.derived(lambda key: table.numbers(named(table, key)[0])).items():
        table.add(name, values)
    for key, value in export.settings.items():
        own = getattr(table.layout, key)
        merged = value | own if isinstance(value, dict) else own or value
        table.layout = table.layout.model_copy(update={key: merged})
    return export
