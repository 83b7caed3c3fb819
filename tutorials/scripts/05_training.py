# %% [markdown]
# # 5. Training
#
# *This lesson takes about 80 minutes.*
#
# You can now get the gradient of any net. To train a classifier you need four more things: a loss for classes, weights
# to start from, a rule for each step, and a loop. This lesson gives the reason for each, and ends with your first
# classifier.
#
# **Goals.** After this lesson you can:
#
# - turn logits into probabilities, and explain why the loss is $-\log p$;
# - explain why weights start at random, and how large they should be;
# - say what momentum does;
# - write a training loop.
#
# **You will edit** [mystats/layers.py](../lessons/mystats/layers.py) and
# [mystats/training.py](../lessons/mystats/training.py).
#
# ## From logits to probabilities
#
# A classifier's last layer gives one number for each class. These numbers are called *logits*, and we write them as
# $z$. The class with the largest logit is the net's answer.
#
# A logit can be any number, but we would like probabilities, which are positive and add up to 1. So we take the
# exponential of each logit, which makes it positive, and divide by the total. This function is called the *softmax*:
#
# $$p_j = \frac{e^{z_j}}{\sum_i e^{z_i}}.$$
#
# For example, the logits $(2, 1, 0)$ have the exponentials $(7.39, 2.72, 1)$. Their total is 11.11, so the
# probabilities are $(0.67, 0.24, 0.09)$. Only the differences between the logits matter. If we add 100 to all three,
# every exponential grows by the same factor, and that factor cancels.
#
# ## Why the loss is $-\log p$
#
# What we care about is accuracy, so why not train on that? The trouble is that a tiny change to a weight almost never
# changes an answer. The slope of the accuracy is zero nearly everywhere, so it does not tell us which way to go. We
# need a loss that also rewards getting closer.
#
# The probability that the net gives to the true label does change smoothly. If a net gives the true labels of three
# examples the probabilities 0.9, 0.5 and 0.1, then its probability for all three together is their product, 0.045. This
# product is called the *likelihood*, and a good net makes it large.
#
# A product of thousands of small numbers would round to zero. So we take its logarithm, which turns the product into a
# sum, and which is largest for the same net. We flip the sign, because a loss is something that we make small. Then we
# average over the examples. What is left for each example is
#
# $$L = -\log p_\text{label}.$$
#
# This loss is called the *cross-entropy*. Our three examples cost 0.11, 0.69 and 2.30. A net that is sure and right
# pays nearly nothing, and one that is sure and wrong pays without limit.
#
# You might think that $1 - p_\text{label}$ would do as well, and is simpler. The next cell compares the two, for two
# classes.
#
# **Predict.** When the net is sure and wrong, which of the two losses has a slope that can correct it?

# %%
import numpy as np
from course import check, mystats, panels, show

from minstats.data import make_shapes

lead = np.linspace(-8, 8, 161)  # The true class's logit minus the other one.
p = np.exp(lead) / (np.exp(lead) + 1)
left, right = panels(2, size=(3.8, 2.6))
slopes = {}
for name, loss in {"-log p": -np.log(p), "1 - p": 1 - p}.items():
    slopes[name] = np.gradient(loss, lead)
    left.plot(lead, loss, label=name)
    right.plot(lead, slopes[name])
left.set(title="the loss", xlabel="← sure and wrong        sure and right →")
right.set(title="its slope at the true class's logit", xlabel="← sure and wrong        sure and right →")
left.legend()
show("Two losses and their slopes: where the net is sure and wrong, -log p has the slope -1, while 1 - p is flat.")
assert slopes["-log p"][0] < -0.99 and abs(slopes["1 - p"][0]) < 0.001

