"""Errors that the parts raise."""


class PairingError(ValueError):
    """Two parts cannot work together. The message names both."""


class UnboundedError(PairingError):
    """An objective has no minimum over an oracle's set."""


class SolverError(RuntimeError):
    """An exact solve ended with a status other than optimal."""
