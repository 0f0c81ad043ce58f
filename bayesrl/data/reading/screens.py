"""Which rows are trials, in an export that also has rows for instructions, feedback and so on."""

import re

import numpy as np
import pandas as pd

from bayesrl.data.reading import cells
from bayesrl.data.reading.columns import PAYING, name_key
from bayesrl.data.reading.exports import ASIDE, EITHER, PRACTICE, Export, named
from bayesrl.data.reading.layout import Tests, as_toml, toml_pair
from bayesrl.data.reading.table import RawTable
from bayesrl.data.trials import changes
from bayesrl.wording import listing

type Tags = dict[str, cells.Labels]

_MOST_KINDS, _MANY_PRESSES = 50, 10
_NEARLY_ALL = 0.8  # missed trials break the pattern of the others
_PERIODS = ".*(block|cond|session|round).*|trialid"  # these are tags only if they mark practice
_NO_TRIAL = "is a response on a screen that may be no trial, such as practice, feedback or a rating"


def other_screens(table: RawTable, export: Export, kept: np.ndarray, stated: Tests) -> np.ndarray:
    """Mark the rows that are not trials, given those that are kept and the tests of `keep`."""
    tags, name = _tags(table, export), table.roles["choice"][0]
    kind = cells.joint(np.zeros(len(kept), int), *tags.values())
    answered, paid = table.filled([name], "choice"), table.filled(table.columns(*PAYING))
    if not (asked := kept & answered).any():
        return ~kept
    # The user has said which screens count if `keep` tells every kind from the others.
    said = [table.labels(x)[asked] for x in stated if x in tags or isinstance(stated[x], list)]
    settled = bool(said) and not cells.varies(kind[asked], *said)
    free = {x: tag for x, tag in tags.items() if x not in stated}
    trials = asked if settled else _in_task(table, free, kind, asked, paid)
    doubtful = asked & ~trials
    if export.shares_responses and name.split(EITHER)[0] in named(table, export.choice):
        trials, unclear = _choices(table, kind, trials, paid, settled)
        doubtful = unclear | doubtful & (paid | _varied(table, kind, doubtful))

    lapses = _lapses(table, export, kind, trials, kept)
    if doubtful.any():
        fix = _fix(table, tags, trials | lapses & kept, doubtful, paid)
        table.refuse(doubtful, name, f"{_NO_TRIAL}. {fix}")
    for column in dict.fromkeys([name, *named(table, export.choice)]):
        if (left := kept & ~trials & ~lapses & table.filled([column])).any():
            found = listing([repr(label[:20]) for label in table.labels(column)[left].unique()], 5)
            table.notes.append(f"Read as no choice: {found} in {column!r}, on other screens.")

    # A choice that the settings leave out still has its own reward.
    options = (response := table.labels(name, "choice"))[trials].unique()
    unwanted = response.isin(options) & ~kept
    turns = trials | lapses | unwanted & _of_kind(kind, trials)
    rivals = _varied(table, kind, unwanted & ~turns & ~paid)
    outcomes = [x for x in table.roles if x in (*PAYING, "forgone") or x.startswith("reward_")]
    own = named(table, f"reward[_ ]({'|'.join(map(re.escape, options))})")
    for column in dict.fromkeys([*table.columns(*outcomes), *own]):
        _fetch(table, column, kind, trials, turns, rivals)
    return ~(trials | lapses)


def _tags(table: RawTable, export: Export) -> Tags:
    """Read the columns that tell rows' kinds apart. A loop's counter tells only that it runs."""

    def read(name: str) -> cells.Labels:
        labels = cells.relabel(cells.blank_if_missing, table.labels(name))
        counts = name_key(name).endswith("thisn")
        return cells.relabel(lambda label: label and "running", labels) if counts else labels

    names = named(table, export.screens)
    # The plugin alone tells too little, but the stimulus helps if the same few keep coming back.
    if export.shares_responses and not names[1:] and "stimulus" in table.frame:
        shown = table.labels("stimulus").codes[table.filled(table.columns("choice"), "choice")]
        often = (np.bincount(shown)[shown] >= _MANY_PRESSES).sum() > _NEARLY_ALL * len(shown)
        names += ["stimulus"] if often else []
    tags = {name: tag for name in names if len((tag := read(name)).categories) <= _MOST_KINDS}
    periods = {name: read(name) for name in named(table, _PERIODS)}
    return tags | {x: y for x, y in periods.items() if _marked({x: y}, PRACTICE, len(y)).any()}


