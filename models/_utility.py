"""Prospect theory's utility function, which the PVL and VPP models share."""

from bayesrl import Names, Parameter, Value
from bayesrl.maths import maximum, where

SHAPE = Parameter("shape", 0, 2, "utility's exponent; 0 sees only signs, 1 is linear")
LOSS_AVERSION = Parameter(
    "loss_aversion", 0, 10, "weight of a loss against an equal gain", needs="losses"
)


def utility(reward: Value, p: Names) -> Value:
    """Give |reward| ** shape, times -loss_aversion for a loss. Nothing is worth 0 at any shape."""
    # A base of 0 would make the gradient with respect to the shape infinite.
    size = where(reward == 0, 1, maximum(reward, -reward)) ** p.shape
    return size * where(reward < 0, -p.loss_aversion, reward > 0)


def starting_utility(p: Names) -> Value:
    """Give the utility of the starting value, which is stated in units of reward."""
    return utility(p.initial_value, p)


def utility_error(value: Value, trial: Names, p: Names) -> Value:
    """Give the prediction error in units of utility."""
    return utility(trial.reward, p) - value
