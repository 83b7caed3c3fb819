import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import minstats as ms
from minstats.core.optimizers import Optimizer
from minstats.estimators.files import container, structure
from tests.estimators.samples import QUICK, shapes
from tests.storage import frozen, frozen_2, frozen_3


def folder_of(version):
    return Path(__file__).parent / f"format_{version}"


FORMAT_1 = folder_of(1)
PREDICTIONS = json.loads((FORMAT_1 / "predictions.json").read_text())
OWN = {"own-statistic": {"statistics": [frozen.spread]}, "own-net": {"net": frozen.own_net}}


def std(x):
    return ms.root(((x - x.mean(axis=0)) ** 2).mean(axis=0))


def mad(x):
    return ms.median(abs(x - ms.median(x)))


def tiny(channels, outputs, rng):
    return ms.Sequential(ms.StatsConv(channels, 16, "reduce", rng=rng), ms.Linear(16, outputs, rng=rng))


@pytest.mark.parametrize("task", ["classify", "regress", "segment"])
def test_format_1_opens_and_predicts_as_it_did(task):
    expected = json.loads((FORMAT_1 / "expected.json").read_text())
    model = ms.load(FORMAT_1 / f"{task}.safetensors")
    given = {"categories": ["a", "b"]} if task == "segment" else {}
    numbers = (model.predict if task == "regress" else model.predict_proba)(expected["clouds"], **given)
    np.testing.assert_allclose(numbers, expected[task]["numbers"], rtol=1e-4, atol=1e-5)
    if task != "regress":
        assert np.array(model.predict(expected["clouds"], **given)).tolist() == expected[task]["labels"]


@pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")
@pytest.mark.parametrize("name", [name for name in PREDICTIONS if not name.startswith("checkpoint")])
def test_every_net_of_format_1_predicts_as_it_did_and_can_be_saved_again(name, tmp_path):
    model = ms.load(FORMAT_1 / "every_net" / f"{name}.safetensors", **OWN.get(name, {}))
    found = frozen.predictions(model)
    np.testing.assert_allclose(found, PREDICTIONS[name], rtol=1e-4, atol=1e-5)
    model.save(tmp_path / "again")
    np.testing.assert_array_equal(frozen.predictions(ms.load(tmp_path / "again", **OWN.get(name, {}))), found)


@pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")
@pytest.mark.parametrize("name", ["adam", "sgd", *frozen_2.CHECKPOINTS])
def test_an_old_checkpoint_goes_on_from_its_weights_optimiser_and_choices(name, tmp_path, monkeypatch):
    folder = folder_of(2 if name in frozen_2.CHECKPOINTS else 1)
    old = shutil.copy(folder / f"checkpoint-{name}.safetensors", tmp_path)
    (_, record, tensors), first, step = container.read_container(old, "checkpoint"), {}, Optimizer.step

    def watched(optimizer, gradients):
        arrays = {f"net/{key}": p for key, p in optimizer.parameters.items()} | optimizer.state
        first.update(first or {"steps": optimizer.steps, "arrays": {key: a.copy() for key, a in arrays.items()}})
        step(optimizer, gradients)

    monkeypatch.setattr(Optimizer, "step", watched)
    if folder == FORMAT_1:  # It had to find out that size matters, which its net's shape shows.
        assert np.isfinite(frozen.resumed(name, old)).all()
    else:
        model = frozen_2.fit(name, epochs=2, checkpoint=old, resume=True)
        assert json.loads(json.dumps(vars(model.choices_))).items() >= record["choices"].items()
        assert model.history_[0] == record["history"][0] and model.held_out_ == record["held_out"]
        assert model.history_[1]["loss"] < 1.1 * model.history_[0]["loss"]
    assert first["steps"] == record["steps"] > 0
    for key, array in first["arrays"].items():
        np.testing.assert_array_equal(array, tensors[key], err_msg=key)


def test_a_checkpoint_of_format_1_with_other_data_says_what_is_read_differently_now(tmp_path):
    old = shutil.copy(FORMAT_1 / "checkpoint-adam.safetensors", tmp_path)
    with pytest.raises(ms.MinstatsError, match=r"other training data.*ignore_label=None"):
        ms.SetClassifier(epochs=2, width=2, dtype="float64").fit(*shapes(3, 0), checkpoint=old, resume=True)


