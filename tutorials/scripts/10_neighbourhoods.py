# %% [markdown]
# # 10. Neighbourhoods, outliers and orientation
#
# *This lesson takes about 50 minutes, and 30 more with the optional part on the principal axes.*
#
# Our shapes have been clean and upright. Real scans have stray points in them, and real objects can lie any way up.
# This lesson breaks your classifier in both ways, and then sees how far it can be mended. The net itself will stay the
# same. We only change what goes into it.
#
# **Goals.** After this lesson you can:
#
# - describe a point's surroundings with a few statistics;
# - measure how much a stray point can move a statistic;
# - say why minstats takes roots of the moments;
# - use augmentation, and say when it is not enough;
# - if you do the optional part, turn a cloud onto its principal axes.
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

my = mystats()


def nearest(cloud, count):
    """Return the row numbers of each point's nearest neighbours, shaped (n, count)."""
    lengths = (cloud**2).sum(axis=1)
    squared_distances = lengths[:, None] - 2 * cloud @ cloud.T + lengths
    return squared_distances.argsort(axis=1)[:, 1 : count + 1]  # The very nearest is the point itself.


def described(cloud, count=8):
    """Return the cloud with seven more channels, which describe each point's neighbourhood."""
    offsets = cloud[nearest(cloud, count)] - cloud[:, None]  # This is a batch of n small sets.
    distance = my.mean(np.linalg.norm(offsets, axis=2, keepdims=True))[0]
    variance = my.moment(offsets, 2)[0]
    crowding = np.log(distance) + 2  # The 2 brings it near 0 for our clouds.
    direction = variance / variance.sum(axis=1, keepdims=True)
    side = my.mean(offsets)[0] / distance
    return np.hstack([cloud, crowding, direction, side])


def cluttered(rng, cloud, share):
    """Move about this share of the points to random places."""
    is_moved = rng.random((len(cloud), 1)) < share
    return np.where(is_moved, rng.uniform(-0.9, 0.9, cloud.shape), cloud)


rng = np.random.default_rng(0)
chair = make_shapes(8, points=1200, seed=3).clouds[2]
cluttered_chair = cluttered(rng, chair, 0.03)
features = described(cluttered_chair, 12)
titles = ("log of the mean distance, plus 2", "the height's share of the variance")
for ax, column, title in zip(panels(2, size=(3.3, 2.8)), (3, 6), titles, strict=True):
    draw_cloud(ax, cluttered_chair, features[:, column], title, dot=7, cmap="viridis")
    ax.figure.colorbar(ax.collections[0], shrink=0.7)
show(
    "A chair with stray points, which are bright when coloured by the distance to their neighbours, and whose seat is "
    "dark when coloured by how much the neighbours' heights vary."
)

# %% [markdown]
# We added some stray points to this chair, and they stand out on the left. A point that does not belong is called an
# *outlier*. On the right, the level seat is dark, and the upright legs and back are brighter.
#
# ## Do neighbourhoods help the segmenter?
#
# Lesson 9's segmenter went wrong most often at the borders between parts. We train a segmenter with and without the new
# channels, and count the errors of both.
#
# **Predict.** Will the errors at the borders disappear?

# %%
parts_train = make_shape_parts(400, points=256, seed=0)
parts_validation = make_shape_parts(100, points=256, seed=1)
parts = np.unique(np.concatenate(parts_train.labels))
categories = np.unique(parts_train.categories)


def border_points(cloud, truth):
    return np.any(truth[nearest(cloud, 5)] != truth[:, None], axis=1)


def segmenter_errors(prepare, seed=0):
    """Train a segmenter, and return True for each validation point that it gets wrong."""

    def inputs_of(split):
        one_hot = np.float32(np.array(split.categories)[:, None] == categories)
        return my.beside(np.float32([prepare(cloud) for cloud in split.clouds]), one_hot)

    rng = np.random.default_rng(seed)
    x = inputs_of(parts_train)
    params = my.new_segmenter(rng, x.shape[2], len(parts))
    batches = my.batches(rng, x, np.searchsorted(parts, parts_train.labels), size=16, points=96)
    my.train(my.segmenter, params, batches, my.adam_step, np.linspace(0.02, 0, 500))
    z = my.segmenter(params, inputs_of(parts_validation), False)
    return parts[z.argmax(axis=2)] != parts_validation.labels


def unchanged(cloud):
    return cloud


