"""Models as the commands see them: their task, and how the files they were trained on were read."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from minstats.data.dataset import Task
from minstats.training import SetClassifier, SetRegressor, SetSegmenter, load

MODEL_FILE = "model.safetensors"
ESTIMATORS: dict[Task, Any] = {"classify": SetClassifier, "segment": SetSegmenter, "regress": SetRegressor}


def open_model(options: Namespace) -> Any:
    path: Path = options.model / MODEL_FILE if options.model.is_dir() else options.model
    return load(path, **given(options, "backend"))


def task_of(model: Any) -> Task:
    return next(task for task, estimator in ESTIMATORS.items() if isinstance(model, estimator))


def given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names if getattr(options, name) is not None}
