# %% [markdown]
# # 14. What a convolution is
#
# *This lesson takes about 60 minutes.*
#
# StatsConv is short for statistical convolution. It borrows that name from the layer with which nets read pictures. In
# this lesson you build the ordinary convolution, and let both layers read the same digits. Each of them assumes
# something about its input, and you will see what happens when that is not true.
#
# **Goals.** After this lesson you can:
#
# - compute a convolution by hand, and say what its kernel is;
# - derive the gradient of a weight that is shared among many places;
# - say what a convolution assumes about its input, and what StatsConv assumes.
#
# **You will edit** [mystats/layers.py](../lessons/mystats/layers.py).
#
# ## The same weights for every neighbourhood
#
# A picture is a grid of pixels. A stroke looks the same wherever it is drawn, so a net should not have to learn it
# again for every place. It should learn one small detector, and use that everywhere.
#
# Take a picture with just one row, $x = (0, 0, 1, 1, 0)$, and the two weights $W = (-1, 1)$. Lay the weights on the
# first two pixels, multiply, and add. Then slide them one place to the right, and do it again.
#
# | the pixels under the weights | their weighted sum |
# | --- | --- |
# | 0, 0 | $-0 + 0 = 0$ |
# | 0, 1 | $-0 + 1 = 1$ |
# | 1, 1 | $-1 + 1 = 0$ |
# | 1, 0 | $-1 + 0 = -1$ |
#
# The output $y = (0, 1, 0, -1)$ is 1 where the ink begins, and $-1$ where it ends. So these two weights find edges. The
# weights are called the *kernel*, and to slide a kernel over a grid like this is a *convolution*. The output is one
# shorter than the input, because the kernel must fit inside the picture.
#
# In two dimensions, the kernel is a square of $K$ by $K$ weights. It covers a small neighbourhood of pixels:
#
# $$y_{\text{row},\,\text{column}} = b + \sum_{i, j} x_{\text{row} + i,\,\text{column} + j} \, W_{ij}.$$
#
# Here $i$ and $j$ run from 0 to $K - 1$. A pixel may have several channels, as a point does, and we may want several
# outputs. Then each $W_{ij}$ is a matrix, like the weights of a linear layer. In fact, a convolution is just a linear
# layer whose input is a neighbourhood, with the same weights for every neighbourhood.
#
# In mathematics, a convolution flips its kernel before it slides it. Deep learning leaves the flip out, since the
# kernel is learned anyway.
#
# ## The gradient of a shared weight
#
# You know the rule from lesson 4: a value that is used several times gets the sum of their gradients. Go back to the
# row of five pixels, and suppose that the upstream gradient is $g = (1, 2, 3, 4)$.
#
# - The first weight was used four times, on the pixels $(0, 0, 1, 1)$. So its gradient is
#   $1 \cdot 0 + 2 \cdot 0 + 3 \cdot 1 + 4 \cdot 1 = 7$. The second weight met $(0, 1, 1, 0)$, so its gradient is 5.
# - The first weight hands $g \cdot (-1)$ back to the first four pixels. The second hands $g \cdot 1$ back to the last
#   four. A pixel in the middle gets both, so the gradient at $x$ is $(-1, -1, -1, -1, 4)$.
#
# Notice that each weight meets one *window* of the picture. A window is as large as the output, and starts at that
# weight's own place in the kernel. So your code needs no loop over the pixels. It loops over the $K \cdot K$ places of
# the kernel, and treats each window as the input of a linear layer.
#
# **Build** `convolve`, in [mystats/layers.py](../lessons/mystats/layers.py). If the output has `height` rows and
# `width` columns, the window of `W[i, j]` is `x[:, i : i + height, j : j + width]`. In the backward pass, start with
# `np.zeros_like(x)`, and add each window's gradient to it. This is the last function of your library.

# %%
import numpy as np
from course import check, mystats, panels, show

import minstats as ms

my = mystats("convolve")

# %% [markdown]
# ## Kernels that find edges
#
# We use lesson 8's digits, with the same validation data. There, each digit was a set of inked pixels. Now we put those
# pixels back on their grid of 8 by 8.
#
# **Predict.** The first kernel below subtracts the three pixels on its left from the three on its right. Which will it
# show, the upright strokes of a digit or the level ones?

# %%
data = ms.load_dataset("digits")
order = np.random.default_rng(0).permutation(len(data.train))
validation, train = data.train.take(order[:300]), data.train.take(order[300:])


def as_image(cloud):
    """x runs from -1 at the left to 1 at the right, and y from 1 at the top to -1 at the bottom."""
    x, y, ink = cloud.T
    rows = np.rint(3.5 * (1 - y)).astype(int)
    columns = np.rint(3.5 * (1 + x)).astype(int)
    image = np.zeros((8, 8), np.float32)
    image[rows, columns] = ink
    return image


