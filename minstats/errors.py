"""What minstats raises and warns of when the cause lies in the user's input or set-up."""


class MinstatsError(ValueError):
    """The error for bad input. Its one line names the file, set or setting at fault, and the cause.

    Examples
    --------
    >>> try:
    ...     ms.Pool("average")
    ... except ms.MinstatsError as error:
    ...     print(str(error)[:27])
    unknown statistic 'average'
    """


class MinstatsWarning(UserWarning):
    """The warning for something that you should know, but that does not stop the work.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", ms.MinstatsWarning)  # Stop at anything that minstats would warn of.
    ...     data = ms.load_dataset("shapes")
    """


class UnfamiliarWarning(MinstatsWarning):
    """A set is unlike the training data, and so may be some others."""

    def __init__(self, name: str, reason: str, others: int = 0) -> None:
        super().__init__(name, reason, others)
        self.name = name
        self.reason = reason
        self.others = others

    def __str__(self) -> str:
        more = f". {self.others:,} more sets are unfamiliar too" if self.others else ""
        return f"{self.name}: {self.reason}; the prediction is a guess{more}"
