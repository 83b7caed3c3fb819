# %% [markdown]
# # 2. What statistics say about a shape
#
# *This lesson takes about 35 minutes.*
#
# Lesson 1 ended with a recipe: describe each point, and then pool the descriptions. Whatever the pooling throws away,
# the rest of the net never sees. So it matters which pooling we choose. A *statistic* is any number that summarises a
# set, and this lesson looks at what several statistics keep and what they miss.
#
# **Goals.** After this lesson you can:
#
# - compute the central moments and the quantiles of a set, and say what they mean;
# - give two shapes that the max cannot tell apart;
# - say which statistics one stray point can ruin.
#
# ## What the max misses
#
# Many nets pool by taking the max of each channel. We will try it on a ring and on a disc of the same size.
#
# **Predict.** Which of the max, the min and the variance can tell the two apart?

# %%
import numpy as np
from course import check, draw_cloud, panels, show

import minstats as ms
from minstats.data import make_shapes

rng = np.random.default_rng(0)
angle = np.linspace(0, 2 * np.pi, 400, endpoint=False)
ring = np.stack([np.cos(angle), np.sin(angle)], axis=1)
disc = ring * np.sqrt(rng.random((400, 1)))
disc[::4] = ring[::4]  # The disc has a rim.

for ax, shape, name in zip(panels(2, size=(2.6, 2.6)), (ring, disc), ("ring", "disc"), strict=True):
    ax.scatter(*shape.T, s=5)
    ax.set(title=name, aspect="equal")
    print(f"{name}: max {shape.max(axis=0)}, min {shape.min(axis=0)}, variance {shape.var(axis=0)}")
show("A ring of points, and a disc of the same size that is filled with points.")
assert np.allclose(ring.max(axis=0), disc.max(axis=0)) and np.allclose(ring.min(axis=0), disc.min(axis=0))
assert (ring.var(axis=0) > 1.3 * disc.var(axis=0)).all()

# %% [markdown]
# Only the variance can. The max and the min depend on the outermost points, and those are the same in both shapes.
#
# Would it help to put a layer before the max? Each output of lesson 1's layer `relu(x @ W + b)` measures how far a
# point lies in some direction. Such a computed property of a point is called a *feature*. Let us try a thousand random
# features.

# %%
rng = np.random.default_rng(1)
W = rng.normal(size=(2, 1000))
b = rng.normal(size=1000)
of_ring = np.maximum(ring @ W + b, 0)
of_disc = np.maximum(disc @ W + b, 0)
by_max = np.abs(of_ring.max(axis=0) - of_disc.max(axis=0)).max()
by_mean = np.abs(of_ring.mean(axis=0) - of_disc.mean(axis=0)).max()
print(f"the largest difference in any feature: {by_max:.4f} pooled by max, {by_mean:.4f} pooled by the mean")
assert by_mean > 30 * by_max

# %% [markdown]
# It does not help, because the farthest point in any direction is on the rim. The tiny difference that the max finds
# comes from the gaps between the rim's points. After one layer, the max sees only the shape's *convex hull*, which is
# the outline of a rubber band stretched around it.
#
# A deeper net can build a feature that means "near the centre". Even then, the max says only whether some point is
# there. It never says how many are.
#
# ## Moments
#
# Take one channel, with the values $x_1, \dots, x_n$. We write $m_1$ for their mean, and $c_i = x_i - m_1$ for a
# value's signed distance from the mean. The *central moment* of order $k$ is the mean of the $k$-th powers of those
# distances:
#
# $$m_1 = \frac1n \sum_i x_i,$$
#
# $$m_k = \frac1n \sum_i c_i^k \quad \text{for } k \ge 2.$$
#
# For example, the set $[0, 0, 0, 4]$ has the mean 1, so $c = [-1, -1, -1, 3]$. Its moment 2 is
# $(1 + 1 + 1 + 9) / 4 = 3$, and you know that as the variance. Its moment 3 is $(-1 - 1 - 1 + 27) / 4 = 6$. That is
# positive because the set has its far point on the high side.
#
# ## Order statistics and quantiles
#
# Another way to summarise a set is to sort it, and pick the value at some place. Such a value is called an *order
# statistic*. The first is the min, and the last is the max.
#
# A *quantile* names the place by a share. Quantile 0.25 is the value that has a quarter of the points below it, and
# quantile 0.5 has half of them below it. Quantile 0.5 is the *median*. If the place falls between two values, we take
# their average. So for $[1, 2, 4, 9]$, quantile 0.25 is 1.5, the median is 3, and quantile 0.75 is 6.5. There are other
# rules for such places, so `np.quantile` can give slightly different numbers.
#
# ## The nine statistics
#
# StatsConv uses nine statistics: the mean, moments 2 to 6, the max, the min and the median. It takes them from each
# channel separately.


