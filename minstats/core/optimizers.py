"""Optimisers, which change a net's parameters in place, and schedules for their rate."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from minstats.core.backend import Array, array_module, to_numpy
from minstats.core.layout import Layout
from minstats.core.module import Module
from minstats.core.replacements import replaceable
from minstats.core.sets import sum_by_set
from minstats.errors import MinstatsError

Schedule = Callable[[int], float]  # From the number of steps taken so far to the learning rate.
NORM_EPSILON = 1e-12  # Added to a norm, it keeps a matrix of zeros from being divided by 0.
ADAM_STEP_SIZE = 0.2  # Roughly the root mean square of the entries of Adam's step, for a learning rate of 1.


def warmup_cosine(peak: float, steps: int, warmup: int = 0, final: float = 0.0) -> Schedule:
    """Make a schedule that rises in a line to its peak, and then falls along half a cosine.

    Parameters
    ----------
    peak, final : float
        The highest learning rate, and the one at the end.
    steps, warmup : int
        The number of steps in all, and the number over which the rate rises.

    Examples
    --------
    >>> rate = ms.warmup_cosine(1.0, steps=4, warmup=2)
    >>> [rate(step) for step in range(5)]
    [0.5, 1.0, 1.0, 0.5, 0.0]
    """
    # Unlike a closure, a partial function can be pickled with its optimiser.
    return partial(warmup_cosine_rate, peak=peak, steps=steps, warmup=warmup, final=final)


def warmup_cosine_rate(step: int, *, peak: float, steps: int, warmup: int, final: float) -> float:
    if step < warmup:
        return peak * (step + 1) / warmup
    progress = min((step - warmup) / max(steps - warmup, 1), 1)
    return final + (peak - final) * (1 + math.cos(math.pi * progress)) / 2


def flatten(arrays: Iterable[Array]) -> Array:
    """Copy the numbers of all the arrays into one vector."""
    pieces = [array.ravel() for array in arrays]
    return array_module(pieces[0]).concatenate(pieces)


def pieces_like(flat: Array, arrays: dict[str, Array]) -> dict[str, Array]:
    """Undo `flatten`: cut a vector into views that are named and shaped like these arrays."""
    pieces = {}
    start = 0
    for name, array in arrays.items():
        stop = start + array.size
        pieces[name] = flat[start:stop].reshape(array.shape)
        start = stop
    return pieces


@replaceable
def write_back(flat: Array, arrays: dict[str, Array]) -> None:
    """Copy a vector back into the arrays from which it was flattened."""
    for name, piece in pieces_like(flat, arrays).items():
        arrays[name][...] = piece


def clipped(g: Array, limit: float | None) -> Array:
    """Scale the vector g down to a norm of at most `limit`, if there is one. Its direction stays."""
    if limit is None:
        return g
    xp = array_module(g)
    wide = g.astype("float64")  # Squares overflow float32.
    norm = xp.sqrt(wide @ wide)
    factor = limit / xp.maximum(norm, limit)
    return g * factor.astype(g.dtype)


def clip_gradients(gradients: dict[str, Array], limit: float) -> dict[str, Array]:
    """Scale all the gradients down together, as one vector, so that its direction stays.

    Parameters
    ----------
    gradients : dict of arrays
        The gradients, as `value_and_grad` gives them.
    limit : float
        The largest norm that the vector may have.

    Examples
    --------
    >>> ms.clip_gradients({"w": np.array([6.0, 8.0])}, limit=5)["w"].tolist()
    [3.0, 4.0]
    """
    g = flatten(gradients.values())
    return pieces_like(clipped(g, limit), gradients)


def norms_by_name(flat: Array, arrays: dict[str, Array]) -> dict[str, float]:
    """Return the L1 norm, sum(abs(piece)), of each piece of a flattened vector. From a GPU, all come in one read."""
    sizes = {name: array.size for name, array in arrays.items() if array.size}
    layout = Layout(list(sizes.values()), array_module(flat))
    with np.errstate(over="ignore", invalid="ignore"):
        norms = to_numpy(sum_by_set(abs(flat)[None], layout))
    return dict(zip(sizes, norms.ravel().tolist(), strict=True))


def shapes_of(arrays: dict[str, Array]) -> set[tuple[str, tuple[int, ...]]]:
    return {(name, array.shape) for name, array in arrays.items()}


class Optimizer:
    """A rule that sees all the parameters as one vector p, and their gradient as g.

    `lr` is a number or a schedule. `state` holds the vectors that the rule remembers, one for each letter of `slots`.
    """

    def __init__(self, net: Module, lr: float | Schedule, weight_decay: float, clip: float | None, slots: str) -> None:
        self.net = net
        self.parameters = net.parameters()
        if not self.parameters:
            raise MinstatsError("this net has no parameters to train")
        if clip is not None and not 0 < clip < math.inf:
            raise MinstatsError(f"clip must be a positive number or None, not {clip}")
        self.lr = lr
        self.weight_decay = weight_decay
        self.clip = clip
        p = flatten(self.parameters.values())
        self.state = {slot: array_module(p).zeros_like(p) for slot in slots}
        self.steps = 0

    def rate(self, step: int) -> float:
        """Return the learning rate to use once this many steps have been taken."""
        lr = float(self.lr(step) if callable(self.lr) else self.lr)
        if not math.isfinite(lr):
            raise MinstatsError(f"the learning rate must be finite, but in step {step + 1} it is {lr}")
        return lr

    def step(self, gradients: dict[str, Array]) -> None:
        """Change the net's parameters in place, given their gradients by name.

        A parameter whose gradient is all zero stays exactly as it is: it does not decay, and its momentum waits.
        A gradient that is not finite raises an error, and changes neither the net nor the optimiser.
        """
        current = self.net.parameters()  # A weight may have been assigned since the last step.
        self._check_shapes(current, "the net's parameters")
        self._check_shapes(gradients, "the gradients")
        self.parameters.update(current)

        p = flatten(self.parameters.values())
        g = flatten(gradients[name] for name in self.parameters).astype(p.dtype, copy=False)
        norms = norms_by_name(g, self.parameters)
        self._check_finite(norms, p.dtype)
        frozen = {name for name, norm in norms.items() if norm == 0}

        lr = self.rate(self.steps)
        self.steps += 1
        with self._keeping(frozen, [p, *self.state.values()]):
            self.descend(lr, p, g)
        write_back(p, self.parameters)

    @replaceable
    def descend(self, lr: float, p: Array, g: Array) -> None:
        """Clip the gradient, and apply the rule to all the parameters."""
        self.update(lr, p, clipped(g, self.clip), *self.state.values())

    def update(self, lr: float, p: Array, g: Array, *state: Array) -> None:
        """Change p and the state, in place."""
        raise NotImplementedError

    def largest_gradient(self, dtype: Any) -> float:
        """Return the largest gradient with which the rule can compute."""
        return float(np.finfo(dtype).max)

    @contextmanager
    def _keeping(self, names: set[str], vectors: list[Array]) -> Iterator[None]:
        """Undo whatever is done meanwhile to these parameters' pieces of the vectors."""
        if not names:
            yield
            return
        xp = array_module(vectors[0])
        sizes = [array.size for array in self.parameters.values()]
        is_kept = xp.asarray(np.repeat([name in names for name in self.parameters], sizes))
        copies = [vector.copy() for vector in vectors]
        yield
        for vector, before in zip(vectors, copies, strict=True):
            vector[...] = xp.where(is_kept, before, vector)

    def _check_shapes(self, arrays: dict[str, Array], what: str) -> None:
        if different := shapes_of(arrays) ^ shapes_of(self.parameters):
            raise MinstatsError(f"{what} differ from what this optimiser was made for in {sorted(different)}")

    def _check_finite(self, norms: dict[str, float], dtype: Any) -> None:
        largest = self.largest_gradient(dtype)
        for name, norm in norms.items():
            if not norm <= largest:  # No comparison with NaN holds.
                raise MinstatsError(
                    f"the gradient of {name} stopped being finite in step {self.steps + 1}, so no weight was changed: "
                    "look for NaN in the data, or try a lower learning rate (lr), fewer high moments, or float64"
                )