# %% [markdown]
# The loss $1 - p$ is flat on the left, so a net would learn almost nothing from its worst mistakes. The cross-entropy
# has its steepest slope there.
#
# ## The gradient of the cross-entropy
#
# Put the softmax into the loss. The logarithm of a fraction is a difference, so
#
# $$L = \log \sum_i e^{z_i} - z_\text{label}.$$
#
# The slope of the first term at $z_j$ is $e^{z_j} / \sum_i e^{z_i}$, which is just $p_j$. The slope of the second term
# is $-1$ at the label, and 0 at the other classes. A row that is 1 at the label and 0 elsewhere is called *one-hot*. So
# the gradient is
#
# $$\frac{\partial L}{\partial z} = p - \text{one-hot}.$$
#
# If the label in our example is the first class, the gradient is $(0.67 - 1, \; 0.24, \; 0.09)$. A step against it
# raises the true logit. It lowers each of the others by as much as the net believed in it.
#
# **Build** `cross_entropy`, in [mystats/layers.py](../lessons/mystats/layers.py). It takes many rows of logits, and
# returns their mean loss, so its gradient is divided by the number of rows. Here are three tips.
#
# - $e^{1000}$ is too large for a float. Subtract each row's largest logit first, which changes no probability.
# - A tiny $p$ rounds to 0, which has no logarithm. Use the form of $L$ in this section, which never takes the logarithm
#   of $p$.
# - `np.eye(classes, dtype=z.dtype)[labels]` gives the one-hot rows.

# %%
my = mystats("cross_entropy")
cases = {"our example": [2, 1, 0], "undecided": [0, 0, 0], "sure and right": [9, 0, 0], "sure and wrong": [0, 1000, 0]}
for name, z in cases.items():
    loss = my.cross_entropy(np.array([z], float), labels=np.array([0]))
    print(f"{name:<15} {loss:.4f}")
assert np.isclose(my.cross_entropy(np.zeros((1, 3)), labels=np.array([0])), np.log(3))

# %% [markdown]
# An undecided net has a loss of $\log 3 = 1.0986$ with three classes. That is a useful check. A new net should be
# nearly undecided, so its loss should be near the logarithm of the number of classes.
#
# ## Why the weights start at random
#
# Gradient descent needs somewhere to start, and choosing that place is called *initialisation*. The obvious choice is
# to give all the weights the same value.
#
# **Predict.** The next cell does that for a hidden layer with four units, and prints the gradient at its weights. Each
# column belongs to one unit. How will the columns differ?

# %%
rng = np.random.default_rng(0)
small_x = rng.normal(size=(10, 3))
small_labels = np.arange(10) % 2


def small_loss(params):
    h = my.relu(my.linear(small_x, params["W1"], np.zeros(4)))
    z = my.linear(h, params["W2"], np.zeros(2))
    return my.cross_entropy(z, labels=small_labels)


starts = {
    "all zero": {"W1": np.zeros((3, 4)), "W2": np.zeros((4, 2))},
    "all units alike": {"W1": np.full((3, 4), 0.5), "W2": np.tile([0.5, -0.5], (4, 1))},
    "random": {"W1": rng.normal(size=(3, 4)), "W2": rng.normal(size=(4, 2))},
}
found = {}
for name, start in starts.items():
    _, gradients = my.value_and_grad(small_loss, start)
    found[name] = gradients["W1"]
    print(name, found[name] + 0, sep="\n")  # Adding 0 turns -0 into 0.
assert not found["all zero"].any()
assert np.ptp(found["all units alike"], axis=1).max() < 1e-12
assert np.ptp(found["random"], axis=1).min() > 0.01

# %% [markdown]
# If the weights are all zero, no gradient reaches the hidden layer, because on its way back it is multiplied by those
# zeros.
#
# If the units start alike, they compute the same thing and get the same gradient. So after the step they are still
# alike, and they stay so for ever. Four such units can do no more than one. Random weights make the units differ from
# the start, so that each can learn something else. This is called *breaking the symmetry*.
#
# ## How large the weights should be
#
# Suppose that each layer doubles the size of the numbers that pass through it. After 20 layers they are a million times
# as large. If each layer halves them, they all but vanish. So we want a layer to keep their size, which we measure by
# the root of their mean square.
#
# 1. One output of a linear layer is a sum of terms $w x$, with one term for each input.
# 2. The weights are independent and have the mean 0. So the mean squares of the terms add up, and each is the variance
#    of $w$ times the mean square of $x$.
# 3. The output is as likely to be negative as positive. ReLU turns the negative half into zeros, which halves the mean
#    square.
#
# Together, a layer multiplies the mean square by
#
# $$\text{inputs} \cdot \operatorname{variance}(w) \cdot \frac12.$$
#
# For this factor to be 1, the variance must be 2 / inputs. With 128 inputs, that is a standard deviation of 0.125. The
# rule is known as *He initialisation*, or Kaiming initialisation.
#
# **Build** `initialise`. Note that `rng.normal` takes the standard deviation, and not the variance.
#
# **Predict.** We send random numbers through 20 layers. How large will they be at the end, if the weights are just
# twice as large as yours?

