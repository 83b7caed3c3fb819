"""A score says so if any of its sets was trained on."""

import warnings
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minstats as ms
from tests.laws.labelled_sets import CHOSEN, TINY, Study, examples, for_each_task, pipelines, studies

pytestmark = [pytest.mark.usefixtures("quick_fits"), pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")]


@contextmanager
def warns_of_copies(count):
    """Exactly if there are any, a warning gives their number."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    counts = [str(each.message).split()[0] for each in caught if "identical to training" in str(each.message)]
    assert counts == ([str(count)] if count else [])


def trained_part(study, model):
    return study.take(np.delete(np.arange(len(study)), model.held_out_))


def some_of(study):
    """None of its sets, all of them, or any others."""
    places = range(len(study))
    return (st.sampled_from([[], places]) | st.sets(st.sampled_from(places)).map(sorted)).map(study.take)


@for_each_task
@examples(3)
@given(data=st.data(), settings=pipelines())
def test_a_score_counts_its_sets_that_were_trained_on(estimator, data, settings, tmp_path_factory):
    study, path = data.draw(studies(estimator)), tmp_path_factory.mktemp("model") / "m"
    study.fit(estimator(holdout=0.3, **settings)).save(path)
    model = ms.load(path)
    trained, held = trained_part(study, model), study.take(model.held_out_)
    for copies in (data.draw(some_of(trained)), trained):
        scored = held + copies
        with warns_of_copies(len(copies)):
            model.score(scored.clouds, scored.labels)
        with warns_of_copies(len(copies)):
            assert model.evaluate(scored.clouds, scored.labels)["identical_to_training"] == len(copies)


@for_each_task
@pytest.mark.parametrize("split", ["holdout", "folds", "validation"])
@examples(2)
@given(data=st.data())
def test_a_warm_start_counts_the_earlier_training_too(estimator, split, data):
    earlier, more = data.draw(studies(estimator)), data.draw(studies(estimator))
    more = Study([cloud + 1 for cloud in more.clouds], more.labels)  # Even if both were drawn alike, they now differ.
    model = earlier.fit(estimator(holdout=0, **TINY | CHOSEN)).set_params(warm_start=True)
    again = data.draw(some_of(earlier))
    if split == "validation":
        validation = again + more.take([0, 1, 2])
        with warns_of_copies(len(again)):
            more.take(range(3, len(more))).fit(model, validation=(validation.clouds, validation.labels))
        assert model.validation_metrics_["identical_to_training"] == len(again)
        return
    with warns_of_copies(0):
        (earlier + more).fit(model.set_params(**{"folds": 2} if split == "folds" else {"holdout": 0.3}))
    assert min(row["index"] for row in model.validation_sets_) >= len(earlier)
    assert model.validation_metrics_["identical_to_training"] == 0


def test_a_scene_whose_tiles_were_trained_on_is_counted():
    scenes = np.random.default_rng(0).uniform(0, [40, 40, 1], (2, 6000, 3))
    labels = (scenes[..., 2] > 0.5).astype(int)
    model = ms.SetSegmenter(tile=10, **TINY | CHOSEN | {"kind": "scenes"}).fit(scenes[:1], labels[:1], channels="xyz")
    assert len(model.fingerprints_) > 4
    with warns_of_copies(1):
        assert model.evaluate(scenes, labels)["identical_to_training"] == 1
