# %% [markdown]
# # 11. Test a theorem
#
# *This lesson takes about 50 minutes. It is optional: no later lesson needs it, so you may go straight to
# [lesson 12](12_family.ipynb).*
#
# The StatsConv paper makes two promises about its layer. The order of the points does not matter, and their number
# hardly matters. We have seen both hold on a few examples. But a claim about all sets is best tested by searching hard
# for one set on which it fails, and that is what we do now.
#
# **Goals.** After this lesson you can:
#
# - search for a counterexample to a claim about sets;
# - say what convergence in probability means, and measure how fast it happens;
# - name four cases in which a statistic does not settle.
#
# ## Random tests are not enough
#
# The function below returns the highest point of a cloud. We test it on a thousand random clouds, and then let minstats
# search for a cloud on which it fails.
#
# **Predict.** Does this function ignore the order of the points, for every cloud?

# %%
import numpy as np
from course import check, mystats, panels, show

import minstats as ms
from minstats import testing


def highest_point(x):
    return x[x[:, -1].argmax()]


rng = np.random.default_rng(0)
for _ in range(1000):
    x = rng.normal(size=(20, 2))
    assert np.array_equal(highest_point(x), highest_point(rng.permutation(x)))

try:
    testing.check_permutation_invariant(highest_point, channels=2)
except testing.ClaimError as error:
    print(error)
else:
    raise AssertionError("the search should have found a counterexample")

# %% [markdown]
# It passed all the random tests, and yet it depends on the order. If two points have the same height, it returns
# whichever comes first. That is a tie again, as in lesson 3. Random decimals almost never tie, but real data
# often does.
#
# The search first tries every small set on a grid of whole numbers, which is where ties live. A library called
# Hypothesis then draws larger awkward sets on purpose, with repeated points and constant channels. When one fails, it
# looks for a smaller set that still fails, so that you get an example that you can understand. This method is called
# *property-based testing*.
#
# Your StatsConv survives the same search. Each line of the report says what was claimed, what was found, and which sets
# were tried.

# %%
my = mystats()
params = my.new_statsconv(np.random.default_rng(0), 3, 8)


def summary_of(x):
    return my.global_branch(my.part(params, "global"), x[None])[0]


def statsconv_of(x):
    return my.statsconv(params, x[None], False)[0]


print(testing.check_permutation_invariant(summary_of))
print(testing.check_permutation_equivariant(statsconv_of))

# %% [markdown]
# ## Theorem 1
#
# Draw $n$ points independently from one shape, and put them through a global branch that uses only the mean and the
# moments. The output is random, because the points are. The paper's Theorem 1 says that as $n$ grows, the output
# *converges in probability* to a constant. This means that if you choose any tolerance, the chance of missing the
# constant by more than that goes to zero.
#
# The reason is short. Moments are built from averages. As a sample grows, its averages settle on the true values of the
# distribution that it came from. The rest of the layer is continuous, so if its input settles, its output settles too.
#
# This even tells us the constant, which is called the *limit*. We just put the distribution's true moments into the
# layer's equation. For points that are spread evenly between $-1$ and 1, moment $k$ is $1/(k+1)$ when $k$ is even, and
# 0 when it is odd.
#
# **Predict.** To halve the distance from the limit, how many times as many points do you need?

# %%
rng = np.random.default_rng(0)
mean_and_moments = ms.NINE[:6]
layer = ms.StatsConv(1, 4, "reduce", statistics=mean_and_moments, activation="tanh", rng=rng).astype("float64")
true_moments = np.array([[0], [1 / 3], [0], [1 / 5], [0], [1 / 7]])
limit = layer.mix @ np.tanh(true_moments @ layer.per_set.weight + layer.per_set.bias)
uniform = testing.Uniform(-1, 1)


def draw_outputs(ax, f, sample, title):
    """Draw a dot for each of many random sets, at its size and f's first output."""
    rng = np.random.default_rng(0)
    sizes = np.geomspace(10, 30_000, 250).astype(int)
    sets = [ms.Sets.of([sample(rng, (n, 1))]) for n in sizes]
    outputs = [f(x)[0, 0] for x in sets]
    ax.semilogx(sizes, outputs, ".", markersize=4)
    ax.set(title=title, xlabel="points in the set")