wrong_before = segmenter_errors(unchanged)
wrong_after = segmenter_errors(described)
pairs = zip(parts_validation.clouds, parts_validation.labels, strict=True)
is_border = np.array([border_points(cloud, truth) for cloud, truth in pairs])

before, after = {}, {}
print(f"{'':<8}{'points':>8}{'errors without':>16}{'errors with':>13}{'fewer by':>10}")
for place, is_there in [("borders", is_border), ("inside", ~is_border)]:
    before[place] = wrong_before[is_there].sum()
    after[place] = wrong_after[is_there].sum()
    print(f"{place:<8}{is_there.sum():8}{before[place]:16}{after[place]:13}{before[place] - after[place]:10}")

removed = wrong_before.sum() - wrong_after.sum()
assert removed > 0.1 * wrong_before.sum()
assert 0.3 < (before["borders"] - after["borders"]) / removed < 0.7
assert after["inside"] / before["inside"] < after["borders"] / before["borders"]
assert after["borders"] > 0.15 * is_border.sum()

# %% [markdown]
# They do not disappear, but they do fall. The neighbourhoods remove about a quarter of all the errors, and about half
# of that gain is at the borders.
#
# The borders had far more errors to begin with, though. So about half of the errors inside the parts are gone, but only
# about one in six or seven of those at the borders. A border point's neighbourhood takes in both parts, so it looks
# much the same from either side.
#
# ## What outliers do to a statistic
#
# There are two standard ways to say how much a statistic suffers from outliers. The *influence curve* shows how the
# statistic moves as one added point goes farther and farther out. The *breakdown point* is the share of the points that
# you can send far away before the statistic follows them without limit.


# %%
def highest(x):
    return my.ranked(x, len(x) - 1)[0]


statistics = {"mean": lambda x: my.mean(x)[0], "max": highest, "median": lambda x: my.median(x)[0]}
places = np.linspace(-8, 8, 81)
breakdown = {}
for ax, (name, statistic) in zip(panels(3, size=(2.8, 2.3)), statistics.items(), strict=True):
    breakdown[name] = testing.breakdown_point(statistic, channels=1)
    influence = testing.influence_curve(statistic, places, channels=1)  # This is the change times the 202 points.
    ax.plot(places, influence / 202)
    ax.set(title=f"{name}: breaks down at {breakdown[name]:.0%}", xlabel="the added point's value", ylabel="change")
show(
    "As one added point moves out, the mean changes along a gentle straight line, the max follows the point, and the "
    "median makes one tiny step."
)
assert breakdown == {"mean": 0, "max": 0, "median": 0.5}

# %% [markdown]
# We added one point to a set of 201. Look at the three vertical scales. The max follows a single high outlier all the
# way. The mean follows it too, though only by a 202nd of the distance. So both break down at 0%, which means that one
# point is enough, however large the set is. One outlier hardly moves the median at all.
#
# Many outliers are another matter. We take values from a bell curve with a mean of 0 and a standard deviation of 1. We
# move a share of them up to 100, and then up to a million.
#
# **Predict.** The median breaks down at 50%. Where will it be when 40% of the points are outliers?

# %%
rng = np.random.default_rng(0)
bell = rng.normal(size=(1_000_000, 1))


def median_with_outliers(share, place):
    x = bell.copy()
    x[: round(share * len(x))] = place
    return my.median(x)[0].item()


print(f"{'outliers':>8}{'at 100':>10}{'at a million':>14}")
for share in (0, 0.1, 0.2, 0.3, 0.4, 0.49, 0.51):
    print(f"{share:8.0%}{median_with_outliers(share, 100):z10.2f}{median_with_outliers(share, 1e6):z14.2f}")
assert abs(median_with_outliers(0.4, 100) - 0.97) < 0.01
assert median_with_outliers(0.49, 100) == median_with_outliers(0.49, 1e6) and median_with_outliers(0.51, 1e6) == 1e6

# %% [markdown]
# The median does move. At 40%, it is off by 0.97 standard deviations. Of every 100 points, only 60 are still clean, and
# the median is the 50th from the bottom. So it lies five sixths of the way up the clean points, and not half way.
#
# But as long as fewer than half of the points are outliers, it does not matter how far away they go. That is all that a
# breakdown point promises: the error stays bounded. It need not be small.
#
# ## Why minstats takes roots of the moments
#
# The moments suffer most from an outlier. If your values are in metres, moment 6 is in metres to the sixth power. So an
# outlier that goes ten times as far makes it a million times as large. In a StatsConv, all nine statistics go through
# the same weights, and one such number drowns the other eight. A BatchNorm after it then measures little but that one
# set, which spoils the other sets in the batch too.
#
# The remedy is to take the $k$-th root of moment $k$, which is in metres again. You know one such root already, since
# the standard deviation is the square root of moment 2. Here is moment 6 of 200 ordinary values and one outlier.


