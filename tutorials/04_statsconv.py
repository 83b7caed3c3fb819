# %% [markdown]
# # 4. A tape, and StatsConv from its equations
#
# In lesson 3 each function returned its own `backward`, and we chained them by hand. Now we build a whole deep learning
# library in a page, train a StatsConv net with it, and match it against minstats number for number.
#
# **The idea: write down each step's `backward` as you go, then play the list in reverse.**
#
# ## The tape
#
# A `Node` holds a value, and collects the loss's gradient at that value. `op` takes a function in lesson 3's style and
# makes it note on the tape what went in, what came out, and how to go back.

# %%
import numpy as np
from course import panels, show
from exercises import check

import minstats as ms
from minstats.data import make_shapes

tape = []


class Node:
    def __init__(self, value):
        self.value, self.gradient = value, 0.0


def op(function):
    def recorded(*inputs, **settings):
        value, backward = function(*(node.value for node in inputs), **settings)
        output = Node(value)
        tape.append((inputs, output, backward))
        return output

    return recorded


def play_back(loss):
    loss.gradient = 1.0
    while tape:
        inputs, output, backward = tape.pop()
        for node, gradient in zip(inputs, backward(output.gradient), strict=True):
            node.gradient = node.gradient + gradient  # Several paths to the loss: their gradients add.


@op
def times(a, b):
    return a * b, lambda g: (g * b, g * a)


x = Node(2.0)
play_back(times(times(x, x), x))
print("the slope of x^3 at 2 is", x.gradient)
assert x.gradient == 3 * 2.0**2

# %% [markdown]
# It knows no rule for powers, yet it found $3x^2$. Reverse order is what makes it work: a value is used only *after* it
# is made, so by the time that the tape is back at its making, every use has sent in its gradient.
#
# ## A layer and a loss
#
# A linear layer computes $y_{po} = \sum_c x_{pc} W_{co} + b_o$ for each row $p$. To go back, ask which outputs each
# input touches, and add up their upstream gradients $G$:
#
# | input | touches | its gradient |
# | --- | --- | --- |
# | $x_{pc}$ | all of row $p$, times $W_{co}$ | $G W^T$ |
# | $W_{co}$ | all of column $o$, times $x_{pc}$ | $x^T G$ |
# | $b_o$ | all of column $o$ | $G$ summed over the rows |
#
# ReLU passes the gradient where it passed the value. The loss, *cross-entropy*, turns scores $z$ into probabilities
# $p_k = e^{z_k} / \sum_j e^{z_j}$ and charges $-\log p_\text{true} = \log \sum_j e^{z_j} - z_\text{true}$. The slope of
# the first term is $p_k$, so the gradient is just $p$ with 1 taken from the true class.


# %%
@op
def linear(x, W, b):
    def backward(g):
        x_rows, g_rows = x.reshape(-1, len(W)), g.reshape(-1, len(b))  # Every leading axis counts as rows.
        return g @ W.T, x_rows.T @ g_rows, g_rows.sum(axis=0)

    return x @ W + b, backward


@op
def relu(x):
    return np.maximum(x, 0), lambda g: (g * (x > 0),)


@op
def cross_entropy(z, *, labels):
    z = z - z.max(axis=1, keepdims=True)  # This changes no probability, and keeps exp from overflowing.
    log_p = z - np.log(np.exp(z).sum(axis=1, keepdims=True))
    true = np.eye(z.shape[1])[labels]
    return -(true * log_p).sum() / len(z), lambda g: (g * (np.exp(log_p) - true) / len(z),)


# %% [markdown]
# ## SGD with momentum
#
# Gradient descent steps against the gradient. In a narrow valley the steep direction forces short steps, and then the
# flat direction takes for ever. Momentum steps along a running sum $v$ of gradients, in which the steady pull builds
# up:
#
# $$v \leftarrow \beta v + \text{gradient}, \qquad p \leftarrow p - \text{rate} \cdot v.$$


# %%
def sgd_step(parameters, gradients, velocity, rate, momentum=0.9):
    for name in parameters:
        velocity[name] = momentum * velocity.get(name, 0) + gradients[name]
        parameters[name] = parameters[name] - rate * velocity[name]


