"""Where Delta and Decay part when rewards depend on past choices. All data here are simulated.

python -m analyses.dynamic_task [--runs N]

In the task `rising`, A always pays 30 more than B, but each B among the last ten choices adds 5 to
both. Always choosing A earns 40 a trial, and always choosing B earns 60. Each rule plays it in
three forms: plain; with eligibility traces; and with its recent share of B choices as its state.

Delta prefers A, with traces or without. With a state it can learn B almost perfectly, but only at
a discount above about 0.9, where the ten later gains outweigh the gap. Decay adds up rewards that
are all positive, so a consistent learner keeps to whichever option it began with. Long traces can
tip it towards B, and a state does little. The state forms and decay_trace are our formulations.
"""

import argparse
from dataclasses import replace
from itertools import product

import pandas as pd

import bayesrl
from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import largest, of_chosen
from bayesrl.models.decay import DECAY
from bayesrl.models.delta import ALPHA

WINDOW = 10
TASK = replace(
    bayesrl.get_task("rising", window=WINDOW),
    phases=[bayesrl.Phase("early", 400), bayesrl.Phase("late", 100)],
)
DISCOUNT = Parameter("discount", 0, 1, "weight of the state that a choice leads to")
# The running share of B forgets at the rate that gives it the window's mean age.
FADING = 2 / (WINDOW + 1)


def value_at(state: Names, share: Value) -> Value:
    """Give an option's value, between its values with no recent B (low) and with only B (high).

    A table with a value for each count generalises nothing, and takes thousands of trials to fill.
    """
    return (1 - share) * state.low + share * state.high


def moved_on(state: Names, trial: Names) -> tuple[Value, Value]:
    """Give the share of B after this choice, and the best value in that state."""
    share = state.share + FADING * (of_chosen(trial.action("B")) - state.share)
    return share, largest(value_at(state, share))


def credited(state: Names, kept: Value, gain: Value) -> dict[str, Value]:
    """Divide a gain between the two ends, by how near the state is to each."""
    return {
        "low": kept * state.low + (1 - state.share) * gain,
        "high": kept * state.high + state.share * gain,
    }


@learning_rule(
    ALPHA,
    DISCOUNT,
    start=lambda p: (
        dict.fromkeys(["low", "high"], p.initial_value / (1 - p.discount)) | {"share": 0}
    ),
    scope={"share": "learner"},
    value=lambda state, trial, p: value_at(state, state.share),
)
def delta_state(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Move the chosen value towards the reward plus the next state's best value: Q-learning."""
    share, ahead = moved_on(state, trial)
    error = trial.reward + p.discount * ahead - value_at(state, state.share)
    return credited(state, 1, p.alpha * trial.chosen * error) | {"share": share}


@learning_rule(
    DECAY,
    DISCOUNT,
    start={"low": 0, "high": 0, "share": 0},
    scope={"share": "learner"},
    value=lambda state, trial, p: value_at(state, state.share),
    initial_value=0,
)
def decay_state(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Fade every value, and add the reward and the next state's best value to the chosen one."""
    share, ahead = moved_on(state, trial)
    # A total is about 1 / (1 - decay) rewards. Unscaled, it would feed on itself without limit.
    gain = trial.reward + p.discount * (1 - p.decay) * ahead
    return credited(state, p.decay, trial.chosen * gain) | {"share": share}


CONSISTENCY = {"c": [0.25, 0.5, 1, 1.5, 2, 3]}
RATES = {
    "Delta": {"alpha": [0.05, 0.1, 0.3, 0.6, 0.9]},
    "Decay": {"decay": [0.1, 0.4, 0.7, 0.9, 0.95]},
}
TRACES = [{"trace_decay": [x]} for x in (0.5, 0.8, 0.95)]
DISCOUNTS = [{"discount": [x]} for x in (0, 0.9, 0.95, 0.99)]
FORMS = [
    ("Delta", "plain", "delta", [{}]),
    ("Delta", "traces", "eligibility_trace", TRACES),
    ("Delta", "state", delta_state, DISCOUNTS),
    ("Decay", "plain", "decay", [{}]),
    ("Decay", "traces", "decay_trace", TRACES),
    ("Decay", "state", decay_state, DISCOUNTS),
]


def late_trials(model: bayesrl.Model, learners: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Give each simulated learner's share of B and mean reward in the late phase."""
    table = bayesrl.simulate(TASK, model, learners.reset_index(drop=True), seed=seed).to_frame()
    late = table[table["phase"] == "late"].assign(B=lambda rows: rows["choice"] == "B")
    return late.groupby("subject", sort=False)[["B", "reward"]].mean()


def play(model: bayesrl.Model, values: dict[str, list[float]], runs: int) -> dict[str, object]:
    """Give the late share of B over a grid, and how learners fare at the grid's best cell."""
    grid = pd.DataFrame(product(*values.values()), columns=list(values))
    learners = grid.loc[grid.index.repeat(runs)]
    cells = late_trials(model, learners, seed=1)["B"].groupby(learners.index.to_numpy()).mean()
    best = grid.loc[cells.idxmax()]
    # New runs, because the best of many noisy cells flatters itself.
    late = late_trials(model, grid.loc[[best.name] * 10 * runs], seed=2)
    shares = late["B"]
    return {
        "least B": cells.min(),
        "median B": cells.median(),
        "best cell": ", ".join(f"{name} {x:g}" for name, x in best.items()),
        "its B": shares.mean(),
        "over 80% B": (shares > 0.8).mean(),
        "under 20% B": (shares < 0.2).mean(),
        "reward": late["reward"].mean(),
    }


def results(runs: int) -> pd.DataFrame:
    """Give a row for each rule, form and reach of credit."""
    rows = []
    for rule, form, source, reaches in FORMS:
        # One scale for all, so that c means the same: the gap between A and B.
        model = bayesrl.get_model(source, reward_scale=30)
        for reach in reaches:
            row = {"rule": rule, "form": form}
            rows.append(row | play(model, reach | RATES[rule] | CONSISTENCY, runs))
    return pd.DataFrame(rows)


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=150)
    runs = parser.parse_args().runs
    print(f"Simulated choices of B in the last 100 of 500 trials; {runs} learners a cell.")
    print(f"The last four columns describe {10 * runs} new learners at the best cell.\n")
    print(results(runs).to_string(index=False, float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
