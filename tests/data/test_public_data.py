"""On each public data set, the likelihood of the trials equals a loop's over the raw file."""

import csv
import math
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from bayesrl.data.read import read_trials

ANALYSES = Path(__file__).parents[2] / "analyses"
PAIRS = {1: (1, 2), 2: (3, 4), 3: (3, 1), 4: (3, 2), 5: (1, 4), 6: (2, 4)}


def log_likelihoods(steps):
    """A Delta rule over (subject, episode, offered, choice, shown outcome by option)."""
    totals, values = defaultdict(float), defaultdict(float)
    for subject, episode, offered, choice, outcomes in steps:
        weights = {option: math.exp(values[subject, episode, option]) for option in offered}
        totals[subject] += math.log(weights[choice] / sum(weights.values()))
        for option, outcome in outcomes.items():
            key = subject, episode, option
            values[key] += 0.3 * (math.asinh(outcome) - values[key])
    return list(totals.values())


def steps_of(trials):
    episodes = np.cumsum(trials.new_episode)
    for row, choice in enumerate(trials.choice):
        shown = [(choice, trials.reward[row])]
        if trials.outcomes is not None:
            shown += enumerate(trials.outcomes[row])
        outcomes = {option: x for option, x in shown if not math.isnan(x)}
        yield (
            trials.subject_index[row],
            episodes[row],
            trials.offered_sets[trials.offered_set[row]],
            choice,
            outcomes,
        )


def worthy(r, file):
    if r["optSeen"] != 7:
        hidden = file == "exp3.csv" and r["optSeen"] > 2
        outcomes = {} if hidden else {r["response"]: r["reward"]}
        yield (file, r["subnum"]), 0, PAIRS[r["optSeen"]], r["response"], outcomes


def fontanesi(r, file):
    outcomes = {r["cor_option"]: r["f_cor"], r["inc_option"]: r["f_inc"]}
    choice = r["cor_option"] if r["accuracy"] else r["inc_option"]
    yield r["participant"], r["block_label"], tuple(outcomes), choice, outcomes


def selection(r, file):
    pair = divmod(r["type"], 10)
    choice = pair[0] if r["choice"] else pair[1]
    yield r["subjID"], 0, pair, choice, {choice: r["reward"]}


def bandit(arms):
    def step(r, file):
        choice = r.get("choice", r.get("deck"))
        reward = sum(r.get(name, 0) for name in ("reward", "outcome", "gain", "loss"))
        subject = r.get("subjID", r.get("subject"))
        yield subject, r.get("block"), range(1, arms + 1), choice, {choice: reward}

    return step


@pytest.mark.parametrize(
    ("files", "study", "step"),
    [
        ("worthy2018/*", "worthy2018", worthy),
        ("ahn2014_igt/*", "ahn2014_igt", bandit(4)),
        ("ahn2014_igt/*", None, bandit(4)),
        ("gershman2018/*", "gershman2018", bandit(2)),
        ("fontanesi2019/data_*", "fontanesi2019", fontanesi),
        ("hbayesdm_examples/prl_multipleB_*", "hbayesdm_prl_blocks", bandit(2)),
        ("hbayesdm_examples/prl_example*", None, bandit(2)),
        ("hbayesdm_examples/bandit2arm_*", None, bandit(2)),
        ("hbayesdm_examples/bandit4arm_*", None, bandit(4)),
        ("hbayesdm_examples/bandit4arm2_*", None, bandit(4)),
        ("hbayesdm_examples/igt_*", None, bandit(4)),
        ("hbayesdm_examples/pst_*", None, selection),
    ],
)
def test_likelihood_equals_a_loop_over_the_raw_file(shared, files, study, step):
    paths, steps = sorted((shared / "data").glob(files)), []
    for path in paths:
        with path.open(newline="") as file:
            for row in csv.DictReader(file, delimiter="," if path.suffix == ".csv" else "\t"):
                numbers = {
                    name: float(cell) for name, cell in row.items() if name != "ExperimentName"
                }
                steps += step(numbers, path.name)
    trials = read_trials(ANALYSES / f"{study}.toml" if study else paths, data_dir=paths[0].parent)
    assert log_likelihoods(steps_of(trials)) == pytest.approx(log_likelihoods(steps), rel=1e-12)


def test_coded_pairs_are_not_taken_for_four_options_on_offer(shared):
    with pytest.raises(ValueError, match=r"columns\.offered"):
        read_trials(shared / "data/worthy2018/exp1.csv")
