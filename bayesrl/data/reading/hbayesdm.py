"""The layouts of hBayesDM's tasks whose columns do not mean what their names suggest."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import name_key
from bayesrl.data.reading.layout import Layout
from bayesrl.data.reading.rows import Rows


class _Task(NamedTuple):
    """A layout: the columns that mark it, its settings, and columns to work out."""

    name: str
    marks: tuple[str, ...]
    meaning: str
    settings: dict[str, Any]
    derived: Callable[[Mapping[str, np.ndarray]], dict[str, np.ndarray]] = lambda _: {}


_TASKS = (
    _Task(
        "go/no-go",
        ("cue", "keypressed", "outcome"),
        "cue is the state, and keyPressed 1 is go and 0 is nogo",
        {
            "columns": {"choice": ["keypressed"], "state": ["cue"], "reward": ["outcome"]},
            "codes": {"choice": {"1": "go", "0": "nogo"}},
        },
    ),
    _Task(
        "two-step",
        ("level1choice", "level2choice"),
        "second choices 1 and 2 are in the first state, and 3 and 4 in the second",
        {
            "columns": {
                "first_choice": ["level1choice"],
                "choice": ["level2choice"],
                "state": ["state2"],
            }
        },
        lambda x: {"state2": np.ceil(x["level2choice"] / 2)},
    ),
    _Task(
        "aversive learning",
        ("outcome", "bluepunish", "orangepunish"),
        "outcome 1 is a punishment, so its reward is -1, and the two sizes are the options' stakes",
        {"columns": {"reward": ["reward"], "loss": [""]}},
        lambda x: {
            "reward": 0 - x["outcome"],
            "stake_1": x["bluepunish"],
            "stake_2": x["orangepunish"],
        },
    ),
    _Task(
        "HGF",
        ("trialnum", "u", "y"),
        "y is the choice, which is rewarded when it equals u",
        {"columns": {"choice": ["y"], "reward": ["reward"]}, "missed": ["-1"]},
        lambda x: {"reward": np.where(x["u"] >= 0, x["u"] == x["y"], np.nan)},
    ),
    _Task(
        "probabilistic selection with response times",
        ("iter", "cond", "prob", "choice", "feedback"),
        "cond is the pair, and feedback is the reward",
        {"columns": {"state": ["cond"], "reward": ["feedback"], "feedback": [""]}},
    ),
)


def hbayesdm_layout(rows: Rows, layout: Layout) -> Layout:
    """Add the settings of the task that these rows come from, unless the user's say otherwise."""
    names = {name_key(name): name for name in rows.frame}
    for task in _TASKS:
        if names.keys() >= set(task.marks) and not layout.columns.keys() & task.settings["columns"]:
            numbers = {
                key: cells.numbers(rows.frame[names[key]], rows.marks)[0] for key in task.marks
            }
            derived = task.derived(numbers)
            if not names.keys() & map(name_key, derived):
                rows.frame = rows.frame.assign(**derived)
                for source in rows.sources:
                    source.columns.extend(derived)
                return _with(rows, layout, task)
    return _probabilistic_selection(rows, layout, names)


def _probabilistic_selection(rows: Rows, layout: Layout, names: dict[str, str]) -> Layout:
    stated = {"offered", "choice"} & {*layout.columns, *layout.codes} or layout.options
    if stated or "offered" in names or not names.keys() >= {"type", "choice"}:
        return layout
    pairs, choices = (cells.labels(rows.frame[names[key]]).categories for key in ("type", "choice"))
    answers = set(map(cells.match_key, choices)) - {
        *cells.MISSING_OR_LEVEL,
        *map(cells.match_key, layout.missed),
    }
    coded = [pair for pair in pairs if name_key(pair) != "type"]
    if not (
        coded
        and answers <= {"0", "1", "choice"}
        and all(re.fullmatch(r"([1-6])(?!\1)[1-6]", x) for x in coded)
    ):
        return layout
    meaning = "type 12 offers options 1 and 2, and choice 1 is the first of them and 0 the second"
    settings = {
        "columns": {"offered": [names["type"]]},
        "codes": {"offered": {pair: "|".join(pair) for pair in coded}},
        "positions": ["1", "0"],
    }
    return _with(rows, layout, _Task("probabilistic selection", (), meaning, settings))


def _with(rows: Rows, layout: Layout, task: _Task) -> Layout:
    rows.notes.append(f"Read as hBayesDM's {task.name} layout: {task.meaning}.")
    own = {key: getattr(layout, key) for key in task.settings}
    merged = {
        k: v | own[k] if isinstance(v, dict) else own[k] or v for k, v in task.settings.items()
    }
    return layout.model_copy(update=merged)