# %%
def nine(cloud):
    mean = cloud.mean(axis=0)
    moments = [((cloud - mean) ** k).mean(axis=0) for k in range(2, 7)]
    return np.stack([mean, *moments, cloud.max(axis=0), cloud.min(axis=0), np.median(cloud, axis=0)])


both = ms.statistics([ring, disc])
print("(sets, statistics, channels) =", both.shape)
assert np.allclose(both, [nine(ring), nine(disc)])

# %% [markdown]
# The mean says where a set is, and moment 2 says how wide it is. To see what the others add, we take four samples that
# all have the mean 0 and the variance 1.
#
# **Predict.** One sample is lopsided, and one has a few points very far out on both sides. Which moments will show
# each?

# %%
rng = np.random.default_rng(2)
n = 20_000
samples = {
    "two lumps": rng.choice([-1, 1], n) + rng.normal(0, 0.3, n),
    "bell": rng.normal(size=n),
    "long tails": rng.laplace(size=n),
    "lopsided": rng.gamma(3, size=n),
}
found = {}
print(" " * 10, *(f"{name:>8}" for name in ms.NINE))
for ax, (name, sample) in zip(panels(4, size=(2.3, 1.9), sharey=True), samples.items(), strict=True):
    x = (sample - sample.mean()) / sample.std()
    found[name] = dict(zip(ms.NINE, nine(x), strict=True))
    print(f"{name:<10}", *(f"{value:z8.2f}" for value in found[name].values()))
    ax.hist(x, np.linspace(-4, 4, 50), density=True)
    ax.set_title(name)
show("Histograms of four samples with the same mean and variance: two lumps, a bell, long tails, and a lopsided one.")
assert found["lopsided"]["moment3"] > 0.8 and abs(found["bell"]["moment3"]) < 0.1
assert found["two lumps"]["moment4"] < found["bell"]["moment4"] < found["long tails"]["moment4"]
assert found["two lumps"]["moment6"] < found["bell"]["moment6"] < found["long tails"]["moment6"]

# %% [markdown]
# An odd power keeps the sign of $c$, so the two sides cancel unless the sample is lopsided. Moments 3 and 5 therefore
# measure lopsidedness. A high even power makes the far points count for much more than the near ones. So moments 4 and
# 6 are large for long tails, and small for two tight lumps. The lopsided sample has one long tail, so they are large
# for it too.
#
# The bell and the long tails are alike on both sides, yet their moment 5 is not quite 0. A few far points decide a high
# moment, and by chance they do not quite balance.
#
# ## Reading furniture
#
# These numbers say real things about shapes. A table has most of its points at the top, with thin legs below, so its
# heights are lopsided and their moment 3 is negative. A chair's back balances its legs, so its moment 3 can have either
# sign. An airplane is flat, so the moment 2 of its heights is small. Just these two statistics already sort the objects
# into rough groups.

# %%
shapes = make_shapes(800, points=256)
stats = ms.statistics(shapes.clouds)
of_heights = stats[:, :, 2]
m2 = of_heights[:, ms.NINE.index("moment2")]
m3 = of_heights[:, ms.NINE.index("moment3")]

*pictures, scatter = panels(4, size=(2.4, 2.8), width_ratios=[1, 1, 1, 2])
for ax, name in zip(pictures, ("table", "chair", "airplane"), strict=True):
    chosen = shapes.labels == name
    draw_cloud(ax, shapes.clouds[chosen.argmax()], title=name)
    scatter.scatter(m2[chosen], m3[chosen], s=8, label=name)