def resumable(checkpoint):
    clouds = [np.arange(24.0).reshape(8, 3) * (i + 1) % 7 for i in range(6)]
    model = ms.SetClassifier(epochs=2, width=2, normalize="none", augment="none")
    return model.fit(clouds, [0, 1] * 3, checkpoint=checkpoint, resume=True)


@pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")
def test_a_generator_of_clouds_will_do_where_they_are_read_twice(tmp_path):
    old = shutil.copy(FORMAT_1 / "checkpoint.safetensors", tmp_path)
    clouds = [np.arange(24.0).reshape(8, 3) * (i + 1) % 7 for i in range(6)]
    labels = [0, 1] * 3
    model = ms.SetClassifier(epochs=2, width=2, normalize="none", augment="none")
    assert len(model.fit(iter(clouds), labels, checkpoint=old, resume=True).history_) == 2

    categories = ["a", "b", "c"] * 2
    features = model.fit_transform(iter(clouds), labels, categories=categories)
    np.testing.assert_array_equal(features, model.transform(clouds, categories=categories))
    assert model.unfamiliar(iter(clouds)) == model.unfamiliar(clouds)


def test_a_checkpoint_of_format_1_resumes(tmp_path):
    old = shutil.copy(FORMAT_1 / "checkpoint.safetensors", tmp_path)
    (first_epoch,) = container.read_container(old, "checkpoint")[1]["history"]
    history = resumable(old).history_
    assert history[0] == first_epoch
    assert history[1]["loss"] < history[0]["loss"]


def test_own_statistics_train_save_and_load(tmp_path):
    clouds, labels = shapes(5, 0, n=24, kinds=("ball", "ring"))
    model = ms.SetClassifier(statistics=[std, mad], **QUICK | {"epochs": 2}).fit(clouds, labels)
    assert model.score(*shapes(5, 1, n=24, kinds=("ball", "ring"))) == 1
    model.save(path := tmp_path / "m")
    np.testing.assert_array_equal(
        ms.load(path, statistics=[mad, std]).predict_proba(clouds), model.predict_proba(clouds)
    )
    with pytest.raises(ms.MinstatsError, match="needs your own statistic mad:"):
        ms.load(path, statistics=[std])
    with pytest.raises(ms.MinstatsError, match="not what it was when saved"):
        ms.load(path, statistics=[std, ms.Statistic(ms.median, "mad")])


def test_an_own_net_saves_and_loads(tmp_path):
    clouds, labels = shapes(3, 0)
    model = ms.SetClassifier(tiny, epochs=1, normalize="shape").fit(clouds, labels)
    model.save(path := tmp_path / "m")
    np.testing.assert_array_equal(ms.load(path, net=tiny).predict_proba(clouds), model.predict_proba(clouds))
    with pytest.raises(ms.MinstatsError, match="needs your own net tiny"):
        ms.load(path)
    with pytest.raises(ms.MinstatsError, match="weights do not fit"):
        ms.load(path, net=ms.deepsets)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "damaged or cut short"),
        (lambda data: b"", "damaged or cut short"),
        (lambda data: b"\xff" * 8 + data[8:], "damaged or cut short"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: data.replace(b"ring", b"rung"), "checksum"),
        (lambda data: data.replace(b'format\\": 1', b'format\\": 5'), "format version 5, newer"),
        (lambda data: safetensors.numpy.save({"w": np.zeros(1)}), "minstats did not write it"),
    ],
)
def test_a_damaged_file_is_named(damage, message, tmp_path):
    (tmp_path / "bad").write_bytes(damage((FORMAT_1 / "classify.safetensors").read_bytes()))
    with pytest.raises(ms.MinstatsError, match=f"bad: .*{message}"):
        ms.load(tmp_path / "bad")


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(container.LARGEST_FILE + 1)
    with pytest.raises(ms.MinstatsError, match="larger than the limit"):
        ms.load(tmp_path / "huge")


