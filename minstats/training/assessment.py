"""What a model and its baseline made of some labelled sets."""

from dataclasses import dataclass
from typing import Any

from minstats.training.posed import PosedSplit
from minstats.training.settings import Settings
from minstats.training.task import Outcome, Task


@dataclass
class Assessment:
    task: Task
    settings: Settings
    data: PosedSplit
    outcomes: list[Outcome]
    baseline: list[Outcome] | None
    copies: int | None  # How many of the sets are identical to training sets.

    def metrics(self) -> dict[str, Any]:
        scores = self.task.metrics(self.outcomes, self.data, self.settings)
        if self.baseline:
            own = self.task.metrics(self.baseline, self.data, self.settings)
            scores["baseline"] = {
                name: own[name] for name in (*own["intervals"], "intervals", "by_target") if name in own
            }
        return scores if self.copies is None else scores | {"identical_to_training": self.copies}

    def by_set(self) -> list[dict[str, Any]]:
        return [
            {"set": name, **self.task.describe(prediction, label, self.settings), "loss": float(loss)}
            for name, label, (prediction, loss) in zip(self.data.names, self.data.labels, self.outcomes, strict=True)
        ]
