"""Whether the winner survives the objections that a reviewer would raise."""

from typing import NamedTuple

import pandas as pd

from bayesrl.analysis.findings import Analysis
from bayesrl.analysis.objections import (
    ENOUGH,
    Guessers,
    Habit,
    Unexplained,
    try_benchmark,
    try_guessers,
    try_habit,
)
from bayesrl.comparison.benchmark import RATES
from bayesrl.comparison.leads import Lead
from bayesrl.errors import BayesrlError
from bayesrl.inference.results.members import LEAST_MEMBERSHIP
from bayesrl.reporting.page import Heading, Section
from bayesrl.reporting.sections.verdict import contenders, points
from bayesrl.reporting.tables import (
    INTERVAL_COLUMNS,
    MODEL,
    PARAMETER,
    SUBJECT,
    Column,
    Table,
    significant,
)
from bayesrl.wording import people, series

_APART = "The fits in this section are not among those asked for, and do not change their ranking."
_REGRESSION = "a regression on past choices and rewards"


class _Answer(NamedTuple):
    """What an objection came to, and whether the winner survives it."""

    text: str
    survives: bool


def objections(analysis: Analysis) -> Section | None:
    """Try a habit, guessers and a flexible benchmark against the best model."""
    if analysis.trials.n_subjects == 1 or not all(x.converged for x in analysis.fits.values()):
        return None
    if analysis.about.quick:
        said = "This is a quick report: no objection to the answer was tried."
        return Section(
            "Objections", [f"{said} To try them, build it again with --no-quick."], [said]
        )
    section = Section("Objections", [_APART])
    for question, attempt in {
        "Does a simple habit explain the lead?": _habit,
        "Do guessers drive it?": _guessers,
        "Is much left unexplained?": _unexplained,
    }.items():
        section.blocks.append(Heading(question))
        place = len(section.blocks)
        try:
            answer = attempt(section, analysis)
        except BayesrlError as error:
            answer = _Answer(f"{question} That could not be tested. {error}", survives=False)
        section.blocks.insert(place, answer.text)
        (section.findings if answer.survives else section.cautions).append(answer.text)
    return section


def _has_lead(analysis: Analysis) -> bool:
    return len(analysis.fits) > 1 and len(contenders(analysis.comparison)) == 1


def _outcome(lead: Lead, first: str, second: str) -> str:
    leader = first if lead.points > 0 else second
    if lead.ahead or lead.behind:
        return f"{leader} leads by {points(lead)}"
    return f"neither clearly leads ({leader} by {points(lead)})"


def _habit(section: Section, analysis: Analysis) -> _Answer:
    habit = try_habit(analysis)
    pair = [x for x in (habit.best, habit.rival) if x]
    if not (added := [x for x in pair if x.added]):
        return _Answer("The leading models already allow for a habit, or cannot take one.", True)
    scores = {x.name: x.plain for x in pair} | {f"{x.name}+perseveration": x.habit for x in added}
    rows = [(name, own["loo"].sum(), *Lead.of(own, pair[0].plain)) for name, own in scores.items()]
    data = pd.DataFrame(rows, columns=["model", "elpd", "elpd_diff", "margin"])
    data.loc[0, "margin"] = 0
    columns = {
        "model": MODEL,
        "elpd": Column("LOO elpd", ",.1f"),
        "elpd_diff": Column(f"Against {pair[0].name}", "z,.1f"),
        "margin": Column("± (95%)", ",.1f"),
    }
    caption = "Perseveration is a pull towards recently chosen options, whatever they paid."
    section.blocks.append(Table("habit", "With perseveration", caption, data, columns, main=True))
    names = series([x.name for x in added])
    section.methods.append(
        f"As a control, perseveration was added to {names}, and sampled until the chains agreed on "
        "the score."
    )
    if habit.challenge.ahead:
        section.twist = f"{pair[-1].name} with perseveration beats it"
    return _habit_answer(habit, _has_lead(analysis))


def _habit_answer(habit: Habit, has_lead: bool) -> _Answer:
    best, challenge, rematch = habit.best.name, habit.challenge, habit.rematch
    challenger = f"{(habit.rival or habit.best).name} with perseveration"
    beaten = f"A habit matters: {challenger} beats {best} by {points(challenge)}."
    if habit.rival is None:
        harmless = f"Perseveration does not clearly improve on {best}."
        return _Answer(beaten if challenge.ahead else harmless, not challenge.ahead)
    outcome = f"perseveration in both, {_outcome(rematch, best, habit.rival.name)}."
    if challenge.ahead:
        return _Answer(f"{beaten} With {outcome}", False)
    if rematch.ahead and has_lead:
        return _Answer(f"A habit does not explain the lead: with {outcome}", True)
    if challenge.behind and not rematch.behind:
        still = f"{best} is {points(challenge)} ahead of {challenger}"
        return _Answer(f"A habit does not explain the lead: {still}.", True)
    if has_lead:
        return _Answer(f"A habit may explain the lead: with {outcome}", False)
    return _Answer(f"With {outcome}", not rematch.behind)


