"""What a report is made of, and how it becomes one HTML file with its tables and figures."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import jinja2
from matplotlib.figure import Figure

from bayesrl.data.spreadsheet import to_csv
from bayesrl.reporting.figures.style import mark_simulated, to_svg
from bayesrl.reporting.latex import to_latex
from bayesrl.reporting.tables import MAX_ROWS_SHOWN, Table
from bayesrl.wording import printable

REPORT = "report.html"


@dataclass(frozen=True, eq=False)
class Plot:
    """One figure of a report: its file's name, its title, how to read it, and how to draw it."""

    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]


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
    findings, cautions : list of str
        Sentences for the top of the page: what this part adds to the answer, and what undercuts it.
    remarks : list of str
        Cautions that bear on the estimates and not on the answer. They stand below it.
    twist : str
        What the headline must add, after a "but".
    methods : list of str
        Sentences for the methods paragraph.
    """

    title: str
    blocks: list[Block] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    twist: str = ""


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
    simulated : bool
        Whether every figure and table file says that its data are simulated.
    """

    title: str
    subtitle: str
    headline: str
    sections: Sequence[Section]
    alerts: Sequence[str] = ()
    simulated: bool = False

    @property
    def blocks(self) -> list[Block]:
        """Every section's blocks."""
        return [block for section in self.sections for block in section.blocks]

    @cached_property
    def images(self) -> dict[Plot, str]:
        """Every figure, as SVG."""
        drawn = ((block, block.draw()) for block in self.blocks if isinstance(block, Plot))
        return {plot: to_svg(mark_simulated(f) if self.simulated else f) for plot, f in drawn}

    @property
    def findings(self) -> list[str]:
        """What the sections add to the headline: a paragraph from the first, one from the rest."""
        parts = (self.sections[:1], self.sections[1:])
        joined = (" ".join(line for section in part for line in section.findings) for part in parts)
        return list(filter(None, joined))

    @property
    def cautions(self) -> list[str]:
        """What undercuts the headline."""
        return [caution for section in self.sections for caution in section.cautions]

    @property
    def remarks(self) -> list[str]:
        """What needs care in the estimates."""
        return [remark for section in self.sections for remark in section.remarks]

    def write(self, add: Callable[[str, str], str]) -> str:
        """Write each file by ``add(name, text)``, which gives the name it got; give the page's."""
        files: dict[Table | Plot, list[str]] = {}
        for block in self.blocks:
            if isinstance(block, Plot):
                files[block] = [add(f"figures/{block.name}.svg", self.images[block])]
            elif isinstance(block, Table) and block.name:
                table = block.marked_simulated() if self.simulated else block
                files[block] = [add(f"tables/{block.name}.csv", to_csv(table.data))]
                if block.main:
                    files[block].append(add(f"tables/{block.name}.tex", to_latex(table)))
        return add(REPORT, self.to_html(files))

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
