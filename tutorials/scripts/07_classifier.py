# %% [markdown]
# # 7. A classifier that works
#
# *This lesson takes about 110 minutes.*
#
# Lesson 6's net was shallow, and its inputs were all between $-1$ and 1. With more layers, or with inputs of another
# size, the same training often fails. This lesson adds three inventions that make training dependable: BatchNorm,
# residual blocks and Adam. You will find them, or close relatives, in nearly every modern net. At the end we take each
# one out again, to see what it is worth.
#
# **Goals.** After this lesson you can:
#
# - say what BatchNorm does in training and in prediction, and derive its gradient;
# - explain why a shortcut lets a deep net learn;
# - work through a step of Adam, and say why it corrects its averages;
# - test what a part is worth by taking it out.
#
# **You will edit** [mystats/layers.py](../lessons/mystats/layers.py), [mystats/nets.py](../lessons/mystats/nets.py) and
# [mystats/training.py](../lessons/mystats/training.py).
#
# ## BatchNorm
#
# In lesson 5 we chose the first weights so that each layer keeps the size of its input. That has two weaknesses. If the
# input is too large, every layer's output is too large as well. And once training changes the weights, nothing keeps
# the sizes right. StatsConv suffers more from this than most layers do. If a channel is 3 times too wide, its moment 6
# is $3^6 = 729$ times too large.
#
# *Batch normalisation*, or BatchNorm, sets the size again at every layer and in every step. It treats each channel
# separately. It takes that channel's values at all the points of all the sets in the batch, and finds their mean $m_1$
# and their variance $m_2$. Then it subtracts the mean, and divides by the standard deviation $\sigma$:
#
# $$\sigma = \sqrt{m_2 + 10^{-5}},$$
#
# $$u = \frac{x - m_1}{\sigma}.$$
#
# The $10^{-5}$ only keeps us from dividing by zero when a channel is constant. For example, the values $(10, 20, 60)$
# have the mean 30 and the standard deviation 21.6, so $u = (-0.93, -0.46, 1.39)$. The values $(1, 2, 6)$ give the same
# $u$, and so do $(101, 102, 106)$.
#
# A mean of 0 and a variance of 1 may not be what the next layer needs. The ReLU that follows would always cut the
# channel at its mean, for one thing. So BatchNorm ends with two learned parameters for each channel:
#
# $$y = \text{scale} \cdot u + \text{shift}.$$
#
# This does not undo the normalising. Before, a channel's size was a side effect of all the weights in all the earlier
# layers. Now it is set by one parameter, which changes only slowly.
#
# ### Training and prediction
#
# There is a catch. The output for one set now depends on the other sets in its batch. In training that only adds a
# little noise. But when we use the net, its answer for a chair must not depend on what else we happen to ask about.
#
# So during training, BatchNorm also keeps a *running average* of the means and variances that it sees. In each step,
# this average moves a tenth of the way toward the batch's own value, which we write as "batch":
#
# $$\begin{aligned} \text{running} \leftarrow {} & \text{running} \\
# & + 0.1 \cdot (\text{batch} - \text{running}). \end{aligned}$$
#
# If it starts at 0 and every batch has the mean 30, it goes 3, 5.7, 8.13, and on toward 30. In prediction, BatchNorm
# uses these stored numbers in place of the batch's. This is why our nets take the flag `training`.
#
# ### The gradient, step by step
#
# We look at one channel, with $n$ values in the batch. The upstream gradient $g$ has one entry for each $y_i$.
#
# **The scale and the shift.** Each of them is used once for every value, so their gradients are sums. By lesson 4's
# rules for a product and a sum,
#
# $$\frac{\partial L}{\partial\,\text{scale}} = \sum_i g_i u_i,$$
#
# $$\frac{\partial L}{\partial\,\text{shift}} = \sum_i g_i,$$
#
# $$\frac{\partial L}{\partial u_i} = \text{scale} \cdot g_i.$$
#
# **The input.** This is harder, because $x_i$ reaches the loss by three paths. It is in its own
# $u_i = (x_i - m_1) / \sigma$. It also moves $m_1$ and $\sigma$, and each of those moves every $u_j$. We take the paths
# one at a time, and add them up, as we did for the moments in lesson 3.
#
# *Path 1 is the direct one.* With $m_1$ and $\sigma$ held still, $x_i$ moves $u_i$ by $1 / \sigma$. This path gives
#
# $$\frac{\text{scale}}{\sigma} \, g_i.$$
#
# *Path 2 goes through the mean.* $x_i$ moves $m_1$ by $1/n$, and $m_1$ moves every $u_j$ by $-1 / \sigma$. Adding over
# all $j$ gives
#
# $$\begin{aligned} & \frac1n \sum_j \left(-\frac{1}{\sigma}\right) \text{scale} \cdot g_j \\
# & = -\frac{\text{scale}}{\sigma} \operatorname{mean}(g). \end{aligned}$$
#
# *Path 3 goes through the variance,* and has three links.
#
# 1. $x_i$ moves $m_2$ by $2 (x_i - m_1) / n$. That is lesson 3's slope of moment 2. We can write it as
#    $2 \sigma u_i / n$.
# 2. $m_2$ moves $\sigma$ by $1 / (2 \sigma)$, which is the slope of a square root. So the first two links together say
#    that $x_i$ moves $\sigma$ by $u_i / n$.
# 3. $\sigma$ moves every $u_j$ by $-(x_j - m_1) / \sigma^2$, which is $-u_j / \sigma$.
#
# Multiplying the links, and adding over all $j$, gives
#
# $$\begin{aligned} & \frac{u_i}{n} \sum_j \left(-\frac{u_j}{\sigma}\right) \text{scale} \cdot g_j \\
# & = -\frac{\text{scale}}{\sigma} \, u_i \operatorname{mean}(g u). \end{aligned}$$
#
# The sum of the three paths is
#
# $$\begin{aligned}
# \frac{\partial L}{\partial x_i} = \frac{\text{scale}}{\sigma} \big( & g_i - \operatorname{mean}(g) \\
# & - u_i \operatorname{mean}(g u) \big). \end{aligned}$$
#
# In prediction, $m_1$ and $\sigma$ are stored numbers that $x$ cannot move, so only path 1 is left.
#
# Let us check the derivation on our three values, with a scale of 1. We take $g = (1, 0, 0)$, which means that the loss
# is just the first output.
#
# **Predict.** Adding the same number to all three inputs does not change $u$ at all. What must the three gradients add
# up to?

