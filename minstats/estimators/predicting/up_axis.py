"""Noticing that clouds have another axis up than in training, and standing them upright.

A net that relies on how a cloud lies sees a lying cloud differently. So a linear probe can read the up axis from the
net's last features. It is a ridge regression, fitted on some training clouds and on turned copies of them.
The probe has an output for each axis. The lead is how far the highest output is above that for the model's up axis.
"""

import math
from dataclasses import replace

import numpy as np

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.estimators.baseline.ridge import linear, ridge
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
PROBE_SETS = 192  # More hardly sharpen the probe.
FEWEST_PROBE_GROUPS = 20  # Fewer cannot show how often it is wrong.
ASKED_SETS = 16  # Sets that arrive together were saved alike, so these few stand for all.
PROBE_PENALTY = 0.02  # As a share of the features' mean variance.
FALSE_ALARMS = 0.01  # The share of upright sets that may be marked, if each comes alone.
# The probe's outputs are about 1 for the up axis, and 0 for the others. Another axis must lead by at least this much.
LEAST_LEAD = 0.3  # In one set.
LEAST_MEAN_LEAD = 0.15  # In the mean of several, however many they are.


def turned(model: Model, clouds: list[Array], matrix: Array) -> list[Array]:
    """Return the clouds with each position and normal v replaced by matrix @ v."""
    results = [cloud.copy() for cloud in clouds]
    for channels in vectors_of(model):
        for cloud in results:
            cloud[:, channels] = cloud[:, channels] @ matrix.T
    return results


def vectors_of(model: Model) -> list[list[int]]:
    """Return the channels of the coordinates, and those of the normals if there are any."""
    spatial = model.pipeline.spatial
    normals = channels_named(model.pipeline.names, ("nx", "ny", "nz")[: len(spatial)])
    return [spatial, normals] if len(normals) == len(spatial) else [spatial]


def quarter_turn(model: Model, up: str) -> Array:
    """Return the rotation that takes another axis `up` to the model's, and leaves the third axis as it is."""
    axes = list(AXES[: len(model.pipeline.spatial)])
    if up not in axes or model.up not in axes:
        raise MinstatsError(f"up cannot be {up!r}: this model's coordinates are {', '.join(axes) or 'none'}")
    given = axes.index(up)
    wanted = axes.index(model.up)
    identity = np.eye(len(axes))
    matrix = identity.copy()
    matrix[wanted] = identity[given]
    matrix[given] = -identity[wanted]
    return matrix


def stood_upright(model: Model, data: Examples, up: str | None) -> Examples:
    """Turn sets that have the axis `up` up, so that they stand as the training sets did."""
    if up is None or up == model.up:
        return data
    clouds = turned(model, data.clouds, quarter_turn(model, up))
    return replace(data, clouds=clouds, fingerprints=None if data.labels is None else fingerprints(clouds))


def in_given_columns(model: Model, shares: list[Array], up: str | None) -> list[Array]:
    """Put the attributions of sets that were stood upright back in the columns that their values came from."""
    if up is None or up == model.up:
        return shares
    return turned(model, shares, abs(quarter_turn(model, up)).T)


def with_probe(model: Model, settings: Settings, data: Examples) -> Familiarity:
    """Return the model's `familiarity`, with a probe if the model relies on the up axis and the probe can tell it."""
    familiarity = model.familiarity
    assert familiarity
    axes = len(model.pipeline.spatial)
    up = AXES.index(model.up)
    has_up_axis = axes > 1 and up < axes
    relies_on_it = has_up_axis and model.choices.orientation in ("keep", "upright")
    if not relies_on_it or callable(settings.net):  # Nothing is known of the last layer of a user's net.
        return familiarity
    data = samples_of(model, model.measured(data, settings), PROBE_SETS)
    if len(np.unique(data.groups)) < FEWEST_PROBE_GROUPS:
        return familiarity

    features = features_with_each_axis_up(model, settings, data)
    leads = held_out_leads(features, data.groups, up)
    leads_as_given = leads[up, 0]
    leads_when_lying = np.delete(leads, up, axis=0)
    if leads_when_lying.mean() - leads_as_given.mean() < LEAST_LEAD:  # The sets lie every way, or have no clear top.
        return familiarity
    threshold = np.quantile(leads_as_given, 1 - FALSE_ALARMS)
    threshold = math.ceil(10 * threshold) / 10  # It is rounded up, to be no one training set's own lead.
    return replace(familiarity, up_probe=fit_probe(features), up_threshold=max(threshold, LEAST_LEAD))


