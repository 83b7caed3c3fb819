import json
import struct

import numpy as np
import pytest
import safetensors.numpy

import minstats as ms

X = ms.Sets.of(np.random.default_rng(0).normal(size=(4, 9, 3)))


class Shuffled(ms.Module):
    buffers = ("steps",)

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.weight, self.order, self.steps = rng.normal(size=(4, 3)).T, rng.permutation(4), seed
        self.gain = np.array(rng.normal())


def classifier(seed, width=4):
    return ms.small_classifier(3, 2, rng=np.random.default_rng(seed), width=width)


def test_a_loaded_net_predicts_as_the_saved_one_and_trains_on(tmp_path):
    saved, fresh, path = classifier(0), classifier(1), tmp_path / "runs" / "net.safetensors"
    saved(X, training=True, rng=np.random.default_rng(0))  # It moves BatchNorm's averages.
    own = fresh.state()
    ms.save_weights(saved, path)
    assert ms.load_weights(fresh, str(path)) is fresh
    np.testing.assert_array_equal(fresh(X), saved(X))
    np.testing.assert_equal(safetensors.numpy.load_file(path), saved.state())
    assert all(array is own[name] for name, array in fresh.state().items())


def test_transposed_arrays_indices_and_numbers_are_kept(tmp_path):
    ms.save_weights(Shuffled(1), tmp_path / "net")
    loaded = ms.load_weights(Shuffled(2), tmp_path / "net")
    np.testing.assert_equal(vars(loaded), vars(Shuffled(1)))
    assert type(loaded.steps) is int


def test_the_net_keeps_its_dtype(tmp_path):
    ms.save_weights(classifier(0).astype("float64"), tmp_path / "net")
    loaded = ms.load_weights(classifier(1), tmp_path / "net")
    assert {array.dtype.name for array in loaded.state().values()} == {"float32"}
    np.testing.assert_equal(loaded.state(), classifier(0).state())


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: ms.save_weights(classifier(0, width=6), path), r"is shaped \(3,\) there, and shaped \(2,\) in"),
        (lambda path: safetensors.numpy.save_file(classifier(0).parameters(), path), "mean is missing there"),
        (lambda path: path.write_text("weights"), "cannot be read"),
        (lambda path: path.mkdir(), "cannot be read"),
        (lambda path: None, "cannot be read"),
    ],
)
def test_a_wrong_file_is_refused_and_changes_nothing(write, message, tmp_path):
    net = classifier(1)
    write(tmp_path / "net")
    with pytest.raises(ms.MinstatsError, match=message):
        ms.load_weights(net, tmp_path / "net")
    np.testing.assert_equal(net.state(), classifier(1).state())


def test_swapped_arguments_are_refused(tmp_path):
    with pytest.raises(ms.MinstatsError, match=r"minstats\.Module"):
        ms.save_weights(tmp_path / "net", classifier(0))


@pytest.mark.parametrize(("dtype", "size"), [("F8_E4M3", 1), ("F8_E5M2", 1), ("F8_E8M0", 1), ("BF16", 2), ("C64", 8)])
def test_a_type_that_the_net_cannot_hold_is_refused(dtype, size, tmp_path):
    header = json.dumps({"weight": {"dtype": dtype, "shape": [1, 1], "data_offsets": [0, size]}}).encode()
    (tmp_path / "net").write_bytes(struct.pack("<Q", len(header)) + header + bytes(size))
    with pytest.raises(ms.MinstatsError, match=r"cannot be read|complex64"):
        ms.load_weights(ms.Linear(1, 1, rng=np.random.default_rng(0), bias=False), tmp_path / "net")


def test_an_optimizer_is_loaded_only_on_request_and_only_into_its_own_kind(tmp_path):
    saved, fresh = classifier(0), classifier(1)
    ms.save_weights(saved, tmp_path / "net")
    ms.save_weights(saved, tmp_path / "both", optimizer=ms.Muon(saved))
    for name in ("net", "both"):
        with pytest.raises(ms.MinstatsError, match=r"does not fit the optimiser.*Adam/m is missing there"):
            ms.load_weights(fresh, tmp_path / name, optimizer=ms.Adam(fresh))
    np.testing.assert_equal(fresh.state(), classifier(1).state())
    np.testing.assert_equal(ms.load_weights(fresh, tmp_path / "both").state(), saved.state())
