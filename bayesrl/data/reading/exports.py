"""What experiment software writes, and hBayesDM's layouts. Each is a declaration."""

import re
from collections.abc import Callable
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import name_key
from bayesrl.data.reading.layout import Layout
from bayesrl.data.reading.table import RawTable


class Export(NamedTuple):
    """A kind of table. Columns are given as patterns for `named`."""

    name: str
    marks: tuple[str, ...]  # the columns by which it is known
    unless: str = ""  # a column that shows it to be something else
    fits: Callable[[RawTable], bool] = lambda table: True
    settings: dict[str, Any] = {}  # noqa: RUF012
    derived: Callable[[Callable[[str], np.ndarray]], dict[str, Any]] = lambda of: {}
    choice: str = ""  # where no column has a usual name
    screens: str = ""  # where not every row is a trial, the columns that tell rows' kinds apart
    shares_responses: bool = False  # every screen's response goes in the `choice` column


def _is_selection(table: RawTable) -> bool:
    """Tell whether type holds pairs such as 12, and choice holds 1 and 0."""
    labels = (table.labels(named(table, key)[0]).categories for key in ("type", "choice"))
    pairs, choices = (set(map(cells.match_key, x)) - {"type", "choice", ""} for x in labels)
    answers = choices - cells.MISSING_OR_LEVEL - set(map(cells.match_key, table.layout.missed))
    stated = table.layout.options or {"offered", "choice"} & table.layout.codes.keys()
    return bool(pairs) and pairs <= _PAIRS.keys() and answers <= {"0", "1"} and not stated


EITHER = " or "  # between the names of the columns that together hold the choice
# The words by which a screen, a loop or a component says that it is not the task itself.
PRACTICE = "practi[cs]e|(?<![a-z])(prac|demo(?![a-z])|tutorial)"
ASIDE = "(?<![a-z])(?<!no.)(feedback|rating|confidence|instruct|survey|debrief)"
_EVENTS = "(trial|event)type"
_PAIRS = {a + b: f"{a}|{b}" for a, b in permutations("123456", 2)}
_TAGS = r".*(task|screen|phase|part|stage|event|display|tag)(type|name|id)?|(is)?practi[cs]e"
_TAGS += "|(trial|zone|response)?(type|name|label)"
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
        choice="response",
        screens=_TAGS,
        shares_responses=True,
    ),
    Export(
        "PsychoPy's export",
        (".*this(rep|trial)?n", "expname|psychopyversion|.+keys"),
        choice=r".+\.(keys|clicked_name)",
        screens=".*thisn",
    ),
    Export(
        "OpenSesame's export",
        ("subjectnr", "responsetime.*|opensesameversion"),
        choice="response(_(?!time).+)?",
        screens="practice",
    ),
    Export(
        "BIDS events",
        ("onset", "duration"),
        fits=lambda table: "_events." in table.sources[0].name or bool(named(table, _EVENTS)),
        screens=_EVENTS,
    ),
    Export(
        "hBayesDM's go/no-go layout: cue is the state, and keyPressed 1 is go and 0 is nogo",
        ("cue", "keypressed", "outcome"),
        settings={
            "columns": {"choice": "keypressed", "state": "cue", "reward": "outcome"},
            "codes": {"choice": {"1": "go", "0": "nogo"}},
        },
    ),
    Export(
        "hBayesDM's two-step layout: second choices 1 and 2 are in state 1, and 3 and 4 in state 2",
        ("level1choice", "level2choice"),
        unless="state2",
        derived=lambda of: {"state2": np.ceil(of("level2choice") / 2)},
    ),
    Export(
        "hBayesDM's alt layout: outcome 1 is a reward of -1, and the sizes are the options' stakes",
        ("outcome", "bluepunish", "orangepunish"),
        unless="reward|stake[12]",
        settings={"columns": {"reward": "reward", "loss": ""}},
        derived=lambda of: {
            "reward": 0 - of("outcome"),
            "stake_1": of("bluepunish"),
            "stake_2": of("orangepunish"),
        },
    ),
    Export(
        "hBayesDM's HGF layout: y is the choice, which is rewarded when it equals u",
        ("trialnum", "u", "y"),
        unless="reward",
        settings={"columns": {"choice": "y", "reward": "reward"}, "missed": ["-1"]},
        derived=lambda of: {"reward": np.where(of("u") >= 0, of("u") == of("y"), np.nan)},
    ),
    Export(
        "hBayesDM's pstRT layout: cond is the pair, and feedback is the reward",
        ("iter", "cond", "prob", "choice", "feedback"),
        settings={"columns": {"state": "cond", "reward": "feedback", "feedback": ""}},
    ),
    Export(
        "hBayesDM's pst layout: type 12 offers options 1 and 2, and choice 1 is the first of them",
        ("type", "choice"),
        unless="offered",
        fits=_is_selection,
        settings={
            "columns": {"offered": "type", "choice": "choice"},
            "codes": {"offered": _PAIRS},
            "positions": ["1", "0"],
        },
    ),
)


def named(table: RawTable, pattern: str) -> list[str]:
    """Return the columns that match a pattern by their name or its `name_key`."""
    matches = re.compile(pattern or "(?!)", re.IGNORECASE).fullmatch
    return [name for name in table.frame if matches(name) or matches(name_key(name))]


def find_export(table: RawTable) -> Export:
    """Recognise the table's kind, unless the user's settings give its columns other roles."""
    for export in EXPORTS:
        overruled = table.layout.columns.keys() & export.settings.get("columns", {})
        marked = all(named(table, mark) for mark in export.marks)
        if marked and not overruled and not named(table, export.unless) and export.fits(table):
            return export
    return Export("", ())


def apply_export(table: RawTable, export: Export) -> None:
    """Add an export's columns, and its settings beneath the user's."""
    if export.name:
        table.notes.append(f"Read as {export.name}.")
    for name in named(table, export.choice) if export.shares_responses else []:
        table.add(name, table.frame[name].replace(" ", "space"))  # or that key would be a blank
    for name, values in export.derived(lambda key: table.numbers(named(table, key)[0])).items():
        table.add(name, values)
    implied = Layout(**export.settings)
    for key in export.settings:
        own, value = getattr(table.layout, key), getattr(implied, key)
        merged = value | own if isinstance(value, dict) else own or value
        table.layout = table.layout.model_copy(update={key: merged})
