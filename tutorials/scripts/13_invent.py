# %% [markdown]
# # 13. Invent a statistic
#
# *This lesson takes about 45 minutes.*
#
# There is nothing special about the nine statistics, and minstats lets you add your own. This lesson follows a way of
# working that suits any new idea. First write the plainest definition, and check it. Then find out whether it is
# useful. Only then make it fast, and test the fast version against the plain one.
#
# **Goals.** After this lesson you can:
#
# - give minstats a statistic of your own, and train a net with it;
# - check its properties and its gradient with `minstats.testing`;
# - add a hand-derived backward pass, and confirm that it is right.
#
# ## Define it
#
# In lesson 2, one stray point made the moments enormous, because they raise distances to a power. So let us measure the
# spread of a set with no power at all. The *mean absolute deviation* is the mean distance from the mean:
#
# $$d = \frac1n \sum_i |x_i - m_1|.$$
#
# For minstats, a statistic is any function that takes one set shaped (n, C), and returns one number for each channel.
#
# **Predict.** We add one point to 500 others, 50 standard deviations away. That more than doubles the standard
# deviation. How much will it change our statistic?

# %%
import tempfile
import warnings
from pathlib import Path

import numpy as np
from course import check, panels, show

import minstats as ms
from minstats import testing
from minstats.data import make_shapes
from minstats.errors import UnfamiliarWarning


def deviation(x):
    return abs(x - x.mean(axis=0)).mean(axis=0)


rng = np.random.default_rng(0)
clean = rng.normal(size=(500, 1))
distances = np.linspace(0, 50, 26)
with_stray = [np.vstack([clean, [far]]) for far in distances]
variances, deviations = ms.statistics(with_stray, ["moment2", deviation])[..., 0].T
standard_growth = np.sqrt(variances / variances[0])
our_growth = deviations / deviations[0]

(ax,) = panels(size=(5, 2.6))
ax.plot(distances, standard_growth, label="standard deviation")
ax.plot(distances, our_growth, label="mean absolute deviation")
ax.set(xlabel="distance of one stray point among 500", ylabel="spread, relative to none")
ax.legend()
show(
    "As one stray point moves away, the standard deviation more than doubles, while the mean absolute deviation rises "
    "only a little."
)
assert standard_growth[-1] > 2 and 1.1 < our_growth[-1] < 1.15

# %% [markdown]
# It grows by only about an eighth. Its line does keep rising, though, so a point that is far enough away can still ruin
# it. Notice that `ms.statistics` took our function as it is, beside one of its own.
#
# ## Check it
#
# A *counterexample* is one set on which a claim fails. Random sets often miss those, so `minstats.testing` also tries
# awkward ones, with ties, repeated points and constant channels. One call tests all these claims about a statistic:
#
# | claim | what it says |
# | --- | --- |
# | permutation invariance | Shuffling the points does not change the value. |
# | batch independence | The other sets in a batch do not change the value. |
# | shared channels | A channel that is the same at every point may be stored just once. |
# | gradient | The gradient agrees with finite differences. |
# | gradient equivariance | Shuffling the points shuffles the gradient in the same way. |
# | shift rule, scale rule | Shifting or scaling the set changes the value by a simple rule. |
# | repetition invariance | Repeating all the points equally often does not change the value. |
# | convergence | As we draw more and more points from one shape, the value settles on one number. |

# %%
report = testing.check_statistic(deviation, require=["shift rule", "scale rule", "convergence"], examples=25)
for evidence in report:
    if evidence.claim != "backend agreement":  # That one needs a GPU, which we come to at the end.
        print(f"{evidence.claim:<24} {evidence.wording}")
        assert evidence.verdict == "holds"

# %% [markdown]
# To see which sets were tried, run `print(report)`. That also shows the two rules that the check worked out. Shifting a
# set leaves our statistic as it is, and doubling a set doubles it.
#
# The search found no fault in the gradient, although we derived none. The autograd package worked it out from our
# definition, by the automatic differentiation of lesson 4.
#
# autograd can follow operators, array methods and many of NumPy's functions, but not all of them. The safe way is to
# take your functions from `ms.namespace(x)`, as in `ms.namespace(x).exp(x)`. To sort, use `ms.sort` or `ms.quantile`,
# which share the gradient among tied points.
#
# ## Train with it
#
# Does our statistic tell a net anything useful? We compare three nets. One pools with the mean alone, one with the mean
# and our statistic, and one with all nine. Each has only a single `"reduce"` layer on the raw coordinates, so that the
# statistics are all that it knows.
#
# We train them with `ms.SetClassifier`. It is an *estimator*, which is scikit-learn's word for an object that learns
# from data when you call its `fit`.

