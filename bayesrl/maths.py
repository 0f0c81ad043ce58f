"""Functions for use inside a learning rule or a choice rule."""

from bayesrl.modeling import maths as _maths
from bayesrl.modeling.first_passage import log_race, log_wiener
from bayesrl.modeling.maths import *  # noqa: F403

__all__ = ["log_race", "log_wiener"]
__all__ += _maths.__all__
