"""What training finds out about a label with no option set, and what the model then gets right."""

import numpy as np
import pytest

import minstats as ms
from minstats.data import make_shapes
from minstats.transforms import LogScale, Sample
from tests.estimators.samples import shapes

pytestmark = pytest.mark.filterwarnings("error")
SHORT = {"epochs": 4, "width": 16}
NO_TRAINING = {"epochs": 1, "width": 2}  # Where only the choices are tested.


def labelled(make, count, seed=0, classes=2):
    rng, labels = np.random.default_rng(seed), np.arange(count) % classes
    return [make(label, rng) for label in labels], labels


def bag(n, channels=4, telling=slice(None)):
    def make(label, rng):
        x = rng.normal(size=(n, channels))
        x[rng.integers(n), telling] += 8 * label
        return x

    return make


@pytest.mark.parametrize(
    ("make", "channels"),
    [(bag(100), None), (bag(3000), "abcd"), (bag(1500, 20, 7), [f"c{i}" for i in range(20)])],
    ids=["unnamed", "large", "one channel of twenty"],
)
def test_one_telling_point_is_found(make, channels):
    model = ms.SetClassifier(**SHORT).fit(*labelled(make, 60), channels=channels)
    assert (model.choices_.rare_points, model.augment_) == ("keep", ())
    assert model.score(*labelled(make, 40, 1)) >= 0.95


def test_a_telling_point_inside_a_hollow_cloud_is_in_every_sample():
    def make(label, rng):
        x = rng.normal(size=(2000, 3))
        return x / np.linalg.norm(x, axis=1, keepdims=True) * (np.arange(2000) >= label)[:, None]

    model = ms.SetClassifier(epochs=10).fit(*labelled(make, 60), channels="abc")
    assert model.score(*labelled(make, 40, 1)) >= 0.95


def test_a_telling_point_is_found_in_a_set_far_larger_than_any_in_training():
    model = ms.SetClassifier(**SHORT).fit(*labelled(bag(300), 60), channels="abcd")
    assert model.score(*labelled(bag(10_000), 10, 1)) == 1


def test_a_share_of_rare_points_is_right_at_any_size():
    def cells(n):
        def make(label, rng):
            x = rng.normal(size=(n, 4))
            x[: int(n * rng.uniform(*[(0.002, 0.008), (0.015, 0.03)][label]))] += 6
            return x

        return make

    model = ms.SetClassifier(**SHORT).fit(*labelled(cells(1000), 100), channels="abcd")
    assert model.score(*labelled(cells(20_000), 20, 1)) >= 0.95


def test_one_point_may_decide_the_labels_of_all_the_others():
    def data(n, count, seed):
        clouds, marked = labelled(bag(n, 3), count, seed)
        return clouds, [(x[:, 0] > 0) + 2 * mark for x, mark in zip(clouds, marked, strict=True)]

    model = ms.SetSegmenter(**SHORT).fit(*data(700, 40, 0), channels="abc")
    assert model.evaluate(*data(700, 10, 1))["accuracy"] > 0.95


def test_every_point_has_a_say_and_their_order_has_none():
    model = ms.SetClassifier(points=64, **SHORT).fit(
        *labelled(lambda y, rng: rng.normal(y, 1, (99, 2)), 20), channels="ab"
    )
    rng = np.random.default_rng(1)
    cloud = rng.normal(size=(150, 2))
    moved = np.tile(cloud, (150, 1, 1))
    moved[range(150), range(150), 1] += 0.5
    outputs = model.outputs([cloud, rng.permutation(cloud), *moved])
    np.testing.assert_allclose(outputs[1], outputs[0], atol=1e-6)
    assert (abs(outputs[2:] - outputs[0]).max(axis=1) > 1e-5).all()


@pytest.mark.parametrize(("n", "size"), [(5, 9), (10, 5), (11, 10), (1000, 7)])
def test_samples_have_the_training_size_and_between_them_every_point(n, size):
    pipeline = ms.transforms.Compose([Sample(size)]).fit([cloud := np.arange(n)[:, None]])
    samples = [each[:, 0] for x in pipeline.variants(pipeline.pack([cloud])) for each in x.clouds()]
    assert {len(set(sample)) for sample in samples} == {min(n, size)}
    assert set(np.concatenate(samples)) == set(range(n))


