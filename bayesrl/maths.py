"""Functions for use inside a learning rule."""

from bayesrl.modeling.maths import *  # noqa: F403
from bayesrl.modeling.maths import __all__ as __all__
