"""What a finished comparison gives back."""

import html
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bayesrl.analysis.findings import Analysis
from bayesrl.inference.results.fit import Fit
from bayesrl.reporting.page import Page


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A finished comparison. Print it for the answer; a notebook shows the whole page.

    Attributes
    ----------
    analysis : Analysis
        Every figure function takes it in place of the fits, and then works nothing out again.
    page : Page
    path : Path or None
        The HTML file, if one was written.
    """

    analysis: Analysis
    page: Page
    path: Path | None = None

    @property
    def fits(self) -> dict[str, Fit]:
        """The fits by name."""
        return self.analysis.fits

    @property
    def comparison(self) -> pd.DataFrame:
        """The table of `compare` that the answer rests on."""
        return self.analysis.comparison

    def __repr__(self) -> str:
        page = self.page
        return "\n".join(
            [*page.alerts, page.headline, *page.findings, *page.cautions, *page.remarks]
        )

    def _repr_html_(self) -> str:
        page = html.escape(self.page.to_html())
        return f'<div><iframe srcdoc="{page}" width="100%" height="720"></iframe></div>'
