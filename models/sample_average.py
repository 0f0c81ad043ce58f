"""The sample average: a Delta rule whose learning rate is 1 / n."""

from bayesrl import Names, Value, learning_rule


@learning_rule(start=lambda p: {"value": p.initial_value, "count": 0})
def sample_average(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Keeps the running mean of each option's rewards.

    After its nth reward r, the chosen option moves by V ← V + (r − V) / n, so the first reward
    replaces the starting value. Forgone outcomes are ignored, and a trial without feedback changes
    nothing.

    Source: Sutton & Barto (2018), section 2.4.
    """
    step = (trial.reward - state.value) / (state.count + 1)
    return {"value": state.value + trial.chosen * step, "count": state.count + trial.chosen}