left, right = panels(2, size=(3.8, 2.9))
draw_outputs(left, layer, uniform.sample, "the first output, and its predicted limit")
left.axhline(limit[0], color="k", linewidth=1)
left.set_ylabel("output")

found = testing.measure_convergence(layer, uniform, limit=limit, sizes=(16, 64, 256, 1024, 4096))
square_root_law = found.medians[0] * np.sqrt(16 / np.array(found.sizes))
right.loglog(found.sizes, found.medians, "o", label="measured")
right.loglog(found.sizes, square_root_law, "k", linewidth=1, label="slope -1/2")
right.set(title="all four outputs", xlabel="points in the set", ylabel="median distance from the limit")
right.minorticks_off()
right.set_yticks(found.medians, [f"{error:.3f}" for error in found.medians])
right.legend()
show(
    "The layer's outputs close in on the predicted limit as the sets grow, and their error falls along a line of "
    "slope minus one half."
)
print(found)
assert found.settles() and found.has_rate(-0.5) and not found.has_rate(-1)

# %% [markdown]
# On the left, each dot is one random set. The dots close in on a line that we computed without drawing a single point.
#
# On the right is the distance from the limit, for all four outputs together, with both axes logarithmic. It shows
# something that the theorem does not say, which is how fast the output settles. The error of an average falls like
# $1 / \sqrt{n}$, so on these axes it is a line with the slope $-1/2$. To halve the error, you need four times as many
# points.
#
# The printed line says the same in numbers. `P(error > ...)` is the share of the sets that miss the limit by more than
# a fixed tolerance, and it falls to zero. Then comes the measured slope, with the range in which the true one is likely
# to lie.
#
# No experiment can reach infinity, so `minstats.testing` tests three definite things. As the sets grow, the usual error
# must fall, the rare large errors must fall too, and the average output must stop drifting. If the sizes that it tried
# cannot decide this, it answers "inconclusive".
#
# So far we have tried one layer and one distribution. Now we let Hypothesis choose the weights, the distribution and
# the activation function.

# %%
print(testing.check_theorem_1(rate=True, examples=5))

# %% [markdown]
# ## Where it stops being true
#
# Each step of our reasoning assumed something. Also, the full layer uses the max, the min and the median, and the
# theorem says nothing about those. Here are four cases in which the output does not settle.
#
# 1. **The max of a distribution with no upper end.** A bell curve, or Gaussian, always has a farther point to offer.
# 2. **The median in a gap.** If a shape has two equal and separate halves, the median lands in the half that happened
#    to get more points. That is a coin toss, however many points there are.
# 3. **A moment that does not exist.** If very far points are common enough, the distribution's moment 4 is infinite, so
#    there is nothing to settle on.
# 4. **An activation function that jumps at the limit.** The paper asks only that the function be continuous almost
#    everywhere, which allows a few jumps. A step from 0 to 1 meets that condition. But a symmetric shape's moment 3
#    tends to 0, which is just where the step jumps. So the function must be continuous at the limit itself.

# %%
rng = np.random.default_rng(0)
step = ms.StatsConv(1, 1, "reduce", statistics="moment3", activation=lambda z: (z > 0) * 1.0, rng=rng)
step.per_set.bias[:] = 0
cases = {
    "max, Gaussian": (ms.Pool("max"), testing.Gaussian()),
    "median, two halves": (ms.Pool("median"), testing.TwoHalves()),
    "moment 4, heavy tails": (ms.Pool("moment4"), testing.Pareto(2.5)),
    "a step at the limit": (step, uniform),
}
axes = panels(4, size=(2.4, 2.4))
for ax, (name, (f, distribution)) in zip(axes, cases.items(), strict=True):
    draw_outputs(ax, f, distribution.sample, name)
    verdict, reason = testing.measure_convergence(f, distribution, channels=1).verdict
    print(f"{name:<22} {reason}")
    assert verdict == "FAILS"
axes[2].set_yscale("log")
show(
    "As the sets grow, the max and moment 4 drift upward, while the median and the step keep jumping between two "
    "values."
)

