"""Experience-weighted attraction."""

from bayesrl import Names, Parameter, Value, learning_rule
from bayesrl.maths import where


@learning_rule(
    Parameter("phi", 0, 1, "share of an attraction kept when its option is chosen"),
    Parameter("rho", 0, 1, "share of its experience kept"),
    start=lambda p: {"attraction": p.initial_value, "experience": 0},
    initial_value=0,
)
def ewa(state: Names, trial: Names, p: Names) -> dict[str, Value]:
    """Learns more slowly about an option the more experience it has of it.

    The chosen option's experience becomes N' = rho · N + 1, from 0, and its attraction
    A ← (phi · N · A + r) / N'. Forgone outcomes are ignored, and a trial without feedback changes
    nothing.

    Source: Camerer & Ho (1999), in the form of den Ouden et al. (2013).
    """
    experience = p.rho * state.experience + 1
    attraction = (p.phi * state.experience * state.attraction + trial.reward) / experience
    return {
        "attraction": where(trial.chosen, attraction, state.attraction),
        "experience": where(trial.chosen, experience, state.experience),
    }