steepness, left = np.array([1, 40]), {}  # The loss is (x^2 + 40 y^2) / 2.
(ax,) = panels(size=(6.5, 2.5))
u, v = np.meshgrid(np.linspace(-11, 3, 80), np.linspace(-1.4, 1.4, 80))
ax.contour(u, v, np.sqrt(u**2 + 40 * v**2), 10, colors="0.85", linewidths=1)
for momentum in (0, 0.8):
    ball, velocity, path = {"p": np.array([-10.0, 1.0])}, {}, []
    for _ in range(40):
        path.append(ball["p"])
        sgd_step(ball, {"p": steepness * ball["p"]}, velocity, 0.02, momentum)
    left[momentum] = np.linalg.norm(ball["p"])
    ax.plot(*np.transpose(path), ".-", linewidth=1, label=f"momentum {momentum}")
ax.plot(0, 0, "k+", markersize=12)
ax.set_title("40 steps at the same rate, toward the cross")
ax.legend()
show()
assert left[0.8] < left[0] / 5

# %% [markdown]
# That is the library. The stochastic in *stochastic gradient descent* only means that each step's gradient comes from a
# small random batch of the data.
#
# ## StatsConv
#
# The layer of Nguyen, Choi, Kim, Lee and Lin has two branches. The equation numbers are their paper's.
#
# The **global branch** takes the nine statistics $s_1, \dots, s_9$, each a row with an entry for every channel. It puts
# all nine through one and the same linear layer, and mixes the results with nine learned weights:
#
# $$g = \sum_i w_i \, \operatorname{relu}(s_i W_g + b_g) \qquad (4, 5)$$
#
# The **per-point branch** treats each point alone:
#
# $$x' = \operatorname{relu}(x W + b) \qquad (6)$$
#
# Then every point gets a copy of $g$, either beside $x'$ (`"cat"`, equation 7) or added to it (`"sum"`, equation 8). So
# a point learns about the whole shape without ever meeting a neighbour. The last layer of a classifier returns $g$
# alone (`"reduce"`).
#
# We need three more ops, for a batch shaped (sets, points, channels). `nine_statistics` is all of lesson 3: each
# statistic's slope, times its upstream gradient, added up. `mix` is the sum over $i$: row $i$ gets $w_i$ times the
# upstream gradient, and $w_i$ gets the upstream gradient times row $i$, summed. `beside` is equation 7.


