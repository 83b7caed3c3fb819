"""Check the CuPy backend on a real GPU: agreement with NumPy, a short training run, and speed beside PyTorch."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import minstats as ms
from benchmarks.machine import machine
from benchmarks.speed.cases import Case, Work
from benchmarks.speed.timing import interleaved, summary
from minstats.core.activations import ACTIVATIONS
from minstats.core.backend import Array, backend_named, to_backend
from minstats.core.gradients import ENGINES
from minstats.core.replacements import using
from minstats.estimators.tasks.segmentation import POINT_NETS
from minstats.estimators.tasks.task import SET_NETS

LIMITS = {"float64": 1e-9, "float32": 1e-3}
BATCHES = {"even": [256] * 6, "mixed": [1, 2, 31, 32, 33, 160, 1025]}  # A warp has 32 lanes.
STEP = Case("resnet18-full", 1024)
CHANNELS, CLASSES = 4, 3
Check = tuple[str, Callable[[], str]]  # Its name, and a function that says what it found, or raises.


class Function(ms.Module):
    def __init__(self, function: Callable[[ms.Sets], Any]) -> None:
        self.function = function

    def forward(self, x: ms.Sets, training: bool, rng: Any) -> Any:
        return self.function(x)


def ops(rng: Any) -> dict[str, ms.Module]:
    """Small modules that between them reach every op. Their input has one shared channel."""

    def labels(x: ms.Sets) -> Array:
        return np.arange(x.points.shape[1]) % x.channels

    own_only = Function(lambda x: x.holding(x.points))
    return {
        **{name: ms.Activation(name) for name in ACTIVATIONS},
        **{name: ms.Pool(name) for name in (*ms.NINE, "sum", "quantile0.25")},
        "nine statistics": ms.Pool(),
        "broadcast and join": Function(lambda x: x.broadcast().join(x)),
        "indexing": Function(lambda x: x.points[:, x.layout.owner]),
        "softmax": Function(lambda x: ms.softmax(x.points, axis=0)),
        "softmax within each set": Function(ms.set_softmax),
        "exp and log": Function(lambda x: ms.log(1 + ms.exp(x.points))),
        "sort": Function(lambda x: ms.sort(x.points.T)),
        "cross entropy": Function(lambda x: ms.cross_entropy(x, labels(x), smoothing=0.1)),
        "squared error": Function(lambda x: ms.mean_squared_error(x.points[0], labels(x))),
        "linear": ms.Linear(CHANNELS, 5, rng=rng),
        "dropout": ms.Dropout(0.3),
        "layer norm": ms.LayerNorm(CHANNELS),
        "batch norm": ms.BatchNorm(CHANNELS),
        "batch norm with relu": ms.Sequential(own_only, ms.BatchNorm(CHANNELS - 1, activation="relu")),
        **{f"StatsConv {c}": ms.StatsConv(CHANNELS, 6, c, rng=rng, norm=True) for c in ("cat", "sum", "reduce")},
        "StatsConv with roots": ms.StatsConv(CHANNELS, 6, rng=rng, roots=True),
    }


def nets(rng: Any) -> dict[str, ms.Module]:
    builders = {
        **{f"{name} classifier": build for name, build in SET_NETS.items()},
        **{f"{name} segmenter": build for name, build in POINT_NETS.items()},
        "resnet18 classifier, sum": partial(ms.resnet18, combine="sum"),
    }
    built = {name: build(CHANNELS, CLASSES, rng=rng, width=4) for name, build in builders.items()}
    for net in built.values():
        for p in net.parameters().values():
            if p.ndim == 1:  # A fresh net's blocks are zero-initialised, and would check nothing.
                p += rng.uniform(0.01, 0.1, p.shape)
    return built


def results(module: ms.Module, x: ms.Sets, backend: str, engine: str, gradients: bool) -> dict[str, Array]:
    """The outputs in training and in prediction, and the gradients under a random upstream gradient."""
    net, x = module.astype(x.dtype).to(backend), x.to(backend)
    parameters, found = net.parameters(), {}

    def output(net: ms.Module, x: ms.Sets, training: bool) -> Array:
        rng = np.random.default_rng(0)  # The host's generator: both backends drop the same values.
        y = net(x, training=training, rng=rng)
        return y.broadcast().points if isinstance(y, ms.Sets) else y

    def loss(arrays: dict[str, Array]) -> Array:
        traced = net.replacing(list(parameters.values()), [arrays[name] for name in parameters])
        y = output(traced, x.holding(arrays["points"], arrays["shared"]), training=True)
        found["output"] = ms.untraced(y)
        return (y * to_backend(np.random.default_rng(1).uniform(0.5, 1.5, y.shape).astype(x.dtype), backend)).sum()

    arrays = parameters | {"points": x.points, "shared": x.shared}
    with using(ENGINES[engine]):
        if gradients:
            found |= {f"gradient of {name}": g for name, g in ms.value_and_grad(loss, engine)(arrays)[1].items()}
        else:
            loss(arrays)
        found["prediction"] = output(net, x, training=False)
    return {name: ms.to_numpy(array) for name, array in found.items()}


def agreement(module: ms.Module, batches: Sequence[Sequence[int]], whole_net: bool = False) -> str:
    """In a deep net, float32's rounding moves points across kinks, so its gradients are compared in float64 only."""
    worst = dict.fromkeys(LIMITS, 0.0)
    for sizes in batches:
        rng = np.random.default_rng(0)
        clouds = [rng.standard_normal((n, CHANNELS - 1)) for n in sizes]
        for cloud in clouds:
            cloud[:, 0] = cloud[:, 0].clip(0)  # Ties, as after ReLU.
        x = ms.Sets.of(clouds, shared=rng.standard_normal((len(sizes), 1)))
        for (dtype, limit), engine in product(LIMITS.items(), ("explicit", "textbook")):
            gradients = dtype == "float64" or not whole_net
            expected, found = (results(module, x.astype(dtype), b, engine, gradients) for b in ("numpy", "cupy"))
            floor = max(abs(array).max() for array in expected.values()) / 100  # Some gradients are zero in theory.
            for name, array in expected.items():
                error = abs(found[name] - array).max() / max(abs(array).max(), floor)
                if not error <= limit or found[name].dtype != array.dtype:
                    raise AssertionError(f"{engine}, {dtype}: the {name} ({found[name].dtype}) differs by {error:.1e}")
                worst[dtype] = max(worst[dtype], error)
    return ", ".join(f"{error:.0e} in {dtype}" for dtype, error in worst.items())


