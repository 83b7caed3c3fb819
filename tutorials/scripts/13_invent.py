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
import timeit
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
x, distances = rng.normal(size=(500, 1)), np.linspace(0, 50, 26)
table = ms.statistics([np.vstack([x, [far]]) for far in distances], ["moment2", deviation])[..., 0]
growth = np.stack([np.sqrt(table[:, 0] / table[0, 0]), table[:, 1] / table[0, 1]], axis=1)

(ax,) = panels(size=(5, 2.6))
ax.plot(distances, growth, label=["standard deviation", "mean absolute deviation"])
ax.set(xlabel="distance of one stray point among 500", ylabel="spread, relative to none")
ax.legend()
show()
assert growth[-1, 0] > 2 and growth[-1, 1] < 1.2

# %% [markdown]
# It grows by only about an eighth. Notice that `ms.statistics` took our function as it is, beside one of its own.
#
# ## Check it
#
# One call searches for counterexamples to everything that a statistic should do. It also works out how the statistic
# changes when the set is shifted or scaled.

# %%
report = testing.check_statistic(deviation, require=["shift rule", "scale rule", "convergence"], examples=25)
print(report)
assert report.verdicts()["gradient"] == "holds"

# %% [markdown]
# The search found no fault in the gradient, although we derived none. The autograd package worked it out from our
# definition, by the automatic differentiation of lesson 4.
#
# For that to work, a definition must use only operators and array methods, or take its functions from
# `ms.namespace(x)`, as in `ms.namespace(x).exp(x)`. To sort, use `ms.sort` or `ms.quantile`, which share the gradient
# among tied points.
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
train, validation = make_shapes(800, points=64, seed=0), make_shapes(400, points=64, seed=2)
no_extras = {"normalize": "none", "orientation": "keep", "neighbours": "none", "kernel": "none", "augment": "none"}


def one_layer(channels, outputs, rng, statistics):
    return ms.Sequential(
        ms.StatsConv(channels, 64, "reduce", statistics=statistics, rng=rng), ms.Linear(64, outputs, rng=rng)
    )


def trained(statistics, epochs=15, **options):
    options |= no_extras | {"kind": "shapes", "optimizer": "adam", "lr": 0.05}
    return ms.SetClassifier(one_layer, statistics=statistics, epochs=epochs, **options).fit(train.clouds, train.labels)


models = {"mean": trained(["mean"]), "mean, deviation": trained(["mean", deviation]), "the nine": trained(ms.NINE)}
scores = {name: model.score(validation.clouds, validation.labels) for name, model in models.items()}

(ax,) = panels(size=(5, 1.7))
ax.bar_label(ax.barh(list(scores), list(scores.values())), fmt=" {:.0%}")
ax.set(xlim=(0, 1), xlabel="validation accuracy")
ax.invert_yaxis()
show()
assert scores["mean"] < 0.25 and 0.45 < scores["mean, deviation"] < scores["the nine"]

# %% [markdown]
# All these shapes are centred, so the mean alone can only guess. The whole gain of the second net is therefore due to
# our statistic. The nine do better still. Whether ours would add anything to the nine is a harder question, and you
# would need several seeds to answer it.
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
fast = ms.Statistic(deviation, constant=0)


@fast.explicit
def first_attempt(x):
    c = x - x.mean(axis=0)
    return abs(c).mean(axis=0), lambda g: g / len(x) * np.sign(c)


try:
    testing.check_gradients(fast, channels=1)
except testing.ClaimError as error:
    print(error)
else:
    raise AssertionError("the check should have caught the mistake")

# %% [markdown]
# The check has caught it. As in lesson 3, we forgot the path through the mean. The right slope is
#
# $$\frac{\partial d}{\partial x_i} =
# \frac1n \left( \operatorname{sign} c_i - \operatorname{mean}(\operatorname{sign} c) \right).$$


# %%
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
    print("with constant=1:", str(error).splitlines()[0])
else:
    raise AssertionError("the check should have caught the wrong constant")

# %% [markdown]
# ## Compare the engines
#
# The `explicit` engine plays hand-derived backward passes from a tape, as yours does. The `autograd` engine ignores all
# of those, and works from the definitions. So we now have three ways to get the same gradient. They must agree, and
# their times show what our work has gained.

# %%
batch, labels = ms.Sets.of(make_shapes(32, points=512).clouds), np.arange(32) % 8


def loss_of(net):
    return ms.cross_entropy(net(batch), labels)


def gradient_function(statistic, engine):
    options = {"statistics": ["mean", statistic], "rng": np.random.default_rng(0)}
    net = ms.Sequential(ms.StatsConv(3, 64, "cat", **options), ms.StatsConv(64, 8, "reduce", **options))
    return lambda: ms.value_and_grad(loss_of, engine)(net.astype("float64"))[1]


ways = {
    "autograd engine": gradient_function(deviation, "autograd"),
    "explicit engine, our definition": gradient_function(deviation, "explicit"),
    "explicit engine, our fast form": gradient_function(fast, "explicit"),
}
reference = ways["autograd engine"]()
for name, gradients in ways.items():
    gap = max(np.abs(g - reference[parameter]).max() for parameter, g in gradients().items())
    print(f"{name:<32} {1000 * min(timeit.repeat(gradients, number=1, repeat=5)):4.0f} ms, largest gap {gap:.0e}")
    assert gap < 1e-12

# %% [markdown]
# For an estimator, the engine is just one argument. In float64, both engines train the same model.

# %%
explicit, traced = (
    trained(["mean", fast], epochs=2, engine=engine, dtype="float64").predict_proba(validation.clouds)
    for engine in ("explicit", "autograd")
)
print(f"largest gap between the two models' probabilities: {np.abs(explicit - traced).max():.0e}")
assert np.allclose(explicit, traced, rtol=0, atol=1e-8)

# %% [markdown]
# ## Run it on a GPU
#
# CuPy is a library with NumPy's functions that runs on NVIDIA's graphics cards. The argument `backend="cupy"` asks for
# it, and [the page on GPUs](../../docs/gpu.md) says how to install it and what has been tested. autograd cannot follow
# CuPy's arrays, so your statistic needs its explicit form there.
#
# If you have such a card, run `testing.check_backends_agree(fast)` before you trust the results. If you do not,
# minstats says what is missing.

# %%
try:
    on_gpu = trained(["mean", fast], backend="cupy")
    print(f"validation accuracy on the GPU: {on_gpu.score(validation.clouds, validation.labels):.0%}")
except ms.MinstatsError as error:
    print(error)

# %% [markdown]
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
# far away a stray point is. Define it so that its gradient is right too, even at a tie.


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
# **Next:** [Lesson 15. Capstone: handwritten digits](15_capstone.ipynb)
