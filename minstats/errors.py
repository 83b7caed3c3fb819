"""What minstats raises and warns of when the cause lies in the user's input or set-up."""


class MinstatsError(ValueError):
    """One line that names the file, set or setting at fault, and the cause."""


class MinstatsWarning(UserWarning):
    """A result was produced, but the user should know something about it."""


class UnfamiliarWarning(MinstatsWarning):
    """A set is unlike the training data."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}; the prediction is a guess"