# %%
def moment6(x):
    return my.moment(x, 6)[0]


def root_of_moment6(x):
    return moment6(x) ** (1 / 6)


roots = {}
print(f"{'outlier at':>10}{'moment 6':>26}{'its sixth root':>16}")
for place in (0, 10, 100, 1000):
    x = np.vstack([bell[:200], [place]])
    roots[place] = root_of_moment6(x).item()
    print(f"{place:10}{moment6(x).item():26,.0f}{roots[place]:16.1f}")
    assert roots[place] < abs(x).max()

root_breakdown = testing.breakdown_point(root_of_moment6, channels=1)
print(f"the root breaks down at {root_breakdown:.0%}")
assert root_breakdown == 0 and 9 < roots[1000] / roots[100] < 11

# %% [markdown]
# The root stays on the scale of the data, like the mean and the max, so it does not drown them. But it still follows
# the outlier: when that goes ten times as far, the root is about ten times as large. So a root tames the scale, but it
# does not raise the breakdown point. One point can still send it anywhere.
#
# **In minstats,** `ms.StatsConv` takes these roots if you give it `roots=True`, and the default net of
# `ms.SetClassifier` does so. A true root has an infinite slope at 0, which would wreck the gradient. So
# [roots.py](../../minstats/core/roots.py) makes it nearly a straight line there. It also keeps the sign of a negative
# moment.
#
# ## What outliers do to your classifier
#
# Your classifier uses the max and high moments, so we should expect trouble. We try two remedies. One is to give the
# net the neighbourhoods, in which outliers stand out. The other is to put outliers into the training data. Changing the
# training data at random, in ways that keep the labels true, is called *data augmentation*.
#
# We judge each net three times: on clean clouds, on clouds with outliers, and on clean clouds of which we keep only a
# third of the points.
#
# **Predict.** How much accuracy will the plain net lose when 5% of the points are outliers?

# %%
shapes = make_shapes(1200, points=96)
clouds = np.array(shapes.clouds)
_, labels = np.unique(shapes.labels, return_inverse=True)
train, validation = clouds[:800], clouds[800:]


def trained(versions, prepare, seed=0):
    """Train on one or more versions of the training clouds. Return a function that gives the accuracy on others."""
    rng = np.random.default_rng(seed)
    x = np.float32([prepare(cloud) for version in versions for cloud in version])
    params = my.new_classifier(rng, x.shape[2], 8)
    batches = my.batches(rng, x, np.tile(labels[:800], len(versions)), points=64)
    my.train(my.classifier, params, batches, my.adam_step, np.linspace(0.01, 0, 250))

    def accuracy(clouds):
        z = my.classifier(params, np.float32([prepare(cloud) for cloud in clouds]), False)
        return np.mean(z.argmax(axis=1) == labels[800:])

    return accuracy


def compare(nets, cases):
    """Draw a bar for each net in each case. Return each net's accuracies, by the name of the case."""
    results = [{case: accuracy(clouds) for case, clouds in cases.items()} for accuracy in nets.values()]
    (ax,) = panels(size=(8.5, 2.8))
    for i, case in enumerate(cases):
        shift = 0.3 * (i - (len(cases) - 1) / 2)
        bars = ax.bar(np.arange(len(nets)) + shift, [result[case] for result in results], 0.28, label=case)
        ax.bar_label(bars, fmt="{:.0%}")
    ax.set(xticks=range(len(nets)), xticklabels=list(nets), ylabel="validation accuracy", ylim=(0, 1.08))
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return results


rng = np.random.default_rng(0)
with_outliers = [[cluttered(rng, cloud, share) for cloud in train] for share in (0, 0.03, 0.08)]
outlier_nets = {
    "plain": trained([train], unchanged),
    "neighbourhoods": trained([train], described),
    "augmentation": trained(with_outliers, unchanged),
    "both": trained(with_outliers, described),
}
outlier_cases = {
    "clean": validation,
    "5% outliers": [cluttered(rng, cloud, 0.05) for cloud in validation],
    "a third of the points": validation[:, :32],
}
plain, neighbourhoods, augmented, both = compare(outlier_nets, outlier_cases)
show(
    "Outliers cost the plain net much of its accuracy and augmentation wins most of it back, while the nets with "
    "neighbourhoods fail on a third of the points."
)
assert plain["5% outliers"] < plain["clean"] - 0.2 and both["5% outliers"] > 0.85
assert plain["5% outliers"] < neighbourhoods["5% outliers"] < min(augmented["5% outliers"], both["5% outliers"])
assert max(neighbourhoods["a third of the points"], both["a third of the points"]) < plain["a third of the points"]

