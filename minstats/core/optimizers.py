"""Optimisers, which change a net's parameters in place, and schedules for their rate."""

import math
from collections.abc import Callable

from minstats.core.backend import Array, array_module
from minstats.core.module import Module
from minstats.errors import MinstatsError

Schedule = Callable[[int], float]  # From the number of steps taken so far to the learning rate.


def warmup_cosine(peak: float, steps: int, warmup: int = 0, final: float = 0.0) -> Schedule:
    """Rise in a line to `peak` over `warmup` steps, then fall along half a cosine to `final` at `steps`."""

    def rate(step: int) -> float:
        if step < warmup:
            return peak * (step + 1) / warmup
        progress = min((step - warmup) / max(steps - warmup, 1), 1)
        return final + (peak - final) * (1 + math.cos(math.pi * progress)) / 2

    return rate


def clip_gradients(gradients: dict[str, Array], limit: float) -> dict[str, Array]:
    """Shorten the gradient, taken as one vector, to a length of at most `limit`. Its direction stays."""
    xp = array_module(next(iter(gradients.values())))
    flat = xp.concatenate([g.ravel() for g in gradients.values()]).astype("float64")  # Squares overflow float32.
    factor = limit / xp.maximum(xp.sqrt((flat * flat).sum()), limit)  # No `if`, which would stall a GPU.
    factor = factor.astype(next(iter(gradients.values())).dtype)
    return {name: g * factor for name, g in gradients.items()}


class Optimizer:
    """`lr` is a number or a schedule. `state` holds what the rule remembers, under "slot/parameter"."""

    def __init__(self, net: Module, lr: float | Schedule, weight_decay: float, clip: float | None, slots: str) -> None:
        self.parameters = net.parameters()
        self.lr, self.weight_decay, self.clip = lr, weight_decay, clip
        self.state = {
            f"{s}/{name}": array_module(p).zeros_like(p) for s in slots for name, p in self.parameters.items()
        }
        self.steps = 0

    def step(self, gradients: dict[str, Array]) -> None:
        if gradients.keys() != self.parameters.keys():
            raise MinstatsError(
                f"gradients and parameters differ in {sorted(gradients.keys() ^ self.parameters.keys())}"
            )
        if self.clip is not None:
            gradients = clip_gradients(gradients, self.clip)
        lr = float(self.lr(self.steps) if callable(self.lr) else self.lr)
        self.steps += 1
        for name, p in self.parameters.items():
            self.update(name, p, gradients[name], lr)

    def update(self, name: str, p: Array, g: Array, lr: float) -> None:
        raise NotImplementedError


class SGD(Optimizer):
    """v = momentum v + (g + weight_decay p),    p -= lr v. The defaults are the paper's."""

    def __init__(
        self,
        net: Module,
        lr: float | Schedule = 3e-3,
        momentum: float = 0.9,
        weight_decay: float = 0.0,
        clip: float | None = None,
    ) -> None:
        super().__init__(net, lr, weight_decay, clip, slots="v")
        self.momentum = momentum

    def update(self, name: str, p: Array, g: Array, lr: float) -> None:
        v = self.state[f"v/{name}"]
        v *= self.momentum
        v += g + self.weight_decay * p if self.weight_decay else g
        p -= lr * v


class Adam(Optimizer):
    """m and v are running means of g and g^2, and p -= lr (m / (sqrt(v) + epsilon) + weight_decay p).

    Both start at zero, so after t steps each is divided by the weight that it has gathered, 1 - beta^t.
    The decay stays outside the division, as in AdamW.
    """

    def __init__(
        self,
        net: Module,
        lr: float | Schedule = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
        weight_decay: float = 0.0,
        clip: float | None = None,
    ) -> None:
        super().__init__(net, lr, weight_decay, clip, slots="mv")
        self.betas, self.epsilon = betas, epsilon

    def update(self, name: str, p: Array, g: Array, lr: float) -> None:
        m, v, (beta1, beta2) = self.state[f"m/{name}"], self.state[f"v/{name}"], self.betas
        m += (1 - beta1) * (g - m)
        v += (1 - beta2) * (g * g - v)
        if self.weight_decay:
            p *= 1 - lr * self.weight_decay
        p -= lr / (1 - beta1**self.steps) * m / ((v / (1 - beta2**self.steps)) ** 0.5 + self.epsilon)