class SGD(Optimizer):
    """Gradient descent with momentum. The defaults are the paper's.

    v = momentum v + (g + weight_decay p), and p -= lr v.

    Parameters
    ----------
    net : Module
        The net whose parameters `step` changes in place.
    lr : float or callable
        The learning rate, or a schedule that gives it from the number of steps taken.
    momentum, weight_decay : float
        They are as in the equation.
    clip : float, optional
        The largest norm that all the gradients together may have.

    Examples
    --------
    >>> net = ms.LayerNorm(1)
    >>> ms.SGD(net, lr=0.25).step({"scale": np.array([2.0]), "shift": np.array([0.0])})
    >>> net.scale.tolist()
    [0.5]
    """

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

    def update(self, lr: float, p: Array, g: Array, *state: Array) -> None:
        (v,) = state
        v *= self.momentum
        v += g + self.weight_decay * p
        p -= lr * v


class Adam(Optimizer):
    """An optimiser that scales each parameter's step by the size of its recent gradients.

    m and v are running means of g and g^2, and p -= lr (m / (sqrt(v) + epsilon) + weight_decay p).
    Both start at zero, so after t steps each is divided by 1 - beta^t to correct that bias.
    The decay stays outside the division, as in AdamW.

    Parameters
    ----------
    net : Module
        The net whose parameters `step` changes in place.
    lr : float or callable
        The learning rate, or a schedule that gives it from the number of steps taken.
    betas : pair of float
        The shares of m and of v that each step keeps.
    epsilon, weight_decay : float
        They are as in the equation.
    clip : float, optional
        The largest norm that all the gradients together may have.

    Examples
    --------
    >>> net = ms.LayerNorm(1)
    >>> ms.Adam(net, lr=0.25).step({"scale": np.array([2.0]), "shift": np.array([0.0])})
    >>> net.scale.tolist()
    [0.75]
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
        self.betas = betas
        self.epsilon = epsilon

    def update(self, lr: float, p: Array, g: Array, *state: Array) -> None:
        m, v = state
        beta1, beta2 = self.betas
        m += (1 - beta1) * (g - m)
        v += (1 - beta2) * (g * g - v)
        p *= 1 - lr * self.weight_decay
        m_correction = 1 - beta1**self.steps
        v_correction = 1 - beta2**self.steps
        p -= lr / m_correction * m / ((v / v_correction) ** 0.5 + self.epsilon)

    def largest_gradient(self, dtype: Any) -> float:
        """Adam squares the gradient, so that square must be finite too, unless the gradient is clipped first."""
        largest = super().largest_gradient(dtype)
        return math.sqrt(largest) if self.clip is None else largest


def orthogonalized(matrix: Array) -> Array:
    """For a matrix U S V^T, roughly U V^T: every singular value is moved close to 1, and the directions stay.

    A Newton-Schulz step, x = a x + (b G + c G^2) x with G = x x^T, turns each singular value s into
    a s + b s^3 + c s^5. Five such steps bring every s above 0.002 to between about 0.7 and 1.2.
    """
    if matrix.shape[0] > matrix.shape[1]:  # The transpose has the smaller G.
        return orthogonalized(matrix.T).T
    a, b, c = 3.4445, -4.7750, 2.0315
    norm = (matrix * matrix).sum() ** 0.5
    x = matrix / (norm + NORM_EPSILON)  # Now no singular value is above 1.
    for _ in range(5):
        gram = x @ x.T
        x = a * x + (b * gram + c * (gram @ gram)) @ x
    return x


class Muon(Adam):
    """An optimiser that moves each weight matrix about equally far in all its directions.

    m = momentum m + g, and p -= lr (0.2 sqrt(max(p.shape)) orthogonalized(g + momentum m) + weight_decay p).

    The factor makes a step about as large as Adam's, so one rate serves both. Adam trains the vectors, and the
    net's last matrices.

    Parameters
    ----------
    net : Module
        The net whose parameters `step` changes in place.
    lr : float or callable
        The learning rate, or a schedule that gives it from the number of steps taken.
    momentum : float
        The share of a matrix's past gradients that each step keeps.
    weight_decay : float
        Each step shrinks every parameter by `lr * weight_decay` of itself.
    clip : float, optional
        The largest norm that all the gradients together may have.
    head : int
        How many of the last matrices are left to Adam. The very last is taken to be the output layer.

    Examples
    --------
    >>> net = ms.small_classifier(3, 2, rng=np.random.default_rng(0), width=4)
    >>> optimizer = ms.Muon(net)
    >>> optimizer.step({name: np.ones_like(p) for name, p in net.parameters().items()})
    >>> optimizer.steps
    1
    """

    def __init__(
        self,
        net: Module,
        lr: float | Schedule = 5e-3,
        momentum: float = 0.95,
        weight_decay: float = 0.05,
        clip: float | None = None,
        head: int = 1,
    ) -> None:
        super().__init__(net, lr, weight_decay=weight_decay, clip=clip)
        self.momentum = momentum
        matrices = [name for name, p in self.parameters.items() if p.ndim == 2]
        self.matrices = matrices[: max(len(matrices) - head, 0)]

    def descend(self, lr: float, p: Array, g: Array) -> None:
        vectors = p, clipped(g, self.clip), *self.state.values()
        pieces = [pieces_like(vector, self.parameters) for vector in vectors]
        for name in self.parameters:
            update = self.update_matrix if name in self.matrices else self.update
            update(lr, *(piece[name] for piece in pieces))

    def update_matrix(self, lr: float, p: Array, g: Array, *state: Array) -> None:
        """Change one weight matrix and its momentum in place. Adam's second vector is not used."""
        m, _ = state
        m *= self.momentum
        m += g
        p *= 1 - lr * self.weight_decay
        step_size = lr * ADAM_STEP_SIZE * math.sqrt(max(p.shape))
        p -= step_size * orthogonalized(g + self.momentum * m)
