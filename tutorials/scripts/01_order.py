# %% [markdown]
# # 1. Why sets are different
#
# *This lesson takes about 30 minutes.*
#
# In lesson 0 the input was one number. From now on it is a whole collection of points, such as a laser scan of a chair,
# the atoms of a molecule, or the cells in a blood sample. We store such a collection as an array with a row for each
# point. The array puts the points in an order, but that order means nothing. This lesson shows that an ordinary net is
# misled by it, and how to build a net that is not.
#
# **Goals.** After this lesson you can:
#
# - explain why an ordinary net fails on a set of points;
# - tell an invariant function from an equivariant one;
# - combine the two into a net that ignores the order of the points.
#
# ## The data
#
# A *point set*, or *point cloud*, is an array of $n$ rows, one for each point. Its $C$ columns are called *channels*.
# Here there are three channels, which hold each point's place along the x, y and z axes.
#
# Our clouds are generated objects of eight kinds, which are called *classes*. An object's true class is its *label*. A
# net that predicts the label is a *classifier*, and its *accuracy* is the share of the objects that it gets right.

# %%
import numpy as np
from course import check, draw_cloud, panels, show
from sklearn.neural_network import MLPClassifier

import minstats as ms
from minstats.data import make_shapes

examples = make_shapes(8, points=700, seed=3)
for ax, cloud, label in zip(panels(4, 2, size=(1.9, 1.9)), examples.clouds, examples.labels, strict=True):
    draw_cloud(ax, cloud, title=label, dot=4)
show("One point cloud of each class: an airplane, a bench, a chair, a lamp, a mug, a stool, a table and a vase.")

# %% [markdown]
# ## An ordinary net
#
# We will use only 64 points of each object. Suppose that our scanner sweeps upward, so that it lists the points from
# the lowest to the highest.
#
# An ordinary net is like the one in lesson 0, but has many inputs. It is also called a *multilayer perceptron*, or MLP.
# It takes one long row of numbers, so we lay the 64 points end to end to make a row of 192. We borrow scikit-learn's
# MLP, train it on 1,600 objects, and try it on 400 others.
#
# **Predict.** We then shuffle the rows of those 400 objects. No point moves, so they are the same shapes. What happens
# to the accuracy?

# %%
train = make_shapes(1600, points=64, seed=0)
test = make_shapes(400, points=64, seed=1)


def scanned(clouds):
    return np.array([cloud[cloud[:, 2].argsort()] for cloud in clouds])


def shuffled(clouds, rng):
    return np.array([rng.permutation(cloud) for cloud in clouds])


def rows(clouds):
    return clouds.reshape(len(clouds), -1)


def ordinary_net(clouds):
    net = MLPClassifier((128,), learning_rate_init=0.005, tol=0.01, random_state=0)
    return net.fit(rows(clouds), train.labels)


rng = np.random.default_rng(0)
in_order = scanned(test.clouds)
out_of_order = shuffled(test.clouds, rng)
ordinary = ordinary_net(scanned(train.clouds))
before = ordinary.score(rows(in_order), test.labels)
after = ordinary.score(rows(out_of_order), test.labels)
print(f"accuracy on new objects: {before:.0%} as scanned, {after:.0%} shuffled. A guess gets 1 in 8.")
assert before > 0.55 and after < 0.25

# %% [markdown]
# The net had learned something, but after the shuffle it does about as well as a guess. To see why, look at one chair
# in both orders. Each point is coloured by its row in the array, and beside each chair is its array, with darker grey
# for larger numbers. We draw 700 points here, so that you can see the shape.

# %%
chair = examples.clouds[2]
rng = np.random.default_rng(1)
orders = {"as scanned": scanned([chair])[0], "shuffled": rng.permutation(chair)}
axes = panels(4, size=(2, 2.5), width_ratios=[3, 1.3, 3, 1.3])
for (title, cloud), picture, array in zip(orders.items(), axes[::2], axes[1::2], strict=True):
    draw_cloud(picture, cloud, np.arange(len(cloud)), title, dot=7)
    array.imshow(cloud, aspect="auto", cmap="Greys", interpolation="nearest", origin="lower")
    array.set(xticks=[0, 1, 2], xticklabels="xyz", yticks=[], ylabel="row")
show("The same chair twice: as scanned, its row numbers rise with the height, and after a shuffle they are scattered.")

# %% [markdown]
# The net has one set of weights for row 1, another for row 2, and so on. It had learned that the last rows are the top
# of the object, and the shuffle made that false.
#
# **Predict.** Will it help to train the net on shuffled clouds?

# %%
rng = np.random.default_rng(2)
mixed = shuffled(train.clouds, rng)
retrained = ordinary_net(mixed)
seen = retrained.score(rows(mixed), train.labels)
unseen = retrained.score(rows(out_of_order), test.labels)
print(f"trained on shuffled clouds: {seen:.0%} on those very arrays, {unseen:.0%} on new objects")
assert seen > 0.9 and unseen < 0.4

# %% [markdown]
# It helps only a little. The net has learned its training arrays by heart, and gets most new ones wrong, which is the
# overfitting of lesson 0. Each object can be written in $64! \approx 10^{89}$ orders, and whatever the net learns about
# one row, it must learn again for the other 63.
#
# Lesson 8 explains two common remedies for overfitting, dropout and weight decay. Here we can do better, and remove its
# cause.
#
# One way is to sort the points before the net sees them, as our scanner did. But sorting is fragile. Two points at
# about the same height may be on opposite sides of the object, and the slightest noise makes them swap rows.

