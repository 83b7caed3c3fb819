"""Noticing that clouds have another axis up than in training, and standing them upright.

A net that relies on how a cloud lies sees a lying cloud differently. So a linear probe can read the up axis from the
net's last features. It is a ridge regression, fitted on some training clouds and on turned copies of them.
"""

import math
from dataclasses import replace

import numpy as np

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.estimators.fitting.split import FOLDS, make_folds
from minstats.estimators.inputs.examples import Examples, fingerprints
from minstats.estimators.model import Model
from minstats.estimators.predicting.explanation import last_features
from minstats.estimators.predicting.familiarity import Familiarity, as_trained_on
from minstats.estimators.settings import Settings
from minstats.transforms.cleaning import sorted_order
from minstats.transforms.clouds import channels_named
from minstats.transforms.sampling import thin

AXES = "xyz"
FITTED_SETS = 192  # More hardly sharpen the probe.
FEWEST_GROUPS = 20  # Fewer cannot show how often it is wrong.
ASKED_SETS = 16  # Sets that arrive together were saved alike, so these few stand for all.
PENALTY = 0.02  # As a share of the features' mean variance.
FALSE_ALARMS = 0.01  # The share of upright sets that may be marked, if each comes alone.
# The probe's outputs are about 1 for the up axis, and 0 for the others. Another axis must lead by at least this much.
LEAST_LEAD, LEAST_MEAN_LEAD = 0.3, 0.15


def turned(model: Model, clouds: list[Array], matrix: Array) -> list[Array]:
    """The clouds with each position and normal v replaced by matrix @ v."""
    results = [cloud.copy() for cloud in clouds]
    for channels in vectors_of(model):
        for cloud in results:
            cloud[:, channels] = cloud[:, channels] @ matrix.T
    return results


def vectors_of(model: Model) -> list[list[int]]:
    """The channels of the coordinates, and those of the normals if there are any."""
    spatial = model.pipeline.spatial
    normals = channels_named(model.pipeline.names, ("nx", "ny", "nz")[: len(spatial)])
    return [spatial, normals] if len(normals) == len(spatial) else [spatial]


def quarter_turn(model: Model, up: str | None) -> Array:
    """The rotation that takes the axis `up` to the model's up axis, and leaves the third axis as it is."""
    axes = list(AXES[: len(model.pipeline.spatial)])
    matrix = np.eye(len(axes))
    if up is None or up == model.up:
        return matrix
    if up not in axes or model.up not in axes:
        raise MinstatsError(f"up cannot be {up!r}: this model's coordinates are {', '.join(axes) or 'none'}")
    given, wanted = axes.index(up), axes.index(model.up)
    matrix[[wanted, given]] = matrix[given], -matrix[wanted]
    return matrix


def stood_upright(model: Model, data: Examples, up: str | None) -> Examples:
    """Sets that have the axis `up` up, turned to stand as the training sets did."""
    if up is None or up == model.up:
        return data
    clouds = turned(model, data.clouds, quarter_turn(model, up))
    return replace(data, clouds=clouds, fingerprints=None if data.labels is None else fingerprints(clouds))


def in_given_columns(model: Model, shares: list[Array], up: str | None) -> list[Array]:
    """The attributions of sets that were stood upright, back in the columns that the values came from."""
    if up is None or up == model.up:
        return shares
    return turned(model, shares, abs(quarter_turn(model, up)).T)


def with_probe(model: Model, settings: Settings, data: Examples) -> Familiarity:
    """The model's `familiarity`, with a probe if the model relies on the up axis and the probe can tell it."""
    assert model.familiarity
    axes, up = len(model.pipeline.spatial), AXES.index(model.up)
    relies_on_it = model.choices.orientation in ("keep", "upright") and axes > max(up, 1)
    if not relies_on_it or callable(settings.net):  # Nothing is known of the last layer of a user's net.
        return model.familiarity
    data = samples_of(model, model.measured(data, settings), FITTED_SETS)
    if len(np.unique(data.groups)) < FEWEST_GROUPS:
        return model.familiarity

    # Programs differ on which way a set faces, so that is random, except in one copy that stands as it was given.
    rng = np.random.default_rng(0)
    copies = [[with_axis_up(model, data, axis, rng) for _ in range(2)] for axis in range(axes)]
    copies[up][0] = data
    features = np.array([[features_of(model, settings, copy) for copy in pair] for pair in copies])

    leads, folds = np.empty(features.shape[:-1]), make_folds(np.zeros(len(data), int), data.groups, FOLDS)
    for fold in range(FOLDS):
        is_held = folds == fold
        outputs = probe_outputs(fit_probe(features[:, :, ~is_held]), features[:, :, is_held])
        leads[:, :, is_held] = outputs.max(axis=-1) - outputs[..., up]
    of_upright, of_lying = leads[up, 0], np.delete(leads, up, axis=0)
    if of_lying.mean() - of_upright.mean() < LEAST_LEAD:  # The training sets lie every way, or have no clear top.
        return model.familiarity
    threshold = math.ceil(10 * np.quantile(of_upright, 1 - FALSE_ALARMS)) / 10
    return replace(model.familiarity, up_probe=fit_probe(features), up_threshold=max(threshold, LEAST_LEAD))


