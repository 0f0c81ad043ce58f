"""What commands print. No label is ever read as markup or as a terminal code."""

from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from bayesrl.progress import error_console
from bayesrl.wording import printable

if TYPE_CHECKING:
    from bayesrl.reporting.result import Report


def say(text: object = "", style: str = "", *, stderr: bool = False, wrap: bool = False) -> None:
    """Print plain text. Only prose is wrapped, so that a path can be copied whole."""
    console = error_console() if stderr else Console()
    safe = "\n".join(map(printable, str(text).split("\n")))
    safe = safe.encode(console.encoding, "replace").decode(console.encoding)
    console.print(Text(safe), style=style, soft_wrap=not (wrap and console.is_terminal))


def warn(text: str) -> None:
    """Print a problem."""
    say(text, "bold red", stderr=True)


def announce(step: str) -> None:
    """Print what is being done."""
    say(step, "dim", stderr=True)


def show_report(report: "Report") -> None:
    """Print a report's answer and its path."""
    page = report.page
    say()
    for alert in page.alerts:
        say(alert, "bold yellow", wrap=True)
    say(page.headline, "bold", wrap=True)
    say("\n".join(page.findings), wrap=True)
    for caution in page.cautions:
        say(f"Caution: {caution}", "yellow", wrap=True)
    for remark in page.remarks:
        say(f"On the estimates: {remark}", "dim", wrap=True)
    say(f"\nReport: {report.path}")