# %%
@op
def nine_statistics(x):
    n, ordered = x.shape[1], np.sort(x, axis=1)
    mean = x.mean(axis=1, keepdims=True)
    powers = [x - mean]  # c, c^2, ..., c^6
    for _ in range(5):
        powers.append(powers[-1] * powers[0])
    moments = [power.mean(axis=1, keepdims=True) for power in powers]
    top, bottom, low, high = (ordered[:, [rank]] for rank in (n - 1, 0, (n - 1) // 2, n // 2))

    def share(value):
        tied = x == value
        return tied / tied.sum(axis=1, keepdims=True)

    def backward(g):
        slopes = [1 / n] + [k / n * (powers[k - 2] - moments[k - 2]) for k in range(2, 7)]
        slopes += [share(top), share(bottom), (share(low) + share(high)) / 2]
        return (sum(g[:, [i]] * slope for i, slope in enumerate(slopes)),)

    return np.concatenate([mean, *moments[1:], top, bottom, (low + high) / 2], axis=1), backward


@op
def mix(rows, w):
    """From (sets, 9, channels) to (sets, channels)."""
    return w @ rows, lambda g: (w[:, None] * g[:, None], np.einsum("sic,sc->i", rows, g))


@op
def beside(points, per_set):
    """A value that is copied to n points gets the sum of their n gradients."""
    own, copies = points.shape[2], per_set[:, None].repeat(points.shape[1], axis=1)
    return np.concatenate([points, copies], axis=2), lambda g: (g[..., :own], g[..., own:].sum(axis=1))


def global_branch(x, W_g, b_g, w):
    return mix(relu(linear(nine_statistics(x), W_g, b_g)), w)


def statsconv_cat(x, W_g, b_g, w, W, b):
    return beside(relu(linear(x, W, b)), global_branch(x, W_g, b_g, w))


# %% [markdown]
# Notice that the layer itself has no backward pass. The tape assembles one.
#
# ## Number for number
#
# Build a small net in minstats, copy its starting parameters, and write the same net with our ops.

# %%
rng = np.random.default_rng(0)
net = ms.Sequential(
    ms.StatsConv(3, 48, "cat", rng=rng),
    ms.StatsConv(48, 48, "reduce", rng=rng),
    ms.Linear(48, 8, rng=rng),
).astype("float64")
parameters = {name: array.copy() for name, array in net.parameters().items()}


def our_net(x, p):
    def branch(i):
        return p[f"layers.{i}.per_set.weight"], p[f"layers.{i}.per_set.bias"], p[f"layers.{i}.mix"]

    x = statsconv_cat(x, *branch(0), p["layers.0.per_point.weight"], p["layers.0.per_point.bias"])
    return linear(global_branch(x, *branch(1)), p["layers.2.weight"], p["layers.2.bias"])


def our_gradients(clouds, labels):
    nodes = {name: Node(array) for name, array in parameters.items()}
    loss = cross_entropy(our_net(Node(clouds), nodes), labels=labels)
    play_back(loss)
    return loss.value, {name: node.gradient for name, node in nodes.items()}


@ms.value_and_grad
def library_gradients(net, clouds, labels):
    return ms.cross_entropy(net(ms.Sets.of(clouds)), labels)


shapes = make_shapes(1000, points=64)
clouds, labels = np.array(shapes.clouds), np.unique(shapes.labels, return_inverse=True)[1]

our_loss, ours = our_gradients(clouds[:16], labels[:16])
library_loss, theirs = library_gradients(net, clouds[:16], labels[:16])
print(f"loss: ours {our_loss:.12f}, the library's {library_loss:.12f}\n")
assert abs(our_loss - library_loss) < 1e-12
for name in parameters:
    size, gap = np.abs(ours[name]).max(), np.abs(ours[name] - theirs[name]).max()
    print(f"{name:<27}{ours[name].shape!s:<10} largest gradient {size:.3f}, largest gap {gap:.0e}")
    assert gap < 1e-10 * size

# %% [markdown]
# Now train both on the same batches, ours with `sgd_step` and the library's with `ms.SGD`.

# %%
optimizer, velocity, losses = ms.SGD(net, lr=0.05, momentum=0.9), {}, []
for _ in range(400):
    batch = rng.choice(800, 16, replace=False)
    our_loss, gradients = our_gradients(clouds[batch], labels[batch])
    sgd_step(parameters, gradients, velocity, rate=0.05)
    library_loss, gradients = library_gradients(net, clouds[batch], labels[batch])
    optimizer.step(gradients)
    losses.append((our_loss, library_loss))

losses = np.array(losses)
(ax,) = panels(size=(6.5, 2.6))
ax.plot(losses[:, 1], color="C1", linewidth=3.5, alpha=0.5, label="minstats")
ax.plot(losses[:, 0], color="k", linewidth=0.7, label="ours")
ax.set(xlabel="step", ylabel="loss")
ax.legend()
show()

scores = our_net(Node(clouds[800:]), {name: Node(array) for name, array in parameters.items()}).value
tape.clear()  # We want no gradient of that.
accuracy, gap = (scores.argmax(axis=1) == labels[800:]).mean(), np.abs(losses[:, 0] - losses[:, 1]).max()
print(f"accuracy on unseen shapes {accuracy:.0%}, where a guess gets 1 in 8; largest gap in the loss {gap:.0e}")
assert accuracy > 0.4 and gap < 1e-6

# %% [markdown]
# One curve lies on the other. You have written StatsConv.
#
# **In the library,** the tape is `minstats/core/tape.py` and the layer is `minstats/core/statsconv.py`. They add two
# things that matter. `ms.Sets` packs sets of different sizes into one batch, with no padding. And `"cat"` keeps $g$
# once for each set, where `beside` copied it to every point; exercise 4.3 shows why that loses nothing.
#
# **On the full benchmark,** the paper's net and optimiser are
# `minstats train modelnet10 --net resnet18 --optimizer sgd` (a download, and a long run).
#
# ## Exercises
#
# Write each op as above, but without `@op`: return the value, and a `backward` that gives a tuple with one gradient for
# each input.
#
# **4.1** The activation $y = \tanh x$, whose slope is $1 - y^2$.


# %%
def tanh(x):
    """The value, and backward."""


check(tanh)

# %% [markdown]
# **4.2** Equation 8: add each set's row of `per_set` (sets, channels) to all its `points` (sets, points, channels).


# %%
def add_to_points(points, per_set):
    """The value, and backward."""


check(add_to_points)

# %% [markdown]
# **4.3** No backward pass this time. A channel made by `beside` has the same value at every point of a set. Given those
# values as (sets, channels), return their nine statistics as (sets, 9, channels), with no points at all.


# %%
def statistics_of_copies(per_set):
    """From (sets, channels) to (sets, 9, channels)."""


check(statistics_of_copies)