# %% [markdown]
# None of these closes in on a line. The max and moment 4 drift upward. The median and the step keep jumping between two
# answers. The few medians near 0 are from sets whose halves got exactly the same number of points.
#
# How much does this matter in practice? Real objects have a limited size, which rules out cases 1 and 3. ReLU is
# continuous, which rules out case 4. If we take the causes away, the statistics settle again. The max of an evenly
# spread sample even settles faster than the moments do, with the slope $-1$.

# %%
for statistic, rate in [("max", -1), ("median", -0.5), ("moment4", -0.5)]:
    measured = testing.measure_convergence(statistic, uniform, channels=1)
    print(f"{statistic:<8} settles with the slope {measured.slope:.2f}")
    assert measured.settles() and measured.has_rate(rate)

# %% [markdown]
# Case 2 does happen, though. Think of a pair of shoes that stand side by side, and take the median from left to right.
# No point lies between the shoes, so every place in that gap has half of the shape on each side. The shape has no one
# median on which a sample could settle.
#
# A dumbbell has two equal halves too, but a thin handle joins them. We give the handle a tenth of the points.
#
# **Predict.** Does the dumbbell's median settle?


# %%
def shoes(rng, shape):
    """Each point is in the left shoe or the right one, and from 0.5 to 1.5 away from the middle."""
    side = rng.choice([-1, 1], shape)
    return side * rng.uniform(0.5, 1.5, shape)


def dumbbell(rng, shape):
    is_in_handle = rng.random(shape) < 0.1
    return np.where(is_in_handle, rng.uniform(-0.5, 0.5, shape), shoes(rng, shape))


rng = np.random.default_rng(0)
spread = {}
samplers = {"a pair of shoes": shoes, "a dumbbell": dumbbell}
print("the standard deviation of the median, with 100, 1,600 and 25,600 points:")
for ax, (name, sample) in zip(panels(2, sharey=True), samplers.items(), strict=True):
    draw_outputs(ax, ms.Pool("median"), sample, name)
    ax.set_ylabel("median")
    medians = [np.median(sample(rng, (200, n)), axis=1) for n in (100, 1600, 25_600)]
    spread[name] = np.std(medians, axis=1)
    print(f"{name:<16}", spread[name].round(2))
show(
    "As the sets grow, the median of a pair of shoes keeps jumping between the two shoes, while a dumbbell's closes "
    "in on 0."
)
assert spread["a pair of shoes"].min() > 0.45 and spread["a dumbbell"][-1] < 0.05

# %% [markdown]
# It does. Only the middle of the handle has half of the dumbbell on each side, so the median is unique, and the samples
# close in on it. They need many points to do so, because so few of them fall on the handle. The shoes' median jumps
# nearly as far with 25,600 points as with 100.
#
# Finally, remember that the theorem is about one layer, and about large sets. It promises nothing for a net that is
# given far fewer points than it was trained on.
#
# **To try it on real data,** run `minstats train modelnet10`, and then
# `minstats evaluate runs/modelnet10 modelnet10 --points 32`. Try 64 and 128 points too. The data is a download. The
# command `minstats check` runs checks like this lesson's on the library itself.
#
# ## Exercises
#
# When you have tried them, compare with [the solutions](../lessons/solutions/11_theorem.py).
#
# **11.1** You are given some sizes $n$, and errors that are roughly in proportion to a power of $n$. Find that power,
# by fitting a straight line on logarithmic axes.


# %%
def slope(sizes, errors):
    """Return a number."""


check(slope)

# %% [markdown]
# **11.2** Find a counterexample yourself. For a list of values, `max(values, key=values.count)` gives the commonest
# one. Return a set of one channel for which reversing the points changes that answer.


# %%
def mode_counterexample():
    """Return an array (n, 1)."""


check(mode_counterexample)

# %% [markdown]
# **11.3** Other quantiles have the same weak spot as the median. Draw `n` independent numbers between -1 and 1, from a
# distribution whose quantile 0.25 never settles.


# %%
def unsettled_sample(rng, n):
    """Return an array (n,)."""


check(unsettled_sample)

# %% [markdown]
# **Next:** [Lesson 12. PointNet, DeepSets, attention and StatsConv](12_family.ipynb)
