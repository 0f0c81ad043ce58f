"""Finding the design and the models of a simulated study in what a command was given."""

from pathlib import Path
from typing import Any

from bayesrl.data.study import read_study_file
from bayesrl.errors import BayesrlError, ModelError
from bayesrl.simulation.task_library import get_task, list_tasks
from bayesrl.workflow.saved import open_fits
from bayesrl.workflow.source import listed_models, open_source


def open_design(
    words: list[str],
    models: list[str] | None,
    model_settings: dict[str, Any],
    reading: dict[str, Any],
) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """Give the design, the models or fits by name, and the settings that their files state."""
    first = Path(words[0])
    if first.suffix.lower() == ".nc" or (first / "fits").is_dir():
        if models or model_settings:
            raise BayesrlError(
                "Saved fits bring their own models. Name the .nc files that you want."
            )
        analysis = open_fits(words)[0]
        return analysis.trials, analysis.fits, {"task": analysis.about.task}
    design: Any
    if len(words) == 1 and (words[0].lower() in list_tasks() or _has_no_data(first)):
        design, source, settings = get_task(words[0]), None, {}
    else:
        source = open_source(words, **reading)
        design, settings = source.study.trials, source.study.fit | {"task": source.study.task}
    listed = listed_models(models, source, model_settings)
    if any(entry.structure for entry in listed.values()):
        raise ModelError(
            "A model of this study has a hierarchy of its own. Run `bayesrl compare` first and "
            "give its folder of results, or list plain models with --models."
        )
    return design, {name: entry.model for name, entry in listed.items()}, settings


def _has_no_data(path: Path) -> bool:
    return path.suffix.lower() == ".toml" and read_study_file(path).data is None
