"""`ms.train` and a loop of one's own: what they refuse, freezing a layer, and resuming."""

import pickle

import numpy as np
import pytest

import minstats as ms
from minstats import transforms as T
from minstats.core.gradients import ENGINES

CLOUDS = np.random.default_rng(0).normal(size=(8, 12, 3))
LABELS = np.arange(8) % 2
STEPS = 16  # In an epoch.


def new_batches(**options):
    pipeline = T.Compose([T.Neighbourhoods(3, invariant=True), T.Standardize()]).fit(CLOUDS)
    return ms.Batches(CLOUDS, LABELS, pipeline, augment=[T.Jitter()], points=8, **options)


def new_net(seed=0):
    rng = np.random.default_rng(seed)
    body = ms.Sequential(ms.Linear(4, 4, rng=rng), ms.BatchNorm(4), ms.ReLU())
    return ms.Sequential(ms.Linear(7, 4, rng=rng), body, ms.Pool("max"), ms.Dropout(0.1), ms.Linear(4, 2, rng=rng))


def copy_of_state(net):
    return {name: array.copy() for name, array in net.state().items()}


@pytest.mark.parametrize(
    "other",
    [lambda net: net.astype("float32"), lambda net: net.to("numpy"), lambda net: net.layers[0], lambda _: new_net()],
)
def test_the_optimizer_of_another_net_is_refused(other):
    net = new_net()
    with pytest.raises(ms.MinstatsError, match="made for another net"):
        ms.train(net, ms.cross_entropy, new_batches(), ms.Adam(other(net)), epochs=1)


@pytest.mark.parametrize("schedule", [ms.warmup_cosine(0.1, 2), ms.warmup_cosine(0.1, STEPS), lambda step: step < 5])
def test_a_schedule_that_ends_before_the_last_epoch_is_refused_at_once(schedule):
    net = new_net()
    with pytest.raises(ms.MinstatsError, match=f"schedule ends.*{2 * STEPS} steps"):
        ms.train(net, ms.cross_entropy, new_batches(), ms.Adam(net, schedule), epochs=2)
    np.testing.assert_equal(net.state(), new_net().state())


def test_going_on_after_the_schedule_needs_a_longer_one():
    net, batches = new_net(), new_batches()
    optimizer = ms.Adam(net, ms.warmup_cosine(0.1, STEPS))
    history = ms.train(net, ms.cross_entropy, batches, optimizer, epochs=1)
    assert len(ms.train(net, ms.cross_entropy, batches, optimizer, epochs=1, history=history)) == 1
    for options in ({"epochs": 2, "history": history}, {"epochs": 1}):
        with pytest.raises(ms.MinstatsError, match=f"ends after step {STEPS},"):
            ms.train(net, ms.cross_entropy, batches, optimizer, **options)
    optimizer.lr = ms.warmup_cosine(0.1, 2 * STEPS)
    assert len(ms.train(net, ms.cross_entropy, batches, optimizer, epochs=2, history=history)) == 2


@pytest.mark.parametrize("lr", [0, ms.warmup_cosine(0, 1), ms.warmup_cosine(0.1, 1, final=0.01), lambda step: step % 2])
def test_a_rate_that_has_not_ended_is_taken(lr):
    net = new_net()
    assert len(ms.train(net, ms.cross_entropy, new_batches(), ms.Adam(net, lr), epochs=2)) == 2


@pytest.mark.parametrize(("epochs", "done"), [(0, 0), (1.5, 0), (2, 3)])
def test_epochs_that_would_train_nothing_are_refused(epochs, done):
    net = new_net()
    with pytest.raises(ms.MinstatsError, match="epochs"):
        ms.train(net, ms.cross_entropy, new_batches(), ms.Adam(net), epochs=epochs, history=[{}] * done)


@pytest.mark.parametrize(
    "loss",
    [lambda z, y: ((z * 1e30 - ms.untraced(z) * 1e30) * 1e30).sum(), lambda z, y: z.sum() + np.inf],
    ids=["the gradient alone", "the loss alone"],
)
def test_what_is_not_finite_stops_the_loop_and_never_reaches_the_weights(loss):
    net = new_net()
    with pytest.raises(ms.MinstatsError, match="stopped being finite"):
        ms.train(net, loss, new_batches(), ms.Adam(net), epochs=1)
    assert all(np.isfinite(array).all() for array in net.state().values())


def test_the_loss_may_return_more_than_its_number():
    def history_with(loss):
        net = new_net()
        return ms.train(net, loss, new_batches(), ms.Adam(net), epochs=1)

    assert (
        history_with(lambda z, y: (ms.cross_entropy(z, y), z))[0]["loss"] == history_with(ms.cross_entropy)[0]["loss"]
    )


class Frozen(ms.Module):
    buffers = ("layer",)

    def __init__(self, layer):
        self.layer = layer

    def forward(self, x):
        return self.layer(x, training=False)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_frozen_layer_keeps_its_weights_and_averages_while_those_around_it_learn(engine):
    net = new_net()
    net.layers[1] = Frozen(net.layers[1])
    before = copy_of_state(net)
    ms.train(net, ms.cross_entropy, new_batches(), ms.Muon(net), epochs=1, engine=engine)
    unchanged = {name for name, array in net.state().items() if np.array_equal(array, before[name])}
    assert unchanged == {name for name in before if name.startswith("layers.1.")}
    assert "layers.1.layer.layers.1.variance" in unchanged


def run_epoch(net, optimizer, batches, epoch, engine):
    rng = np.random.default_rng(epoch)
    gradient = ms.value_and_grad(lambda net, x, y: ms.cross_entropy(net(x, training=True, rng=rng), y), engine)
    for x, y in batches.epoch(epoch):
        optimizer.step(gradient(net, x, y)[1])


@pytest.mark.parametrize(("optimizer_of", "engine"), list(zip([ms.Muon, ms.Adam, ms.SGD], ENGINES, strict=True)))
def test_a_loop_of_ones_own_resumes_exactly_from_a_weights_file_or_a_pickle(optimizer_of, engine, tmp_path):
    def new_run(seed):
        net = new_net(seed)
        return net, optimizer_of(net, ms.warmup_cosine(0.05, 2 * STEPS, warmup=3)), new_batches()

    net, optimizer, _ = whole = new_run(0)
    run_epoch(*whole, 1, engine)
    ms.save_weights(net, tmp_path / "run", optimizer=optimizer)
    from_pickle = *pickle.loads(pickle.dumps((net, optimizer))), new_batches()
    from_file = new_run(1)
    ms.load_weights(from_file[0], tmp_path / "run", optimizer=from_file[1])
    for run in (whole, from_file, from_pickle):
        run_epoch(*run, 2, engine)
        np.testing.assert_equal(run[0].state(), net.state())
