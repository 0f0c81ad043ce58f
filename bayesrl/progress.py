"""Progress of work that takes a while: a bar on a screen, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain, repeat
from threading import Event, Thread

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from bayesrl.wording import printable

type OnProgress = Callable[[str, int, int], None]

# Seconds before each line, the last repeated. Quick work prints none, and an hour about sixty.
_PAUSES = (4.0, 8.0, 15.0, 30.0, 60.0)
_BAR_WIDTH = 20


@dataclass
class _Step:
    title: str
    stage: str = ""
    share: float | None = None

    def report(self, stage: str, done: int, total: int) -> None:
        self.stage, self.share = stage, done / total if total else None

    def __str__(self) -> str:
        return f"{self.title}: {self.stage}" if self.stage else self.title


# The steps under way, the outermost first. They share its bar or its lines.
_steps: ContextVar[list[_Step] | None] = ContextVar("steps", default=None)
_bar_console: ContextVar[Console | None] = ContextVar("bar_console", default=None)
_logged = ContextVar("logged", default=False)


def error_console() -> Console:
    """Give the console of standard error. What is printed through it stays above the bar."""
    return _bar_console.get() or Console(stderr=True)


def has_screen() -> bool:
    """Tell whether output goes to a terminal or a notebook, which can redraw a bar."""
    console = error_console()
    return (console.is_terminal and not console.is_dumb_terminal) or console.is_jupyter


def is_watched() -> bool:
    """Tell whether progress is shown by default: on a screen, or within `always_watched`."""
    return _logged.get() or has_screen()


def always_watched() -> AbstractContextManager[None]:
    """Show progress by default even where output is piped, as the command line does."""
    return _setting(_logged, True)


@contextmanager
def progress(title: str, show: bool) -> Iterator[OnProgress]:
    """Give a function ``report(stage, done, total)``; a total of 0 means that none is known."""
    step = _Step(title)
    if not show:
        yield step.report
    elif steps := _steps.get():
        steps.append(step)
        try:
            yield step.report
        finally:
            steps.pop()
    else:
        with _setting(_steps, steps := [step]), _display(steps):
            yield step.report


def quiet(stage: str, done: int, total: int) -> None:
    """Take a report of progress that no one is watching."""


def substep(title: str) -> AbstractContextManager[OnProgress]:
    """Name a part of some work whose progress is being shown. On its own it shows nothing."""
    return progress(title, _steps.get() is not None)


@contextmanager
def _setting[T](variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def _display(steps: list[_Step]) -> Iterator[None]:
    started = time.monotonic()

    def status() -> tuple[str, float | None]:
        # A timer's thread calls this, while steps come and go.
        now = steps.copy()
        share, names = now[-1].share, printable(" > ".join(map(str, now)))
        done = "" if share is None else f", {share:.0%}"
        return f"{names}{done} ({time.monotonic() - started:,.0f} s)", share

    def bar() -> RenderableType:
        text, share = status()
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(None if share is None else 1, share or 0, _BAR_WIDTH), Text(text))
        return row

    def line() -> None:
        print(f"  {status()[0]}", file=sys.stderr, flush=True)

    if has_screen():
        live = Live(get_renderable=bar, console=error_console(), transient=True)
        with _setting(_bar_console, live.console), live:
            yield
        return
    with _now_and_then(line):
        yield
    # Someone who asked for progress gets a line, however quick the work.
    if not is_watched():
        line()


@contextmanager
def _now_and_then(action: Callable[[], None]) -> Iterator[None]:
    """Act from a thread, since the longest waits, such as compiling, report nothing themselves."""
    finished = Event()

    def keep_time() -> None:
        for pause in chain(_PAUSES, repeat(_PAUSES[-1])):
            if finished.wait(pause):
                return
            action()

    timer = Thread(target=keep_time, daemon=True)
    timer.start()
    try:
        yield
    finally:
        finished.set()
        timer.join()
