"""The commands that write a comparison's report: compare, demo and report."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bayesrl.cli import flags, terminal
from bayesrl.cli.flags import Data, Out

DEMO_SUBJECTS = 40
# The group that the demo simulates: its mean and SD on the probit scale.
DEMO_GROUP = {"decay": (1.0, 0.5), "c": (-1.3, 0.3)}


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
            "By default the study file's, or else delta,decay.",
        ),
    ] = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Fit models to the data, compare and check them, and write a report."""
    from bayesrl.reporting.plan import make_plan, open_source
    from bayesrl.reporting.run import carry_out, resuming

    terminal.announce("Reading the data")
    source = open_source(data, data_dir=reading.data_dir, **reading.settings())
    for note in source.study.trials.notes:
        terminal.announce(f"  {note}")
    listed = None if models is None else flags.split(models)
    fit = resuming(source, structure.settings() | sampling.settings(), out)
    plan = make_plan(source, listed, fit, model.settings(), page.settings())
    about = replace(plan.about, command=flags.rerun_command(context, plan.sampling.seed))
    plan = replace(plan, about=about)
    terminal.show_report(carry_out(plan, out, terminal.announce, scheduler=scheduler))


def demo(
    context: typer.Context,
    out: Out = Path("bayesrl-demo"),
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Fixes every random draw.")] = 1,
) -> None:
    """Simulate people on the ABCD task, and run the whole comparison on them."""
    import numpy as np
    from scipy.special import ndtr

    import bayesrl
    from bayesrl.cli.simulate import simulated_csv
    from bayesrl.reporting.plan import make_plan, open_source
    from bayesrl.reporting.run import carry_out

    terminal.announce(f"Simulating {DEMO_SUBJECTS} Decay learners on the ABCD task")
    model, rng = bayesrl.get_model("decay"), np.random.default_rng([seed, 1])
    values = {
        p.name: p.from_unit(ndtr(rng.normal(*DEMO_GROUP[p.name], DEMO_SUBJECTS)))
        for p in model.free
    }
    trials = bayesrl.simulate("abcd", model, values, seed=seed)
    page = {"title": "Demo: Delta and Decay on simulated data", "task": "abcd"}
    plan = make_plan(open_source(trials), fit={"seed": seed}, report=page)
    credit = "simulated by the decay model, on the ABCD task of Worthy et al. (2018)"
    about = replace(plan.about, source=credit, command=flags.rerun_command(context, seed))
    extras = {"simulated_trials.csv": simulated_csv(trials)}
    terminal.show_report(carry_out(replace(plan, about=about), out, terminal.announce, extras))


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
    from bayesrl.reporting.run import write_report

    if out is None and not (len(fits) == 1 and (fits[0] / "fits").is_dir()):
        raise BayesrlError("Give one folder of results, or say with --out where the report goes.")
    terminal.announce("Comparing and checking the saved fits")
    terminal.show_report(write_report(fits, out or fits[0], **page.settings()))
