# %% [markdown]
# # 6. StatsConv from its equations
#
# *This lesson takes about 70 minutes.*
#
# In lesson 5's net, each point was described alone, and the descriptions were pooled once at the end. So a point never
# learned anything about the shape that it belongs to. It could tell that it was at the height 0.3, but not whether that
# was the top of its object or the middle.
#
# The StatsConv layer mends this. It computes the statistics of the whole set, and hands a summary of them to every
# point. In this lesson you build that layer from the equations in its paper.
#
# The name is short for *statistical convolution*. A *convolution* uses the same weights at every place in an image, and
# this layer likewise shares one set of weights among all the points. Lesson 14 builds a convolution for images, and
# compares the two.
#
# **Goals.** After this lesson you can:
#
# - describe the two branches of a StatsConv layer, and the shape of every array in them;
# - derive the backward pass of a weighted sum, and of a copy;
# - build a layer from ops, and check it against another implementation.
#
# **You will edit** [mystats/pooling.py](../lessons/mystats/pooling.py),
# [mystats/layers.py](../lessons/mystats/layers.py) and [mystats/nets.py](../lessons/mystats/nets.py).

# %%
import numpy as np
from course import check, draw_statsconv, mystats, panels, show

import minstats as ms
from minstats.data import make_shapes

draw_statsconv()
show(
    "A StatsConv layer: the input goes down the point branch on the left and the global branch on the right, and their "
    "results are joined."
)

# %% [markdown]
# ## The two branches
#
# The picture follows one set of $n$ points with $C$ channels through the layer. The layer comes from the paper
# "Statistical Convolution on Unordered Point Set", by Nguyen, Choi, Kim, Lee and Lin. The equations below have the
# paper's numbers, but this course's letters.
#
# The left path is the **point branch**. It is the hidden layer that you already know. It treats each point alone, and
# gives it $A$ new channels:
#
# $$h = \operatorname{relu}(x W_\text{point} + b_\text{point}). \quad (6)$$
#
# The right path is the **global branch**, which looks at the whole set. It works in three steps.
#
# 1. It computes lesson 2's nine statistics, $s_1, \dots, s_9$. Each of them is a row of $C$ numbers, one for each
#    channel.
# 2. It sends each of the nine rows through a linear layer and a ReLU, which gives nine rows of $B$ numbers. All nine
#    use the same layer, just as all the points do in the other branch.
# 3. It mixes the nine rows into one, with nine weights $w_1, \dots, w_9$. These weights are learned, so the net finds
#    out for itself how much to trust each statistic.
#
# $$\text{row}_j = \operatorname{relu}(s_j W_\text{global} + b_\text{global}), \quad (4)$$
#
# $$\text{summary} = \sum_j w_j \, \text{row}_j. \quad (5)$$
#
# At the end, each point gets a copy of the summary beside its own $h$, so it leaves with $A + B$ channels. That is the
# paper's equation 7, and minstats calls it `"cat"`, for concatenate. The next layer can now compare a point with the
# whole shape.
#
# There are two other ways to end. The summary can be added to $h$, which is equation 8 and is called `"sum"`. Or the
# layer can return the summary alone, which is called `"reduce"`. A classifier does that once, near its end, to get one
# row for the whole set.
#
# **Predict.** If you shuffle the points, what happens to the summary? What happens to the layer's output? You will see
# the answer once you have built the layer.
#
# ## Three new ops
#
# You have `linear` and `relu` already, so three ops are missing.
#
# **Build** `nine_statistics`, in [mystats/pooling.py](../lessons/mystats/pooling.py). Call your functions from lesson
# 3, keep their nine backward passes, and stack their values with `np.stack(..., axis=1)`. On the way back, $g$ has nine
# rows for each set. Give each statistic its own row, `g[:, j]`. The input was used nine times, so add up the nine
# results.
#
# **Build** `mix`, in [mystats/layers.py](../lessons/mystats/layers.py). It is the weighted sum in step 3, so lesson 4's
# rules for a product and a sum are all that you need. Here is an example with only two rows, $(1, 2)$ and $(3, 4)$, and
# the weights 10 and 100. The output is $(310, 420)$. Suppose that the upstream gradient is $g = (1, -2)$.
#
# - Each row gets $g$ times its weight. The first row gets $(10, -20)$.
# - Each weight was used once for every channel, so it gets $g$ times its row, summed. The first weight gets
#   $1 \cdot 1 - 2 \cdot 2 = -3$. In a batch, the weight is used for every set too, so sum over the sets as well.
#
# **Build** `beside`. It copies each set's summary to all the points of that set, and joins it to their own channels. On
# the way back, cut $g$ in two at the same place. The first part belongs to the points. The second part belongs to the
# copies. A value that was copied to $n$ points was used $n$ times, so it gets the sum of their $n$ gradients.