# %%
import numpy as np
from course import check, draw_net, mystats, panels, show

from minstats.data import make_shapes


def normalised(x):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5)


x = np.array([10.0, 20, 60])
g = np.array([1.0, 0, 0])
u = normalised(x)
sigma = np.sqrt(x.var() + 1e-5)
rows = {
    "path 1, direct": g / sigma,
    "path 2, by the mean": -np.full(3, g.mean()) / sigma,
    "path 3, by the variance": -u * (g * u).mean() / sigma,
}
rows["their sum"] = sum(rows.values())
rows["finite differences"] = [g @ (normalised(x + nudge) - normalised(x - nudge)) / 2e-6 for nudge in 1e-6 * np.eye(3)]
for name, row in rows.items():
    print(f"{name:<24}", *(f"{value:8.4f}" for value in row))
assert np.allclose(rows["their sum"], rows["finite differences"]) and np.isclose(rows["their sum"].sum(), 0)

# %% [markdown]
# They add up to 0, and path 2 is what sees to that. Moving all the inputs together cannot change the loss, so the
# gradient does not ask for it. In the same way, path 3 removes the part of the gradient that would only stretch the
# inputs.
#
# **Build** `batch_norm`, in [mystats/layers.py](../lessons/mystats/layers.py). Start with `x.reshape(-1, len(scale))`,
# so that every mean and sum is along axis 0. Write the forward pass for both modes first, and then the backward pass.
# `running` is kept among the parameters for convenience, but it is not trained, so its gradient is
# `np.zeros_like(running)`.

# %%
my = mystats("batch_norm")
x = np.random.default_rng(0).normal(50, 10, (4, 100, 2))
running = np.array([[0.0, 0], [1, 1]])  # A row of means, and a row of variances.
y = my.batch_norm(x, np.ones(2), np.zeros(2), running, training=True)
print(f"in: mean {x.mean():.1f}, deviation {x.std():.1f}; out: mean {y.mean():z.1f}, deviation {y.std():.1f}")
assert abs(y.mean()) < 1e-9 and abs(y.std() - 1) < 1e-3