@pytest.mark.parametrize(
    "layer",
    [
        {"layer": "pathlib.Path"},
        {"layer": "BatchNorm", "channels": 10**12},
        {"layer": "UNet", "channels": 3, "outputs": 2, "levels": 40},
    ],
)
def test_a_file_builds_only_our_layers_and_none_larger_than_itself(layer, tmp_path):
    ms.load(FORMAT_1 / "classify.safetensors").save(tmp_path / "m")
    _, record, weights = container.read_container(tmp_path / "m", "model")
    container.write_container(tmp_path / "m", "model", record | {"net": layer}, weights)
    with pytest.raises(ms.MinstatsError, match="does not describe a model"):
        ms.load(tmp_path / "m")


def test_a_file_holds_constructor_arguments_and_no_attribute_of_a_layer():
    layer = ms.StatsConv(3, 7, rng=np.random.default_rng(0), statistics="max", activation="tanh", norm=True)
    layer.scratch = 1
    arguments = {"inputs": 3, "outputs": 7, "combine": "cat", "statistics": ["max"], "activation": "tanh"}
    arguments |= {"norm": True, "activate_points": True, "roots": False}
    assert structure.describe(layer) == {"layer": "StatsConv", **arguments}


ANSWERS = {version: json.loads((folder_of(version) / "answers.json").read_text()) for version in (2, 3)}


@pytest.mark.parametrize(("version", "name"), [(v, name) for v in ANSWERS for name in ANSWERS[v] if name != "command"])
def test_every_frozen_model_answers_as_it_did_and_can_be_saved_again(version, name, tmp_path):
    own = OWN.get(name.removeprefix("classify-"), {})
    model = ms.load(folder_of(version) / f"{name}.safetensors", **own)
    found = frozen_2.answers(name, model)
    for what, expected in ANSWERS[version][name].items():
        np.testing.assert_allclose(found[what], expected, rtol=1e-4, atol=1e-5, err_msg=what)
    model.save(tmp_path / "again")
    assert frozen_2.answers(name, ms.load(tmp_path / "again", **own)) == found


@pytest.mark.parametrize("name", frozen_3.MODELS)
def test_every_frozen_blend_answers_and_explains_as_it_did_and_can_be_saved_again(name, tmp_path):
    folder = folder_of(3) / "blends"
    model = ms.load(folder / f"{name}.safetensors")
    found = frozen_3.answers(name, model)
    assert found["weight"] > 0
    for what, expected in json.loads((folder / "answers.json").read_text())[name].items():
        np.testing.assert_allclose(found[what], expected, rtol=1e-4, atol=1e-5, err_msg=what)
    model.save(tmp_path / "again")
    assert frozen_3.answers(name, ms.load(tmp_path / "again")) == found


@pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")
@pytest.mark.parametrize("name", ["classify-auto", "regress-molecule"])
def test_a_frozen_checkpoint_of_format_3_resumes(name, tmp_path):
    old = shutil.copy(folder_of(3) / f"checkpoint-{name}.safetensors", tmp_path)
    (first,) = container.read_container(old, "checkpoint")[1]["history"]
    history = frozen_2.fit(name, epochs=2, checkpoint=old, resume=True).history_
    assert history[0] == first and history[1]["loss"] < first["loss"]


@pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")
def test_a_checkpoint_of_format_3_with_sets_of_weight_0_resumes_with_the_same_weights_only(tmp_path):
    old = shutil.copy(folder_of(3) / "checkpoint-weightless.safetensors", tmp_path)
    (first,) = container.read_container(old, "checkpoint")[1]["history"]
    with pytest.raises(ms.MinstatsError, match="other training data"):
        frozen_2.fit("classify-table", epochs=2, checkpoint=old, resume=True, sample_weight=np.arange(16) % 5)
    model = frozen_2.fit("classify-table", epochs=2, checkpoint=old, resume=True, sample_weight=np.arange(16) % 3)
    assert model.history_[0] == first and len(model.history_) == 2


@pytest.mark.parametrize("version", ANSWERS)
def test_a_frozen_run_of_the_command_reads_new_files_as_it_did(version, tmp_path, monkeypatch):
    monkeypatch.setenv("MINSTATS_CACHE", str(tmp_path / "cache"))
    found = frozen_2.command_answers(folder_of(version) / "command.safetensors", tmp_path / "new")
    expected = ANSWERS[version]["command"]
    assert found["predictions"] == [[label, pytest.approx(p, abs=2e-4)] for label, p in expected["predictions"]]
    assert found["loss"] == pytest.approx(expected["loss"], rel=1e-4)
