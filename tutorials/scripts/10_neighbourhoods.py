# %% [markdown]
# # 10. Neighbourhoods, outliers and orientation
#
# *This lesson takes about 55 minutes.*
#
# Our shapes have been clean and upright. Real scans have stray points in them, and real objects can lie any way up.
# This lesson breaks your classifier in both ways, and then mends it. The net itself will stay the same. We only change
# what goes into it.
#
# **Goals.** After this lesson you can:
#
# - describe a point's surroundings with a few statistics;
# - measure how much a stray point can move a statistic;
# - use augmentation, and say when it is not enough;
# - turn a cloud onto its principal axes.
#
# ## A neighbourhood is a set too
#
# So far, a point has known only about itself and about the whole set. It cannot tell whether it lies on a flat face, on
# a thin leg, or alone in the air.
#
# To tell it, we find its nearest neighbours, and the *offsets* from the point to each of them. Those offsets are a
# small set, so we can describe them with statistics. We use three kinds.
#
# - Their mean length says how crowded the place is.
# - Their variance along each axis says which way the surface runs. On a level seat, for example, the heights hardly
#   vary. We divide the three variances by their sum.
# - Their mean says whether the neighbours all lie to one side, as they do at an edge. We divide it by the mean length.
#
# That makes seven new channels. They have no parameters, so we compute them once, before training.

# %%
import numpy as np
from course import check, draw_cloud, mystats, panels, show

from minstats import testing
from minstats.data import make_shape_parts, make_shapes

my, rng = mystats(), np.random.default_rng(0)


def nearest(cloud, count):
    """Return the row numbers of each point's nearest neighbours, shaped (n, count)."""
    lengths = (cloud**2).sum(axis=1)
    squared_distances = lengths[:, None] - 2 * cloud @ cloud.T + lengths
    return squared_distances.argsort(axis=1)[:, 1 : count + 1]  # The very nearest is the point itself.


def described(cloud, count=8):
    """Return the cloud with seven more channels, which describe each point's neighbourhood."""
    offsets = cloud[nearest(cloud, count)] - cloud[:, None]  # This is a batch of n small sets.
    distance = my.mean(np.linalg.norm(offsets, axis=2, keepdims=True))[0]
    variance, side = my.moment(offsets, 2)[0], my.mean(offsets)[0]
    crowding = np.log(distance) + 2  # The 2 brings it near 0 for our clouds.
    return np.hstack([cloud, crowding, variance / variance.sum(axis=1, keepdims=True), side / distance])


def cluttered(cloud, share):
    """Move about this share of the points to random places."""
    return np.where(rng.random((len(cloud), 1)) < share, rng.uniform(-0.9, 0.9, cloud.shape), cloud)


chair = cluttered(make_shapes(8, points=1200, seed=3).clouds[2], 0.03)
features, titles = described(chair, 12), ("log of the mean distance", "the height's share of the variance")
for ax, column, title in zip(panels(2, size=(3.3, 2.8)), (3, 6), titles, strict=True):
    draw_cloud(ax, chair, features[:, column], title, dot=7, cmap="viridis")
    ax.figure.colorbar(ax.collections[0], shrink=0.7)
show()

# %% [markdown]
# We added some stray points to this chair, and they stand out on the left. A point that does not belong is called an
# *outlier*. On the right, the level seat is dark, and the upright legs and back are bright.
#
# ## Do neighbourhoods help the segmenter?
#
# Lesson 9's segmenter went wrong most often at the borders between parts. We train a segmenter with and without the new
# channels, and count the errors of both.
#
# **Predict.** Will the errors at the borders disappear?

# %%
train, validation = make_shape_parts(400, points=256, seed=0), make_shape_parts(100, points=256, seed=1)
parts, categories = np.unique(np.concatenate(train.labels)), np.unique(train.categories)
truth = np.searchsorted(parts, validation.labels)
pairs = zip(validation.clouds, truth, strict=True)
is_border = np.array([(labels[nearest(cloud, 5)] != labels[:, None]).any(axis=1) for cloud, labels in pairs])


def segmenter_errors(prepare, seed=0):
    def inputs_of(split):
        one_hot = np.float32(np.array(split.categories)[:, None] == categories)
        return my.beside(np.float32([prepare(cloud) for cloud in split.clouds]), one_hot)

    rng, x = np.random.default_rng(seed), inputs_of(train)
    params = my.new_segmenter(rng, x.shape[2], len(parts))
    batches = my.batches(rng, x, np.searchsorted(parts, train.labels), size=16, points=96)
    my.train(my.segmenter, params, batches, my.adam_step, np.linspace(0.02, 0, 500))
    is_wrong = my.segmenter(params, inputs_of(validation), False).argmax(axis=2) != truth
    return is_wrong.mean(), is_wrong[is_border].mean(), is_wrong[~is_border].mean()


