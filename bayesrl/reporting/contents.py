"""Which sections make up the report of a comparison."""

import warnings

from bayesrl.analysis.findings import Analysis
from bayesrl.errors import BayesrlWarning
from bayesrl.progress import is_watched, progress
from bayesrl.reporting.page import Page
from bayesrl.reporting.sections.behaviour import behaviour
from bayesrl.reporting.sections.derived import derived
from bayesrl.reporting.sections.diagnostics import convergence_alerts, diagnostics
from bayesrl.reporting.sections.evidence import evidence
from bayesrl.reporting.sections.groups import groups
from bayesrl.reporting.sections.methods import methods
from bayesrl.reporting.sections.mixtures import mixtures
from bayesrl.reporting.sections.objections import objections
from bayesrl.reporting.sections.parameters import parameters
from bayesrl.reporting.sections.predictive import predictive
from bayesrl.reporting.sections.sensitivity import sensitivity
from bayesrl.reporting.sections.verdict import headline
from bayesrl.wording import count, people

# Each takes the analysis, and gives a Section, or None if it has nothing to say.
SECTIONS = (
    evidence,
    objections,
    mixtures,
    behaviour,
    predictive,
    parameters,
    derived,
    groups,
    sensitivity,
    diagnostics,
)
SIMULATED = "These data are simulated. No person made these choices."


def comparison_page(analysis: Analysis) -> Page:
    """Work out everything that the report says. Figures are drawn when the page is written."""
    about, trials = analysis.about, analysis.trials
    sections = []
    with (
        progress("Checking", is_watched()) as report,
        # Fitting has given these warnings once, and the page states them itself.
        warnings.catch_warnings(action="ignore", category=BayesrlWarning),
    ):
        for build in SECTIONS:
            report(build.__name__, 0, 0)
            if section := build(analysis):
                sections.append(section)
    alerts = ([SIMULATED] if analysis.simulated else []) + convergence_alerts(analysis)
    sizes = (
        f"{people(trials.n_subjects)}{(' (simulated)' if analysis.simulated else '')}, "
        f"{count(trials.n_choices.sum(), 'choice')}, {count(len(analysis.fits), 'model')}."
    )
    subtitle = f"{sizes} Data: {about.source}" if about.source else sizes
    twists = [section.twist for section in sections if section.twist]
    sections.append(methods(analysis, sections))
    return Page(
        about.title, subtitle, headline(analysis, twists), sections, alerts, analysis.simulated
    )
