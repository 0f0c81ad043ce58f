"""Writing the report of simulated studies."""

from collections.abc import Sequence
from pathlib import Path

from bayesrl.errors import BayesrlError
from bayesrl.reporting.page import REPORT, Page
from bayesrl.reporting.studies import study_page
from bayesrl.studies.replication import Replicated
from bayesrl.workflow.folder import ResultsFolder


def write_study(
    studies: Replicated | Sequence[Replicated], out: str | Path, *, command: str = ""
) -> Page:
    """Write ``report.html``, with its tables and figures, for simulated studies.

    Parameters
    ----------
    studies : result, or list of results
        Of `recover_parameters`, `recover_models`, `plan_design` or `calibrate`.
    out : str or Path
        A folder. An earlier such report there is replaced, and one that holds fits is refused.
    command : str, optional
        What reruns the studies, for the report to show.

    Returns
    -------
    Page
    """
    page = study_page(studies if isinstance(studies, list | tuple) else [studies], command)
    with ResultsFolder(Path(out).expanduser()).claimed(), study_folder(out).rewriting() as draft:
        page.write(draft.write)
    return page


def study_folder(out: str | Path) -> ResultsFolder:
    """Refuse a folder where the report would displace a comparison or a user's file."""
    folder = ResultsFolder(Path(out).expanduser())
    folder.check([REPORT])
    if any(name.endswith(".nc") for name in folder.own()):
        raise BayesrlError(
            f"{folder.path} holds a comparison and its fits, which would be lost. Write this "
            "report to another folder."
        )
    return folder
