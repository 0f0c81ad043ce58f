"""What a report is made of, and how it becomes one HTML file with its tables and figures."""

import base64
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import jinja2
from matplotlib.figure import Figure

from bayesrl.reporting.figures.style import to_svg
from bayesrl.reporting.folder import Draft
from bayesrl.reporting.tables import MAX_ROWS_SHOWN, Table, to_csv
from bayesrl.reporting.text import printable

REPORT = "report.html"


@dataclass(frozen=True, eq=False)
class Plot:
    """One figure of a report: its file's name, its title, how to read it, and how to draw it."""

    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]

    @cached_property
    def svg(self) -> str:
        """The figure as a vector image."""
        return to_svg(self.draw())


@dataclass(frozen=True)
class Heading:
    """A heading within a section."""

    text: str


@dataclass(frozen=True)
class Code:
    """Text to be copied exactly."""

    text: str


@dataclass(frozen=True)
class Items:
    """A list of notes or references."""

    items: Sequence[str]


type Block = str | Heading | Code | Items | Table | Plot


@dataclass
class Section:
    """One part of a report. All of its text is plain; a bare string is a paragraph.

    Attributes
    ----------
    title : str
    blocks : list
    findings, doubts : list of str
        Sentences for the top of the page: what this part adds to the answer, and what undercuts it.
    methods : list of str
        Sentences for the methods paragraph.
    """

    title: str
    blocks: list[Block] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Page:
    """A report: the answer first, then its sections.

    Attributes
    ----------
    title, subtitle : str
    headline : str
        The answer in one sentence.
    sections : list of Section
    alerts : list of str
        What must be read before the answer.
    """

    title: str
    subtitle: str
    headline: str
    sections: Sequence[Section]
    alerts: Sequence[str] = ()

    @property
    def findings(self) -> list[str]:
        """What the sections add to the headline."""
        return [finding for section in self.sections for finding in section.findings]

    @property
    def doubts(self) -> list[str]:
        """What undercuts the headline."""
        return [doubt for section in self.sections for doubt in section.doubts]

    def write(self, draft: Draft) -> str:
        """Add the page, its tables and its figures to a draft, and give the page's name."""
        files: dict[Table | Plot, list[str]] = {}
        for block in itertools.chain.from_iterable(section.blocks for section in self.sections):
            if isinstance(block, Plot):
                files[block] = [draft.write(f"figures/{block.name}.svg", block.svg)]
            elif isinstance(block, Table) and block.name:
                files[block] = [draft.write(f"tables/{block.name}.csv", to_csv(block.data))]
                if block.main:
                    files[block].append(draft.write(f"tables/{block.name}.tex", block.to_latex()))
        return draft.write(REPORT, self.to_html(files))

    def to_html(self, files: dict[Table | Plot, list[str]] | None = None) -> str:
        """Render one file that needs no other, with links to any files written beside it."""
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("bayesrl.reporting"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {
            "kind": lambda block: type(block).__name__,
            "base64": lambda text: base64.b64encode(text.encode()).decode(),
            "printable": printable,
        }
        return environment.get_template("report.html").render(
            page=self, files=files or {}, max_rows=MAX_ROWS_SHOWN
        )
