"""A methods paragraph ready to paste, and the way to run it all again."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict

from bayesrl.analysis.findings import REPORT_SETTINGS, Analysis
from bayesrl.inference.hierarchy import describe_hierarchy
from bayesrl.inference.results.convergence import MAX_R_HAT, MIN_ESS
from bayesrl.inference.results.fit import Fit
from bayesrl.modeling.mixture import AnyModel, Mixture, personal
from bayesrl.reporting.file_names import fit_files
from bayesrl.reporting.page import Block, Code, Heading, Items, Section
from bayesrl.reporting.sections.references import cited_in
from bayesrl.wording import count, series

_SAMPLERS = {
    "default": "ensemble Markov chain Monte Carlo (Neal, 2011), with partially non-centred updates "
    "of the group level (Papaspiliopoulos et al., 2007) and a search for its modes",
    "nuts": "the No-U-Turn sampler (Hoffman & Gelman, 2014) of nutpie, on a PyMC model "
    "(Abril-Pla et al., 2023)",
}


def methods(analysis: Analysis, sections: Iterable[Section]) -> Section:
    """Describe what was done, with the sentences that the other sections supply."""
    fits, trials = analysis.fits, analysis.trials
    who = "simulated participant" if analysis.simulated else "participant"
    software = _grouped({name: _software(fit) for name, fit in fits.items()})
    parts = {
        part.name if model.shares else name: part
        for name, model in analysis.models.items()
        for part in model.components
    }
    scales = _grouped({name: f"{part.reward_scale:g}" for name, part in parts.items()})
    models = [_model(name, fit.model) for name, fit in fits.items()]
    choice = _grouped({name: part.choice.description for name, part in parts.items()})
    times = {name: part.times_text for name, part in parts.items() if part.timed}
    sentences = [
        f"We fitted {count(len(fits), 'hierarchical Bayesian model')} to "
        f"{count(trials.n_choices.sum(), 'choice')} by {count(trials.n_subjects, who)}, using "
        f"{software}.",
        f"The {'models were' if len(fits) > 1 else 'model was'} {series(models, None)}.",
        f"Choices followed {choice}.",
        *([f"Response times were {_grouped(times)}."] if times else []),
        "Rewards were not rescaled." if scales == "1" else f"Rewards were divided by {scales}.",
        *_inference({name: fit for name, fit in fits.items() if fit.model.free}),
        *(sentence for section in sections for sentence in section.methods),
    ]
    paragraph = " ".join(sentences)
    blocks: list[Block] = [paragraph, Heading("References"), Items(cited_in(paragraph))]
    rules = [
        f"{name}: {' '.join(model.description.split())}"
        for name, model in parts.items()
        if model.description
    ]
    implied = [
        f"{name}, {p.name}: {p.implied_text}."
        for name, model in analysis.models.items()
        for p in personal(model)
    ]
    if implied:
        blocks += [Heading("What the priors imply, on each parameter's own scale"), Items(implied)]
    blocks += [Heading("The models and their sources"), Items(rules)] if rules else []
    return Section("Methods", [*blocks, Heading("To run it again"), *_rerun(analysis)])


def _owners(values: Mapping[str, str]) -> dict[str, str]:
    """Give each distinct value the names that have it."""
    owners = defaultdict(list)
    for name, value in values.items():
        owners[value].append(name)
    return {value: series(names, None) for value, names in owners.items()}


def _grouped(values: Mapping[str, str]) -> str:
    """State a value once if all share it, and otherwise each with those that have it."""
    if len(owners := _owners(values)) == 1:
        return next(iter(owners))
    return "; ".join(f"{value} for {names}" for value, names in owners.items())


def _software(fit: Fit) -> str:
    names = [
        "Python",
        "NumPy",
        "Numba",
        *(["PyMC", "nutpie"] if fit.settings.sampler == "nuts" else []),
    ]
    versions = ", ".join(f"{name} {fit.versions[name.lower()]}" for name in names)
    return f"bayesrl {fit.versions['bayesrl']} ({versions})"


def _model(name: str, model: AnyModel) -> str:
    if isinstance(model, Mixture):
        parts = series([_model(part.name, part) for part in model.components], None)
        return (
            f"{name} (a mixture, in which each participant followed one of {parts}; the shares "
            f"had a Dirichlet prior of concentration {model.concentration:g})"
        )
    parameters = [
        f"{p.name} fixed at {p.fixed:g}"
        if p.fixed is not None
        else f"{p.name} in {p.range_text}{(', shared by all' if p.shared else '')}"
        for p in model.parameters
    ]
    summary = model.description.partition("\n")[0].rstrip(".")
    details = [
        summary[:1].lower() + summary[1:],
        (f"the {model.rule.name} rule" if model.rule.name != name else ""),
        ("perseveration" if model.perseveration else ""),
        ("a side bias" if model.side_bias else ""),
        (f"starting value {model.initial_value_text}" if model.uses_initial_value else ""),
        *(parameters or ["no parameters"]),
    ]
    return f"{name} ({'; '.join(filter(None, details))})"


def _inference(fits: Mapping[str, Fit]) -> list[str]:
    if not fits:
        return []
    priors = {
        f"{term.name}{(f' of {name}' if len(fits) > 1 else '')}": (term, str(term.prior))
        for name, fit in fits.items()
        for term in fit.hierarchy.terms
        if term.parameter in fit.model.origins
    }
    stated = []
    for prefix, what in {"mu_": "group means", "sigma_": "group standard deviations"}.items():
        found = {
            n: text for n, (term, text) in priors.items() if term.name == prefix + term.parameter
        }
        if found:
            stated.append(f"Priors on the {what} were {_mostly(found)}.")
    layouts = {name: " ".join(describe_hierarchy(fit.hierarchy)) for name, fit in fits.items()}
    runs = {
        name: f"{_SAMPLERS[fit.settings.sampler]}, keeping {fit.posterior.sizes['chain']} "
        f"chains of {fit.posterior.sizes['draw']:,} draws after warm-up (seed {fit.settings.seed})"
        for name, fit in fits.items()
    }
    links = {p.name: f"the {p.link}" for fit in fits.values() for p in personal(fit.model)}
    failed = [name for name, fit in fits.items() if not fit.converged]
    criteria = f"R-hat ≤ {MAX_R_HAT} and bulk and tail effective sample sizes ≥ {MIN_ESS}"
    outcome = f"These were not met by {series(failed, None)}." if failed else "All were met."
    return [
        "Each participant's parameters were normally distributed around the group on a link scale, "
        f"and mapped onto their ranges. The link was {_mostly(links or {'': 'the probit'})}.",
        *stated,
        *(f"Under {names}: {layout}" for layout, names in _owners(layouts).items() if layout),
        f"Posteriors were drawn by {_grouped(runs)}.",
        f"The convergence criteria were {criteria} for every parameter (Vehtari et al., 2021). "
        f"{outcome}",
    ]


def _mostly(values: Mapping[str, str]) -> str:
    """State the commonest value, and then the exceptions."""
    listed = list(values.values())
    usual = max(listed, key=listed.count)
    others = [f"{value} for {name}" for name, value in values.items() if value != usual]
    return f"{usual}, except {series(others, None)}" if others else usual


def _rerun(analysis: Analysis) -> list[str | Code]:
    if command := analysis.about.command:
        return ["From the folder in which it was first run:", Code(command)]
    files = fit_files(analysis.fits)
    lines = ["import bayesrl", "", "fits = {}"]
    for name, fit in analysis.fits.items():
        keywords = asdict(fit.settings) | asdict(fit.structure)
        settings = ", ".join(f"{k}={v!r}" for k, v in keywords.items() if k != "cores")
        lines += [
            f"saved = bayesrl.load_fit({files[name]!r})",
            f"fits[{name!r}] = bayesrl.fit(saved.trials, saved.model, {settings})",
        ]
    record = analysis.about.as_plain()
    stated = "".join(f", {key}={record[key]!r}" for key in REPORT_SETTINGS if record[key])
    lines.append(f"bayesrl.write_report(fits, 'rerun'{stated})")
    return ["In Python, from the folder that holds this report:", Code("\n".join(lines))]