# %% [markdown]
# ## Residual blocks
#
# A deeper net should never be worse than a shallow one, because its extra layers could just pass their input on. In
# practice, a tall stack of layers often trains much worse. Each new layer starts with random weights, so it scrambles
# its input. After many such layers, little of the shape is left in the output. The gradient is scrambled in the same
# way on its way back.
#
# A *residual block* makes passing the input on the easy thing to do. Its layers do not compute the output. They compute
# a change, which is added to the input:
#
# $$y = \operatorname{relu}(x + \text{change}(x)).$$
#
# The bare $x$ is called the *shortcut*, or skip connection. Remember from lesson 4 that a sum hands its gradient to
# both of its inputs unchanged. So the gradient has a path back through every block on which no weight multiplies it. A
# net that is made of such blocks is called a *ResNet*.
#
# In our block, the change is a StatsConv layer and then a dense layer. Both are given a BatchNorm's parameters, and
# `dense` then calls your BatchNorm after `linear`. We start the block's last BatchNorm with a scale of 0, so that the
# change starts as exactly 0. A new deep net then behaves like a shallow one, and its blocks come into use as their
# scales grow.
#
# **Build** `residual_block`, in [mystats/nets.py](../lessons/mystats/nets.py). Use your op `add`, since a Node has no
# `+`.

# %%
my = mystats("residual_block")
rng = np.random.default_rng(0)
x = rng.random((2, 10, 32))  # None of it is negative, so the block's last ReLU keeps it all.
block = my.part(my.new_classifier(rng, 3, 8), "block")
print("a new block changes its input by", np.abs(my.residual_block(block, x, True) - x).max())
assert np.allclose(my.residual_block(block, x, True), x)

# %% [markdown]
# ## Adam
#
# SGD has one rate for all the parameters. But their gradients can differ enormously. The weight that mixes in moment 6
# may have a gradient of 1000, while some bias has a gradient of 0.001. A rate that is safe for the first is far too
# small for the second.
#
# *Adam* gives each parameter a step of a sensible length, by dividing its gradient by that gradient's usual size. For
# this, it keeps two running averages for every single number among the parameters:
#
# $$\begin{aligned} \text{average} \leftarrow {} & 0.9 \cdot \text{average} \\
# & + 0.1 \cdot \text{gradient}, \\
# \text{square} \leftarrow {} & 0.999 \cdot \text{square} \\
# & + 0.001 \cdot \text{gradient}^2. \end{aligned}$$
#
# The first does the job of momentum. It smooths the gradient over about the last ten steps, and so gives the direction.
# The second remembers about a thousand steps, and its root is the gradient's usual size. Other books call these two $m$
# and $v$.
#
# Both averages start at 0, so at first they are too small. Suppose that the gradient is always 5:
#
# | step $t$ | average | square | $1 - 0.9^t$ | $1 - 0.999^t$ |
# | --- | --- | --- | --- | --- |
# | 1 | 0.5 | 0.025 | 0.1 | 0.001 |
# | 2 | 0.95 | 0.04998 | 0.19 | 0.001999 |
# | 3 | 1.355 | 0.07493 | 0.271 | 0.002997 |
#
# They should be 5 and 25. The last two columns say what share of each average has been filled by real gradients so far,
# while the rest is still the starting 0. If you divide by those shares, you get 5 and 25 in every row. This is called
# *bias correction*, though it has nothing to do with a layer's bias. The whole step is
#
# $$\text{direction} = \frac{\text{average}}{1 - 0.9^t},$$
#
# $$\text{size} = \sqrt{\frac{\text{square}}{1 - 0.999^t}},$$
#
# $$\begin{aligned} \text{parameter} \leftarrow {} & \text{parameter} \\
# & - \text{rate} \cdot \frac{\text{direction}}{\text{size} + 10^{-8}}. \end{aligned}$$
#
# The $10^{-8}$ keeps us from dividing by zero, and it stands outside the root.
#
# If a gradient is steady, its direction and its size are equally large, so the parameter moves by the rate. If a
# gradient keeps changing its sign, the direction averages out while the size does not, so the parameter moves less.
#
# **Build** `adam_step`, in [mystats/training.py](../lessons/mystats/training.py). Keep both averages and the count $t$
# in `state`.
#
# **Predict.** Three parameters have the gradients 0.001, 1 and $-1000$. At a rate of 0.1, how far will each move in its
# first step?

# %%
my = mystats("adam_step")
for name, step in {"SGD": my.sgd_step, "Adam": my.adam_step}.items():
    moved = {"w": np.zeros(3)}
    step(moved, {"w": np.array([0.001, 1, -1000])}, {}, 0.1)
    print(f"{name:<5}", *(f"{value:10.4f}" for value in moved["w"]))
assert np.allclose(abs(moved["w"]), 0.1, rtol=1e-3)

