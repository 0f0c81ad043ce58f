"""Groups of flags that several commands share, and the settings that they stand for."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from bayesrl.cli.parsing import lists, number, pairs, split


def _flag(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


def _stated(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value not in (None, [], {})}


_data = partial(_flag, "Reading the data")
_model = partial(_flag, "Model settings")
_groups = partial(_flag, "Groups and covariates")
_report = partial(_flag, "The report")
_sampling = partial(_flag, "Sampling")
Text = str | None
Texts = list[str] | None


@dataclass
class ReadingFlags:
    """The settings of `read_trials`."""

    data_dir: Annotated[Path | None, _data("DIR", "Where relative data paths start.")] = None
    column: Annotated[Texts, _data("ROLE=NAME", "A role's column: subject=id.")] = None
    code: Annotated[Texts, _data("ROLE:X=Y", "What values mean: choice:1=A,2=B.")] = None
    options: Annotated[Text, _data("A,B", "Every option, chosen or not.")] = None
    positions: Annotated[Text, _data("A,B", "Choices that mean the 1st, 2nd, ... offer.")] = None
    missed: Annotated[Texts, _data("A,B", "Choices that mean no response.")] = None
    keep: Annotated[Texts, _data("COLUMN=A,B", "Keep only these rows.")] = None
    drop: Annotated[Texts, _data("COLUMN=A,B", "Leave out these rows.")] = None
    no_feedback: Annotated[Texts, _data("COLUMN=A,B", "Rows whose reward was not shown.")] = None
    no_forgone: Annotated[Texts, _data("COLUMN=A,B", "Rows with no forgone outcome shown.")] = None
    positions_where: Annotated[Texts, _data("COLUMN=A,B", "Rows that --positions is for.")] = None
    people: Annotated[Text, _data("FILE", "Covariates with a row a person, joined by id.")] = None
    same_id: Annotated[
        Text, _data("WHAT", "One id in two files: different_people, new_episode or continue.")
    ] = None
    blocks: Annotated[Text, _data("WHAT", "At a new block: new_episode or continue.")] = None
    episodes: Annotated[
        Text, _data("WHAT", "When an episode's label comes back: new_episode or continue.")
    ] = None
    header: Annotated[bool | None, _data(None, "Whether the first row names columns.")] = None
    delimiter: Annotated[Text, _data("CHAR", "What separates columns.")] = None
    decimal: Annotated[Text, _data("CHAR", "The decimal mark.")] = None
    encoding: Annotated[Text, _data("NAME", "The text encoding.")] = None
    sheet: Annotated[Text, _data("NAME", "The sheet of a workbook.")] = None
    variable: Annotated[Text, _data("NAME", "The variable of a MATLAB file.")] = None

    def settings(self) -> dict[str, Any]:
        """Give the keywords, other than ``data_dir``, that these flags stand for."""
        codes: dict[str, dict[str, str]] = {}
        for text in self.code or ():
            role, _, meanings = text.partition(":")
            codes.setdefault(role, {}).update(
                pairs(split(meanings or text), "--code", "choice:1=A")
            )
        columns = {
            role: [int(name) if name.isdecimal() else name for name in names]
            for role, names in lists(self.column, "--column", "subject=id").items()
        }
        tests = {
            name: lists(getattr(self, name), f"--{name.replace('_', '-')}", "phase=test")
            for name in ("no_feedback", "no_forgone", "positions_where")
        }
        plain = ("same_id", "blocks", "header", "delimiter", "decimal", "encoding", "sheet")
        return _stated(
            {name: getattr(self, name) for name in (*plain, "episodes", "variable", "people")}
            | {name: split(getattr(self, name)) for name in ("options", "positions", "missed")}
            | {
                "columns": columns,
                "codes": codes,
                "keep": lists(self.keep, "--keep", "phase=training"),
                "drop": lists(self.drop, "--drop", "subject=3,17"),
            }
            | {name: [test] for name, test in tests.items() if test}
        )


@dataclass
class ModelFlags:
    """The settings of `get_model`."""

    choice_rule: Annotated[Text, _model("NAME", "For example softmax or epsilon_greedy.")] = None
    perseveration: Annotated[bool | None, _model(None, "Add a pull to repeat choices.")] = None
    side_bias: Annotated[bool | None, _model(None, "Add a pull to the first position.")] = None
    initial_value: Annotated[Text, _model("X", "The starting value, fit or offer.")] = None
    reward_scale: Annotated[float | None, _model("X", "What rewards are divided by.")] = None
    fix: Annotated[Texts, _model("NAME=X", "Hold a parameter at a value: c=1.")] = None
    shared: Annotated[Texts, _model("NAME", "Fit one value for all subjects.")] = None
    range: Annotated[Texts, _model("NAME=X,Y", "Another range: c=0,3.")] = None
    time_unit: Annotated[Text, _model("UNIT", "Of response times: s or ms.")] = None
    deadline: Annotated[float | None, _model("X", "The seconds allowed for a response.")] = None
    prior: Annotated[Texts, _model("NAME=PRIOR", "Another prior: 'mu_c=Normal(-1, 1)'.")] = None

    def settings(self) -> dict[str, Any]:
        """Give the keywords that these flags stand for."""
        start: Any = self.initial_value
        fixed, ranges = pairs(self.fix, "--fix", "c=1"), pairs(self.range, "--range", "c=0,3")
        return _stated(
            {
                "choice_rule": self.choice_rule,
                "perseveration": self.perseveration,
                "side_bias": self.side_bias,
                "initial_value": start
                if start in (None, "fit", "offer")
                else number(start, "--initial-value"),
                "reward_scale": self.reward_scale,
                "time_unit": self.time_unit,
                "deadline": self.deadline,
                "fixed": {name: number(value, "--fix") for name, value in fixed.items()},
                "shared": split(self.shared),
                "ranges": {n: [number(x, "--range") for x in split(v)] for n, v in ranges.items()},
                "priors": pairs(self.prior, "--prior", "'mu_c=Normal(-1, 1)'"),
            }
        )


@dataclass
class StructureFlags:
    """The settings of `fit` that shape the hierarchy."""

    formula: Annotated[Texts, _groups("NAME=TERMS", "What it depends on: c=group+age.")] = None
    experiments: Annotated[Text, _groups("HOW", "pooled (the default), separate or partial.")] = (
        None
    )
    correlated: Annotated[bool | None, _groups(None, "Correlate subjects' parameters.")] = None

    def settings(self) -> dict[str, Any]:
        """Give the keywords that these flags stand for."""
        formulas = pairs(self.formula, "--formula", "c=group+age")
        return _stated(
            {"formulas": formulas, "experiments": self.experiments, "correlated": self.correlated}
        )


@dataclass
class SamplingFlags:
    """The sampling settings of `fit`."""

    seed: Annotated[int | None, _sampling("N", "Fixes every random draw.")] = None
    sampler: Annotated[Text, _sampling("NAME", "default, or nuts (far slower).")] = None
    draws: Annotated[int | None, _sampling("N", "Draws a chain; 1,000 by default.")] = None
    chains: Annotated[int | None, _sampling("N", "4 by default.")] = None
    cores: Annotated[int | None, _sampling("N", "All by default.")] = None
    max_rounds: Annotated[int | None, _sampling("N", "When to give up on converging.")] = None

    def settings(self) -> dict[str, Any]:
        """Give the keywords that these flags stand for."""
        return _stated(vars(self))


@dataclass
class ReportFlags:
    """The settings of `write_report`."""

    title: Annotated[Text, _report("TEXT", "The report's heading.")] = None
    task: Annotated[Text, _report("NAME", "What options pay: a built-in task or study file.")] = (
        None
    )
    train: Annotated[Texts, _report("COLUMN=A,B", "Test generalisation from these rows.")] = None
    test: Annotated[Texts, _report("COLUMN=A,B", "To these; by default the rest.")] = None
    by: Annotated[Texts, _report("COLUMN", "Split the predictive checks by this.")] = None
    latents: Annotated[bool | None, _report(None, "Tabulate each trial's values.")] = None
    derived: Annotated[Texts, _report("NAME=SUM", "A function of parameters: 'theta=3^c-1'.")] = (
        None
    )
    quick: Annotated[bool | None, _report(None, "Skip the objections and other further fits.")] = (
        None
    )

    def settings(self) -> dict[str, Any]:
        """Give the keywords that these flags stand for."""
        train = lists(self.train, "--train", "phase=training")
        test = lists(self.test, "--test", "phase=test")
        derived = pairs(self.derived, "--derived", "'theta=3^c-1'")
        return _stated(vars(self) | {"train": train, "test": test, "derived": derived})


Data = Annotated[
    list[str],
    typer.Argument(metavar="DATA", help="Data files, a folder, a pattern, or one study file."),
]
Scheduler = Annotated[Text, _sampling("ADDRESS", "Run on the Dask cluster with this scheduler.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