def _guessers(section: Section, analysis: Analysis) -> _Answer:
    best, found = analysis.ranking[0], try_guessers(analysis)
    if found is None:
        return _Answer("The best model is guessing itself.", True)
    columns = {"parameter": PARAMETER} | INTERVAL_COLUMNS
    columns |= {f"{key}_apart": column for key, column in INTERVAL_COLUMNS.items()}
    columns["mean"] = Column("Everyone", significant)
    columns["mean_apart"] = Column("Guessers set apart", significant)
    caption = (
        f"The median person's values under {best}: as fitted, and among its followers in a mixture "
        "with guessing. A person cannot be told from guessing if that has a probability of "
        f"{LEAST_MEMBERSHIP:.0%} or more. For {people((found.probability > 0.5).sum())} it is more "
        "likely than not."
    )
    estimates = found.estimates.reset_index()
    each = found.probability.rename("guessing").sort_values(ascending=False).reset_index()
    own = {"subject": SUBJECT, "guessing": Column("Probability of guessing", ".3f")}
    section.blocks += [
        Table("without_guessers", "With guessers set apart", caption, estimates, columns, True),
        Table("guessers", "Who may be guessing", "The likeliest come first.", each, own),
    ]
    section.methods.append(
        "Guessers were set apart by a hierarchical mixture that included random choice, and where "
        "there were any, the two best models were fitted again without them."
    )
    return _guessers_answer(found, analysis)


def _guessers_answer(found: Guessers, analysis: Analysis) -> _Answer:
    (best, *rivals), n = analysis.ranking, found.n_doubtful
    if not n:
        return _Answer("Guessers do not drive it: everyone can be told from guessing.", True)
    count = f"{n:,} of the {people(analysis.trials.n_subjects)} cannot be told from guessing"
    harms = [
        f"the group's {name} is {significant(row['mean_apart'])}, not {significant(row['mean'])}"
        for name, row in found.estimates[found.estimates["moved"]].iterrows()
    ]
    harms += [f"{name} loses most of its followers" for name in found.emptied]
    if found.lead and found.lead.behind:
        harms.insert(0, _outcome(found.lead, best, rivals[0]))
    elif _has_lead(analysis) and not (found.lead and found.lead.ahead):
        harms.insert(0, f"{best} has no clear lead")
    if harms:
        return _Answer(f"Guessers matter: {count}. With them set apart, {series(harms)}.", False)
    rest = _outcome(found.lead, best, rivals[0]) if found.lead else "the estimates hold"
    return _Answer(f"Guessers do not drive it: {count}, and without them {rest}.", True)


def _unexplained(section: Section, analysis: Analysis) -> _Answer:
    best, found = analysis.ranking[0], try_benchmark(analysis)
    how = (
        "The benchmark was a hierarchical logistic regression on moving averages of each option's "
        f"rewards, earnings and past choices, at rates of {series(RATES)}. Its group was estimated "
        "by expectation-maximisation, and it was scored on held-out tenths of the participants."
    )
    section.blocks.append(
        f"{how} On the choices it gains {found.benchmark:z,.0f} points over guessing, and {best} "
        f"{found.winner:z,.0f}. It is no ceiling: it does not plan, and reads no other column."
    )
    section.methods.append(how)
    return _Answer(_unexplained_text(found, best), not found.is_much)


def _unexplained_text(found: Unexplained, best: str) -> str:
    if found.winner >= found.benchmark:
        return f"Little is left unexplained: {best} predicts at least as well as {_REGRESSION}."
    if found.winner <= 0 and not (found.lead.ahead and found.benchmark > 0):
        return f"Neither {best} nor {_REGRESSION} clearly predicts better than guessing."
    share = max(found.winner, 0) / found.benchmark
    amount = "Much is" if found.is_much else "Little is" if share >= ENOUGH else "Much may be"
    return (
        f"{amount} left unexplained: {best} reaches {share:.0%} of what {_REGRESSION} gains over "
        "guessing."
    )
