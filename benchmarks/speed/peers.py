"""A case's work as PyTorch does it, and the check that it is the same work."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import minstats as ms
from benchmarks.speed.cases import CLIP, DECAY, RATE, Case, Work, loss_of
from benchmarks.speed.pytorch import Batch, Twin, wide_place
from minstats.core.backend import Array

EXACT = 1e-8  # In float64, between minstats and a peer.


class Peer:
    """Calling it takes one training step."""

    def __init__(self, work: Work, form: str, exact: bool = False, device: str = "cpu") -> None:
        self.twin = Twin(work.net, form, exact, device)
        self.x = self.twin.batch(work.x)
        self.labels = torch.tensor(work.labels, device=device)
        self.optimizer = torch.optim.AdamW(self.twin.parameters.values(), RATE, weight_decay=DECAY, fused=True)

    def loss(self, y: Any) -> Tensor:
        if isinstance(y, Batch):
            return functional.cross_entropy(y.points, self.labels.view(len(y.points), -1))
        return functional.cross_entropy(y, self.labels)

    def backward(self) -> Any:
        self.optimizer.zero_grad()
        y = self.twin(self.x)
        torch.autograd.backward(self.loss(y))
        return y

    def __call__(self) -> None:
        self.backward()
        torch.nn.utils.clip_grad_norm_(self.twin.parameters.values(), CLIP, foreach=True)
        self.optimizer.step()


def forms_of(work: Work) -> list[str]:
    return ["plain", "shared", *(["folded"] if wide_place(work.net) is not None else [])]


def as_numpy(y: Any) -> Array:
    """A tensor or batch, with points packed as minstats packs them."""
    array = (y.broadcast().points if isinstance(y, Batch) else y).detach().cpu().numpy()
    return array.swapaxes(0, 1).reshape(array.shape[1], -1) if array.ndim == 3 else array


def distance(found: list[Array], expected: list[Array]) -> float:
    """The largest difference, as a share of the largest expected value."""
    largest = np.max([abs(a - b).max() for a, b in zip(found, expected, strict=True)])
    return float(largest / max(abs(b).max() for b in expected))


def require(error: float, limit: float, what: str) -> float:
    if not error <= limit:
        raise AssertionError(f"{what} differ by {error:.1e}, which is more than {limit:.0e}")
    return error


def without_dropout(work: Work) -> Work:
    for module in work.net.modules().values():
        if isinstance(module, ms.Dropout):
            module.rate = 0
    return work


def check_agreement(case: Case, device: str = "cpu") -> float:
    """Outputs and all gradients of every form against minstats', on three of the case's sets, in float64."""
    work, errors = without_dropout(Work(replace(case, sets=min(case.sets, 3)), "float64")), []
    (_, output), gradients = ms.value_and_grad(loss_of)(work.net.to("numpy"), work.x, work.labels)
    output = output.broadcast().points if isinstance(output, ms.Sets) else output
    for form in forms_of(work):
        peer, whose = Peer(work, form, exact=True, device=device), f"{case.name}: minstats' and {form} PyTorch's"
        errors.append(require(distance([as_numpy(peer.backward())], [output]), EXACT, f"{whose} outputs"))
        found = [as_numpy(peer.twin.parameters[name].grad) for name in gradients]
        errors.append(require(distance(found, list(gradients.values())), EXACT, f"{whose} gradients"))
    return max(errors)
