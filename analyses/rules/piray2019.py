"""The choice rule that Piray & Daw (2020) give each learner of Piray et al.'s (2019) task."""

from bayesrl import Names, Parameter, Value, choice_rule


@choice_rule(
    Parameter("beta", 0, None, "inverse temperature"),
    Parameter("bias_valence", None, None, "pull to the first option when it can win, not lose"),
    Parameter("bias_emotion", None, None, "the same for the emotion of cues 1 and 3"),
    Parameter("bias_interaction", None, None, "the same for the product of the two"),
    log_weight=True,
)
def cue_biases(value: Value, trial: Names, p: Names) -> Value:
    """Softmax with θ = beta, and a bias that depends on the cue's valence and emotion."""
    valence = 2 * (trial.has("cue", 1) + trial.has("cue", 2)) - 1
    emotion = 2 * (trial.has("cue", 1) + trial.has("cue", 3)) - 1
    bias = valence * (p.bias_valence + emotion * p.bias_interaction) + emotion * p.bias_emotion
    return p.beta * value + trial.action(1) * bias