def training(points: int, **settings: Any) -> str:
    """Learn rods, discs and cubes of mixed sizes on the GPU, and then use the model on the CPU."""
    rng, extents = np.random.default_rng(0), np.array([[0.1, 0.1, 1], [1, 1, 0.1], [1, 1, 1]])
    labels = np.arange(120) % 3
    clouds = [rng.uniform(-1, 1, (rng.integers(points // 2, points), 3)) * extents[label] for label in labels]
    model = ms.SetClassifier(backend="cupy", kernel="none", normalize="shape", augment="auto,rotate,scale", **settings)
    accuracy = model.fit(clouds[:90], labels[:90]).score(clouds[90:], labels[90:])
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.safetensors"))
        on_cpu = ms.load(Path(folder, "model.safetensors"))
    error = abs(on_cpu.predict_proba(clouds[90:]) - model.predict_proba(clouds[90:])).max()
    report = f"accuracy {accuracy:.2f}; on the CPU its probabilities differ by {error:.0e}"
    if not (accuracy >= 0.9 and error <= LIMITS["float32"]):
        raise AssertionError(report)
    return report


def speed(case: Case, seconds: float, device: str = "cuda") -> str:
    """Whole training steps, in turns."""
    from benchmarks.speed.peers import Peer, check_agreement

    def finished(run: Callable[[], object]) -> None:
        run()
        backend_named("cupy").cuda.runtime.deviceSynchronize()  # It waits for PyTorch's work too.

    check_agreement(case, device)
    work = Work(case)
    runners = {"minstats": work.runner(backend="cupy")}
    runners |= {f"{form} PyTorch": Peer(work, form, device=device) for form in ("plain", "shared")}
    times = interleaved({name: partial(finished, run) for name, run in runners.items()}, seconds)
    medians = {name: summary(each)["ms"] for name, each in times.items()}
    ratio = medians["plain PyTorch"] / medians["minstats"]
    figures = ", ".join(f"{name} {median:.1f} ms" for name, median in medians.items())
    return f"{figures}; {ratio:.2f} times as fast as plain PyTorch"


def checks() -> Iterator[Check]:
    rng, batches = np.random.default_rng(0), list(BATCHES.values())
    yield from ((name, partial(agreement, module, batches)) for name, module in ops(rng).items())
    yield from ((name, partial(agreement, net, batches, whole_net=True)) for name, net in nets(rng).items())
    yield "training", partial(training, 256, epochs=5)
    if find_spec("torch") is None or not import_module("torch").cuda.is_available():
        print("skipped the timing, which needs a CUDA build of PyTorch. On Linux: make gpu-check CUDA=cuda13")
        return
    for case in (STEP, replace(STEP, kind="mixed")):
        yield case.name, partial(speed, case, seconds=3)


def main() -> int:
    """One failure does not stop the rest: time on a GPU may be hard to come by."""
    try:
        cupy = backend_named("cupy")
    except ms.MinstatsError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())["name"].decode()
    started, failures = time.perf_counter(), 0
    for name, check in checks():
        try:
            print(f"ok      {name}: {check()}", flush=True)
        except Exception as error:
            failures += 1
            print(f"FAILED  {name}: {type(error).__name__}: {error}", flush=True)
    print(*(f"{key}: {value}" for key, value in {"GPU": card, "CuPy": cupy.__version__, **machine()}.items()), sep="\n")
    print(f"{failures} failed, in {time.perf_counter() - started:.0f} s")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