# %% [markdown]
# A few stray points cost the plain net a large part of its accuracy. The neighbourhoods win some of it back.
# Augmentation wins back most of it, with or without them, because a net learns best to ignore outliers when it meets
# them in training.
#
# The third bars show a trap. The distance to a neighbour depends on how many points there are. So at a density that it
# has never seen, a net with neighbourhoods does much worse than the plain one. That is why minstats corrects these
# distances for the number of points, and also varies the density in training.
#
# **In minstats,** `ms.transforms.Neighbourhoods` does the work of our `described`, and takes more care.
# [Its neighbourhoods](../../minstats/core/neighbourhood.py) do not depend on the order of the points, even when two
# neighbours tie for the last place.
#
# **To try it on real data,** compare `minstats train modelnet40` with
# `minstats train modelnet40 --neighbours none --out runs/plain`. Both need a download.
#
# ## Optional: which way up?
#
# *You may skip from here to the exercises. Nothing later in the course needs this part.*
#
# All our objects have stood upright, and faced roughly the same way. A molecule or a loose part in a bin can lie in any
# direction. Turning an object changes all of its coordinates, so the net may not recognise it.
#
# We can try augmentation again, and train on clouds that are turned at random. The net must then learn every object in
# every direction. The other way is to turn each cloud into a standard position before the net sees it. To find such a
# position, we need three ideas from linear algebra.
#
# ### Covariance
#
# The variance says how far one channel spreads. The *covariance* says whether two channels rise and fall together.
# Subtract each channel's mean, multiply the two channels at each point, and take the mean of those products.
#
# For example, take the four points $(3, 1)$, $(1, 3)$, $(-3, -1)$ and $(-1, -3)$, whose mean is 0. The product is 3 at
# each of them, so the covariance is 3. It is positive because the points lie along a rising diagonal. A channel's
# covariance with itself is its variance, which here is $(9 + 1 + 9 + 1) / 4 = 5$.
#
# The *covariance matrix* holds the covariance of every channel with every channel. For the centred points `c`, it is
# `c.T @ c / n`. For our four points, that gives
#
# $$\begin{pmatrix} 5 & 3 \\ 3 & 5 \end{pmatrix}.$$
#
# ### Eigenvectors and eigenvalues
#
# Multiplying a vector by a matrix usually changes its direction. Our matrix turns $(1, 0)$ into $(5, 3)$, for example.
# But it turns $(1, 1)$ into $(8, 8)$, which is the same direction, and 8 times as long. A vector that the matrix only
# multiplies by a number is an *eigenvector*, and that number is its *eigenvalue*. The other eigenvector here is
# $(1, -1)$. It becomes $(2, -2)$, so its eigenvalue is 2.
#
# The eigenvectors of a covariance matrix are at right angles to each other, and are called the cloud's *principal
# axes*. Each eigenvalue is the variance of the cloud along its axis. So our points have a variance of 8 along the
# rising diagonal, and 2 across it. Along any other direction, their variance lies between those two.

# %%
four_points = np.array([[3, 1], [1, 3], [-3, -1], [-1, -3]])
covariance = four_points.T @ four_points / 4
eigenvalues, eigenvectors = np.linalg.eigh(covariance)  # The smallest comes first. Each vector is a column of length 1.
along_axes = four_points @ eigenvectors

print("the covariance matrix:", *covariance)
print("its eigenvalues:", eigenvalues)
print("the variance along each eigenvector:", along_axes.var(axis=0))
assert np.allclose(eigenvalues, [2, 8]) and np.allclose(along_axes.var(axis=0), eigenvalues)

