"""The number of processes and of threads changes no result, and nothing that happens in one is lost."""

import os
import subprocess
import sys
import time
import warnings

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import minstats as ms
from minstats import transforms as T
from minstats.data.messages import Message
from minstats.estimators.fitting.side_by_side import side_by_side
from minstats.training import batches
from minstats.transforms import compose

TINY = {"epochs": 1, "width": 4, "kind": "shapes", "normalize": "shape", "rare_points": "sample", "points": 32}
LABELS = np.arange(18) % 2
CLOUDS = [np.random.default_rng(i).normal(0, [1, 1, 1 + label], (64, 3)) for i, label in enumerate(LABELS)]


def results(model):
    curves = [{name: value for name, value in entry.items() if name != "seconds"} for entry in model.history_]
    return model.predict_proba(CLOUDS, warn=False).tolist(), model.validation_sets_, curves


def own_code():
    """None of it can be imported by name."""

    class Doubled(T.Transform):
        def apply(self, x, rng=None):
            return x.with_channels(x.spatial, 2 * x.xyz)

    class Net(ms.Module):
        def __init__(self, channels, outputs, rng):
            self.pool, self.head = ms.Pool(lambda x: (x * x).mean(axis=0)), ms.Linear(channels, outputs, rng=rng)

        def forward(self, x, training, rng):
            return self.head(self.pool(x))

    return {
        "net": lambda channels, outputs, rng: Net(channels, outputs, rng),
        "augment": [lambda cloud, rng: cloud * rng.uniform(0.9, 1.1)],
        "pipeline": [Doubled(), T.Standardize()],
        "epochs": 1,
    }


@pytest.mark.parametrize("settings", [TINY | {"orientation": "keep"}, own_code()], ids=["built in", "own code"])
def test_the_number_of_processes_changes_no_result(settings):
    alone, shared = (ms.SetClassifier(**settings, folds=3, n_jobs=n).fit(CLOUDS, LABELS) for n in (None, 2))
    assert results(alone) == results(shared)


def test_the_number_of_threads_changes_no_result(monkeypatch):
    monkeypatch.setattr(batches, "VIEW_POINTS", 200)
    monkeypatch.setattr(compose, "chunks", lambda sizes, *_: np.array_split(np.arange(len(sizes)), min(len(sizes), 3)))
    found = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            found.append(results(ms.SetClassifier(**TINY, orientation="axes", holdout=0.3).fit(CLOUDS, LABELS)))
    assert found[0] == found[1]


def test_n_jobs_is_not_saved_and_does_not_hinder_resuming(tmp_path):
    settings = TINY | {"orientation": "keep", "holdout": 0.3}
    first = ms.SetClassifier(**settings, n_jobs=2).fit(CLOUDS, LABELS, checkpoint=tmp_path / "checkpoint")
    resumed = ms.SetClassifier(**settings).fit(CLOUDS, LABELS, checkpoint=tmp_path / "checkpoint", resume=True)
    assert results(first) == results(resumed)
    first.save(tmp_path / "model")
    assert ms.load(tmp_path / "model").n_jobs is None


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_a_bad_n_jobs_is_refused(n_jobs):
    with pytest.raises(ms.MinstatsError, match="n_jobs must be"):
        ms.SetClassifier(n_jobs=n_jobs).fit(CLOUDS, LABELS)


def test_the_jobs_are_dealt_out_and_their_results_keep_their_order():
    found = side_by_side([lambda i=i: (i, os.getpid()) for i in range(5)], 2)
    assert [(i, process == os.getpid()) for i, process in found] == [(i, i % 2 == 0) for i in range(5)]


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_a_warning_of_another_worker_arrives_once(backend):
    with joblib.parallel_config(backend), pytest.warns(ms.MinstatsWarning, match="from afar") as caught:
        side_by_side([int, lambda: warnings.warn("from afar", ms.MinstatsWarning, stacklevel=1)], 2)
    assert len(caught) == 1


def test_an_error_of_another_process_arrives_as_it_is():
    def fail():
        raise ms.MinstatsError(Message("too few sets", "`folds` sets their number"))

    with pytest.raises(ms.MinstatsError, match="too few sets") as caught:
        side_by_side([int, fail], 2)
    assert caught.value.args[0].hint == "`folds` sets their number"


@pytest.mark.filterwarnings("error")
def test_an_error_here_does_not_wait_for_the_other_processes():
    started = time.perf_counter()
    with pytest.raises(ZeroDivisionError):
        side_by_side([lambda: 1 / 0, lambda: time.sleep(100)], 2)
    assert time.perf_counter() - started < 60


def test_the_workers_end_when_their_parent_is_killed():
    script = "import time; from minstats.estimators.fitting.side_by_side import side_by_side\n"
    script += "side_by_side([lambda: time.sleep(100), lambda: (print(flush=True), time.sleep(100))], 2)"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        assert parent.stdout.readline() == os.linesep.encode()
        parent.kill()
        parent.communicate(timeout=60)  # The pipe stays open as long as any worker lives.
