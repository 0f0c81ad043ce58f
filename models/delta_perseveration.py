"""The Delta rule with perseveration: the fair control for the Decay rule."""

from bayesrl import get_model

DESCRIPTION = """Learns average rewards, and tends to repeat recent choices.

Values follow the Delta rule. Each option also has a choice trace H, which starts at 0 and moves by
H ← H + habit_rate · (I − H), where I is 1 for the chosen option and otherwise 0. The softmax
compares θ · V + stickiness · H. Forgone outcomes are ignored. A trial without feedback leaves the
values alone, but its choice enters the trace.

Source: the choice kernel in Wilson & Collins (2019).
"""

model = get_model("delta", perseveration=True, name="delta_perseveration", description=DESCRIPTION)
