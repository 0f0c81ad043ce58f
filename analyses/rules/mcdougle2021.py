"""Working memory driving a ballistic race (McDougle & Collins 2021)."""

from bayesrl import Names, Value, learning_rule
from bayesrl.maths import log, mean, minimum, softmax, where
from bayesrl.models.delta import delta
from bayesrl.models.rlwm import rlwm

STATES, ACTIONS = 6, 3


def evidence(state: Names, trial: Names, p: Names) -> Value:
    """Give the policy over the entropy, in bits, of its mean across the block's stimuli."""
    size = trial.column("set_size")
    slow, fast = (
        sum(softmax(p.beta * values, trial.state_index == s) for s in range(STATES))
        for values in (state.q, state.memory)
    )
    policy = slow + p.rho * minimum(1, p.capacity / size) * (fast - slow)
    in_block = trial.state_index < size
    means = [mean(policy, in_block & (trial.action_index == a)) for a in range(ACTIONS)]
    return policy * log(2) / -sum(share * log(share) for share in means)


@learning_rule(*rlwm.parameters, start={"q": 1 / 3, "memory": 1 / 3}, value=evidence)
def mcdougle2021(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learn as rlwm does, but let memory fade after it has learnt."""
    rate = where(trial.reward > 0, 1, p.loss_rate)
    memory = delta(state.memory, trial, p.replace(alpha=rate))
    return {
        "q": delta(state.q, trial, p.replace(alpha=rate * p.alpha)),
        "memory": memory + p.forgetting * (1 / 3 - memory),
    }
