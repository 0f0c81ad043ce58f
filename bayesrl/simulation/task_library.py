"""The built-in tasks, and finding a task by name or in a study file."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bayesrl.arguments import refuse_unknown
from bayesrl.errors import DataError
from bayesrl.simulation.task import History, Payoff, Phase, Task

type TaskLike = Task | str | Path | Mapping[str, Any]


def _abcd(test_feedback: bool = True) -> Task:
    """Worthy, Otto, Cornwall, Don & Davis (2018): C pays best, and A pays most in all."""
    training = Phase("training", {"A|B": 100, "C|D": 50})
    test = Phase("test", dict.fromkeys(["C|A", "C|B", "A|D", "B|D"], 25), feedback=test_feedback)
    return Task({"A": 0.65, "B": 0.35, "C": 0.75, "D": 0.25}, [training, test], "abcd")


def _bandit(p: Sequence[float] = (0.7, 0.3), trials: int = 100) -> Task:
    """Arms 1, 2, ... pay 1 with fixed chances."""
    arms = {str(arm): chance for arm, chance in enumerate(p, start=1)}
    return Task(arms, [Phase("learning", trials)], "bandit")


def _reversal(p: float = 0.8, trials: int = 40, reversals: int = 3) -> Task:
    """Two options swap their chances, p and 1 - p, after each block of trials."""
    first, swapped = {"A": p, "B": 1 - p}, {"A": 1 - p, "B": p}
    blocks = [
        Phase(f"block {i + 1}", trials, options=swapped if i % 2 else {})
        for i in range(reversals + 1)
    ]
    return Task(first, blocks, "reversal")


def _probabilistic_selection(training: int = 60, test: int = 6) -> Task:
    """Frank, Seeberger & O'Reilly (2004): three trained pairs, then all pairs without feedback."""
    options = {"A": 0.8, "B": 0.2, "C": 0.7, "D": 0.3, "E": 0.6, "F": 0.4}
    pairs = [f"{a}|{b}" for a in options for b in options if a < b]
    phases = [
        Phase("training", dict.fromkeys(["A|B", "C|D", "E|F"], training)),
        Phase("test", dict.fromkeys(pairs, test), feedback=False),
    ]
    return Task(options, phases, "probabilistic_selection")


def _restless(arms: int = 4, trials: int = 300) -> Task:
    """After Daw, O'Doherty, Dayan, Seymour & Dolan (2006): Gaussian rewards whose means drift."""
    # The spread is the walk's own long-run SD, so the first trials are like the rest.
    payoff = Payoff(mean=50, sd=4, drift=2.8, pull=0.0164, spread=15.5)
    options = {str(arm + 1): payoff for arm in range(arms)}
    return Task(options, [Phase("learning", trials)], "restless")


def _go_nogo(p: float = 0.8, trials: int = 60) -> Task:
    """Guitart-Masip et al. (2012): going or not, to win or to avoid a loss."""
    states = {
        f"{right} to {aim}": {
            action: Payoff(values=values, p=(p, 1 - p) if action == right else (1 - p, p))
            for action in ("go", "nogo")
        }
        for aim, values in {"win": (1, 0), "avoid": (0, -1)}.items()
        for right in ("go", "nogo")
    }
    return Task(phases=[Phase("learning", trials)], name="go_nogo", states=states)


def _two_step(common: float = 0.7, trials: int = 200, drift: float = 0.025) -> Task:
    """After Daw, Gershman, Seymour, Dayan & Dolan (2011): two choices, and chances that drift."""
    # The paper reflects its walks at .25 and .75. These are drawn back, to the same long-run SD.
    spread = 0.5 / 12**0.5
    payoff = Payoff(0.5, drift=drift, spread=spread, pull=min((drift / spread) ** 2 / 2, 1))
    return Task(
        phases=[Phase("learning", trials)],
        name="two_step",
        states={state: {"1": payoff, "2": payoff} for state in "12"},
        transitions={a: {a: common, b: 1 - common} for a, b in ("12", "21")},
    )


def _set_size(sizes: Sequence[int] = (2, 3, 4, 5, 6, 2, 3, 4, 5, 6), repeats: int = 10) -> Task:
    """Collins & Frank (2012): blocks of new stimuli, each with one right action of three."""
    states = {
        str(stimulus + 1): {str(action + 1): float(action == stimulus % 3) for action in range(3)}
        for stimulus in range(max(sizes))
    }
    blocks = [
        Phase(f"block {i + 1}", dict.fromkeys(list(states)[:size], repeats), new_episode=True)
        for i, size in enumerate(sizes)
    ]
    return Task(phases=blocks, name="set_size", states=states)