def unfamiliar(model: Model, settings: Settings, data: Examples, ask_net: bool = True) -> list[str | None]:
    """For each set, how it is unlike the training data, or None."""
    assert model.familiarity
    reasons = model.familiarity.of_sets(model, data)
    if not ask_net:
        return reasons
    # Another up axis can be why a measure is out of range. Sets that pass the measures are the better witnesses.
    passes = np.array([reason is None for reason in reasons])
    up = apparent_up(model, settings, data.take(passes) if passes.any() else data)
    if up == model.up:
        return reasons
    once_upright = model.familiarity.of_sets(model, stood_upright(model, data, up))
    lying = f'it seems to have {up} up, not {model.up}: if so, pass up="{up}", or --up {up} to a command'
    return [reason if reason and still else lying for reason, still in zip(reasons, once_upright, strict=True)]


def apparent_up(model: Model, settings: Settings, data: Examples) -> str:
    """The axis that seems to be up in these sets. That is the model's own, unless another clearly leads."""
    assert model.familiarity
    probe = model.familiarity.up_probe
    if probe is None:
        return model.up
    features = features_of(model, settings, samples_of(model, data, ASKED_SETS))
    if features.shape[1] != len(probe) - 1:  # The user has put another net into the model.
        return model.up
    outputs = probe_outputs(probe, features).mean(axis=0)
    lead = outputs.max() - outputs[AXES.index(model.up)]
    threshold = max(model.familiarity.up_threshold / math.sqrt(len(features)), LEAST_MEAN_LEAD)
    return AXES[outputs.argmax()] if lead > threshold else model.up


def samples_of(model: Model, data: Examples, count: int) -> Examples:
    """Up to so many of the sets, each thinned to one sample, so that the net runs once on each."""
    data = data.take(thin(np.arange(len(data)), count))
    clouds = as_trained_on(model, data)
    return data.with_clouds([cloud[thin(sorted_order(cloud.T), model.choices.points)] for cloud in clouds])


def with_axis_up(model: Model, data: Examples, axis: int, rng: np.random.Generator) -> Examples:
    """Upright sets, turned to have this axis up. The other axes get a random order and random signs."""
    axes, up = len(model.pipeline.spatial), AXES.index(model.up)
    clouds = []
    for cloud in data.clouds:
        others = rng.permutation(np.delete(np.eye(axes), up, axis=0)) * rng.choice([-1, 1], (axes - 1, 1))
        clouds += turned(model, [cloud], np.insert(others, axis, np.eye(axes)[up], axis=0))
    return data.with_clouds(clouds)


def features_of(model: Model, settings: Settings, data: Examples) -> Array:
    """An overflow is for the prediction to report."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(last_features(model, settings, data).astype(float), posinf=0, neginf=0)


def fit_probe(features: Array) -> Array:
    """From (up axes, ..., features), the weights W = (X^T X + penalty I)^-1 X^T Y, with the bias as a last row."""
    axes, width = len(features), features.shape[-1]
    x = features.reshape(-1, width)
    mean = x.mean(axis=0)
    x = x - mean
    y = np.eye(axes).repeat(len(x) // axes, axis=0)
    penalty = PENALTY * len(x) * x.var(axis=0).mean() or 1
    weights = np.linalg.solve(x.T @ x + penalty * np.eye(width), x.T @ y)
    return np.vstack([weights, 1 / axes - mean @ weights])


def probe_outputs(probe: Array, features: Array) -> Array:
    return features @ probe[:-1] + probe[-1]