def features_with_each_axis_up(model: Model, settings: Settings, data: Examples) -> Array:
    """Return the net's features for two copies of the sets with each axis up, as (axes, copies, sets, features).

    Programs differ on which way a set faces, so that is random, except in the first upright copy, which is as given.
    """
    rng = np.random.default_rng(0)
    axes = range(len(model.pipeline.spatial))
    copies = [[with_axis_up(model, data, axis, rng) for _ in range(2)] for axis in axes]
    upright_copies = copies[AXES.index(model.up)]
    upright_copies[0] = data  # New sets mostly face as the training sets do, so the threshold is set on this copy.
    return np.array([[features_of(model, settings, copy) for copy in pair] for pair in copies])


def held_out_leads(features: Array, groups: Array, up: int) -> Array:
    """Return the `lead` in each copy of each set, by a probe that was not fitted on that set's group."""
    leads = np.empty(features.shape[:-1])
    folds = make_folds(np.zeros_like(groups, int), groups, FOLDS)
    for fold in range(FOLDS):
        is_held = folds == fold
        probe = fit_probe(features[:, :, ~is_held])
        leads[:, :, is_held] = lead(linear(features[:, :, is_held], probe), up)
    return leads


def lead(outputs: Array, up: int) -> Array:
    """Return how far the probe's highest output is above its output for the axis `up`."""
    return outputs.max(axis=-1) - outputs[..., up]


def unfamiliar(model: Model, settings: Settings, data: Examples, ask_net: bool = True) -> list[str | None]:
    """Return, for each set, how it is unlike the training data, or None. `ask_net` checks the up axis too."""
    assert model.familiarity
    reasons = model.familiarity.of_sets(model, data)
    if not ask_net:
        return reasons
    # Another up axis can be why a measure is out of range. Sets that pass the measures are the better witnesses.
    passes = np.array([reason is None for reason in reasons])
    up = apparent_up(model, settings, data.take(passes) if passes.any() else data)
    if up == model.up:
        return reasons
    reasons_once_upright = model.familiarity.of_sets(model, stood_upright(model, data, up))
    lying = f'it seems to have {up} up, not {model.up}: if so, pass up="{up}", or --up {up} to a command'
    for i, reason in enumerate(reasons):
        is_unfamiliar_either_way = reason and reasons_once_upright[i]
        if not is_unfamiliar_either_way:
            reasons[i] = lying
    return reasons


def apparent_up(model: Model, settings: Settings, data: Examples) -> str:
    """Return the axis that seems to be up in these sets. That is the model's own, unless another clearly leads."""
    assert model.familiarity
    probe = model.familiarity.up_probe
    if probe is None:
        return model.up
    features = features_of(model, settings, samples_of(model, data, ASKED_SETS))
    if features.shape[1] != len(probe) - 1:  # The user has put another net into the model.
        return model.up
    outputs = linear(features, probe).mean(axis=0)
    # The mean of n sets is surer than one set, by the root of n.
    threshold = max(model.familiarity.up_threshold / math.sqrt(len(features)), LEAST_MEAN_LEAD)
    if lead(outputs, AXES.index(model.up)) > threshold:
        return AXES[outputs.argmax()]
    return model.up


def samples_of(model: Model, data: Examples, count: int) -> Examples:
    """Return up to so many of the sets, each thinned to one sample, so that the net runs once on each."""
    data = data.take(thin(np.arange(len(data)), count))
    clouds = as_trained_on(model, data)
    return data.with_clouds([cloud[thin(sorted_order(cloud.T), model.choices.points)] for cloud in clouds])


def with_axis_up(model: Model, data: Examples, axis: int, rng: np.random.Generator) -> Examples:
    """Turn upright sets to have this axis up. The other axes get a random order and random signs."""
    up = AXES.index(model.up)
    identity = np.eye(len(model.pipeline.spatial))
    level_axes = np.delete(identity, up, axis=0)
    clouds = []
    for cloud in data.clouds:
        shuffled = rng.permutation(level_axes)
        signs = rng.choice([-1, 1], (len(level_axes), 1))
        matrix = np.insert(shuffled * signs, axis, identity[up], axis=0)
        clouds += turned(model, [cloud], matrix)
    return data.with_clouds(clouds)


def features_of(model: Model, settings: Settings, data: Examples) -> Array:
    """Return the net's last features, with 0 for any that overflow. The prediction itself reports an overflow."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(last_features(model, settings, data).astype(float), posinf=0, neginf=0)


def fit_probe(features: Array) -> Array:
    """Return the coefficients of a ridge regression from the features (up axes, ..., features) to the one-hot axis."""
    axes, *_, width = features.shape
    x = features.reshape(-1, width)
    rows = len(x)
    one_hot = np.eye(axes).repeat(rows // axes, axis=0)
    penalty = (PROBE_PENALTY * rows * x.var(axis=0).mean()) or 1  # Constant features need a penalty too.
    (probe,) = ridge(x, one_hot, np.ones(rows), [penalty])
    return probe
