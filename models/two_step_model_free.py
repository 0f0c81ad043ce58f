"""The two-step model with no plan."""

from bayesrl import get_model

DESCRIPTION = """Repeats first choices that led to reward, whichever state they led through.

This is two_step with w = 0. Forgone outcomes are ignored, and a trial without feedback moves no
value.

Source: Daw, Gershman, Seymour, Dayan & Dolan (2011).
"""

model = get_model("two_step", fixed={"w": 0}, name="two_step_model_free", description=DESCRIPTION)
