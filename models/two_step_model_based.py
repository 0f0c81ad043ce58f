"""The two-step model with no habit."""

from bayesrl import get_model

DESCRIPTION = """Plans its first choice from the values of the second states.

This is two_step with w = 1, where trace_decay has no part. Forgone outcomes are ignored, and a
trial without feedback moves no value.

Source: Daw, Gershman, Seymour, Dayan & Dolan (2011).
"""

model = get_model(
    "two_step",
    fixed={"w": 1, "trace_decay": 0},
    name="two_step_model_based",
    description=DESCRIPTION,
)
