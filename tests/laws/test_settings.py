"""Every setting takes effect or is refused: in any fit, beside a pipeline, in a warm start, and on resuming."""

import contextlib
import copy
import io
import shutil
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minstats as ms
from minstats import transforms as T
from tests.laws.labelled_sets import CHOSEN, TINY, behaviour, examples, for_each_task, studies

pytestmark = [pytest.mark.usefixtures("quick_fits"), pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")]


def own_pipeline(k):
    return [T.UnitSphere(), T.Neighbourhoods(k), T.Standardize(), T.Sample(24)]


def own_net(estimator, channels, outputs, rng, gain=1, **options):
    net = estimator.task.nets["small"](channels, outputs, rng=rng, **options)
    return net.map(lambda array: gain * array)


def other_values(estimator):
    """For each setting, some values that must give another model than those of `starting_settings`."""
    return {
        "net": [partial(own_net, estimator, gain=0.5)],
        "statistics": ["mean,max", "median"],
        "combine": ["sum"],
        "width": [6, 8],
        "epochs": [2, 3],
        "batch_size": [2, 5],
        "optimizer": ["muon", "sgd"],
        "lr": [0, 0.1],
        "weight_decay": [0, 1],
        "clip": [1e-6, 1e-3],
        "smoothing": [0.05, 0.3],
        "class_weight": [{0: 3}, {1: 0}],
        "warm_start": [True, False],
        "pipeline": [own_pipeline(6), [T.Standardize()]],
        "kind": ["table"],
        "normalize": ["shape+size", "none"],
        "orientation": ["axes", "upright"],
        "count": ["input", "total", "total+input"],
        "rare_points": ["keep", "whole"],
        "zeros": ["keep"],
        "log": ["none"],
        "neighbours": [3, "3,6"],
        "points": [12, 40],
        "kernel": ["none"],
        "augment": ["none", "stretch", ["rotate", T.Jitter(0.5)]],
        "up": ["x", "y"],
        "ignore_label": [0, [1]],
        "tile": [3.0, 5.0],
        "holdout": [0, 0.5],
        "folds": [2],
        "seed": [1, 2],
        "engine": ["autograd", "textbook"],
        "backend": ["cupy"],
        "dtype": ["float64"],
        "verbose": [True],
    }


def starting_settings(estimator, has_pipeline):
    """They have steps and functions with arguments, and they rotate clouds, so that the up axis matters."""
    settings = TINY | {"net": partial(own_net, estimator, gain=1), "augment": ["rotate", T.Jitter(0.1)]}
    settings |= {"kernel": "blend", "holdout": 0.3}
    return settings | ({"pipeline": own_pipeline(4)} if has_pipeline else CHOSEN)


def outcome(model, study, changes, **keywords):
    """What comes of fitting a copy of the model with these changes, or the message with which they are refused."""
    model = copy.copy(model).set_params(**changes)
    try:
        with contextlib.redirect_stderr(io.StringIO()) as printed:
            study.fit(model, **keywords)
    except ms.MinstatsError as error:
        return str(error)
    large = np.vstack(study.clouds[:6])  # Only a large cloud is labelled in tiles.
    return behaviour(model, [study.clouds[0], large]) | {"prints": bool(printed.getvalue())}


def changes_to(model, data):
    """A change to each of the estimator's settings in turn. One that `other_values` lacks is a KeyError."""
    for name, now in model.get_params().items():
        if name == "n_jobs":  # Its law is the opposite one, and is in tests/estimators/test_side_by_side.py.
            continue
        values = [value for value in other_values(type(model))[name] if value is not now]
        changes = {name: data.draw(st.sampled_from(values), label=name)}
        if name == "folds":
            changes["holdout"] = 0.1
        yield name, changes


def is_refusal_of(name, found):
    """The message must name the setting, or what that leaves missing: a GPU, or a table's coordinates."""
    cause = {"backend": "cupy", "kind": "coordinates"}.get(name, name)
    return isinstance(found, str) and (name in found or cause in found.lower())


@for_each_task
@pytest.mark.parametrize("situation", ["a new fit", "a pipeline", "a warm start"])
@examples(1)
@given(data=st.data())
def test_every_setting_takes_effect_or_is_refused(estimator, situation, data):
    model = data.draw(studies(estimator)).fit(estimator(**starting_settings(estimator, situation == "a pipeline")))
    model.set_params(warm_start=situation == "a warm start")
    study = data.draw(studies(estimator))
    unchanged = outcome(model, study, {})
    assert isinstance(unchanged, dict) and unchanged == outcome(model, study, {})

    ignored = []
    for name, changes in changes_to(model, data):
        found = outcome(model, study, changes)
        if not (is_refusal_of(name, found) or (isinstance(found, dict) and found != unchanged)):
            ignored.append((changes, found if isinstance(found, str) else "no effect"))
    assert not ignored


@for_each_task
@examples(1)
@given(data=st.data())
def test_a_resumed_run_is_what_its_settings_would_make_or_is_refused(estimator, data, tmp_path_factory):
    folder, study = tmp_path_factory.mktemp("run"), data.draw(studies(estimator))
    with_arguments = [("pipeline", {"pipeline": own_pipeline(6)}), ("augment", {"augment": ["rotate", T.Jitter(0.5)]})]
    for has_pipeline in (False, True):
        model = estimator(**starting_settings(estimator, has_pipeline))
        study.fit(copy.copy(model), checkpoint=folder / "first")
        for name, changes in [("", {}), *changes_to(model, data), *with_arguments]:
            found = outcome(model, study, changes, checkpoint=shutil.copy(folder / "first", folder / "c"), resume=True)
            assert (name and isinstance(found, str)) or found == outcome(model, study, changes), changes
