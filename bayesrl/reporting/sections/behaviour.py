"""The behaviour: what the data hold, and how people chose on each pair."""

from functools import partial

import numpy as np
import pandas as pd

from bayesrl.analysis.findings import Analysis
from bayesrl.data.trials import Trials
from bayesrl.effects.choice_shares import RATIO, choice_share_tests, choice_shares
from bayesrl.reporting.figures.behaviour import MAX_PAIRS, draw_choice_shares
from bayesrl.reporting.figures.style import thinning
from bayesrl.reporting.page import Heading, Items, Plot, Section
from bayesrl.reporting.tables import BF10, Column, Table
from bayesrl.wording import count, series

TEST_COLUMNS = {
    "t": Column("t", "z.2f"),
    "effect_size": Column("Effect size", "z.2f"),
    "log_bf10": BF10,
    "note": Column("Why no test"),
}
BF_GUIDE = (
    "BF10 above 3 is some evidence of a difference, and above 10 strong evidence; below 1/3 it is "
    "evidence of none."
)


def behaviour(analysis: Analysis) -> Section:
    """Describe the data, and test the choice shares."""
    trials = analysis.trials
    options = f"The data have {count(trials.n_options, 'option')}: {series(trials.options, 12)}."
    section = Section("Behaviour", [options, Items(trials.notes), _data(trials)])
    section.blocks.append(Heading("Choices on each pair"))
    shares = choice_shares(trials)
    if shares.empty:
        section.blocks.append("No trial offered just two options, so there are no pairs to test.")
        return section
    tests = choice_share_tests(trials, analysis.about.task)
    caption = "The diamond is the person's share."
    if trials.n_subjects > 1:
        caption = (
            "Each dot is one person's share; the diamond and line are the mean and its 95% "
            f"interval.{thinning(trials.n_subjects)}"
        )
    ratio = ""
    if tests.loc[tests["against"] == RATIO, "value"].notna().any():
        caption += (
            " The upright bar is the reward ratio, the share of someone who chooses each option in "
            "proportion to its average reward."
        )
        ratio = f" The reward ratio, p1 / (p1 + p2), comes from {tests.attrs['rewards']}."
    if shares.groupby(["phase", "first", "second"]).ngroups > MAX_PAIRS:
        caption += f" Only the {MAX_PAIRS} pairs offered most often are drawn."
    draw = partial(draw_choice_shares, shares, tests)
    section.blocks += [
        Plot("choice_shares", "How often people chose the first option", caption, draw),
        _tests(tests, ratio),
        Table("choice_shares", "Each person's shares", "", shares),
    ]
    if tests["t"].notna().any():
        section.methods.append(
            "Choice shares were tested with two-sided Bayesian t-tests with a Cauchy prior of "
            "scale 0.707 on the effect size (Rouder et al., 2009)."
        )
    return section


def _data(trials: Trials) -> Table:
    rows = pd.DataFrame({"subject": trials.subject_index, "reward": trials.reward})
    rows["missed"] = trials.choice < 0
    rows["forced"] = (trials.choice >= 0) & ~trials.scored
    rows["unshown"] = (trials.choice >= 0) & np.isnan(trials.reward)
    rows["experiment"] = trials.table["experiment"].array if "experiment" in trials.table else ""
    rows["phase"] = trials.phases.array
    data = (
        rows[trials.ends_trial]
        .groupby(["experiment", "phase"], sort=False, dropna=False)
        .agg(
            n_subjects=("subject", "nunique"),
            n_trials=("subject", "size"),
            n_missed=("missed", "sum"),
            n_forced=("forced", "sum"),
            n_without_feedback=("unshown", "sum"),
            mean_reward=("reward", "mean"),
        )
    )
    columns = {
        "experiment": Column("Experiment"),
        "phase": Column("Phase"),
        "n_subjects": Column("People", ","),
        "n_trials": Column("Trials", ","),
        "n_missed": Column("Missed", ","),
        "n_forced": Column("Forced", ","),
        "n_without_feedback": Column("No feedback", ","),
        "mean_reward": Column("Mean reward", ",.4g"),
    }
    caption = (
        "A missed trial is not scored. Nor is a forced one, or an offer of one option, though both "
        "teach. A choice without feedback is scored like any other."
    )
    return Table("data", "The data", caption, data.reset_index(), columns, main=True)


def _tests(tests: pd.DataFrame, ratio: str) -> Table:
    columns = {
        "phase": Column("Phase"),
        "first": Column("Chose"),
        "second": Column("Over"),
        "against": Column("Against"),
        "value": Column("Test value", ".3f"),
        "n": Column("People", ","),
        "mean": Column("Mean", "z.3f"),
    }
    caption = f"{BF_GUIDE}{ratio}"
    if (tests["against"].str.contains(" over ")).any():
        caption += " Against another pair, the mean is a difference of shares."
    title = "Bayesian t-tests of the shares"
    return Table("ttests", title, caption, tests, columns | TEST_COLUMNS, tests["t"].notna().any())
