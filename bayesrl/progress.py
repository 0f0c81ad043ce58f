"""A progress bar for work that takes a while."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

type Report = Callable[[str, int, int], None]


def is_watched() -> bool:
    """Tell whether output goes to a terminal or a notebook."""
    console = Console(stderr=True)
    return console.is_terminal or console.is_jupyter


@contextmanager
def progress(title: str, show: bool) -> Iterator[Report]:
    """Give a function ``report(stage, done, total)`` that moves a bar, if one is shown."""
    if not show:
        yield lambda stage, done, total: None
        return
    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=is_watched()) as bar:
        task = bar.add_task(f"{title}: preparing", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=f"{title}: {stage}", completed=done, total=total
        )