# %%
my = mystats("initialise")
rng = np.random.default_rng(0)
last = {}
(ax,) = panels(size=(5.5, 2.8))
for factor in (2, 1, 0.5):
    x = rng.normal(size=(100, 128))
    sizes = []
    for _ in range(20):
        W = factor * my.initialise(rng, 128, 128)
        x = my.relu(x @ W)
        sizes.append(np.sqrt(np.mean(x**2)))
    last[factor] = sizes[-1]
    ax.semilogy(range(1, 21), sizes, label=f"weights times {factor}")
ax.set(xlabel="layer", ylabel="size of its output", xticks=[1, 5, 10, 15, 20])
ax.legend()
show(
    "Over 20 layers, the outputs keep their size with your weights, grow a millionfold with twice those weights, and "
    "shrink as much with half."
)
assert last[0.5] < 1e-4 and 0.1 < last[1] < 10 and last[2] > 1e4

# %% [markdown]
# They are about a million times too large, since $2^{20} \approx 10^6$. With half your weights they are a million times
# too small. With yours, they keep roughly their size.
#
# ## Stochastic gradient descent, with momentum
#
# Lesson 0 used all the training data for every step. With much data that is slow, and it is not needed. A small random
# *batch* of examples, say 32, gives a gradient that points in roughly the same direction. Many rough steps get farther
# than a few exact ones. This is *stochastic gradient descent*, or SGD, where "stochastic" means random.
#
# A rule for taking a step is called an *optimiser*. The plain rule has trouble in a narrow valley. The steep sides
# force us to use a small rate, or we would jump out as in lesson 0. But at a small rate, we only creep along the
# valley's gently sloping floor.
#
# *Momentum* helps. Each parameter gets a *velocity*, which is a running sum of its past gradients, in which the older
# ones fade:
#
# $$\begin{aligned} \text{velocity} \leftarrow {} & \text{momentum} \cdot \text{velocity} \\
# & + \text{gradient}, \end{aligned}$$
#
# $$\begin{aligned} \text{parameter} \leftarrow {} & \text{parameter} \\
# & - \text{rate} \cdot \text{velocity}. \end{aligned}$$
#
# Take a momentum of 0.9. Along the floor, the gradient stays the same, say 1. The velocity then grows: 1, 1.9, 2.71,
# and so on. Across the valley, the gradient keeps changing its sign, say 1, $-1$, 1. There the velocity stays small: 1,
# $-0.1$, 0.91. So we speed up only in the direction that keeps helping.
#
# **Build** `sgd_step`, in [mystats/training.py](../lessons/mystats/training.py). Keep each velocity in the dict
# `state`, under its parameter's name. `state.get(name, 0)` gives 0 in the first step.

# %%
my = mystats("sgd_step")
steepness = np.array([1, 40])  # The valley is 40 times as steep across as along.
distance_left = {}
(ax,) = panels(size=(6.5, 2.5))
along, across = np.meshgrid(np.linspace(-11, 3, 80), np.linspace(-1.4, 1.4, 80))
ax.contour(along, across, np.sqrt(along**2 + 40 * across**2), 10, colors="0.85", linewidths=1)
for momentum in (0, 0.8):
    place = {"w": np.array([-10.0, 1.0])}
    state = {}
    path = [place["w"].copy()]
    for _ in range(40):
        gradients = {"w": steepness * place["w"]}
        my.sgd_step(place, gradients, state, 0.02, momentum)
        path.append(place["w"].copy())
    distance_left[momentum] = np.linalg.norm(place["w"])
    ax.plot(*np.transpose(path), ".-", linewidth=1, label=f"momentum {momentum}")