def unchanged(cloud):
    return cloud


errors = {"plain": segmenter_errors(unchanged), "with neighbourhoods": segmenter_errors(described)}
print(f"{'wrong among':<20}{'all points':>12}{'borders':>12}{'the others':>12}")
for name, shares in errors.items():
    print(f"{name:<20}" + "".join(f"{share:12.1%}" for share in shares))
assert errors["with neighbourhoods"][0] < 0.9 * errors["plain"][0] and errors["with neighbourhoods"][1] > 0.15

# %% [markdown]
# They do not. The neighbourhoods remove about a quarter of all the errors, and they help most inside the parts. At the
# borders they help only a little. A border point's neighbourhood takes in both parts, so it looks much the same from
# either side.
#
# ## What one outlier can do
#
# There are two standard ways to say how much a statistic suffers from outliers. The *influence curve* shows how the
# statistic moves as one added point goes farther and farther out. The *breakdown point* is the share of the points that
# you can send far away before the statistic follows them without limit.

# %%
far = np.linspace(-8, 8, 81)
statistics = {"mean": my.mean, "max": lambda x: my.ranked(x, len(x) - 1), "median": my.median}
breakdown = {}
for ax, (name, statistic) in zip(panels(3, size=(2.8, 2.3)), statistics.items(), strict=True):

    def value(x, statistic=statistic):
        return statistic(x)[0]

    breakdown[name] = testing.breakdown_point(value, channels=1)
    ax.plot(far, testing.influence_curve(value, far, channels=1) / 202)
    ax.set(title=f"{name}: breaks down at {breakdown[name]:.0%}", xlabel="one point added to 201", ylabel="change")
show()
assert breakdown == {"mean": 0, "max": 0, "median": 0.5}

# %% [markdown]
# Look at the three vertical scales. The max follows a single outlier all the way. The mean follows it too, though only
# by a 202nd of the distance. The median hardly moves until half of the points are outliers.
#
# Your classifier uses the max and high moments, so we should expect trouble. We try two remedies. One is to give the
# net the neighbourhoods, in which outliers stand out. The other is to put outliers into the training data. Changing the
# training data at random, in ways that keep the labels true, is called *data augmentation*.
#
# **Predict.** How much accuracy will the plain net lose when 5% of the points are outliers?

# %%
shapes = make_shapes(1200, points=96)
clouds, labels = np.array(shapes.clouds), np.unique(shapes.labels, return_inverse=True)[1]
train, validation = clouds[:800], clouds[800:]


def trained(versions, prepare, seed=0):
    """Train on one or more versions of the training clouds. Return a function that gives the accuracy on others."""
    rng, x = np.random.default_rng(seed), np.float32([prepare(cloud) for version in versions for cloud in version])
    params = my.new_classifier(rng, x.shape[2], 8)
    batches = my.batches(rng, x, np.tile(labels[:800], len(versions)), points=64)
    my.train(my.classifier, params, batches, my.adam_step, np.linspace(0.01, 0, 250))

    def accuracy(clouds):
        z = my.classifier(params, np.float32([prepare(cloud) for cloud in clouds]), False)
        return (z.argmax(axis=1) == labels[800:]).mean()

    return accuracy


def compare(nets, cases):
    results = {name: [accuracy(clouds) for clouds in cases.values()] for name, accuracy in nets.items()}
    (ax,) = panels(size=(8.5, 2.8))
    for i, case in enumerate(cases):
        places = np.arange(len(nets)) + 0.3 * (i - (len(cases) - 1) / 2)
        ax.bar_label(ax.bar(places, [row[i] for row in results.values()], 0.28, label=case), fmt="{:.0%}")
    ax.set(xticks=range(len(nets)), xticklabels=list(nets), ylabel="validation accuracy", ylim=(0, 1.08))
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return results.values()


with_outliers = [[cluttered(cloud, share) for cloud in train] for share in (0, 0.03, 0.08)]
nets = {
    "plain": trained([train], unchanged),
    "neighbourhoods": trained([train], described),
    "augmentation": trained(with_outliers, unchanged),
    "both": trained(with_outliers, described),
}
cases = {"clean": validation, "5% outliers": [cluttered(cloud, 0.05) for cloud in validation]}
plain, neighbourhoods, augmented, both = compare(nets, cases | {"a third of the points": validation[:, :32]})
show()
assert plain[1] < plain[0] - 0.2 and plain[1] < neighbourhoods[1] < min(augmented[1], both[1]) and both[1] > 0.85
assert max(neighbourhoods[2], both[2]) < plain[2]