# %% [markdown]
# With Adam, all three move by 0.1. So Adam's rate has a plain meaning: a parameter seldom moves much farther than that
# in a step. This makes the rate easier to choose.
#
# ## The classifier
#
# Now put the parts together. The net first describes each point, with a StatsConv layer and a residual block. It widens
# the description, so that there are more channels to take statistics of, and pools it with a global branch. Two more
# layers turn that one row into the logits. Those last layers are called the net's *head*.

# %%
draw_net("classifier")
show(
    "The classifier from top to bottom: a StatsConv layer, a residual block with its shortcut, a wider layer, the "
    "pooling, and two dense layers."
)

# %% [markdown]
# **Build** `classifier`, from this diagram and from its docstring. Every dense layer but the last has a BatchNorm.
#
# The next cell trains it on the shapes of lessons 5 and 6, for only 300 steps.

# %%
my = mystats("classifier")
shapes = make_shapes(1200, points=64)
clouds = np.float32(shapes.clouds)
_, labels = np.unique(shapes.labels, return_inverse=True)

rng = np.random.default_rng(0)
params = my.new_classifier(rng, 3, 8)
batches = my.batches(rng, clouds[:800], labels[:800])
my.train(my.classifier, params, batches, my.adam_step, np.linspace(0.01, 0, 300))
z = my.classifier(params, clouds[800:], False)
accuracy = (z.argmax(axis=1) == labels[800:]).mean()
print(f"validation accuracy: {accuracy:.0%}")
assert accuracy > 0.9

# %% [markdown]
# Your library is past 90%. Some of the remaining errors cannot be avoided, since a chair with a low back can look just
# like a stool with a high one.
#
# ## What is each part worth?
#
# To find out whether a part matters, we take it out and train again, with everything else the same. Such an experiment
# is called an *ablation*.
#
# A shallow net on tidy inputs trains well enough without any one of the three parts. They were invented for harder
# conditions, so we make two changes. The net gets eight blocks in place of one. And the shapes are eight times as large
# and are no longer centred, as if someone had measured them in other units, from the corner of the room. To keep the
# runs short, the net is narrow and takes only 200 steps.
#
# An ablation must change one thing at a time, and that takes some care here.
#
# - We cannot simply take out the shortcuts. Each block's last scale starts at 0, so nothing would get through. We
#   therefore go in two steps. First we start those scales at 1, and keep the shortcuts. Then we take the shortcuts out
#   of that net. The difference between these two runs is what the shortcuts are worth.
# - Without BatchNorm, there is no scale to start at 0. We start each block's last weights at 0 instead, so that its
#   change still starts at 0.
# - SGD and the net without BatchNorm need rates of their own. We tried at least three rates for each of the five
#   versions, with three random starts each. The rates below came within four points of each version's best mean
#   accuracy.
#
# **Predict.** Which of the three parts will be missed the most?

# %%
WIDTH, BLOCKS, STEPS = 16, 8, 200
untidy = 8 * clouds + 10


def new_deep_params(rng, last_scale, has_norm):
    params = my.new_classifier(rng, 3, 8, WIDTH)
    for i in range(BLOCKS):
        block = {"conv": my.new_statsconv(rng, WIDTH, WIDTH, 1), "dense": my.new_dense(rng, WIDTH, WIDTH, last_scale)}
        params |= my.named({f"block{i}": my.named(block)})
    if has_norm:
        return params
    for i in range(BLOCKS):
        params[f"block{i}.dense.W"] *= last_scale  # The weights take over the scale's job.
    return {name: array for name, array in params.items() if not name.endswith(("scale", "shift", "running"))}


def plain_block(params, x, training):
    """The layers of a residual block, without its shortcut."""
    x = my.statsconv(my.part(params, "conv"), x, training)
    return my.relu(my.dense(my.part(params, "dense"), x, training))


def run(rate, step=my.adam_step, block=my.residual_block, last_scale=0, has_norm=True, seed=0):
    """Train a deep classifier, and return its losses and its validation accuracy."""

    def net(params, x, training):
        x = my.statsconv(my.part(params, "first"), x, training)
        for i in range(BLOCKS):
            x = block(my.part(params, f"block{i}"), x, training)
        x = my.relu(my.dense(my.part(params, "wide"), x, training))
        x = my.global_branch(my.part(params, "pool"), x)
        x = my.relu(my.dense(my.part(params, "hidden"), x, training))
        return my.dense(my.part(params, "last"), x, training)

    rng = np.random.default_rng(seed)
    params = new_deep_params(rng, last_scale, has_norm)
    batches = my.batches(rng, untidy[:800], labels[:800], points=40)
    with np.errstate(all="ignore"):  # A run that fails may overflow.
        losses = my.train(net, params, batches, step, np.linspace(rate, 0, STEPS))
        z = net(params, untidy[800:], False)
    return losses, (z.argmax(axis=1) == labels[800:]).mean()


