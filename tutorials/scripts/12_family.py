# %% [markdown]
# # 12. PointNet, DeepSets, attention and StatsConv
#
# *This lesson takes about 45 minutes.*
#
# The best-known nets for sets all follow lesson 1's recipe. They describe each point, pool the descriptions, and send
# the result through a head. They differ mainly in how they pool. A good way to understand such a net is to find two
# different sets that it cannot tell apart, and in this lesson we do that for four of them.
#
# **Goals.** After this lesson you can:
#
# - build the pooling of PointNet, of DeepSets and of attention from your own parts;
# - say what each of them cannot see;
# - choose a pooling for a problem.
#
# | net | how it pools |
# | --- | --- |
# | PointNet | It takes the max of each channel. |
# | DeepSets | It takes the sum of each channel. |
# | attention pooling | It takes a weighted mean, and learns which points to weight most. |
# | StatsConv | It takes nine statistics, and learns how to mix them. |
#
# ## Attention
#
# Only attention is new to us. Each point has a row of features $h_i$. A linear layer turns that row into one score,
# $z_i$. Lesson 5's softmax turns the scores of a set's points into shares $p_i$, which add up to 1. The output is the
# mean of the features, weighted by those shares:
#
# $$y = \sum_i p_i h_i.$$
#
# If all the scores are equal, this is the plain mean. If one score is far above the rest, the output is that one
# point's features. So the net can learn which points to pay attention to.
#
# On the way back, a point's features get $p_i g$. Raising a point's score pulls the output toward that point, so the
# score gets $p_i \, g \cdot (h_i - y)$.

# %%
import numpy as np
from course import check, mystats, panels, show

from minstats import testing

my = mystats()
WIDTH = 16


@my.op
def attend(h, z):
    p = np.exp(z - z.max(axis=1, keepdims=True))
    p = p / p.sum(axis=1, keepdims=True)
    y = (p * h).sum(axis=1)

    def backward(g):
        to_features = p * g[:, None]
        to_scores = (to_features * (h - y[:, None])).sum(axis=2, keepdims=True)
        return to_features, to_scores

    return y, backward


@my.op
def largest(h):
    value, backward = my.ranked(h, h.shape[1] - 1)
    return value, lambda g: (backward(g),)


@my.op
def total(h):
    return h.sum(axis=1), lambda g: (g[:, None] * np.ones_like(h),)


POOLINGS = {
    "PointNet": lambda params, h: largest(h),
    "DeepSets": lambda params, h: total(h),
    "attention": lambda params, h: attend(h, my.dense(my.part(params, "score"), h, False)),
    "StatsConv": lambda params, h: my.global_branch(my.part(params, "pool"), h),
}


def features(params, x):
    return my.relu(my.dense(my.part(params, "each"), x, False))


def net_with(pooling):
    def net(params, x, training):
        pooled = pooling(params, features(params, x))
        h = my.relu(my.dense(my.part(params, "hidden"), pooled, training))
        return my.dense(my.part(params, "last"), h, training)

    return net


def new_params(rng):
    parts = {
        "each": my.new_dense(rng, 1, WIDTH),
        "score": my.new_dense(rng, WIDTH, 1),
        "pool": my.new_global(rng, WIDTH, WIDTH),
        "hidden": my.new_dense(rng, WIDTH, WIDTH),
    }
    parts["each"]["b"] = rng.normal(size=WIDTH)  # So each feature bends at a different value.
    parts["last"] = my.new_dense(rng, WIDTH, 2)
    return my.named(parts)


# %% [markdown]
# ## What each one cannot see
#
# Here are three pairs of sets, each with one channel. The first pair has the same values in different shares. In the
# second, one set has every point twice. In the third, the sets differ in one point among a thousand.
#
# We give each pair to each pooling, with random weights, and print how much the two results differ, as a share of
# the first. If they do not differ at all, we say that the pooling is blind to the difference.
#
# **Predict.** Which pooling cannot tell $[0, 1, 1, 1]$ from $[0, 0, 0, 1]$? Which is the only one that can tell
# $[0, 1]$ from $[0, 0, 1, 1]$?

# %%
pairs = {
    "other shares": ([0, 1, 1, 1], [0, 0, 0, 1]),
    "every point twice": ([0, 1], [0, 0, 1, 1]),
    "one point in 1,000": ([0] * 1000, [0] * 999 + [1]),
}
params = new_params(np.random.default_rng(0))


def pooled_values(pooling, values):
    x = np.array(values, float).reshape(1, -1, 1)  # One set, with one channel.
    return pooling(params, features(params, x))


blind = {case: [] for case in pairs}
print(" " * 20 + "".join(f"{name:>11}" for name in POOLINGS))
for case, pair in pairs.items():
    row = f"{case:<20}"
    for name, pooling in POOLINGS.items():
        first, second = (pooled_values(pooling, values) for values in pair)
        gap = np.abs(first - second).max() / np.abs(first).max()
        if gap > 1e-9:
            row += f"{gap:11.3f}"
        else:
            row += f"{'blind':>11}"
            blind[case].append(name)
    print(row)
assert list(blind.values()) == [["PointNet"], ["PointNet", "attention", "StatsConv"], []]