# %%
my = mystats("nine_statistics", "mix", "beside")
points = np.array([[[1.0], [2], [3]]])
summary = np.array([[70.0, 80]])
print("three points of one channel, beside a summary of two:", my.beside(points, summary)[0], sep="\n")

# %% [markdown]
# ## The layer
#
# Now the tape pays off. A layer that is made only of ops needs no backward pass, because the tape puts one together.
#
# A net has many parameters, so we give them names with dots, such as `"point.W"` and `"global.W"`. The helper
# `part(params, "point")` picks out the names that start with `point.`, and removes that prefix. So each layer gets a
# small dict of its own, and does not need to know where in the net it is.
#
# **Build** `global_branch` and `statsconv`, in [mystats/nets.py](../lessons/mystats/nets.py). Each needs only a few
# lines. For the point branch, use `dense(params, x, training)`, which is written for you. *Dense* is another name for a
# linear layer, and until lesson 7 it only calls `linear`.

# %%
my = mystats("global_branch", "statsconv")
rng = np.random.default_rng(0)
layer = my.new_statsconv(rng, 3, 6)
print({name: array.shape for name, array in layer.items()})

x = rng.normal(size=(1, 4, 3))
y = my.statsconv(layer, x, False)[0]
y_reversed = my.statsconv(layer, x[:, ::-1], False)[0]
print("four points:", y, "the same points in reverse order:", y_reversed, sep="\n")
assert np.allclose(y[::-1], y_reversed)
assert np.allclose(y[:, 3:], y[0, 3:])

# %% [markdown]
# The last three columns are the summary. It is the same for every point and in both orders, so it is invariant. The
# rows of the output are reversed along with the points, so the layer is equivariant. So is a stack of these layers,
# however many there are.
#
# ## Compare it with minstats
#
# A good way to test your code is to compare it with someone else's. We build a small net in minstats, with a `"cat"`
# layer, a `"reduce"` layer and a linear layer for the logits. Then we copy its parameters into the same net made of
# your layers. Both should give the same loss and the same gradients.

# %%
rng = np.random.default_rng(0)
library_net = ms.Sequential(
    ms.StatsConv(3, 48, "cat", rng=rng),
    ms.StatsConv(48, 48, "reduce", rng=rng),
    ms.Linear(48, 8, rng=rng),
).astype("float64")
library_names = {
    "first.point.W": "layers.0.per_point.weight",
    "first.point.b": "layers.0.per_point.bias",
    "first.global.W": "layers.0.per_set.weight",
    "first.global.b": "layers.0.per_set.bias",
    "first.global.w": "layers.0.mix",
    "pool.W": "layers.1.per_set.weight",
    "pool.b": "layers.1.per_set.bias",
    "pool.w": "layers.1.mix",
    "last.W": "layers.2.weight",
    "last.b": "layers.2.bias",
}
copied = {name: library_net.parameters()[theirs].copy() for name, theirs in library_names.items()}


def net(params, x, training):
    x = my.statsconv(my.part(params, "first"), x, training)
    x = my.global_branch(my.part(params, "pool"), x)
    return my.dense(my.part(params, "last"), x, training)


shapes = make_shapes(1200, points=64)
clouds = np.array(shapes.clouds)
_, labels = np.unique(shapes.labels, return_inverse=True)


def our_loss(params):
    return my.cross_entropy(net(params, clouds[:16], True), labels=labels[:16])


def library_loss(library_net):
    return ms.cross_entropy(library_net(ms.Sets.of(clouds[:16])), labels[:16])


