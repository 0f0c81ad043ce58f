"""Three lessons on learning rules and choice rules. All the data are made up or simulated.

python analyses/tutorial.py [--out DIR]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bayesrl

OUTCOMES, ALPHA = np.array([1, 0, 0, 1, 1, 1, 0, 1, 1, 1]), 0.05
CHOICE_RULES: dict[str, dict[str, float]] = {
    "greedy": {},
    "epsilon_greedy": {"epsilon": 0.1},
    "softmax_plain": {},
    "softmax_beta": {"beta": 4},
}


def values_after_each_outcome(name: str, **fixed: float) -> np.ndarray:
    """Give a model's value of one option after each of the outcomes, starting from 0."""
    # Values are reported before each choice, so one more trial shows the last.
    table = pd.DataFrame({"subject": 1, "offered": "A|B", "choice": "A", "reward": [*OUTCOMES, 0]})
    model = bayesrl.get_model(name, choice_rule="softmax_plain", initial_value=0, fixed=fixed)
    return bayesrl.latents(bayesrl.fit(table, model, seed=1))["value_A_mean"].to_numpy()[1:]


def learning() -> pd.DataFrame:
    """Set Delta beside an exponentially weighted sum, and the rate 1/n beside the running mean."""
    n = np.arange(1, len(OUTCOMES) + 1)
    weights = ALPHA * (1 - ALPHA) ** (n - 1)
    columns = {
        "outcome": OUTCOMES,
        "delta": values_after_each_outcome("delta", alpha=ALPHA),
        "weighted sum": np.convolve(OUTCOMES, weights)[: len(n)],
        "sample_average": values_after_each_outcome("sample_average"),
        "running mean": OUTCOMES.cumsum() / n,
    }
    return pd.DataFrame(columns, pd.Index(n, name="n"))


def lock_in(agents: int = 5000, trials: int = 200) -> dict[str, np.ndarray]:
    """Give, for each choice rule, whether [agent, trial] chose the machine that pays .9, not .5."""
    task, better = bayesrl.get_task("bandit", p=(0.9, 0.5), trials=trials), {}
    for rule, values in CHOICE_RULES.items():
        model = bayesrl.get_model("sample_average", choice_rule=rule, initial_value=0)
        played = bayesrl.simulate(task, model, values, n_subjects=agents, seed=1)
        label = ", ".join([rule, *(f"{name} = {x}" for name, x in values.items())])
        better[label] = (played.table["choice"] == "1").to_numpy().reshape(agents, trials)
    return better


def draw(table: pd.DataFrame, better: dict[str, np.ndarray]) -> Figure:
    """Draw the three lessons side by side."""
    figure = Figure((13, 3.8), layout="constrained")
    weights, values, choices = figure.subplots(1, 3)
    ago = np.arange(len(OUTCOMES))
    for alpha in (ALPHA, 0.2, 0.5):
        weights.plot(ago, alpha * (1 - alpha) ** ago, "o-", label=f"alpha = {alpha}")
    weights.set(title="Delta weights recent outcomes most", xlabel="Outcomes ago", ylabel="Weight")
    values.plot(table["outcome"], "x", color="0.5", label="outcome")
    values.plot(table["delta"], "o-", label=f"Delta, alpha = {ALPHA}")
    values.plot(table["sample_average"], "s-", label="rate 1/n")
    values.set(title="A rate of 1/n gives the running mean", xlabel="Outcome", ylabel="Value")
    for label, chose in better.items():
        choices.plot(np.arange(chose.shape[1]) + 1, chose.mean(axis=0), label=label)
    choices.set(title="Simulated: greedy agents lock in", xlabel="Trial", ylim=(0, 1))
    choices.set_ylabel("Share choosing the better machine")
    weights.legend()
    values.legend(loc=(0.52, 0.33), fontsize="small")
    choices.legend()
    return figure


def main(out: Path) -> None:
    """Print the lessons and save their figure."""
    table, better = learning(), lock_in()
    print(table.round(4), "\n\nSimulated agents, machines paying .9 and .5, second half:")
    for label, chose in better.items():
        late = chose[:, chose.shape[1] // 2 :]
        stuck = (~late.any(axis=1)).mean()
        print(f"  {label}: {late.mean():.0%} better choices; {stuck:.0%} of agents made none")
    out.mkdir(parents=True, exist_ok=True)
    draw(table, better).savefig(out / "tutorial.png", dpi=120)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/tutorial"))
    main(parser.parse_args().out)