# %%
rng = np.random.default_rng(3)
noisy = scanned(in_order + rng.normal(0, 0.01, in_order.shape))
jump = np.linalg.norm(noisy - in_order, axis=2).mean()
print(f"noise of 0.01 moves the point in a given row by {jump:.2f} on average")
assert jump > 0.2

# %% [markdown]
# ## A net that cannot see the order
#
# It is better to build the net so that the order cannot matter. Two kinds of function let us do that.
#
# Take the set $[3, 1, 2]$. If we double each number, we get $[6, 2, 4]$. If we shuffle the set first, we get the same
# three results, shuffled in the same way. A function whose output is shuffled along with its input is called
# *permutation equivariant*. Any function that treats each point alone, and all of them alike, is equivariant.
#
# Now take the mean of the set. It is 2, in whatever order the numbers come. A function whose output does not change at
# all is called *permutation invariant*. The mean, the sum and the max are all invariant. To reduce a set to one row in
# such a way is called *pooling*.
#
# So here is the recipe. First apply the same layer to every point, and then pool the results. The whole is invariant,
# whatever the weights are. In the code, `W` is a matrix of weights that turns a point's 3 channels into 100 hidden
# units.

# %%
rng = np.random.default_rng(4)
W = rng.normal(size=(3, 100))
b = rng.normal(0, 0.5, 100)


def each_point(cloud):
    return np.maximum(cloud @ W + b, 0)


def describe(cloud):
    return each_point(cloud).mean(axis=0)


order = rng.permutation(len(chair))
assert np.allclose(each_point(chair[order]), each_point(chair)[order])
assert np.allclose(describe(chair[order]), describe(chair))
print("the chair         ", describe(chair)[:8])
print("shuffled          ", describe(chair[order])[:8])
print("half of its points", describe(chair[::2])[:8])
assert np.abs(describe(chair[::2]) - describe(chair)).mean() < 0.05

# %% [markdown]
# The shuffled chair gets the same description. There is a second benefit too. The recipe takes any number of points,
# and half of the chair's points get nearly the same description as all of them. Lesson 11, which is optional, turns
# that into a theorem.
#
# Our `W` was random. The minstats library learns such weights, and it pools with nine statistics where we used only the
# mean. Its layer is called StatsConv, and you will write it in lesson 6. For now, we just use it. We train for six
# *epochs*, where an epoch is one pass through the training data. The other settings turn off the library's extras, so
# that the net gets the same bare points as the ordinary one did.

# %%
no_extras = {"normalize": "none", "orientation": "keep", "neighbours": "none", "kernel": "none", "augment": "none"}
model = ms.SetClassifier(width=32, epochs=6, kind="shapes", **no_extras)
model.fit(scanned(train.clouds), train.labels)
ours = [model.score(clouds, test.labels) for clouds in (in_order, out_of_order)]

(ax,) = panels(size=(5, 2.6))
for shift, scores, name in [(-0.2, (before, after), "ordinary net"), (0.2, ours, "StatsConv net")]:
    ax.bar_label(ax.bar(np.arange(2) + shift, scores, 0.38, label=name), fmt="{:.0%}")
ax.set(xticks=[0, 1], xticklabels=["as scanned", "shuffled"], ylabel="accuracy on new objects", ylim=(0, 1))
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
show("Bars of accuracy: shuffling ruins the ordinary net, while the StatsConv net is better and does not change.")
assert np.allclose(model.predict_proba(in_order), model.predict_proba(out_of_order), atol=1e-4)
assert min(ours) > before + 0.05

# %% [markdown]
# Shuffling changes nothing for this net. It also beats the ordinary net on the sorted clouds, which is the ordinary
# net's best case.
#
# **To try it on real data,** run `minstats train modelnet10`. That downloads models of real furniture, and trains on
# them.
#
# To run such a command, open a terminal in the folder of the lessons, and type it there. If the terminal does not find
# `minstats`, write `python -m minstats` in its place, with the Python in which you installed minstats. You can also run
# a command in a cell, with `!` before it, as in `!minstats train modelnet10`.
#
# ## Exercises
#
# When you have tried them, compare with [the solutions](../lessons/solutions/01_order.py).
#
# **1.1** Write an invariant function. It should return the size, along each axis, of the smallest box that holds the
# cloud.


# %%
def box_size(cloud):
    """Go from (n, 3) to (3,)."""


check(box_size)

# %% [markdown]
# **1.2** Write an equivariant function that needs the whole set. It should return each point's distance from the
# cloud's mean.


# %%
def distance_from_centre(cloud):
    """Go from (n, 3) to (n,)."""


check(distance_from_centre)

# %% [markdown]
# **1.3** Write a test for invariance. Does the function `f` give the same answer for this cloud as for a few shuffles
# of it?


# %%
def looks_invariant(f, cloud, rng):
    """Return True or False."""


check(looks_invariant)

# %% [markdown]
# **Next:** [Lesson 2. What statistics say about a shape](02_statistics.ipynb)