def filtered(image, kernel):
    """Convolve one image of one channel. The op also wants axes for the images, the channels and the outputs."""
    return my.convolve(image[None, :, :, None], kernel[:, :, None, None], np.zeros(1))[0, :, :, 0]


zero = as_image(train.clouds[list(train.labels).index(0)])
right_minus_left = np.array([[-1, 0, 1], [-1, 0, 1], [-1, 0, 1]]) / 3
kernels = {"right minus left": right_minus_left, "below minus above": right_minus_left.T}
first, *others = panels(3, size=(1.8, 2))
first.imshow(zero, cmap="Greys")
first.set(title="a zero", xticks=[], yticks=[])
for ax, (name, kernel) in zip(others, kernels.items(), strict=True):
    edges = filtered(np.pad(zero, 1), kernel)  # With a border of zeros, the output is 8 by 8 again.
    ax.imshow(edges, cmap="RdBu_r", vmin=-1, vmax=1)
    ax.set(title=name, xticks=[], yticks=[])
show("A handwritten zero, and its two convolutions. One marks its upright edges, and the other its top and bottom.")

# %% [markdown]
# It shows the upright strokes. They are red where the ink begins, and blue where it ends. The second kernel shows the
# top and the bottom of the zero. We chose these kernels by hand, but a net learns its own.
#
# Every place has the same kernel, so if the picture moves, the output moves with it. A convolution is *equivariant* to
# shifts, just as StatsConv is equivariant to shuffles. We check that on a larger grid, where the zero has room to move.

# %%
with_margin = np.pad(zero, 3)
any_kernel = np.random.default_rng(0).normal(size=(3, 3))
moved_first = filtered(np.roll(with_margin, 1, axis=1), any_kernel)
moved_last = np.roll(filtered(with_margin, any_kernel), 1, axis=1)
print("moving before or after the convolution gives the same:", np.allclose(moved_first, moved_last))
assert np.allclose(moved_first, moved_last)

# %% [markdown]
# ## Two nets read the same table
#
# To compare the two layers fairly, we give them the very same input. Each digit becomes a table with 64 rows, one for
# each pixel, in reading order. A row has the pixel's x, its y and its ink.
#
# We also make a copy in which each digit's rows are shuffled in an order of their own. The shuffle loses nothing,
# because each row still says where its pixel belongs.

# %%
places = [(x, y) for y in np.linspace(1, -1, 8) for x in np.linspace(-1, 1, 8)]


def as_tables(clouds):
    return np.float32([np.column_stack([places, as_image(cloud).ravel()]) for cloud in clouds])


def shuffled(tables):
    rng = np.random.default_rng(0)
    return np.array([rng.permutation(table) for table in tables])


train_tables, validation_tables = as_tables(train.clouds), as_tables(validation.clouds)
versions = {"in order": validation_tables, "shuffled": shuffled(validation_tables)}
for name, tables in versions.items():
    print(f"the first three rows, {name}:", tables[0, :3], sep="\n")

# %% [markdown]
# The convolutional net takes the column of ink, and folds it into a grid. It does not read x and y. It trusts the order
# of the table, so the first eight rows become the top of the picture, and so on.
#
# It has three layers. Two kernels of 3 by 3 shrink the grid from 8 pixels across to 6, and then to 4. The last kernel
# covers all of that, and leaves a single pixel whose ten channels are the logits. So we shape the labels like pictures
# of one pixel, too.
#
# The other net is your classifier from lesson 7, just as it is. Both train on the tables in order, for 600 steps.
#
# **Predict.** Which net will do better on new digits in order? And what will each of them score on shuffled ones?


# %%
def new_convolution(rng, K, inputs, outputs):
    """Each output adds up K * K * inputs products, so that is the number of inputs for lesson 5's rule."""
    W = my.initialise(rng, K * K * inputs, outputs)
    return {"W": W.reshape(K, K, inputs, outputs), "b": np.zeros(outputs)}


def convolutional_net(params, tables, training):
    x = tables[:, :, 2].reshape(-1, 8, 8, 1)
    x = my.relu(my.convolve(x, params["first.W"], params["first.b"]))
    x = my.relu(my.convolve(x, params["second.W"], params["second.b"]))
    return my.convolve(x, params["last.W"], params["last.b"])


def trained_convolution(tables):
    rng = np.random.default_rng(0)
    layers = {
        "first": new_convolution(rng, 3, 1, 16),
        "second": new_convolution(rng, 3, 16, 32),
        "last": new_convolution(rng, 4, 32, 10),
    }
    params = my.named(layers)
    batches = my.batches(rng, tables, train.labels[:, None, None])
    my.train(convolutional_net, params, batches, my.adam_step, np.linspace(0.01, 0, 600))
    return params


def trained_statsconv(tables):
    rng = np.random.default_rng(0)
    params = my.new_classifier(rng, tables.shape[2], 10)
    batches = my.batches(rng, tables, train.labels)
    my.train(my.classifier, params, batches, my.adam_step, np.linspace(0.01, 0, 600))
    return params


