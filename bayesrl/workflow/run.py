"""A whole comparison: fitting, the report, and the folder that holds them."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayesrl.analysis.findings import REPORT_SETTINGS, Analysis, Fits
from bayesrl.arguments import refuse_unknown
from bayesrl.data.read import TrialSource
from bayesrl.data.study import Study
from bayesrl.errors import BayesrlError
from bayesrl.inference.fitting import prepare
from bayesrl.jobs import Runner, Store
from bayesrl.progress import is_watched, progress
from bayesrl.reporting.contents import comparison_page
from bayesrl.reporting.file_names import fit_files
from bayesrl.reporting.page import REPORT, Page
from bayesrl.reporting.result import Report
from bayesrl.workflow.folder import RESUME_FITS, Draft, ResultsFolder
from bayesrl.workflow.many_fits import fit_many, unfinished_seed
from bayesrl.workflow.plan import Plan, amended, make_plan
from bayesrl.workflow.saved import open_fits, stamp
from bayesrl.workflow.source import ModelSpec, StudySource, open_source

type Announce = Callable[[str], None]


def analyse(
    data: TrialSource | Study,
    models: Sequence[ModelSpec] | None = None,
    *,
    out: str | Path | None = None,
    data_dir: str | Path | None = None,
    scheduler: Any = None,
    **settings: Any,
) -> Report:
    """Fit models to the same trials, compare and check them, and write a report.

    Parameters
    ----------
    data : Trials, Study, DataFrame or path
        Anything that `read_trials` takes. A study file's models, task and fit settings are used.
    models : list, optional
        Names, paths, rules or models. By default the study file's, or else Delta and Decay.
    out : str or Path, optional
        The folder for ``report.html``, ``tables/``, ``figures/`` and ``fits/``. Earlier results
        there are replaced once the new ones are whole; other files are never touched. An
        interrupted run resumes from the fits that it finished.
    data_dir : str or Path, optional
        The folder that relative data paths start from.
    scheduler : str or distributed.Client, optional
        A Dask cluster to fit the models on.
    **settings
        Keywords of `write_report`, and of `fit`, such as ``seed`` or ``formulas``. They override
        the study file's.
        A formula applies to every model that has its parameter.

    Returns
    -------
    Report
    """
    listed: Any = models if models is None or isinstance(models, list | tuple) else [models]
    report = {key: settings.pop(key) for key in REPORT_SETTINGS if key in settings}
    source = open_source(data, data_dir=data_dir)
    plan = make_plan(source, listed, resuming(source, settings, out), report=report)
    return carry_out(plan, out, scheduler=scheduler)


def resuming(
    source: StudySource, settings: dict[str, Any], out: str | Path | None
) -> dict[str, Any]:
    """Where no seed is stated, take up that of an interrupted run, so that its fits are reused."""
    if out is None or settings.get("seed") is not None or "seed" in source.study.fit:
        return settings
    return settings | {"seed": unfinished_seed(_store(out))}


def carry_out(
    plan: Plan,
    out: str | Path | None,
    announce: Announce = lambda step: None,
    extras: Mapping[str, str] | None = None,
    scheduler: Any = None,
) -> Report:
    """Run a plan. ``extras`` are text files, by name, to put beside the report."""
    if out is None:
        return Report(*_fit_and_check(plan, Runner(plan.sampling.cores, scheduler), announce))
    folder, store = _folder(out), _store(out)
    with folder.claimed():
        folder.check([REPORT, *fit_files(plan.specifications).values(), *(extras or {})])
        analysis, page = _fit_and_check(
            plan, Runner(plan.sampling.cores, scheduler, store), announce
        )
        announce("Writing the report")
        with folder.rewriting() as draft:
            for name, text in (extras or {}).items():
                draft.write(name, text)
            report = _write(analysis, page, draft)
        store.clear()
    return report


def _fit_and_check(plan: Plan, runner: Runner, announce: Announce) -> tuple[Analysis, Page]:
    layouts = {name: prepare(plan.trials, *job) for name, job in plan.specifications.items()}
    analysis = Analysis(fit_many(layouts, plan.sampling, runner, announce), plan.about)
    announce("Comparing and checking the models")
    return analysis, comparison_page(analysis)


def write_report(
    fits: Fits | str | Path | Sequence[str | Path],
    out: str | Path,
    **settings: Any,
) -> Report:
    """Write the report of fits that are already made.

    Parameters
    ----------
    fits : Fit, list or dict of Fit, or paths
        A path is a saved fit, a folder of them, or a folder of results.
    out : str or Path
        As in `analyse`. A fit in memory replaces one of the same name there; a folder that holds
        any other fit of an earlier report is refused, because that fit would be lost.
    **settings
        Each defaults to what was saved with the fits.

        title : str
        task : Task, str or Path
            What the options pay, for reward ratios and predictive checks.
        train, test : dict
            Adds a test of `generalisation`, as in ``train={"phase": "training"}``.
        by : str or list of str
            Columns that the predictive checks are split by, as in `predictive_check`.
        latents : bool
            Adds a table of `latents` for each model.
        derived : dict of str to str
            Functions of the parameters to tabulate, as in `derive`.
        quick : bool
            Leaves out the objections to the winner, the refits with other starting values, and the
            refit with a mean for each experiment.

    Returns
    -------
    Report
    """
    refuse_unknown(settings, REPORT_SETTINGS, "A report has no setting")
    with (folder := _folder(out)).claimed():
        return _rewrite(fits, folder, settings)


def _rewrite(fits: Any, folder: ResultsFolder, settings: Mapping[str, Any]) -> Report:
    analysis, paths = open_fits(fits)
    analysis = replace(
        analysis, about=amended(analysis.about, analysis.trials, settings, analysis.models.values())
    )
    there = {path.resolve(): f"fits/{path.name}" for path in folder.path.glob("fits/*.nc")}
    in_place = {name: there[path] for name, path in paths.items() if path in there}
    needed = [file for name, file in fit_files(analysis.fits).items() if name not in in_place]
    folder.check([REPORT, *needed])
    # Fits in memory take the place of their namesakes, as in a rerun.
    allowed = {*in_place.values(), *(() if paths else needed)}
    if others := [name for name in folder.own() if name.endswith(".nc") and name not in allowed]:
        raise BayesrlError(
            f"{folder.path / others[0]} is a saved fit that this report is not made from, and it "
            "would be lost. Write the report to another folder."
        )
    with folder.rewriting() as draft:
        draft.kept.update(in_place.values())
        return _write(analysis, comparison_page(analysis), draft, in_place)


def _write(analysis: Analysis, page: Page, draft: Draft, saved: Container[str] = ()) -> Report:
    about = replace(analysis.about, order=list(analysis.fits))
    with progress("Writing", is_watched()) as report:
        for name, file in fit_files(analysis.fits).items():
            if name not in saved:
                report(file, 0, 0)
                stamp(analysis.fits[name], name, about).save(draft.root / draft.reserve(file))
        report("figures and tables", 0, 0)
        return Report(analysis, page, draft.folder.path / page.write(draft.write))


def _folder(out: str | Path) -> ResultsFolder:
    return ResultsFolder(Path(out).expanduser())


def _store(out: str | Path) -> Store:
    return Store(_folder(out).path / RESUME_FITS)