versions = {
    "complete": {"rate": 0.02},
    "SGD in place of Adam": {"rate": 0.05, "step": my.sgd_step},
    "no BatchNorm": {"rate": 0.002, "has_norm": False},
    "scales at 1": {"rate": 0.02, "last_scale": 1},
    "scales at 1, no shortcuts": {"rate": 0.02, "last_scale": 1, "block": plain_block},
}
accuracies = {}
(ax,) = panels(size=(5, 4.4))
for name, settings in versions.items():
    losses, accuracies[name] = run(**settings, seed=0)
    smoothed = np.reshape(losses, (-1, 10)).mean(axis=1)
    style = "--" if "last_scale" in settings else "-"
    ax.plot(range(10, STEPS + 1, 10), smoothed, style, label=f"{name}: {accuracies[name]:.0%}")
ax.set(xlabel="step", ylabel="loss, the mean of ten steps", ylim=(0, 3))
ax.legend(title="validation accuracy", loc="upper center", bbox_to_anchor=(0.5, -0.2))
show(
    "Training losses of five versions of the deep net: the complete net's ends lowest, and the losses without "
    "shortcuts or without BatchNorm end highest."
)
assert accuracies["complete"] > accuracies["SGD in place of Adam"]
assert accuracies["complete"] > accuracies["no BatchNorm"]
assert accuracies["scales at 1"] > accuracies["scales at 1, no shortcuts"] + 0.1

# %% [markdown]
# This task is much harder, so even the complete net gets only about three in four right. Taking out any one of the
# three parts lowers the accuracy.
#
# One run can mislead, because it depends on the random starting weights and batches. The argument `seed` changes those.
# Here are the accuracies that we got with the five seeds from 0 to 4. Yours may differ, since even a change in rounding
# sends a run on another path.
#
# | version | worst | mean | best |
# | --- | --- | --- | --- |
# | complete | 71% | 73% | 76% |
# | SGD in place of Adam | 43% | 60% | 71% |
# | no BatchNorm | 26% | 54% | 69% |
# | scales at 1 | 63% | 75% | 82% |
# | scales at 1, no shortcuts | 43% | 47% | 53% |
#
# On average over these runs, the shortcuts are missed the most. The last two rows differ in nothing else, and taking
# the shortcuts out cost 20 points or more with every seed.
#
# Taking out Adam or BatchNorm also made the net worse with every seed. But the cost was anything from 5 to 28 points
# for Adam, and from 6 to 46 for BatchNorm. So these runs do not tell us which of the two matters more.
#
# Starting the scales at 1 cost nine points with seed 0, and gained eleven with seed 3. So the start at 0 made these
# runs more alike, but no better on average. The picture shows only seed 0, and by itself it would have misled us.
#
# BatchNorm has not undone the new units entirely. The first global branch takes its moments from the raw input, before
# any BatchNorm. So it still pays to centre and scale your data before it goes into a net.
#
# **In minstats,** the nets are in [nets.py](../../minstats/core/nets.py), and BatchNorm is in
# [normalization.py](../../minstats/core/normalization.py). The command `minstats train shapes` trains the library's
# default net on shapes like these.
#
# ## Exercises
#
# When you have tried them, compare with [the solutions](../lessons/solutions/07_classifier.py).
#
# **7.1** *LayerNorm* is a relative of BatchNorm. It normalises each point over its own channels, so it needs no batch
# and no running averages. Write its forward pass, with the same $10^{-5}$, and with no scale or shift.


# %%
def layer_norm(x):
    """Return an array of the same shape as x, which is (sets, n, C)."""


check(layer_norm)

# %% [markdown]
# **7.2** In prediction, BatchNorm only multiplies and adds fixed numbers, so it can be merged into the linear layer
# before it. Find the weights and the bias of one linear layer that computes `scale * (x @ W + b - m1) / sigma + shift`.


# %%
def folded(W, b, scale, shift, m1, sigma):
    """Return the new W and the new b."""


check(folded)

# %% [markdown]
# **7.3** Suppose that Adam had no bias correction, and that the gradient is always 1. How long is step $t$, as a
# multiple of the rate? Ignore the $10^{-8}$. Are the early steps too short or too long?


# %%
def uncorrected_step(t):
    """Return a number."""


check(uncorrected_step)

# %% [markdown]
# **Next:** [Lesson 8. Find out why a net fails](08_diagnosis.ipynb)
