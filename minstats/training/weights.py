"""The weights of a bare net, as a safetensors file with one entry for each of its arrays."""

import os
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy

from minstats.atomic import write_atomically
from minstats.core.backend import Array, array_module, is_array, to_numpy
from minstats.core.module import Module, walk
from minstats.core.optimizers import Optimizer
from minstats.errors import MinstatsError

Net = TypeVar("Net", bound=Module)
OPTIMIZER = "optimizer/"  # The start of an optimiser's names in the file. No attribute of a net has a slash.
STEPS_ENTRY = f"{OPTIMIZER}steps"


def save_weights(net: Module, path: str | os.PathLike[str], *, optimizer: Optimizer | None = None) -> None:
    """Write a net's parameters and buffers to a safetensors file.

    The file holds no code and no layers. To use it, build the same net again and call `load_weights`.

    Parameters
    ----------
    net : Module
        The net, on any backend.
    path : str or path
        The file to write. If it exists, it is replaced only once the new one is complete.
    optimizer : Optimizer, optional
        Its momentum and its number of steps are written too, so that training can go on exactly.

    Examples
    --------
    >>> import tempfile
    >>> trained = ms.BatchNorm(2)
    >>> trained.mean += 3
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ms.save_weights(trained, f"{folder}/net.safetensors")
    ...     ms.load_weights(ms.BatchNorm(2), f"{folder}/net.safetensors").mean.tolist()
    [3.0, 3.0]
    """
    values = weights_of(net) | state_of(optimizer)
    # safetensors writes an array's memory as it lies, so a transposed one must be put in C order.
    arrays = {name: np.array(to_numpy(value), order="C") for name, value in values.items()}
    write_atomically(path, safetensors.numpy.save(arrays))


def load_weights(net: Net, path: str | os.PathLike[str], *, optimizer: Optimizer | None = None) -> Net:
    """Fill a net's parameters and buffers from a file of `save_weights`, in place, and return the net.

    The net keeps its dtype and its backend. A file with other names or shapes is refused, and changes nothing.

    Parameters
    ----------
    net : Module
        A net that is built like the saved one.
    path : str or path
        The file to read.
    optimizer : Optimizer, optional
        One that is made like the saved one. It gets that one's momentum and number of steps.

    Examples
    --------
    >>> import tempfile
    >>> saved, fresh = (ms.Linear(3, 2, rng=np.random.default_rng(seed)) for seed in (0, 1))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ms.save_weights(saved, f"{folder}/net.safetensors")
    ...     _ = ms.load_weights(fresh, f"{folder}/net.safetensors")
    >>> np.array_equal(fresh.weight, saved.weight)
    True
    """
    own = weights_of(net) | state_of(optimizer)
    saved = read_arrays(path)
    if optimizer is None:
        saved = {name: array for name, array in saved.items() if not name.startswith(OPTIMIZER)}
    for name in sorted(saved | own):
        check_fits(path, name, saved.get(name), own.get(name))

    for name, array in own.items():
        if is_array(array):
            array[...] = array_module(array).asarray(saved[name], array.dtype)
    for name, (module, attribute) in number_buffers(net).items():
        setattr(module, attribute, saved[name].item())
    if optimizer is not None:
        optimizer.steps = saved[STEPS_ENTRY].item()
    return net


def read_arrays(path: str | os.PathLike[str]) -> dict[str, Array]:
    """Read all the arrays of a safetensors file, by name."""
    try:
        arrays: dict[str, Array] = safetensors.numpy.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise MinstatsError(f"{path}: cannot be read as safetensors ({error})") from error
    except (TypeError, AttributeError) as error:  # The first is raised for bfloat16, and the second for float8.
        raise MinstatsError(f"{path}: cannot be read, as NumPy lacks its type ({error}): save it in float32") from error
    return arrays


def check_fits(path: str | os.PathLike[str], name: str, saved: Array | None, own: Any) -> None:
    """Refuse an entry that is missing on either side, has another shape, or would lose part of its values."""

    def shape_in_words(value: Any) -> str:
        return "missing" if value is None else f"shaped {np.shape(value)}"

    owner = "optimiser" if name.startswith(OPTIMIZER) else "net"
    saved_shape = shape_in_words(saved)
    own_shape = shape_in_words(own)
    if saved_shape != own_shape:
        raise MinstatsError(
            f"{path}: does not fit the {owner}. {name} is {saved_shape} there, and {own_shape} in the {owner}"
        )
    if saved is not None and is_array(own) and not np.can_cast(saved.dtype, own.dtype, "same_kind"):
        raise MinstatsError(f"{path}: does not fit the {owner}. {name} is {saved.dtype} there, and not {own.dtype}")


def state_of(optimizer: Optimizer | None) -> dict[str, Any]:
    """Return what an optimiser has learned. The names include its class, since Adam's m is not Muon's."""
    if optimizer is None:
        return {}
    vectors = {f"{OPTIMIZER}{type(optimizer).__name__}/{slot}": vector for slot, vector in optimizer.state.items()}
    return vectors | {STEPS_ENTRY: optimizer.steps}


def weights_of(net: Module) -> dict[str, Any]:
    """Return the net's `state`, and what that leaves out: arrays of indices or masks, and buffers of one number."""
    if not isinstance(net, Module):
        raise MinstatsError(f"weights are those of a minstats.Module, not of a {type(net).__name__}")
    weights: dict[str, Any] = dict(net.state())
    for prefix, value in walk(net):
        if is_array(value) and value.dtype.kind in "biu":
            weights[prefix[:-1]] = value  # The prefix is the name and a dot.
    for name, (module, attribute) in number_buffers(net).items():
        weights[name] = getattr(module, attribute)
    return weights


def number_buffers(net: Module) -> dict[str, tuple[Module, str]]:
    """Find each buffer that is a plain number, and return its module and its attribute there, by its full name."""
    places = {}
    for prefix, module in net.modules().items():
        for name in module.buffers:
            if isinstance(getattr(module, name, None), int | float | np.number):
                places[prefix + name] = (module, name)
    return places
