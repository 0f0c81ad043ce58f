"""The simulate command: a model plays a task."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayesrl.cli import flags, parsing, terminal
from bayesrl.errors import BayesrlError

if TYPE_CHECKING:
    from bayesrl.simulation.simulate import Simulation


def simulate(
    task: Annotated[
        str, typer.Argument(metavar="TASK", help="A built-in task, such as abcd, or a study file.")
    ],
    name: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model, its .py file, or a saved fit (.nc).")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new CSV file for the trials.")],
    model: flags.ModelFlags,
    values: Annotated[
        flags.Texts,
        typer.Option(
            "--set",
            metavar="NAME=X",
            help="A parameter's value; X,Y,... makes a grid. By default the prior, or the fit.",
        ),
    ] = None,
    subjects: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="How many; in a grid, how many in each cell."),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Fixes every random draw.")] = None,
) -> None:
    """Let a model play a task, and write the simulated trials."""
    import pandas as pd

    import bayesrl
    from bayesrl.data.spreadsheet import to_csv
    from bayesrl.files import check_new, create

    if out.suffix.lower() != ".csv":
        raise BayesrlError(f"The trials are written as CSV, so {out} must end in .csv.")
    truth = out.with_stem(f"{out.stem}_parameters")
    for path in (out, truth):
        check_new(path)
    grid = {
        parameter: [parsing.number(x, "--set") for x in parsing.split(text)]
        for parameter, text in parsing.pairs(values, "--set", "alpha=0.3").items()
    }
    parameters: Any = {parameter: listed[0] for parameter, listed in grid.items() if listed} or None
    if any(len(listed) > 1 for listed in grid.values()):
        cells = pd.MultiIndex.from_product(list(grid.values()), names=list(grid))
        cells = cells.repeat(subjects or 1)
        parameters, subjects = {n: cells.get_level_values(n).to_numpy() for n in grid}, None
    player = _player(name, model.settings())
    trials = bayesrl.simulate(task, player, parameters, n_subjects=subjects, seed=seed)
    create(out, simulated_csv(trials))
    create(truth, to_csv(trials.parameters.reset_index()))
    terminal.say("\n".join([repr(trials), *trials.notes]))
    terminal.say(f"Simulated trials: {out}\nTheir true parameters: {truth}")


def _player(name: str, settings: dict[str, Any]) -> Any:
    import bayesrl

    if not name.lower().endswith(".nc"):
        return bayesrl.get_model(name, **settings)
    if settings:
        raise BayesrlError("A saved fit brings its own model, so model settings cannot apply.")
    return bayesrl.load_fit(name)


def simulated_csv(trials: "Simulation") -> str:
    """Write a trial table with a column by which any later report knows that it is simulated."""
    from bayesrl.analysis.findings import SIMULATED_BY
    from bayesrl.data.spreadsheet import to_csv

    return to_csv(trials.to_frame().assign(**{SIMULATED_BY: f"model {trials.model.name}"}))
