"""What bimarkov raises. Each message names the place, the value and the remedy."""


class InputError(ValueError):
    """Data, a model, a file or an option that cannot be used as given."""


class ImpossibleDataError(InputError):
    """An observation to which the model's structure gives probability zero."""


class ConstraintError(InputError):
    """A constraint that cannot be read, or that contradicts another."""


class FitError(InputError):
    """No start led to a usable model."""


class ConvergenceWarning(UserWarning):
    """A fit stopped before it converged."""


class SetAsideWarning(UserWarning):
    """A fit treated some wild samples as missing."""