def _criterion_reversal(p: float = 0.8, criterion: int = 5, trials: int = 160) -> Task:
    """Two options swap their chances after so many choices in a row of the better."""
    phases = [Phase("learning", trials)]
    return Task({"A": p, "B": 1 - p}, phases, "criterion_reversal", reverse_after=criterion)


def _rising(gap: float = 30, gain: float = 5, window: int = 10, trials: int = 250) -> Task:
    """After Herrnstein's melioration tasks: A pays more now, and each recent B raises both."""
    options = {"A": Payoff(mean=10 + gap, sd=5), "B": Payoff(mean=10, sd=5)}
    return Task(options, [Phase("learning", trials)], "rising", history=History("B", gain, window))


_BUILT_IN: dict[str, Callable[..., Task]] = {
    build.__name__.lstrip("_"): build
    for build in (
        *(_abcd, _bandit, _criterion_reversal, _go_nogo, _probabilistic_selection, _restless),
        *(_reversal, _rising, _set_size, _two_step),
    )
}


def list_tasks() -> list[str]:
    """Name the built-in tasks.

    Returns
    -------
    list of str
    """
    return list(_BUILT_IN)


def get_task(task: TaskLike, /, **settings: Any) -> Task:
    """Find a task.

    Parameters
    ----------
    task : str, Path, dict or Task
        A built-in task's name, the path of a study file, or that file's ``[task]`` table.
    **settings
        For a built-in task; these are the defaults.

        - ``abcd``: ``test_feedback=True``
        - ``bandit``: ``p=(0.7, 0.3), trials=100``
        - ``criterion_reversal``: ``p=0.8, criterion=5, trials=160``
        - ``go_nogo``: ``p=0.8, trials=60``, with the trials of each state
        - ``probabilistic_selection``: ``training=60, test=6``, the trials of each pair
        - ``restless``: ``arms=4, trials=300``
        - ``reversal``: ``p=0.8, trials=40, reversals=3``, with the trials of each block
        - ``rising``: ``gap=30, gain=5, window=10, trials=250``
        - ``set_size``: ``sizes=(2, 3, 4, 5, 6, 2, 3, 4, 5, 6), repeats=10``
        - ``two_step``: ``common=0.7, trials=200, drift=0.025``

    Returns
    -------
    Task
    """
    if isinstance(task, str) and task.lower() in _BUILT_IN:
        return _built_in(task, settings)
    if settings:
        raise DataError(f"Only a built-in task takes settings: {', '.join(_BUILT_IN)}.")
    if isinstance(task, Task):
        return task
    if isinstance(task, Mapping):
        return _from_table(task)
    if isinstance(task, str | Path) and Path(task).suffix.lower() == ".toml":
        return _from_file(Path(task))
    raise DataError(
        f"Unknown task {task!r:.80}. Give a Task, a study file, or one of {', '.join(_BUILT_IN)}."
    )


def _built_in(name: str, settings: Mapping[str, Any]) -> Task:
    refuse_unknown([name.lower()], _BUILT_IN, "No built-in task is named", DataError)
    build = _BUILT_IN[name.lower()]
    try:
        return build(**settings)
    except TypeError:
        defaults = inspect.signature(build).parameters.values()
        example = ", ".join(f"{p.name}={p.default}" for p in defaults)
        raise DataError(f"The {name} task takes these settings: {example}.") from None


def _from_file(path: Path) -> Task:
    from bayesrl.data.study import read_study_file

    if (stated := read_study_file(path).task) is None:
        raise DataError(f"{path} states no task. Add a [task] table to it.")
    return get_task(stated)


def _from_table(table: Mapping[str, Any]) -> Task:
    if "name" in table and not table.keys() & {"options", "phases"}:
        return _built_in(str(table["name"]), {key: table[key] for key in table if key != "name"})
    from pydantic import TypeAdapter, ValidationError

    from bayesrl.data.reading.layout import settings_error

    try:
        return TypeAdapter(dict[str, Task]).validate_python({"task": table})["task"]
    except ValidationError as error:
        raise settings_error(error, "") from None
