"""Running a trained net on clouds of any number and size, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minstats.core.backend import Array, backend_named, to_numpy
from minstats.core.module import Module
from minstats.core.sets import Sets
from minstats.errors import MinstatsError
from minstats.training.preprocess import Pose, Preprocessor
from minstats.training.sampling import thin

BATCH_POINTS = 1 << 14
SAMPLE = 1 << 14  # The statistics of a larger cloud come from this many of its points.
PIECE = 1 << 16


@dataclass
class Inference:
    net: Module
    preprocessor: Preprocessor
    dtype: str
    backend: str
    strict: bool = True  # In mid-training, an overflow is only a poor validation score.

    def __post_init__(self) -> None:
        if backend_named(self.backend) is not np:
            self.net = self.net.to(self.backend)

    def checked(self, output: Array, name: str) -> Array:
        if self.strict and not np.isfinite(output).all():
            raise MinstatsError(
                f"{name}: the net's output is not finite: a high moment overflowed (float64 has more range), "
                "or a statistic of your own has no value on this set"
            )
        return output

    def _pack(self, clouds: list[Array], shared: Array) -> Sets:
        return Sets.of(clouds, shared=shared if shared.shape[1] else None, dtype=self.dtype).to(self.backend)

    def _batches(self, sizes: dict[int, int]) -> Iterator[list[int]]:
        """The sets in order of size, about BATCH_POINTS at a time."""
        batch, points = [], 0
        for i in sorted(sizes, key=sizes.__getitem__):
            batch.append(i)
            points += max(sizes[i], 32)
            if points >= BATCH_POINTS:
                yield batch
                batch, points = [], 0
        if batch:
            yield batch

    def per_set(self, clouds: list[Array], poses: list[Pose], shared: Array, most: int) -> Array:
        """The net's output (sets, outputs), from at most `most` points of each cloud."""
        prepare, outputs = self.preprocessor, dict[int, Any]()
        for batch in self._batches({i: min(len(cloud), most) for i, cloud in enumerate(clouds)}):
            seen = [prepare.points(clouds[i][thin(prepare.rows(poses[i]), most)], poses[i]) for i in batch]
            outputs.update(zip(batch, to_numpy(self.net(self._pack(seen, shared[batch]))), strict=True))
        return np.array([outputs[i] for i in range(len(clouds))], np.float64)

    def per_point(
        self,
        clouds: list[Array],
        poses: list[Pose],
        shared: Array,
        finish: Callable[[int, Any, Array], Array],
        sample: int,
    ) -> list[Array]:
        """finish(set, rows, scores) for every point of every cloud, in the points' own order."""
        prepare, results = self.preprocessor, dict[int, Any]()
        whole = {i: len(c) for i, c in enumerate(clouds) if len(prepare.rows(poses[i])) == len(c) <= sample}
        for batch in self._batches(whole):
            x = self._pack([prepare.points(clouds[i][poses[i].order], poses[i]) for i in batch], shared[batch])
            for i, scores in zip(batch, self.net(x).to("numpy").clouds(), strict=True):
                results[i] = finish(i, poses[i].order, scores)[np.argsort(poses[i].order)]

        # A spatial piece has other statistics than its cloud. So every piece travels behind the same sample of
        # the whole cloud, and the layers take their statistics from that sample alone.
        for i in sorted(set(range(len(clouds))) - set(whole)):
            cloud, pose, parts = clouds[i], poses[i], []
            lead = prepare.points(cloud[thin(prepare.rows(pose), sample)], pose)
            for start in range(0, len(cloud), PIECE):
                rows = slice(start, start + PIECE)
                x = self._pack([np.vstack([lead, prepare.points(cloud[rows], pose)])], shared[[i]])
                scores = self.net(replace(x, sample=len(lead))).to("numpy").clouds()[0]
                parts.append(finish(i, rows, scores[len(lead) :]))
            results[i] = np.concatenate(parts)
        return [results[i] for i in range(len(clouds))]
