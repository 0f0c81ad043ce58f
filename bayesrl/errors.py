"""Errors and warnings whose message is meant for the user."""


class BayesrlError(ValueError):
    """A problem that the user can fix. The command line prints it without a traceback."""


class DataError(BayesrlError):
    """A data or study file cannot be used as it is."""


class ModelError(BayesrlError):
    """A model, or one of its settings, cannot be used as it is."""


class BayesrlWarning(UserWarning):
    """A result was produced but needs care."""


class ConvergenceWarning(BayesrlWarning):
    """A fit stopped before every parameter met the convergence criteria."""
