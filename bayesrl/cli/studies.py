"""The commands that simulate many studies: recover, plan and calibrate."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from bayesrl.cli import flags, parsing, terminal
from bayesrl.cli.flags import Out, Text, Texts
from bayesrl.errors import BayesrlError

Design = Annotated[
    list[str],
    typer.Argument(
        metavar="DESIGN",
        help="A built-in task, a study file or data, to simulate from the prior; or a folder of "
        "results or .nc files, to simulate from those fits.",
    ),
]
Subjects = Annotated[
    int | None, typer.Option(metavar="N", help="In each study; by default the design's, or 30.")
]


@dataclass
class StudyFlags:
    """What is simulated, how often and where."""

    models: Annotated[
        Texts, typer.Option(metavar="A,B", help="By default the study file's, or delta,decay.")
    ] = None
    replicates: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Simulated studies for each case.")
    ] = None
    task: Annotated[Text, typer.Option(metavar="NAME", help="What the data's options pay.")] = None
    group: Annotated[
        Texts,
        typer.Option(metavar="NAME=X", help="A true median or SD: alpha=0.3, sigma_alpha=0.5."),
    ] = None
    scheduler: flags.Scheduler = None


def recover(
    context: typer.Context,
    design: Design,
    out: Out,
    study: StudyFlags,
    reading: flags.ReadingFlags,
    model: flags.ModelFlags,
    structure: flags.StructureFlags,
    sampling: flags.SamplingFlags,
    subjects: Subjects = None,
) -> None:
    """Find how well the parameters, and the models, can be told apart on a design."""
    import bayesrl

    where, models, settings = _open(context, design, study, reading, model, out)
    settings |= structure.settings() | sampling.settings() | {"n_subjects": subjects}
    free = {name: m for name, m in models.items() if getattr(m, "model", m).free}
    results: list[Any] = []
    if free or len(models) == 1:
        terminal.announce("Recovering parameters")
        results.append(bayesrl.recover_parameters(where, free or models, **settings))
    if len(models) > 1:
        terminal.announce("Recovering models")
        results.append(bayesrl.recover_models(where, models, **settings))
    _finish(context, results, out)


def plan(
    context: typer.Context,
    design: Design,
    out: Out,
    subjects: Annotated[str, typer.Option(metavar="N,N", help="Numbers of subjects in all.")],
    study: StudyFlags,
    reading: flags.ReadingFlags,
    model: flags.ModelFlags,
    sampling: flags.SamplingFlags,
    trials: Annotated[Text, typer.Option(metavar="N,N", help="Numbers of trials each.")] = None,
    effect: Annotated[
        Text, typer.Option(metavar="NAME=X,Y", help="Two groups' medians: alpha=0.2,0.4.")
    ] = None,
) -> None:
    """Find the chance of picking the true model, or detecting an effect, at several sizes."""
    import bayesrl

    where, models, settings = _open(context, design, study, reading, model, out)
    settings |= sampling.settings() | {"subjects": _counts(subjects, "--subjects")}
    if trials is not None:
        settings["trials"] = _counts(trials, "--trials")
    if effect is not None:
        ((name, medians),) = parsing.lists([effect], "--effect", "alpha=0.2,0.4").items()
        settings["effect"] = {name: [parsing.number(x, "--effect") for x in medians]}
    _finish(context, [bayesrl.plan_design(where, models, **settings)], out)


def calibrate(
    context: typer.Context,
    design: Design,
    out: Out,
    study: StudyFlags,
    reading: flags.ReadingFlags,
    model: flags.ModelFlags,
    structure: flags.StructureFlags,
    sampling: flags.SamplingFlags,
    subjects: Subjects = None,
) -> None:
    """Check the sampler on a design, by simulation-based calibration."""
    import bayesrl

    where, models, settings = _open(context, design, study, reading, model, out)
    settings |= structure.settings() | sampling.settings() | {"n_subjects": subjects}
    _finish(context, [bayesrl.calibrate(where, models, **settings)], out)


def _counts(text: str, flag: str) -> list[int]:
    if not all(part.isdecimal() for part in parsing.split(text)):
        raise BayesrlError(f"{flag} needs whole numbers, as in {flag} 20,40.")
    return list(map(int, parsing.split(text)))


def _open(
    context: typer.Context,
    words: list[str],
    study: StudyFlags,
    reading: flags.ReadingFlags,
    model: flags.ModelFlags,
    out: Path,
) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """Give the design, the models or fits by name, and the keywords that all studies take."""
    from bayesrl.cli.design import open_design
    from bayesrl.workflow.folder import RESUME_REPLICATES
    from bayesrl.workflow.studies import study_folder

    folder = study_folder(out)
    context.with_resource(folder.claimed())
    store = folder.path / RESUME_REPLICATES
    listed = None if study.models is None else parsing.split(study.models)
    where = {"data_dir": reading.data_dir} | reading.settings()
    design, models, settings = open_design(words, listed, model.settings(), where)
    stated = parsing.pairs(study.group, "--group", "alpha=0.3")
    given = {
        "group": {name: parsing.number(value, "--group") for name, value in stated.items()},
        "replicates": study.replicates,
        "task": study.task,
        "scheduler": study.scheduler,
        "store": store,
    }
    return design, models, settings | {key: v for key, v in given.items() if v is not None}


def _finish(context: typer.Context, results: list[Any], out: Path) -> None:
    from bayesrl.reporting.page import REPORT
    from bayesrl.workflow.studies import write_study

    command = parsing.rerun_command(context, results[0].sampling.seed)
    page = write_study(results, out, command=command)
    terminal.say()
    for result in results:
        terminal.say(result.tally, wrap=True)
    terminal.say("\n".join(page.findings), "bold", wrap=True)
    terminal.say(f"\nReport: {out / REPORT}")