def accuracy(net, params, tables):
    guesses = net(params, tables, False).argmax(axis=-1).ravel()
    return (guesses == validation.labels).mean()


nets = {
    "convolution": (convolutional_net, trained_convolution(train_tables)),
    "StatsConv": (my.classifier, trained_statsconv(train_tables)),
}
in_order, out_of_order = {}, {}
print(f"{'':<12} in order  shuffled")
for name, (net, params) in nets.items():
    in_order[name] = accuracy(net, params, versions["in order"])
    out_of_order[name] = accuracy(net, params, versions["shuffled"])
    print(f"{name:<12} {in_order[name]:8.1%}  {out_of_order[name]:8.1%}")
assert in_order["convolution"] > in_order["StatsConv"] > 0.85
assert out_of_order["convolution"] < 0.2
assert out_of_order["StatsConv"] == in_order["StatsConv"]

# %% [markdown]
# In order, the convolution wins by a few digits in a hundred. It is told which pixels are neighbours, and StatsConv has
# to do without that. But after the shuffle, the convolution is no better than a guess, which gets one digit in ten.
# StatsConv gives exactly the score that it gave before.
#
# ## Take away what each assumes
#
# Perhaps the convolution only failed because it had never seen a shuffled digit. So we train it on shuffled ones.
#
# StatsConv has an assumption too. It ignores the order of the rows, so whatever matters must be written inside them. To
# break that assumption, we leave the rows in order, and take away their x and y. That leaves the ink in reading order,
# which was enough for the convolution.
#
# **Predict.** Will either net learn to read?

# %%
params = trained_convolution(shuffled(train_tables))
without_order = accuracy(convolutional_net, params, versions["shuffled"])
print(f"convolution, trained on shuffled rows: {without_order:.1%}")

params = trained_statsconv(train_tables[:, :, 2:])
without_places = accuracy(my.classifier, params, validation_tables[:, :, 2:])
print(f"StatsConv, trained on the ink alone:   {without_places:.1%}")
assert without_order < 0.4
assert 0.15 < without_places < 0.4

# %% [markdown]
# Neither does, because nothing tells either net where the ink is. All that is left is how many pixels have each shade
# of grey. StatsConv is built to measure such things, and they are enough for about three digits in ten. The convolution
# still expects the order to mean something, and in this short run it finds not even that much.
#
# ## Why StatsConv is called a convolution
#
# Both layers use one set of weights at every place, and tell each place something about its surroundings. They differ
# in what those surroundings are.
#
# | | convolution | StatsConv |
# | --- | --- | --- |
# | Its input is | a full grid | a set of any points |
# | A place is given by | its position in the array | its own channels |
# | Its weights are shared among | all the neighbourhoods | all the points |
# | Each place hears of | its $K \cdot K$ neighbours, each with its own weight | the statistics of the whole set |
# | It is equivariant to | shifts | shuffles |
#
# With a kernel of 1 by 1, a pixel has no neighbours, and a convolution is just a linear layer on each pixel. That is
# StatsConv's point branch. A larger kernel needs to know which neighbour is on the left and which is above, and a set
# does not say. So StatsConv puts statistics in the place of the neighbours, because statistics need no order.
#
# What a layer assumes about its input is called its *inductive bias*. A true assumption spares the net from learning
# it, so if your data lies on a grid, use a convolution. The points of a 3D scan or the cells of a blood sample lie on
# no grid, and that is what StatsConv is for.
#
# **In minstats,** there is no convolution on a grid. The nearest thing to it is lesson 10's neighbourhoods, which tell
# each point about the points around it.
#
# ## Exercises
#
# When you have tried them, compare with [the solutions](../lessons/solutions/14_convolution.py).
#
# **14.1** Find a kernel of 2 by 2 that gives 0 where a picture is flat, and also 0 along a level edge. At an upright
# edge that has the larger values on its right, it should give a positive number.


# %%
def edge_kernel():
    """Return an array shaped (2, 2)."""


check(edge_kernel)

# %% [markdown]
# **14.2** An output of one convolution depends on $K$ pixels across. After a second convolution, it depends on more.
# The pixels that an output depends on are its *receptive field*. How many pixels across is it, after this many layers?


# %%
def receptive_field(layers, K):
    """Return a whole number."""


check(receptive_field)

# %% [markdown]
# **14.3** Nets for large pictures shrink their grids with *max pooling*. It cuts a picture into blocks of 2 by 2, and
# keeps the largest value of each. Write it as an op, without `@op`. As in lesson 3, tied pixels share the gradient.


# %%
def max_pool(x):
    """x is one picture (height, width), and both sides are even. Return the value, and backward."""


check(max_pool)

# %% [markdown]
# **Next:** [Lesson 15. Capstone: handwritten digits](15_capstone.ipynb)