scatter.set(xlabel="moment 2 of the heights", ylabel="moment 3 of the heights")
scatter.legend()
show(
    "A table, a chair and an airplane, and a plot in which moments 2 and 3 of the heights roughly group these classes."
)
table, chair, airplane = (shapes.labels == name for name in ("table", "chair", "airplane"))
assert (m3[table] < 0).mean() > 0.9
assert 0.2 < (m3[chair] < 0).mean() < 0.8
assert m2[airplane].max() < m2[chair].min()

# %% [markdown]
# ## What one stray point does
#
# Scanners sometimes report a point that is far from the object. We add one such point to a thousand ordinary ones, and
# move it farther and farther away.
#
# **Predict.** We follow the mean, moments 2 and 6, the max and the median. Which will change the most, and which the
# least?

# %%
rng = np.random.default_rng(3)
x = rng.normal(size=1000)
distances = np.geomspace(5, 100, 20)
moved = np.abs([nine(np.append(x, far)) - nine(x) for far in distances])

(ax,) = panels(size=(5.5, 3))
for name in ("moment6", "max", "moment2", "mean", "median"):
    ax.loglog(distances, moved[:, ms.NINE.index(name)], label=name)
ax.set(xlabel="distance of the stray point", ylabel="change in the statistic")
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
show("As the stray point moves away, moment 6 changes by far the most, and the median's tiny change stays the same.")
change = dict(zip(ms.NINE, moved[-1], strict=True))
assert change["moment6"] > 1e6 and change["median"] < 0.01

# %% [markdown]
# Both axes are logarithmic. The median does not care how far the stray point goes. Moment 6 grows with the sixth power
# of the distance, and becomes enormous. Remember that, because it causes trouble in lessons 7 and 8.
#
# No statistic is best at everything. That is why StatsConv takes all nine, and learns how much to trust each.
#
# ## What all nine miss
#
# Each statistic looks at one channel at a time. The strokes `/` and `\` have the same values in their first channel,
# and the same values in their second. They differ only in how those values are paired, so all nine statistics agree.
# The cure is to mix the channels first. Here we replace them by their sum and their difference.

# %%
along = np.linspace(-1, 1, 50)
rising, falling = np.stack([along, along], axis=1), np.stack([along, -along], axis=1)
mix = np.array([[1, 1], [1, -1]])
before = np.abs(nine(rising) - nine(falling)).max()
after = np.abs(nine(rising @ mix) - nine(falling @ mix)).max()
print(f"the largest difference in the nine: {before:.3f} before mixing, {after:.3f} after")
assert before < 1e-12 and after > 1

# %% [markdown]
# So a net needs both steps. A layer on each point chooses what to look at, and the statistics summarise it. To learn
# what to look at, we need the slopes of the statistics. They are the subject of lesson 3.
#
# **To try it on real data,** `minstats describe FILE` prints the nine statistics of the cloud or mesh in a file. To see
# what you lose with the max alone, compare `minstats train modelnet10` with
# `minstats train modelnet10 --statistics max --out runs/max`. Both need a download.
#
# ## Exercises
#
# When you have tried them, compare with [the solutions](../lessons/solutions/02_statistics.py).
#
# **2.1** Moment 3 grows with the size of a shape. The *skewness* measures lopsidedness alone. It is moment 3 divided by
# a power of moment 2, where the power is chosen so that scaling the shape changes nothing. Compute it for each channel.


# %%
def skewness(cloud):
    """Go from (n, C) to (C,)."""


check(skewness)

# %% [markdown]
# **2.2** Return two lists of numbers that have the same mean, moment 2 and moment 3, but differ in moment 4. The lists
# may differ in length.


# %%
def moment_twins():
    """Return two lists of numbers."""


check(moment_twins)

# %% [markdown]
# **2.3** Help the max to tell the disc from the ring. Write one feature of a point, whose max over the set is at least
# 0.5 higher for the disc.


# %%
def inner_feature(cloud):
    """Go from (n, 2) to (n,)."""


check(inner_feature)

# %% [markdown]
# **Next:** [Lesson 3. Gradients by hand](03_gradients.ipynb)
