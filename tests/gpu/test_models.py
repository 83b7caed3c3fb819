"""The estimators and the commands with backend="cupy"."""

import json
import sys

import numpy as np
import pytest

import minstats as ms
from minstats.cli import main
from minstats.core.optimizers import Optimizer
from minstats.estimators.model import LargeClouds
from minstats.estimators.tasks.segmentation import POINT_NETS
from minstats.estimators.tasks.task import SET_NETS
from minstats.fast import gpu
from minstats.training import batches
from tests.gpu.stand_in import counts

QUICK = {"epochs": 1, "width": 4, "normalize": "shape", "dtype": "float64"}
MODELS = [
    *((ms.SetClassifier, net) for net in SET_NETS),
    *((ms.SetSegmenter, net) for net in POINT_NETS),
    (ms.SetRegressor, "small"),
]


@pytest.fixture(autouse=True)
def short_epochs(monkeypatch):
    monkeypatch.setattr(batches, "FEWEST_STEPS", 2)


def data_for(estimator):
    rng, kinds = np.random.default_rng(0), np.arange(12) % 2
    clouds = [rng.uniform(-1, 1, (20 + 3 * i, 3)) * [1, 1, 1 + 3 * kind] for i, kind in enumerate(kinds)]
    return clouds, [(cloud[:, 2] > 0).astype(int) for cloud in clouds] if estimator is ms.SetSegmenter else kinds


def outputs(model, clouds):
    return np.vstack(getattr(model, "predict_proba", model.predict)(clouds))


@pytest.mark.parametrize(("estimator", "net"), MODELS)
def test_a_model_trains_as_on_numpy_and_moves_between_backends(cupy, tmp_path, estimator, net):
    clouds, labels = data_for(estimator)
    on_cpu = estimator(net, **QUICK).fit(clouds, labels)
    assert not counts
    on_gpu = estimator(net, backend="cupy", **QUICK).fit(clouds, labels)
    assert counts["launches"]
    assert on_gpu.evaluate(clouds, labels)["loss"] == pytest.approx(on_cpu.evaluate(clouds, labels)["loss"], rel=1e-6)

    expected = outputs(on_cpu, clouds)
    for model, backend in ((on_gpu, "numpy"), (on_cpu, "cupy")):
        model.save(tmp_path / backend)
        counts.clear()
        np.testing.assert_allclose(outputs(ms.load(tmp_path / backend, backend=backend), clouds), expected, atol=1e-6)
        assert bool(counts) == (backend == "cupy")


def test_the_textbook_engine_trains_on_the_device_with_no_kernel_of_ours(cupy, monkeypatch):
    clouds, labels = data_for(ms.SetClassifier)
    expected = outputs(ms.SetClassifier(**QUICK).fit(clouds, labels), clouds)
    monkeypatch.setattr(gpu, "launch", None)
    model = ms.SetClassifier(backend="cupy", engine="textbook", **QUICK).fit(clouds, labels)
    np.testing.assert_allclose(outputs(model, clouds), expected, atol=1e-6)


def test_clouds_may_already_be_on_the_device_and_be_labelled_in_pieces(cupy):
    clouds, labels = data_for(ms.SetSegmenter)
    model = ms.SetSegmenter(backend="cupy", **QUICK).fit([cupy.asarray(cloud) for cloud in clouds], labels)
    model.large_clouds_ = LargeClouds(piece=16)
    found = model.evaluate(clouds[-2:], labels[-2:], points=10)["loss"]
    assert found == pytest.approx(
        model.set_params(backend="numpy").evaluate(clouds[-2:], labels[-2:], points=10)["loss"]
    )


