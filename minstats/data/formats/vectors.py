"""Fields that hold several values for each point, as columns of one value each."""

from minstats.data.cloud import Array


def as_columns(name: str, values: Array) -> dict[str, Array]:
    """Return a field's columns by name. A vector such as forces gives forces1, forces2 and so on."""
    if values.ndim == 1:
        return {name: values}
    return {f"{name}{number}": column for number, column in enumerate(values.T, 1)}
