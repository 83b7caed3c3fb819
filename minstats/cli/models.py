"""The model and the options that a command was given."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from minstats.data import Schema
from minstats.estimators import load

MODEL_FILE = "model.safetensors"


def open_model(options: Namespace) -> Any:
    """Load the estimator from a model file, or from the folder that `train` wrote."""
    path: Path = options.model / MODEL_FILE if options.model.is_dir() else options.model
    return load(path, **given(options, "backend"))


def schema_of(model: Any) -> Schema:
    """Return what the model knows of its columns. One that was fitted on arrays knows at most their names."""
    return model.schema_ or Schema(tuple(model.channels_ or ()))


def given(options: Namespace, *names: str) -> dict[str, Any]:
    """Return those of these options that the user gave, as keywords for the library."""
    values = vars(options)
    keywords = {name: values[name] for name in names if values[name] is not None}
    if keywords.get("ignore_label") == ("none",):
        keywords["ignore_label"] = None
    return keywords
