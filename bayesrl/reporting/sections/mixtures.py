"""Who follows which model, under each mixture."""

from functools import partial

from bayesrl.analysis.findings import Analysis
from bayesrl.reporting.figures.mixtures import plot_membership
from bayesrl.reporting.file_names import file_stems
from bayesrl.reporting.page import Heading, Plot, Section
from bayesrl.reporting.tables import INTERVAL_COLUMNS, MODEL, SUBJECT, Column, Table
from bayesrl.wording import series

# A person is classed once one model has this probability.
_SURE = 0.9


def mixtures(analysis: Analysis) -> Section | None:
    """Give each mixture's shares and memberships."""
    section, stems = Section("Who follows which model"), file_stems(analysis.fits)
    for name in (name for name in analysis.ranking if analysis.models[name].shares):
        fit = analysis.fits[name]
        members, rows = fit.membership, [f"group_{p.name}" for p in fit.model.shares]
        shares = analysis.groups[name].loc[rows, [*INTERVAL_COLUMNS]].set_axis(members.columns)
        shares["n_sure"] = (members >= _SURE).sum()
        said = [
            f"{x.mean:.0%} follow {x.Index} ({x.lower:.0%} to {x.upper:.0%})"
            for x in shares.itertuples()
        ]
        sentence = f"Under {name}, {series(said, None)}."
        if name == analysis.ranking[0]:
            section.findings.append(sentence)
        caption = (
            "Lines are 95% intervals. On the right each person is a bar, divided among the models."
        )
        columns = {
            "model": MODEL,
            **INTERVAL_COLUMNS,
            "n_sure": Column(f"People {_SURE:.0%} sure", ","),
        }
        each = members.add_prefix("p_")
        own = {"subject": SUBJECT} | {f"p_{x}": Column(x, ".3f") for x in members}
        section.blocks += [
            Heading(name),
            sentence,
            Plot(
                f"membership_{stems[name]}",
                "Shares and memberships",
                caption,
                partial(plot_membership, fit),
            ),
            Table(
                f"shares_{stems[name]}",
                "Shares of the population",
                "",
                shares.reset_index(),
                columns,
                True,
            ),
            Table(
                f"membership_{stems[name]}",
                "Each person's probabilities",
                "",
                each.reset_index(),
                own,
            ),
        ]
    return section if section.blocks else None