def test_labels_targets_categories_and_groups_may_be_on_the_device(cupy):
    clouds, kinds = data_for(ms.SetClassifier)
    parts = [np.where(y * (np.arange(len(y)) % 3), 1, np.arange(len(y)) % 2 - 1) for y in data_for(ms.SetSegmenter)[1]]
    for estimator, labels in ((ms.SetClassifier, kinds), (ms.SetRegressor, kinds / 3), (ms.SetSegmenter, parts)):
        extras = {"categories": kinds, "groups": np.arange(12) // 2}
        expected = estimator(**QUICK).fit(clouds, labels, **extras).evaluate(clouds, labels, categories=kinds)
        moved = [cupy.asarray(y) for y in labels] if estimator is ms.SetSegmenter else cupy.asarray(labels)
        model = estimator(backend="cupy", **QUICK).fit(clouds, moved, **{k: cupy.asarray(v) for k, v in extras.items()})
        found = model.evaluate(clouds, moved, categories=cupy.asarray(kinds))
        assert found["loss"] == pytest.approx(expected["loss"], rel=1e-6)


@pytest.mark.parametrize(("first", "second"), [("cupy", "cupy"), ("cupy", "numpy"), ("numpy", "cupy")])
def test_an_interrupted_run_resumes_on_either_backend(cupy, monkeypatch, tmp_path, first, second):
    (clouds, labels), settings, file = data_for(ms.SetClassifier), QUICK | {"epochs": 2}, tmp_path / "checkpoint"
    step, taken = Optimizer.step, []

    def fail_once_in_the_second_epoch(optimizer, gradients):
        taken.append(optimizer.steps)
        if taken == [0, 1, 2]:
            raise KeyboardInterrupt
        step(optimizer, gradients)

    whole = ms.SetClassifier(**settings).fit(clouds, labels)
    monkeypatch.setattr(Optimizer, "step", fail_once_in_the_second_epoch)
    with pytest.raises(KeyboardInterrupt):
        ms.SetClassifier(backend=first, **settings).fit(clouds, labels, checkpoint=file)
    resumed = ms.SetClassifier(backend=second, **settings).fit(clouds, labels, checkpoint=file, resume=True)
    assert taken == [0, 1, 2, 2, 3]
    np.testing.assert_allclose(outputs(resumed, clouds), outputs(whole, clouds), atol=1e-6)


@pytest.fixture
def scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINSTATS_CACHE", str(tmp_path / "cache"))
    for i, (cloud, label) in enumerate(zip(*data_for(ms.SetClassifier), strict=True)):
        folder = tmp_path / "scans" / ["cube", "rod"][label] / ("train" if i < 8 else "test")
        folder.mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / f"{i}.xyz", cloud)


def test_the_commands_use_the_backend(cupy, scans, capsys):
    def run(command, backend):
        counts.clear()
        assert main([*command.split(), "--backend", backend]) == 0
        assert bool(counts["launches"]) == (backend == "cupy")
        return capsys.readouterr().out

    run("train scans --out run --epochs 1 --width 4 --normalize shape", "cupy")
    for command, key in (("evaluate {} scans --json", "loss"), ("predict {} scans/rod/test/9.xyz --json", "label")):
        found, expected = (json.loads(run(command.format("run/model.safetensors"), b))[key] for b in ("cupy", "numpy"))
        assert found == (pytest.approx(expected, rel=1e-4) if key == "loss" else expected)


@pytest.mark.parametrize(("missing", "message"), [("cupy", "needs CuPy.*cuda12"), ("card", "needs an NVIDIA GPU")])
def test_there_is_no_silent_fall_back_to_the_cpu(cupy, monkeypatch, scans, capsys, missing, message):
    if missing == "cupy":
        monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(cupy, "is_available", lambda: False)
    with pytest.raises(ms.MinstatsError, match=message) as refusal:
        ms.SetClassifier(backend="cupy").fit(*data_for(ms.SetClassifier))
    with pytest.raises(ms.MinstatsError, match=message):
        ms.BatchNorm(3).to("cupy")
    assert main(["train", "scans", "--backend", "cupy"]) != 0
    assert f"error: {refusal.value}" in capsys.readouterr().err


def test_what_needs_autograd_is_refused(cupy):
    clouds, labels = data_for(ms.SetClassifier)
    x = ms.Sets.of(clouds).to("cupy")
    with pytest.raises(ms.MinstatsError, match="autograd cannot trace CuPy"):
        ms.SetClassifier(backend="cupy", engine="autograd").fit(clouds, labels)
    with pytest.raises(ms.MinstatsError, match="autograd cannot trace CuPy"):
        ms.value_and_grad(lambda x: ms.statistics(x).sum(), "autograd")(x)
    with pytest.raises(ms.MinstatsError, match="an explicit form"):
        ms.value_and_grad(lambda x: ms.statistics(x, lambda points: (points * points).sum(axis=0)).sum())(x)


def test_a_users_statistic_with_an_explicit_form_trains(cupy):
    energy = ms.Statistic(lambda x: (x * x).sum(axis=0), "energy")
    energy.explicit(lambda x: (energy.definition(x), lambda upstream: 2 * x * upstream))
    x = ms.Sets.of(data_for(ms.SetClassifier)[0])
    gradient = ms.value_and_grad(lambda x: ms.statistics(x, [energy, "median"]).sum())
    np.testing.assert_allclose(gradient(x.to("cupy"))[1].points.get(), gradient(x)[1].points, rtol=1e-12)


def test_a_net_and_its_input_must_share_a_backend(cupy):
    with pytest.raises(ms.MinstatsError, match="different backends"):
        ms.BatchNorm(3).to("cupy")(ms.Sets.of([np.ones((2, 3))]))
