"""The check command: what was understood of the data."""

from pathlib import Path
from typing import Annotated

import typer

from bayesrl.cli import flags, terminal
from bayesrl.errors import BayesrlError


def check(
    data: flags.Data,
    reading: flags.ReadingFlags,
    write_study: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a commented study file (.toml) to start from."),
    ] = None,
) -> None:
    """Show what was understood of the data, without fitting anything."""
    from bayesrl.data.describe import describe
    from bayesrl.data.read import read_trials
    from bayesrl.data.starter import starter_study
    from bayesrl.files import create

    settings = reading.settings()
    if write_study:
        if write_study.suffix.lower() != ".toml":
            raise BayesrlError(f"A study file's name ends in .toml, and {write_study} does not.")
        if any(path.lower().endswith(".toml") for path in data):
            raise BayesrlError("That is a study file already. Give data files to start one from.")
        paths = [(reading.data_dir or Path()) / Path(path).expanduser() for path in data]
        people = (reading.data_dir or Path()) / Path(reading.people or "").expanduser()
        stated = settings | {"people": people} if reading.people else settings
        # Written first: data that are refused are the ones that most need a study file.
        create(write_study, starter_study(paths, write_study.parent, **stated))
        terminal.say(f"Wrote {write_study}. Edit it, and give it in place of the data.\n")
    terminal.say(describe(read_trials(data, data_dir=reading.data_dir, **settings)))