# %% [markdown]
# The max sees which points there are, but never how many of each. Attention and StatsConv see the shares, but not the
# total number. That is often what we want, since it lets them take a denser scan of the same object. Only the sum sees
# all three differences.
#
# The one point in a thousand hardly moves the sum or attention. But a small gap is not the same as blindness, because
# training may widen it. Attention can do that by learning to give the rare point a high score.
#
# ## Does it matter in training?
#
# We turn each difference into a task with two classes, and train all four nets on each task.
#
# - **Shares.** A set has 32 points, each 0 or 1. About 30% of them are 1 in one class, and about 70% in the other.
# - **Number.** Half of the points are 0 and half are 1. There are 32 in one class, and 64 in the other.
# - **A rare point.** A set has 256 random points near 0. In one class, a single point is moved up by 3.


# %%
def shares(rng, labels, n):
    return 1.0 * (rng.random((len(labels), n)) < np.where(labels, 0.7, 0.3)[:, None])


def number(rng, labels, n):
    """The sets in a batch have one size, so we give them all one class."""
    labels[:] = labels[0]
    return np.tile([0.0, 1.0], (len(labels), n // 2 * (1 + labels[0])))


def rare_point(rng, labels, n):
    x = rng.normal(0, 0.5, (len(labels), 8 * n))
    x[:, 0] += 3 * labels
    return x


def batches_of(task, rng):
    while True:
        labels = rng.integers(2, size=16)
        yield np.float32(task(rng, labels, 32))[..., None], labels


def accuracy(task, pooling, seed=0):
    rng = np.random.default_rng(seed)
    net = net_with(pooling)
    params = new_params(rng)
    batches = batches_of(task, rng)
    my.train(net, params, batches, my.adam_step, np.linspace(0.03, 0, 400))
    new_batches = [next(batches) for _ in range(100)]
    return np.mean([net(params, x, False).argmax(axis=1) == labels for x, labels in new_batches])


tasks = {"shares": shares, "number": number, "a rare point": rare_point}
table = np.array([[accuracy(task, pooling) for pooling in POOLINGS.values()] for task in tasks.values()])
(ax,) = panels(size=(5.5, 2.4))
ax.imshow(table, cmap="Greens", vmin=0.5, vmax=1.3, aspect="auto")
for (row, column), value in np.ndenumerate(table):
    ax.text(column, row, f"{value:.0%}", ha="center", va="center")
ax.set(xticks=range(4), xticklabels=list(POOLINGS), yticks=range(3), yticklabels=list(tasks))
ax.set_title("accuracy on new sets, where a guess gets 50%")
show(
    "A table of accuracies, in which PointNet only guesses at the shares, only DeepSets learns the number of points, "
    "and DeepSets does worst on the rare point."
)
on_shares, on_number, on_rare_point = table
assert on_shares[0] < 0.6 and on_shares[1:].min() > 0.9
assert on_number[[0, 2, 3]].max() < 0.65 and on_number[1] > 0.9
assert on_rare_point[[0, 3]].min() > 0.9

# %% [markdown]
# Each net is no better than a guess where it is blind, since no training can bring back what the pooling has dropped.
#
# No net is blind to the rare point, but the sum and attention have to learn to pick it out from 255 others, and they do
# not always manage. Which of them fails is a matter of luck, as you can see by changing `seed`. With the seeds 0 to 6,
# each of the two fell below 70% three times. The two nets that have a max passed 95% every time.
#
# So no pooling is best for every problem. Ask which changes to your sets should leave the answer as it is, and choose a
# pooling that ignores those changes and no others. A chair is still a chair when you scan twice as many points, so the
# number of points should be ignored there. A molecule with twice as many atoms has a different energy, so there you
# need the sum.
#
# ## Let the computer search
#
# A few numbers cannot describe every large set, so every pooling must confuse some sets. Two different sets with the
# same result are called a *collision*, and `find_collision` searches for one. Here it finds two sets of four numbers
# that have the same mean, variance and moment 3. When we add moment 4, it finds none.
#
# A search that finds nothing is no proof. In this case, though, algebra shows that the mean and moments 2 to 4 do fix
# four numbers. With five numbers, there are collisions again.


# %%
def moments(x, highest):
    return np.hstack([my.mean(x)[0], *(my.moment(x, k)[0] for k in range(2, highest + 1))])


for x in testing.find_collision(lambda x: moments(x, 3), points=4, channels=1):
    print(np.sort(x[:, 0]), "has the mean and moments 2 and 3", moments(x, 3))
assert testing.find_collision(lambda x: moments(x, 4), points=4, channels=1) is None
assert testing.find_collision(lambda x: moments(x, 4), points=5, channels=1) is not None

# %% [markdown]
# **In minstats,** the two nets are `ms.pointnet` and `ms.deepsets`, in [nets.py](../../minstats/core/nets.py). If the
# number of points matters in your data, `ms.SetClassifier(count="input")` gives it to the net as an input.
#
# **To try it on real data,** run `minstats train modelnet10 --net pointnet`, and then the same with `deepsets`. Both
# need a download.
#
# ## Exercises
#
# When you have tried them, compare with [the solutions](../lessons/solutions/12_family.py).
#
# **12.1** Fool the max and the sum together. Return two lists of the same length that have the same max and the same
# sum, but different variances.


# %%
def pooling_twins():
    """Return two lists of numbers."""


check(pooling_twins)

# %% [markdown]
# **12.2** Attention can imitate the max. Given one feature `h` for each point, return scores for which attention
# pooling comes within 0.01 of the largest. You may assume that the largest is at least 0.1 above the rest.


# %%
def scores_for_max(h):
    """Go from (n,) to (n,)."""


check(scores_for_max)

# %% [markdown]
# **Next:** [Lesson 13. Invent a statistic](13_invent.ipynb)