@pytest.mark.parametrize(("net", "constant"), [("small", 0), ("deepsets", 0), ("small", 5000)])
def test_a_total_is_right_at_every_size(net, constant):
    def events(count, low, high, seed):
        rng = np.random.default_rng(seed)
        clouds = [rng.uniform(0, rng.uniform(1, 2), (rng.integers(low, high), 2)) for _ in range(count)]
        return clouds, [constant + x[:, 0].sum() for x in clouds]

    model = ms.SetRegressor(net, **SHORT).fit(*events(100, 300, 1500, 0), channels=["energy", "width"])
    assert (model.choices_.count, model.augment_) == ("total", ())
    assert model.score(*events(30, 300, 1500, 1)) > 0.98
    assert model.score(*events(10, 5000, 20_000, 2)) > 0.95


def test_a_total_over_sets_of_one_size_is_given_all_their_points():
    clouds = np.random.default_rng(0).uniform(size=(100, 1500, 2))
    model = ms.SetRegressor(**NO_TRAINING).fit(clouds, clouds[..., 1].sum(axis=1), channels="ab")
    assert model.choices_.points >= 1500
    assert "number of points" in model.unfamiliar([np.vstack(clouds[:2])])[0]  # It might as well have been a mean.


def test_the_number_of_points_may_be_the_label():
    def make(label, rng):
        return rng.uniform(size=(rng.integers(20, 30) + 15 * label, 2))

    model = ms.SetClassifier(**SHORT).fit(*labelled(make, 40), channels="ab")
    assert model.choices_.count == "input"
    assert model.score(*labelled(make, 40, 1)) == 1
    assert "number of points" in model.unfamiliar([np.random.default_rng(0).uniform(size=(400, 2))])[0]


def test_a_shapes_label_does_not_follow_its_density_even_where_that_would_fit():
    def scanned(data, points_of_class):
        kinds = np.unique(data.labels, return_inverse=True)[1]
        return [x[: points_of_class[kind]] for x, kind in zip(data.clouds, kinds, strict=True)], data.labels

    sizes, fresh = np.arange(100, 260, 20), make_shapes(80, 256, seed=1)
    model = ms.SetClassifier(epochs=8, width=32).fit(*scanned(make_shapes(240, 256), sizes), channels="xyz")
    assert (model.choices_.count, model.augment_) == ("none", ("uneven", "resample", "clutter", "jitter"))
    assert model.score(*scanned(fresh, sizes[::-1])) >= model.score(*scanned(fresh, sizes)) - 0.05


def box(n, height, rng):
    return rng.uniform(0, 1, (n, 3)) * [1, 1, height]


def test_the_net_cannot_read_the_density_from_a_samples_extremes():
    def boxes(count, seed, denser):
        return labelled(
            lambda y, rng: box(rng.integers(80, 120) * (1 + 2 * (y == denser)), 1 + 0.3 * y, rng), count, seed
        )

    model = ms.SetClassifier(**SHORT).fit(*boxes(200, 0, denser=1), channels="xyz")
    assert model.score(*boxes(100, 1, denser=0)) > 0.9


@pytest.mark.parametrize("channels", ["xyz", None])
def test_a_number_for_a_shape_follows_neither_its_density_nor_its_place(channels):
    def boxes(count, seed, density):
        rng = np.random.default_rng(seed)
        heights = rng.uniform(1, 3, count)
        return [box(int(density * height), height, rng) for height in heights], heights

    model = ms.SetRegressor(**SHORT).fit(*boxes(150, 0, 100), channels=channels)
    clouds, heights = boxes(50, 1, 300)
    assert model.score([x - x.mean(axis=0) for x in clouds], heights) > 0.85


@pytest.mark.parametrize("channels", ["ab", None])
@pytest.mark.parametrize(
    "transform", [lambda x: x, lambda x: 1000 - x, lambda x: x - 1 / x], ids=["right", "left", "both"]
)
def test_a_heavy_tail_is_put_on_a_log_scale(channels, transform):
    def make(label, rng):
        return transform(np.exp(4 * rng.normal(size=(200, 2))) * [1 + 3 * label, 1])

    model = ms.SetClassifier(**SHORT).fit(*labelled(make, 100), channels=channels)
    assert model.score(*labelled(make, 60, 1)) >= 0.95