# %% [markdown]
# A few stray points cost the plain net a large part of its accuracy. The neighbourhoods win some of it back.
# Augmentation wins back nearly all of it, with or without them, because the net only learns to ignore outliers if it
# meets them in training.
#
# The third bars show a trap. The distance to a neighbour depends on how many points there are. So at a density that it
# has never seen, a net with neighbourhoods does much worse than the plain one. That is why minstats also varies the
# density in training.
#
# ## Which way up?
#
# All our objects have stood upright, and faced roughly the same way. A molecule or a loose part in a bin can lie in any
# direction. Turning an object changes all of its coordinates, so the net may not recognise it.
#
# We can try augmentation again, and train on clouds that are turned at random. The net must then learn every object in
# every direction. The other way is to turn each cloud into a standard position before the net sees it. Lesson 2's
# moments can find such a position.
#
# 1. Centre the cloud. Find the direction in which its variance is largest, then the direction with the largest variance
#    at right angles to that, and then the one that is left. These are the cloud's *principal axes*. They are the
#    eigenvectors of its covariance matrix, `c.T @ c / n`, and `np.linalg.eigh` finds them.
# 2. Use these axes as the new coordinates. They turn with the cloud, so the new coordinates are the same however the
#    cloud lay.
# 3. An axis could point either way. Choose the way that makes moment 3 along it positive.


# %%
def turned(cloud):
    """Turn the cloud in a random direction."""
    axes = np.linalg.qr(rng.normal(size=(3, 3)))[0] * rng.choice([-1, 1], 3)
    return cloud @ (axes * np.linalg.det(axes))  # The determinant's sign rules out a mirror image.


def on_principal_axes(cloud):
    c = cloud - cloud.mean(axis=0)
    c = c @ np.linalg.eigh(c.T @ c / len(c))[1]
    return c * np.sign(my.moment(c, 3)[0])


chair = make_shapes(8, points=1200, seed=3).clouds[2]
copies, axes = [turned(chair) for _ in range(3)], panels(3, 2, size=(2.1, 1.9))
for above, below, copy in zip(axes[:3], axes[3:], copies, strict=True):
    draw_cloud(above, copy, title="turned at random", dot=3)
    draw_cloud(below, on_principal_axes(copy), title="on its principal axes", dot=3)
show()
assert np.allclose(on_principal_axes(copies[0]), on_principal_axes(copies[1]))

# %% [markdown]
# The three chairs end in exactly the same position. It need not be upright. It only has to be the same every time.
#
# **Predict.** On turned objects, which will do better, augmentation or the principal axes? Will either do as well as
# the plain net does on upright objects?

# %%
nets = {
    "plain": nets["plain"],
    "augmentation": trained([[turned(cloud) for cloud in train] for _ in range(5)], unchanged),
    "principal axes": trained([train], on_principal_axes),
}
plain, augmented, aligned = compare(nets, {"upright": validation, "turned": [turned(cloud) for cloud in validation]})
show()
assert plain[1] < 0.35 and plain[1] + 0.2 < augmented[1] < aligned[1] - 0.05 and aligned[1] < plain[0] - 0.05
assert abs(aligned[0] - aligned[1]) < 0.01

# %% [markdown]
# The plain net is lost when the objects are turned. In a run this short, augmentation recovers only a part of the loss.
# The principal axes recover more, and they give the same answers in every direction. As in lesson 1, it is better to
# build an invariance in than to make the net learn it.
#
# But they do not reach the plain net's score on upright objects. Knowing which way is up is useful, and we have thrown
# that away. Also, a round object such as a vase has no clear axes, and a symmetric one has no clear signs, so two
# similar objects may end in different positions. So remove the orientation only if it really means nothing in your
# data.
#
# **In minstats,** these steps are `Neighbourhoods` and `PrincipalAxes`, in `ms.transforms`, and they take more care
# than ours do. [The neighbourhoods](../../minstats/core/neighbourhood.py) do not depend on the order of the points even
# when two neighbours tie for the last place. [The principal axes](../../minstats/transforms/orientation.py) never turn
# a cloud into its mirror image, which our choice of signs can do.
#
# **To try it on real data,** compare `minstats train modelnet40` with
# `minstats train modelnet40 --neighbours none --out runs/plain`. Both need a download.
#
# ## Exercises
#
# When you have tried them, compare with [the solutions](../lessons/solutions/10_neighbourhoods.py).
#
# **10.1** The *trimmed mean* lies between the mean and the median. For each channel, drop the `count` lowest and the
# `count` highest values, and average the rest. What is its breakdown point?


# %%
def trimmed_mean(cloud, count):
    """Go from (n, C) to (C,)."""


check(trimmed_mean)

# %% [markdown]
# **10.2** Compute a cloud's standard deviations along its three principal axes, with the largest first. These three
# numbers do not change when the cloud is turned.


# %%
def principal_spreads(cloud):
    """Go from (n, 3) to (3,)."""


check(principal_spreads)

# %% [markdown]
# **Next:** [Lesson 11. Test a theorem](11_theorem.ipynb)
