"""What minstats raises and warns of when the cause lies in the user's input or set-up."""


class MinstatsError(ValueError):
    """One line that names the file, set or setting at fault, and the cause."""


class MinstatsWarning(UserWarning):
    """A result was produced, but the user should know something about it."""