def _marked(tags: Tags, words: str, n_rows: int) -> np.ndarray:
    """Mark the rows where a tag has one of some words, or is a flag or a loop named by one."""
    marks = re.compile(rf"=.*({words})|({words}).*=(1|yes|y|running)$", re.IGNORECASE)
    rows = np.zeros(n_rows, bool)
    for name in tags.keys() - {"stimulus"}:  # that is prose
        rows |= cells.where(lambda x, y=name: marks.search(f"{y}={cells.match_key(x)}"), tags[name])
    return rows


def _of_kind(kind: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.isin(kind, kind[rows])


def _fewer(kind: np.ndarray, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Mark the kinds that have fewer of some rows than of others."""
    return (np.bincount(kind, rows) < np.bincount(kind, others))[kind]


def _varied(table: RawTable, kind: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Of some rows, keep the kinds on which anyone gave more than one response."""
    responses = pd.Series(table.labels_of("choice")[0].codes).where(rows)
    counts = responses.groupby([kind, table.sitting]).transform("nunique")
    return rows & _of_kind(kind, counts.to_numpy() > 1)


def _choices(
    table: RawTable, kind: np.ndarray, asked: np.ndarray, paid: np.ndarray, settled: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Mark the likely choices and the doubtful responses, where all screens share one column."""
    response = table.labels_of("choice")[0]
    asked = asked & ~cells.where(lambda label: label.startswith("{"), response)  # a survey's form
    own, unpaid = asked & paid, asked & ~paid
    if not _varied(table, kind, own).any() and (varied := _varied(table, kind, unpaid)).any():
        # Other screens have the rewards, so nothing but its kind shows a choice.
        alike = asked & ~varied & (paid | response.isin(response[varied]))
        _check_steady(table, alike & ~paid & (not settled), varied)
        mixed = varied & _of_kind(kind, paid) & (table.roles["choice"][0] not in table.layout.keep)
        several = varied & (cells.n_distinct(kind[varied]) > 1)
        return (unpaid, own | mixed) if settled else (varied, alike | mixed | several)
    keys = _varied(table, kind, own)
    keys = keys if keys.any() and not settled else own
    known = response.isin(response[keys])
    _check_steady(table, own & ~keys & known, keys)
    # Among paid choices of its kind, a key that is never paid, or the only unpaid one, moves on.
    among = unpaid & _of_kind(kind, own)
    apart = unpaid & ~among if settled else _varied(table, kind, unpaid & ~among)
    tests = _varied(table, kind, among & known) | apart
    lone, stray = among & known & ~tests, _varied(table, kind, among & ~known)
    if settled:
        goes_on = lone & (2 * lone.sum() >= own.sum())  # a Continue button follows most trials
        return own | tests | lone & ~goes_on, goes_on | stray
    scattered = _varied(table, 0 * kind, unpaid & known & ~tests)
    return keys | tests, own & ~keys | lone | stray | tests | scattered


def _check_steady(table: RawTable, steady: np.ndarray, choices: np.ndarray) -> None:
    """Refuse, with no guess, screens that always get one of the keys but follow few trials."""
    problem = (
        "is the only response on its kind of screen, which may be a well-learnt cue or a Continue "
        "button. List in keep the values of the tag, or of the stimulus, that are trials."
    )
    unclear = _MANY_PRESSES <= steady.sum() < _NEARLY_ALL * choices.sum()
    table.refuse(steady & unclear, table.roles["choice"][0], problem)


def _lapses(
    table: RawTable, export: Export, kind: np.ndarray, trials: np.ndarray, kept: np.ndarray
) -> np.ndarray:
    """Mark the missed trials, also those that the settings leave out."""
    blank = ~table.filled(table.columns("choice"), "choice")
    paid = table.filled(table.columns(*PAYING))
    lapses, own = blank & _of_kind(kind, trials), paid[trials].any()
    if own and not export.shares_responses:
        return lapses
    # They are the lesser part of their kind; a fixation or feedback comes with every trial.
    idle, feedback = blank & ~paid, blank & paid & ~own
    lapses &= np.where(kept, _fewer(kind, idle & kept, trials), _fewer(kind, idle, ~blank))
    lapses &= _fewer(kind, 2 * feedback, ~blank)
    for screen in named(table, "screenname"):  # Gorilla logs a lapse under another zone
        lapses |= blank & _fewer(table.labels(screen).codes, kept & blank, trials)
    return lapses


def _in_task(
    table: RawTable, tags: Tags, kind: np.ndarray, rows: np.ndarray, paid: np.ndarray
) -> np.ndarray:
    """Of some responses, keep those that are no practice, feedback or repeat of the one before."""

    def echoes(labels: cells.Labels | None = None) -> np.ndarray:
        """Mark the kinds that follow another kind, and have the same label if any is given."""
        live = _varied(table, kind, rows & (labels != ""))
        follows = changes(kind[live]) & ~changes(table.sitting[live])
        if labels is not None:
            differs = pd.Series(labels.codes[live]).groupby(kind[live]).transform("nunique") > 1
            follows &= ~changes(labels.codes[live]) & differs.to_numpy()
        live[live] = pd.Series(follows).groupby(kind[live]).transform("mean") > _NEARLY_ALL
        return live

    def without(aside: np.ndarray) -> np.ndarray:
        return rows & ~aside if (rows & ~aside).any() else rows

    rows = without(_marked(tags, PRACTICE, len(rows)))
    # A long run of paid responses under such a name is a condition, as in a phase with feedback.
    rows = without(_marked(tags, ASIDE, len(rows)) & (~paid | echoes()))
    for name in table.columns("choice", *PAYING):
        rows = without(echoes(cells.relabel(cells.blank_if_missing, table.labels(name))))
    return rows


def _fix(
    table: RawTable, tags: Tags, likely: np.ndarray, doubtful: np.ndarray, paid: np.ndarray
) -> str:
    """Give the setting that keeps the likely trials and no other doubtful row."""
    found = {name: tag[likely].unique().tolist() for name, tag in tags.items()}
    others = np.all([~likely, *(tags[name].isin(x) for name, x in found.items())], axis=0)
    untagged = "No tag tells such screens from trials."
    if (others & paid).any() and not (likely & paid).any():
        keys = toml_pair(table.roles["choice"][0], ["..."])
        return f"{untagged} List the keys of the choices: keep = {{ {keys} }}."
    if not found or (others & doubtful).any():
        drop = as_toml({table.columns(*PAYING)[0]: ""})
        return f"{untagged} If all trials are paid, set drop = {drop}."
    keep = {name: {"min": 0} if x == ["running"] else x for name, x in found.items()}
    return f"List the kinds of screen that are trials, as in keep = {as_toml(keep)}."


def _fetch(
    table: RawTable,
    name: str,
    kind: np.ndarray,
    trials: np.ndarray,
    turns: np.ndarray,
    rivals: np.ndarray,
) -> None:
    """Give the trials a column's values from other screens, if their own are blank or a default.

    `turns` are the trials with those missed or left out, and `rivals` other screens on their keys.
    """
    labels, filled, side = table.labels(name), table.filled([name]), table.layout.reward_from
    default = labels[trials & filled].unique()
    if len(default) > 1 or not (given := filled & ~turns & ~labels.isin(default)).any():
        return
    step, sitting = -1 if side == "previous" else 1, table.sitting

    def numbered(starts: np.ndarray) -> np.ndarray:
        return np.cumsum(starts[::step] | changes(sitting[::step]))[::step]

    # A rival has its own rewards, unless it is between a choice and its reward, as a rating is.
    between = np.isin(spans := numbered(turns | filled), spans[turns])
    turns = turns | rivals & _fewer(kind, rivals & between, _NEARLY_ALL * rivals)
    turn, place = numbered(turns), pd.Series(range(len(turns)))
    # A kind of screen that comes only after someone's last choice shows a total.
    end = pd.Series(turn).groupby(sitting).transform("max").to_numpy() == turn
    given &= _of_kind(kind, given & ~end) | (step < 0)
    nearest = place.where(given).groupby(turn).transform("min" if step > 0 else "max")
    rows = nearest.fillna(place).to_numpy(int)
    if side is None:
        pays = np.isin(kind, kind[rows[trials]])
        second = given & pays & np.isin(turn, turn[trials]) & (labels.codes != labels.codes[rows])
        stray = second | (given | filled & pays) & ~np.isin(turn, turn[turns])
        problem = (
            'may belong to the choice before it or after it. Set reward_from = "next" if a reward '
            'is on a row after its choice, or reward_from = "previous" if it is on one before.'
        )
        table.refuse(stray, name, problem)
    table.add(name, table.frame[name].array.take(rows))
    table.notes.append(f"Each choice's {name!r} is taken from the {side or 'next'} row with one.")