# %% [markdown]
# ### The determinant
#
# Multiplying every point by a matrix can turn a cloud, stretch it, or make it into its mirror image. The *determinant*
# is one number that helps to tell these apart. Its size is the factor by which areas grow, or volumes in three
# dimensions. It is negative if the matrix mirrors the cloud.
#
# For a 2 by 2 matrix, multiply the top left by the bottom right, and subtract the product of the other two.
#
# | the matrix | its rows | its determinant |
# | --- | --- | --- |
# | doubles both coordinates | $(2, 0)$, $(0, 2)$ | $4 - 0 = 4$ |
# | makes a quarter turn | $(0, 1)$, $(-1, 0)$ | $0 - (-1) = 1$ |
# | swaps left and right | $(-1, 0)$, $(0, 1)$ | $-1 - 0 = -1$ |
#
# We need it to turn a cloud at random. Three random axes at right angles stretch nothing, so their determinant is 1 or
# $-1$. If it is $-1$, they would mirror the cloud, so we reverse one of them.
#
# ### A standard position
#
# 1. Centre the cloud, and find its principal axes.
# 2. Use these axes as the new coordinates. They turn with the cloud, so the new coordinates are the same however the
#    cloud lay.
# 3. An axis could point either way. Choose the way that makes moment 3 along it positive.


# %%
def turned(rng, cloud):
    """Turn the cloud in a random direction."""
    axes, _ = np.linalg.qr(rng.normal(size=(3, 3)))  # This puts three random vectors at right angles, with length 1.
    axes *= rng.choice([-1, 1], 3)  # Each may point either way.
    if np.linalg.det(axes) < 0:
        axes[:, 0] *= -1
    return cloud @ axes


def on_principal_axes(cloud):
    c = cloud - cloud.mean(axis=0)
    covariance = c.T @ c / len(c)
    _, axes = np.linalg.eigh(covariance)
    along_axes = c @ axes
    return along_axes * np.sign(my.moment(along_axes, 3)[0])


rng = np.random.default_rng(0)
copies = [turned(rng, chair) for _ in range(3)]
six_panels = panels(3, 2, size=(2.1, 1.9))
for above, below, copy in zip(six_panels[:3], six_panels[3:], copies, strict=True):
    draw_cloud(above, copy, title="turned at random", dot=3)
    draw_cloud(below, on_principal_axes(copy), title="on its principal axes", dot=3)
show("Three copies of a chair lie in different directions, and all three lie the same way on their principal axes.")
assert all(np.allclose(on_principal_axes(copy), on_principal_axes(copies[0])) for copy in copies[1:])

# %% [markdown]
# The three chairs end in exactly the same position. It need not be upright. It only has to be the same every time.
#
# **Predict.** On turned objects, which will do better, augmentation or the principal axes? Will either do as well as
# the plain net does on upright objects?

# %%
rng = np.random.default_rng(0)
turned_versions = [[turned(rng, cloud) for cloud in train] for _ in range(5)]
turning_nets = {
    "plain": outlier_nets["plain"],
    "augmentation": trained(turned_versions, unchanged),
    "principal axes": trained([train], on_principal_axes),
}
turning_cases = {"upright": validation, "turned": [turned(rng, cloud) for cloud in validation]}
plain, augmented, aligned = compare(turning_nets, turning_cases)
show("On turned objects the plain net fails, augmentation does better, and the principal axes do best.")
assert plain["turned"] < 0.35 and plain["turned"] + 0.2 < augmented["turned"] < aligned["turned"] - 0.05
assert aligned["turned"] < plain["upright"] - 0.05 and abs(aligned["upright"] - aligned["turned"]) < 0.01

# %% [markdown]
# The plain net is lost when the objects are turned. In a run this short, augmentation wins back only a part of the
# accuracy. The principal axes win back more, and give the same answers in every direction. As in lesson 1, it is better
# to build an invariance in than to make the net learn it.
#
# But they do not reach the plain net's score on upright objects. Knowing which way is up is useful, and we have thrown
# that away. Also, a round object such as a vase has no clear axes, and a symmetric one has no clear signs, so two
# similar objects may end in different positions. So remove the orientation only if it really means nothing in your
# data.
#
# **In minstats,** this step is `ms.transforms.PrincipalAxes`. Our choice of signs can turn a cloud into its mirror
# image. [The library's version](../../minstats/transforms/orientation.py) checks the determinant, and never does.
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
# **10.2** *This one is optional, and needs the part on the principal axes.* Compute a cloud's standard deviations along
# its three principal axes, with the largest first. Divide by $n$, as the moments do. These three numbers do not change
# when the cloud is turned.


# %%
def principal_spreads(cloud):
    """Go from (n, 3) to (3,)."""


check(principal_spreads)

# %% [markdown]
# **Next:** Lesson 11 is optional, so you may go straight to
# [Lesson 12. PointNet, DeepSets, attention and StatsConv](12_family.ipynb). Otherwise, go on to
# [Lesson 11. Test a theorem](11_theorem.ipynb)