ax.plot(0, 0, "k+", markersize=12)
ax.set(title="40 steps at the same rate. The cross is the lowest point", xlabel="first weight", ylabel="second weight")
ax.legend()
show("Two paths in a narrow valley: with momentum it swings to the lowest point, and without it stops half way.")
assert distance_left[0.8] < distance_left[0] / 5
assert 4 < distance_left[0] < 6

# %% [markdown]
# The grey lines join places of equal loss. With momentum, the path swings across the valley for a while, but it reaches
# the bottom. Without it, the same 40 steps get only about half way.
#
# ## The training loop
#
# **Build** `train`. It is given a list of rates, one for each step. Make an empty `state`, and then do this for each
# rate:
#
# 1. Take the next batch, with `x, labels = next(batches)`. The function that draws the batches is written for you.
# 2. Get the loss and the gradients from `value_and_grad`. It needs a function of the parameters alone, so write a
#    closure that calls the net and then `cross_entropy`.
# 3. Call the optimiser, and keep the loss in a list.
#
# A net is a function `net(params, x, training)` that returns logits. Pass `True` for `training`. That flag will matter
# in lesson 7.
#
# Now we can train lesson 1's recipe: a layer on each point, the mean over the points, and a layer that gives the
# logits. We let the rate fall to 0 during the run, so that the first steps are bold and the last ones settle. Such a
# plan is called a *learning rate schedule*.
#
# We train on 800 shapes, and keep 400 others back to judge the result. Data that is kept back for this purpose is
# called *validation data*.
#
# **Predict.** There are eight classes. About what will the loss be in the first step?

# %%
my = mystats("train")


@my.op
def pooled(x):
    """Lesson 3's mean, as an op. The only change is that backward returns a tuple."""
    value, backward = my.mean(x)
    return value, lambda g: (backward(g),)


def net(params, x, training):
    h = my.relu(my.linear(x, params["W1"], params["b1"]))
    return my.linear(pooled(h), params["W2"], params["b2"])


def accuracy(params):
    z = net(params, clouds[800:], False)
    return (z.argmax(axis=1) == labels[800:]).mean()


shapes = make_shapes(1200, points=64)
clouds = np.array(shapes.clouds)
_, labels = np.unique(shapes.labels, return_inverse=True)  # Each class's name becomes a number from 0 to 7.

rng = np.random.default_rng(0)
params = {
    "W1": my.initialise(rng, 3, 64),
    "b1": rng.normal(0, 0.3, 64),
    "W2": my.initialise(rng, 64, 8),
    "b2": np.zeros(8),
}

before = accuracy(params)
batches = my.batches(rng, clouds[:800], labels[:800])
losses = my.train(net, params, batches, my.sgd_step, np.linspace(0.3, 0, 1500))
after = accuracy(params)

(ax,) = panels(size=(6.5, 2.6))
ax.plot(losses, linewidth=0.6)
ax.set(xlabel="step", ylabel="loss of its batch")
show("The ragged curve of the training loss falls from about 2.1 to about 0.4 in 1,500 steps.")
print(f"the first loss is {losses[0]:.2f}")
print(f"validation accuracy: {before:.0%} before training, and {after:.0%} after")
assert abs(losses[0] - np.log(8)) < 0.5
assert before < 0.3
assert 0.75 < after < 0.85

# %% [markdown]
# The loss starts near $\log 8 = 2.08$. Its curve is ragged because each step has a different batch, and some batches
# are harder than others. At the end, the net gets about four of every five new shapes right.
#
# **In minstats,** the cross-entropy is in [losses.py](../../minstats/core/losses.py). For SGD, see
# [optimizers.py](../../minstats/core/optimizers.py).
#
# ## Exercises
#
# When you have tried them, compare with [the solutions](../lessons/solutions/05_training.py).
#
# **5.1** Write the softmax, for logits shaped (rows, classes). It must work for logits as large as 1000.


# %%
def softmax(z):
    """Return probabilities of the same shape as z."""


check(softmax)

# %% [markdown]
# **5.2** If the gradient stays the same for a long time, the velocity stops growing. Find the value at which it stops.


# %%
def final_velocity(gradient, momentum):
    """Return a number."""


check(final_velocity)

# %% [markdown]
# **Next:** [Lesson 6. StatsConv from its equations](06_statsconv.ipynb)
