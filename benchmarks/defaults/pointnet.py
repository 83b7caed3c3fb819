"""PointNet in PyTorch, from the same files, for a given time: python -m benchmarks.defaults.pointnet DIR SECONDS

It has no transform nets, and half the usual widths, for more epochs. It takes what makes minstats' own training quick:
256 points a step, AdamW with warm-up and cosine decay, and label smoothing. Scoring it is not counted in its time.
"""

import json
import math
import sys
import time
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

import minstats as ms

BATCH, POINTS, RATE = 32, 256, 2e-3


def dense(*widths: int) -> nn.Sequential:
    layers = ((nn.Linear(a, b, bias=False), nn.BatchNorm1d(b), nn.ReLU(inplace=True)) for a, b in pairwise(widths))
    return nn.Sequential(*(layer for three in layers for layer in three))


class PointNet(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.per_point = dense(3, 32, 32, 32, 64, 512)
        self.head = nn.Sequential(dense(512, 256, 128), nn.Dropout(0.3), nn.Linear(128, classes))

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.per_point(x.flatten(0, 1)).unflatten(0, x.shape[:2]).max(1).values)


def accuracy_after(folder: str, seconds: float) -> dict[str, float]:
    """The clouds must have one size."""
    start, data = time.perf_counter(), ms.load_dataset(folder)
    classes = np.unique(data.train.labels)
    (x, y), (test_x, test_y) = (
        (torch.tensor(np.stack(split.clouds), dtype=torch.float32), torch.tensor(classes.searchsorted(split.labels)))
        for split in (data.train, data.test)
    )
    torch.manual_seed(0)
    net, steps = PointNet(len(classes)), 0
    optimizer = torch.optim.AdamW(net.parameters(), RATE, weight_decay=0.02, fused=True)
    loaded, progress = time.perf_counter() - start, 0.0
    while progress < 1:
        for sets in torch.randperm(len(x))[: len(x) // BATCH * BATCH].split(BATCH):
            if (progress := (time.perf_counter() - start - loaded) / (seconds - loaded)) >= 1:
                break
            optimizer.param_groups[0]["lr"] = RATE * min(progress / 0.03, (1 + math.cos(math.pi * progress)) / 2)
            batch = x[sets][:, torch.randperm(x.shape[1])[:POINTS]]
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(batch), y[sets], label_smoothing=0.1).backward()
            optimizer.step()
            steps += 1
    with torch.inference_mode():
        predicted = torch.cat([net.eval()(batch).argmax(1) for batch in test_x.split(2)])
    accuracy = float((predicted == test_y).double().mean())
    return {"seconds": round(seconds), "epochs": round(steps * BATCH / len(x), 1), "test": accuracy}


if __name__ == "__main__":
    print(json.dumps(accuracy_after(sys.argv[1], float(sys.argv[2]))))