loss, gradients = my.value_and_grad(our_loss, copied)
their_loss, their_gradients = ms.value_and_grad(library_loss)(library_net)
print(f"your loss is {loss:.12f}, and the library's is {their_loss:.12f}\n")
assert abs(loss - their_loss) < 1e-12
for name, theirs in library_names.items():
    size = np.abs(gradients[name]).max()
    gap = np.abs(gradients[name] - their_gradients[theirs]).max()
    print(f"{name:<16} largest gradient {size:.3f}, largest difference {gap:.0e}")
    assert gap < 1e-10 * size

# %% [markdown]
# The differences are only rounding. You have written StatsConv.
#
# ## Is it better than the mean?
#
# We train this net on the same 800 shapes as in lesson 5, and judge it on the same 400. The rate is a third of lesson
# 5's, because high moments can give large gradients, and at the old rate this net diverges.
#
# **Predict.** Lesson 5's net got about 80% after 1,500 steps. This one gets only 600 steps. Will it do better or worse?

# %%
rng = np.random.default_rng(0)
layers = {"first": my.new_statsconv(rng, 3, 48), "pool": my.new_global(rng, 48, 48), "last": my.new_dense(rng, 48, 8)}
params = my.named(layers)
batches = my.batches(rng, clouds[:800], labels[:800])
losses = my.train(net, params, batches, my.sgd_step, np.linspace(0.1, 0, 600))
z = net(params, np.float32(clouds[800:]), False)
accuracy = (z.argmax(axis=1) == labels[800:]).mean()
print(f"validation accuracy: {accuracy:.0%}")

left, right = panels(2, size=(4, 2.6))
left.plot(losses, linewidth=0.6)
left.set(xlabel="step", ylabel="loss of its batch")
right.barh(ms.NINE, params["pool.w"])
right.set(xlabel="weight in the last mix, after training")
right.invert_yaxis()
show("The training loss falls over 600 steps, and bars show the nine weights of the last mix after training.")
assert accuracy > 0.85

# %% [markdown]
# It does better, with fewer steps, although each step takes longer. We have changed two things at once, since this net
# has both more statistics and more layers. Lesson 12 compares nets that differ only in their pooling.
#
# The bars show the nine weights that the last global branch ended with. Do not read them as a ranking, because the
# statistics have different sizes, and the high moments started with small weights.
#
# **In minstats,** the layer is in [statsconv.py](../../minstats/core/statsconv.py). By default it computes the same
# function as yours, but it stores its data differently. It takes an `ms.Sets`, which packs sets of different sizes into
# one batch. And it keeps the summary once for each set, where `beside` copied it to every point. Exercise 6.3 shows why
# that loses nothing.
#
# Its nine weights start equal, while yours start small for the high moments. It also has options, such as other
# statistics, and the BatchNorm of lesson 7. With the option `roots=True`, it takes the $k$-th root of moment $k$. The
# paper does not do that, but the library's default net does, and lesson 10 explains why.
#
# **To try it on real data,** `minstats train modelnet10 --net resnet18 --optimizer sgd` trains a deep net that follows
# the paper's design. It needs a download, and takes a long time.
#
# ## Exercises
#
# In the first two, write an op as in mystats, but without `@op`. When you have tried them, compare with
# [the solutions](../lessons/solutions/06_statsconv.py).
#
# **6.1** Another activation function is $y = \tanh x$. Its slope is $1 - y^2$.


# %%
def tanh(x):
    """Return the value, and backward."""


check(tanh)

# %% [markdown]
# **6.2** Write the `"sum"` ending of equation 8. Add each set's row of `per_set`, which is shaped (sets, C), to all of
# its `points`, which are shaped (sets, n, C).


# %%
def add_to_points(points, per_set):
    """Return the value, and backward."""


check(add_to_points)

# %% [markdown]
# **6.3** A channel that `beside` copied has the same value at every point of a set. Given those values, return their
# nine statistics without making any copies. You need no backward pass this time.


# %%
def statistics_of_copies(per_set):
    """Go from (sets, channels) to (sets, 9, channels)."""


check(statistics_of_copies)

# %% [markdown]
# **Next:** [Lesson 7. A classifier that works](07_classifier.ipynb)
