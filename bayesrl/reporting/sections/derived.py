"""The functions of the parameters that were asked for."""

import pandas as pd

from bayesrl.analysis.findings import Analysis
from bayesrl.errors import ModelError
from bayesrl.reporting.page import Items, Section
from bayesrl.reporting.tables import INTERVAL_COLUMNS, MODEL, SUBJECT, Column, Table


def derived(analysis: Analysis) -> Section | None:
    """Tabulate each derived quantity under every model that has its parameters."""
    if not analysis.about.derived:
        return None
    definitions = [f"{name} = {text}" for name, text in analysis.about.derived.items()]
    section = Section("Derived quantities", [Items(definitions)])
    try:
        found = analysis.derived
    except ModelError as error:
        section.blocks.append(str(error))
        section.remarks.append(str(error))
        return section
    first = {"model": MODEL, "quantity": Column("Quantity")}
    direction = {"p_direction": Column("P(direction)", ".3f")}
    for part, title, labels, more in [
        ("group", "At the group's median of each parameter", {}, {}),
        (
            "contrasts",
            "By level, and between levels",
            {"contrast": Column("Level or effect")},
            direction,
        ),
        ("subjects", "For each person", {"subject": SUBJECT}, {}),
    ]:
        tables = {name: table for name, x in found.items() if len(table := getattr(x, part))}
        if tables:
            data = (
                pd.concat(tables, names=["model"])
                .reset_index()
                .drop(columns="level_1", errors="ignore")
            )
            columns = first | labels | INTERVAL_COLUMNS | more
            caption = "Posterior means and 95% intervals, worked out draw by draw."
            section.blocks.append(
                Table(f"derived_{part}", title, caption, data, columns, part != "subjects")
            )
    return section
