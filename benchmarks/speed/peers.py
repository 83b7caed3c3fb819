"""A case's work as PyTorch does it, and the check that it is the same work."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import minstats as ms
from benchmarks.speed.cases import CLIP, DECAY, RATE, Case, Work
from benchmarks.speed.pytorch import Batch, Twin, wide_place
from minstats.core.backend import Array

EXACT = 1e-8  # In float64, between minstats and a peer.
COMPILED = 1e-3  # In float32, between a peer's compiled and eager outputs.


class Peer:
    """Calling it does the work once. `how` is "eager", "compiled" (in parts) or "whole"."""

    def __init__(self, work: Work, form: str, how: str = "eager", exact: bool = False, device: str = "cpu") -> None:
        self.work = work
        self.twin = Twin(work.net, form, work.training, exact, how == "compiled", device)
        self.forward: Any = torch.compile(self.twin.__call__, dynamic=False) if how == "whole" else self.twin
        self.x = self.twin.batch(work.x, requires_grad=work.inner)
        self.leaves = dict(self.twin.parameters)
        if work.inner:
            self.leaves |= {"points": self.x.points} | ({} if self.x.shared is None else {"shared": self.x.shared})
        self.labels = self.optimizer = None
        if work.labels is not None:
            self.labels = torch.tensor(work.labels, device=device)
            self.optimizer = torch.optim.AdamW(self.leaves.values(), RATE, weight_decay=DECAY, fused=True)

    def loss(self, y: Any) -> Tensor:
        if self.labels is not None and isinstance(y, Batch):
            return functional.cross_entropy(y.points, self.labels.view(len(y.points), -1))
        if self.labels is not None:
            return functional.cross_entropy(y, self.labels)
        if not isinstance(y, Batch):
            return torch.mean(y)
        if y.shared is not None:
            return y.points.mean() + y.shared.mean()
        # The plain form weighs every point, where minstats' loss weighs every set's shared half alike.
        sums = y.points.sum(2) if y.membership is None else y.membership @ y.points[0].T
        sizes = y.points.shape[2] if y.membership is None else y.membership.sum(1, keepdim=True)
        own = y.constant.index(True)
        return sums[:, :own].sum() / (own * self.work.x.points.shape[1]) + (sums[:, own:] / sizes).mean()

    def backward(self) -> Any:
        for leaf in self.leaves.values():
            leaf.grad = None
        y = self.forward(self.x)
        torch.autograd.backward(self.loss(y))
        return y

    def __call__(self) -> Any:
        if not self.work.training:
            with torch.inference_mode():
                return self.forward(self.x)
        y = self.backward()
        if self.optimizer:
            torch.nn.utils.clip_grad_norm_(self.leaves.values(), CLIP, foreach=True)
            self.optimizer.step()
        return y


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
    output = work.net.to("numpy")(work.x, training=work.training)
    output = output.broadcast().points if isinstance(output, ms.Sets) else output
    gradients = work.gradients(work.net.to("numpy"), work.x, work.labels)
    for form in forms_of(work):
        peer, whose = Peer(work, form, exact=True, device=device), f"{case.name}: minstats' and {form} PyTorch's"
        errors.append(require(distance([as_numpy(peer.backward())], [output]), EXACT, f"{whose} outputs"))
        found = [as_numpy(peer.leaves[name].grad) for name in gradients]
        errors.append(require(distance(found, list(gradients.values())), EXACT, f"{whose} gradients"))
    return max(errors)


def check_compiled(case: Case, form: str, how: str) -> None:
    """A whole net is compiled for one shape, so only the parts can be checked on a smaller batch."""
    work = without_dropout(Work(case if how == "whole" else replace(case, sets=min(case.sets, 5))))
    found, expected = ([as_numpy(Peer(work, form, each)())] for each in (how, "eager"))
    require(distance(found, expected), COMPILED, f"{case.name}: {form} PyTorch's compiled and eager outputs")