# %%
warnings.simplefilter("ignore", UnfamiliarWarning)  # As in lesson 8, we want no remarks about single odd sets.
train = make_shapes(800, points=64, seed=0)
validation = make_shapes(400, points=64, seed=2)
no_extras = {"normalize": "none", "orientation": "keep", "neighbours": "none", "kernel": "none", "augment": "none"}


def one_layer(channels, outputs, rng, statistics):
    return ms.Sequential(
        ms.StatsConv(channels, 64, "reduce", statistics=statistics, rng=rng), ms.Linear(64, outputs, rng=rng)
    )


def trained(statistics, epochs=15, **options):
    options |= no_extras | {"kind": "shapes", "optimizer": "adam", "lr": 0.05}
    classifier = ms.SetClassifier(one_layer, statistics=statistics, epochs=epochs, **options)
    return classifier.fit(train.clouds, train.labels)


models = {"mean": trained(["mean"]), "mean, deviation": trained(["mean", deviation]), "the nine": trained(ms.NINE)}
scores = {name: model.score(validation.clouds, validation.labels) for name, model in models.items()}

(ax,) = panels(size=(5, 1.7))
ax.bar_label(ax.barh(list(scores), list(scores.values())), fmt=" {:.0%}")
ax.set(xlim=(0, 1), xlabel="validation accuracy")
ax.invert_yaxis()
show("The mean alone does no better than a guess, adding our statistic gains a great deal, and the nine do best.")
assert scores["mean"] < 0.25 and 0.45 < scores["mean, deviation"] < scores["the nine"]

# %% [markdown]
# All these shapes are centred, so the mean alone can only guess among the eight classes. The whole gain of the second
# net is therefore due to our statistic. The nine do better still. Whether ours would add anything to the nine is a
# harder question, and you would need several seeds to answer it.
#
# You can save a model that uses your own functions. A model file holds only numbers and names, and never code, so you
# hand the functions over again when you load it.

# %%
model = models["mean, deviation"]
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "model.safetensors")
    model.save(path)
    loaded = ms.load(path, net=one_layer, statistics=[deviation])
assert np.array_equal(loaded.predict_proba(validation.clouds), model.predict_proba(validation.clouds))

# %% [markdown]
# ## Make it fast
#
# Wrapping our function in `ms.Statistic` lets us tell the library two things that save it work.
#
# The first is the statistic's value on a constant channel. In exercise 6.3, you found the statistics of copied channels
# without looking at any points. Our statistic is 0 on such a channel, and `constant=0` says so.
#
# The second is a backward pass that we derive by hand, which minstats calls the *explicit form*. The slope of $|c|$ is
# the sign of $c$. Here is a first attempt, in the style of lesson 3.
#
# **Predict.** It has a mistake that you have seen before. Can you find it?

# %%
first_attempt = ms.Statistic(deviation, constant=0)


@first_attempt.explicit
def first_explicit(x):
    c = x - x.mean(axis=0)
    return abs(c).mean(axis=0), lambda g: g / len(x) * np.sign(c)


try:
    testing.check_gradients(first_attempt, channels=1)
except testing.ClaimError as error:
    print(error)
else:
    raise AssertionError("the check should have caught the mistake")

# %% [markdown]
# The check has caught it, since our gradient differs from the one that autograd finds. As in lesson 3, we forgot the
# path through the mean. The right slope is
#
# $$\frac{\partial d}{\partial x_i} = \frac{\operatorname{sign} c_i - \operatorname{mean}(\operatorname{sign} c)}{n}.$$

# %%
fast = ms.Statistic(deviation, constant=0)


@fast.explicit
def deviation_explicit(x):
    c = x - x.mean(axis=0)

    def backward(g):
        sign = ms.namespace(c).sign(c)  # NumPy's or CuPy's, whichever made c.
        return g / len(x) * (sign - sign.mean(axis=0))

    return abs(c).mean(axis=0), backward


print(testing.check_gradients(fast, examples=25))