def test_ordinary_sparse_and_whole_number_channels_stay_as_they_are():
    def make(label, rng):
        return np.c_[rng.normal(label, 1, 99), rng.exponential(size=99), rng.poisson(0.1, 99), rng.random(99) < 0.01]

    model = ms.SetClassifier(**NO_TRAINING).fit(*labelled(make, 20), channels="abcd")
    assert model.pipeline_.find(LogScale).channels == []


@pytest.mark.parametrize("origin", [[500, 300, 20], [1, 0, 0]], ids=["survey", "scanner"])
@pytest.mark.parametrize("in_training", [False, True])
def test_any_share_of_missing_returns_changes_no_prediction(origin, in_training):
    def with_zeros(clouds, counts):
        return [np.vstack([x, np.zeros((n, 3))]) for x, n in zip(clouds, counts, strict=True)]

    (clouds, labels), (fresh, truth) = shapes(10, 0), shapes(5, 1)
    clouds, fresh = np.add(clouds, origin), np.add(fresh, origin)
    counts = np.random.default_rng(0).integers(2, 99, 30) * in_training
    model = ms.SetClassifier(**SHORT).fit(with_zeros(clouds, counts), labels, channels="xyz")
    assert model.score(fresh, truth) == 1
    for count in (2, 30, 64, 600):
        np.testing.assert_array_equal(model.outputs(with_zeros(fresh, [count] * 15)), model.outputs(fresh))


def test_zeros_that_tell_the_label_are_kept():
    def make(label, rng):
        return rng.normal(size=(100, 3)) * (np.arange(100) >= 20 + 20 * label)[:, None]

    model = ms.SetClassifier(width=16, epochs=10).fit(*labelled(make, 200))
    assert model.choices_.zeros == "keep"
    assert model.score(*labelled(make, 40, 1)) == 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("channels", ["xyz", None])
def test_a_place_on_a_map_is_no_feature(seed, channels):
    """Each kind stands on its own hill, so that its place would be the easiest way to tell it."""
    clouds, labels = shapes(12, seed)
    hills = np.unique(labels, return_inverse=True)[1][:, None] * [200, 0, 30] + [5e5, 5e6, 300]
    placed = clouds + (hills + np.random.default_rng(seed).normal(0, [20, 20, 1], (36, 3)))[:, None]
    model = ms.SetClassifier(**NO_TRAINING).fit(placed, labels, channels=channels)
    np.testing.assert_allclose(model.outputs(placed + np.array([90, 0, 30])), model.outputs(placed), atol=1e-4)


def test_a_map_is_not_used_even_where_nothing_else_tells_the_classes():
    clouds, labels = labelled(lambda label, rng: rng.normal([500 * label, 0, 0], 1, (40, 3)), 30)
    assert not ms.SetClassifier(**NO_TRAINING).fit(clouds, labels, channels="xyz").choices_.has_position


def test_repeat_scans_do_not_make_their_size_look_useful():
    rng, donors = np.random.default_rng(0), np.repeat(np.arange(12), 8)
    clouds = rng.normal(size=(96, 200, 3)) * (1.5 ** rng.permutation(12))[donors, None, None]
    model = ms.SetClassifier(**NO_TRAINING).fit(clouds, donors % 2, groups=donors)
    assert model.choices_.normalize == "shape"


def test_each_choice_is_printed_stored_and_can_be_overruled(tmp_path, capsys):
    asked = {"normalize": "shape+size", "count": "input", "rare_points": "keep", "zeros": "keep", "log": "none"}
    asked |= {"neighbours": (3, 9), "orientation": "upright", "kernel": "blend"}
    clouds, labels = shapes(4, 0)
    model = ms.SetClassifier(points=32, verbose=True, **asked, **NO_TRAINING).fit(clouds, labels)
    assert "count: input (the number of points matters)" in capsys.readouterr().err
    model.save(tmp_path / "m")
    loaded = ms.load(tmp_path / "m")
    assert loaded.choices_ == model.choices_ and vars(loaded.choices_).items() >= (asked | {"points": 32}).items()
    np.testing.assert_array_equal(loaded.outputs(clouds), model.outputs(clouds))
