"""The demo command: a whole comparison, on simulated people."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bayesrl.cli import parsing, terminal
from bayesrl.cli.flags import Out

DEMO_SUBJECTS = 40
# The group that the demo simulates: its mean and SD on the probit scale.
DEMO_GROUP = {"decay": (1.0, 0.5), "c": (-1.3, 0.3)}


def demo(
    context: typer.Context,
    out: Out = Path("bayesrl-demo"),
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Fixes every random draw.")] = 1,
) -> None:
    """Simulate people on the ABCD task, and run the whole comparison on them."""
    import numpy as np

    import bayesrl
    from bayesrl.cli.simulate import simulated_csv
    from bayesrl.workflow.plan import make_plan
    from bayesrl.workflow.run import carry_out
    from bayesrl.workflow.source import open_source

    terminal.announce(f"Simulating {DEMO_SUBJECTS} Decay learners on the ABCD task")
    model, rng = bayesrl.get_model("decay"), np.random.default_rng([seed, 1])
    values = {
        p.name: p.from_link(rng.normal(*DEMO_GROUP[p.name], DEMO_SUBJECTS)) for p in model.free
    }
    trials = bayesrl.simulate("abcd", model, values, seed=seed)
    page = {"title": "Demo: Delta and Decay on simulated data", "task": "abcd"}
    plan = make_plan(open_source(trials), fit={"seed": seed}, report=page)
    credit = "simulated by the decay model, on the ABCD task of Worthy et al. (2018)"
    about = replace(plan.about, source=credit, command=parsing.rerun_command(context, seed))
    extras = {"simulated_trials.csv": simulated_csv(trials)}
    terminal.show_report(carry_out(replace(plan, about=about), out, terminal.announce, extras))