# %% [markdown]
# A wrong `constant` would spoil a net without any error message, so it has a check of its own.

# %%
print(testing.check_shared_channels(fast, examples=25))
try:
    testing.check_shared_channels(ms.Statistic(deviation, constant=1), channels=2)
except testing.ClaimError as error:
    print("with constant=1,", error.reason)
else:
    raise AssertionError("the check should have caught the wrong constant")

# %% [markdown]
# ## Compare the engines
#
# The `explicit` engine plays hand-derived backward passes from a tape, as yours does. The `autograd` engine ignores all
# of those, and works from the definitions. So we now have three ways to get the same gradient. They must agree.

# %%
batch = ms.Sets.of(make_shapes(32, points=512).clouds)
labels = np.arange(32) % 8


def loss_of(net):
    return ms.cross_entropy(net(batch), labels)


def gradient_function(statistic, engine):
    options = {"statistics": ["mean", statistic], "rng": np.random.default_rng(0)}
    net = ms.Sequential(ms.StatsConv(3, 64, "cat", **options), ms.StatsConv(64, 8, "reduce", **options))
    loss_and_gradients = ms.value_and_grad(loss_of, engine)
    return lambda: loss_and_gradients(net.astype("float64"))[1]


by_autograd = gradient_function(deviation, "autograd")
by_definition = gradient_function(deviation, "explicit")
by_fast_form = gradient_function(fast, "explicit")

reference = by_autograd()
for name, gradients in [("our definition", by_definition()), ("our fast form", by_fast_form())]:
    gap = max(np.abs(gradients[parameter] - reference[parameter]).max() for parameter in reference)
    print(f"the explicit engine with {name} differs from autograd by {gap:.0e}")
    assert gap < 1e-12

# %% [markdown]
# Those gaps are only rounding. To see what our work has gained, time the three ways on your own computer. In a new
# cell, `%timeit by_fast_form()` times one of them. On ours, the fast form was about ten times as quick as the others.
#
# For an estimator, the engine is just one argument. In float64, both engines train the same model.

# %%
probabilities = {}
for engine in ("explicit", "autograd"):
    short_run = trained(["mean", fast], epochs=2, engine=engine, dtype="float64")
    probabilities[engine] = short_run.predict_proba(validation.clouds)
gap = np.abs(probabilities["explicit"] - probabilities["autograd"]).max()
print(f"largest gap between the two models' probabilities: {gap:.0e}")
assert gap < 1e-8

# %% [markdown]
# ## Run it on a GPU
#
# CuPy is a library with NumPy's functions that runs on NVIDIA's graphics cards. The argument `backend="cupy"` asks for
# it, and [the page on GPUs](../../docs/gpu.md) says how to install it and what has been tested. autograd cannot follow
# CuPy's arrays, so your statistic needs its explicit form there.
#
# If you have such a card, check that it gives NumPy's results before you train on it:
#
# ```python
# print(testing.check_backends_agree(fast))
# on_gpu = trained(["mean", fast], backend="cupy")
# print(on_gpu.score(validation.clouds, validation.labels))
# ```
#
# **To try it on real data,** add your statistic to the nine, and compare the validation scores over a few seeds:
#
# ```python
# data = ms.load_dataset("modelnet10")  # A download.
# model = ms.SetClassifier(statistics=[*ms.NINE, fast], seed=0, **data.recipe)
# print(model.fit(data.train.clouds, data.train.labels).validation_metrics_["accuracy"])
# ```
#
# ## Exercises
#
# When you have tried them, compare with [the solutions](../lessons/solutions/13_invent.py).
#
# **13.1** The *interquartile range* is quantile 0.75 minus quantile 0.25. It measures the spread, and does not care how
# far away a stray point is. Define it with `ms.quantile(x, q)`, so that its gradient is right too, even at a tie.


# %%
def interquartile_range(x):
    """Go from (n, C) to (C,)."""


check(interquartile_range)

# %% [markdown]
# **13.2** The max sends its whole gradient to one point. A smooth version of it is $\log \operatorname{mean}(e^x)$.
# Write its explicit form for a set shaped (n, C), and make it work for values as large as 1000.


# %%
def soft_max(x):
    """Return the value (C,), and a backward from (C,) to (n, C)."""


check(soft_max)

# %% [markdown]
# **Next:** [Lesson 14. What a convolution is](14_convolution.ipynb)
