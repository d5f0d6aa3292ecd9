"""The exception and the warning that users handle."""


class InputError(ValueError):
    """The data or options cannot be used. The message names the cause and the remedy."""


class ConvergenceWarning(RuntimeWarning):
    """The search for a component stopped before it reached a minimum."""
