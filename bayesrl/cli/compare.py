"""The commands that write a comparison's report: compare and report."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bayesrl.cli import flags, parsing, terminal
from bayesrl.cli.flags import Data, Out


def compare(
    context: typer.Context,
    data: Data,
    out: Out,
    reading: flags.ReadingFlags,
    model: flags.ModelFlags,
    structure: flags.StructureFlags,
    sampling: flags.SamplingFlags,
    page: flags.ReportFlags,
    models: Annotated[
        flags.Texts,
        typer.Option(
            metavar="A,B",
            help="Names or .py files, as in delta,decay+epsilon_greedy,my_rule.py. "
            "'delta|random' is a mixture. By default the study file's, or else delta,decay.",
        ),
    ] = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Fit models to the data, compare and check them, and write a report."""
    from bayesrl.workflow.plan import make_plan
    from bayesrl.workflow.run import carry_out, resuming
    from bayesrl.workflow.source import open_source

    terminal.announce("Reading the data")
    source = open_source(data, data_dir=reading.data_dir, **reading.settings())
    for note in source.study.trials.notes:
        terminal.announce(f"  {note}")
    listed = None if models is None else parsing.split(models)
    fit = resuming(source, structure.settings() | sampling.settings(), out)
    plan = make_plan(source, listed, fit, model.settings(), page.settings())
    about = replace(plan.about, command=parsing.rerun_command(context, plan.sampling.seed))
    plan = replace(plan, about=about)
    terminal.show_report(carry_out(plan, out, terminal.announce, scheduler=scheduler))


def report(
    fits: Annotated[
        list[Path], typer.Argument(metavar="FITS", help="A folder of results, or .nc files.")
    ],
    page: flags.ReportFlags,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default that folder of results.")
    ] = None,
) -> None:
    """Build a report from saved fits, without the data files or the models' files."""
    from bayesrl.errors import BayesrlError
    from bayesrl.workflow.run import write_report

    if out is None and not (len(fits) == 1 and (fits[0] / "fits").is_dir()):
        raise BayesrlError("Give one folder of results, or say with --out where the report goes.")
    terminal.announce("Comparing and checking the saved fits")
    terminal.show_report(write_report(fits, out or fits[0], **page.settings()))
