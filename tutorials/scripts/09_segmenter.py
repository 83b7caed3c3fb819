# %% [markdown]
# # 9. Segment parts
#
# *This lesson takes about 45 minutes.*
#
# A classifier gives one answer for a whole set. A *segmenter* gives one for every point: this point belongs to a leg,
# and that one to the seat. If we shuffle the points, the answers must be shuffled with them. So this time we want a net
# that is equivariant, and not invariant.
#
# **Goals.** After this lesson you can:
#
# - turn your classifier into a segmenter;
# - score a segmenter by intersection over union;
# - show with a control that a point needs to know about its whole set.
#
# **You will edit** [mystats/nets.py](../lessons/mystats/nets.py).
#
# Here are the parts that we want to find. Each kind of object, which is called its *category*, has its own parts.

# %%
import numpy as np
from course import check, draw_cloud, draw_net, draw_parts, mystats, panels, show

from minstats.data import make_shape_parts

train, validation = make_shape_parts(800, points=128, seed=0), make_shape_parts(200, points=128, seed=1)
dense = make_shape_parts(5, points=1500, seed=2)
parts, categories = np.unique(np.concatenate(train.labels)), np.unique(train.categories)
parts_of = {category: [part for part in parts if part.startswith(category)] for category in categories}

for i, ax in enumerate(panels(5, size=(1.9, 2.3))):
    draw_parts(ax, dense.clouds[i], dense.labels[i], parts_of[dense.categories[i]], dense.categories[i])
show()

# %% [markdown]
# ## How to score a segmenter
#
# Accuracy would flatter us, because a large part has many more points than a small one. The usual score is
# *intersection over union*, or IoU. For one part, count the points that both the truth and the guess give to it. Divide
# that by the points that at least one of them gives to it.
#
# For example, suppose that a handle has 10 points. The net finds 6 of them, and also calls 2 other points a handle.
# Then the handle's IoU is $6 / 12 = 0.5$. A shape's score is the mean IoU of its category's parts. The mean of that
# over all the shapes is called the *instance mIoU*.
#
# **Predict.** A mug has a body, a bottom and a handle. A lazy net calls every point the body. Roughly what are its
# accuracy and its mean IoU?

# %%
truth = dense.labels[dense.categories.index("mug")]
lazy = np.full(len(truth), "mug/body")


def iou(truth, guess, part):
    either = ((truth == part) | (guess == part)).sum()
    return ((truth == part) & (guess == part)).sum() / either if either else 1


lazy_iou = np.mean([iou(truth, lazy, part) for part in parts_of["mug"]])
print(f"accuracy {(truth == lazy).mean():.2f}, mean IoU {lazy_iou:.2f}")
assert (truth == lazy).mean() > 0.6 and lazy_iou < 0.34

# %% [markdown]
# The accuracy looks respectable. The mean IoU does not, because two of the three parts score 0.
#
# ## The net
#
# A point's height alone does not say whether it is in the seat, since some chairs are taller than others. But in a
# StatsConv layer, every point is told the statistics of its set. So it can work out where it lies in this particular
# chair.
#
# The segmenter is your classifier without the wide layer and the pooling. It keeps a row for each point to the very
# end, and gives each point its own logits. The loss is the same cross-entropy as before, with a row for each point.
#
# **Build** `segmenter`, in [mystats/nets.py](../lessons/mystats/nets.py). It is the last function of your library.

# %%
my = mystats("segmenter")
draw_net("segmenter")
show()

# %% [markdown]
# As is usual in this task, we tell the net each object's category. We add it to every point as five more channels, in
# one-hot form.
#
# We want to know whether the statistics really help, so we also train a control. It is the same net, with the mixing
# weights `w` of every global branch held at 0. Its summaries are all zero, so each point is alone.


# %%
def inputs_of(clouds, kinds):
    one_hot = np.float32(np.array(kinds)[:, None] == categories)
    return my.beside(np.float32(clouds), one_hot)


def lone_points(params, x, training):
    no_summaries = {name: np.zeros(9, np.float32) for name in params if name.endswith(".w")}
    return my.segmenter(params | no_summaries, x, training)


def trained(net, seed=0):
    """Return a function from clouds and their categories to each point's logits."""
    rng, x = np.random.default_rng(seed), inputs_of(train.clouds, train.categories)
    params = my.new_segmenter(rng, x.shape[2], len(parts))
    batches = my.batches(rng, x, np.searchsorted(parts, train.labels), size=16)
    my.train(net, params, batches, my.adam_step, np.linspace(0.02, 0, 700))
    return lambda clouds, kinds: net(params, inputs_of(clouds, kinds), False)


def labelled(model, split):
    return parts[model(split.clouds, split.categories).argmax(axis=2)]


def mean_iou(guesses, split):
    shapes = zip(split.labels, guesses, split.categories, strict=True)
    return np.mean([np.mean([iou(truth, guess, part) for part in parts_of[kind]]) for truth, guess, kind in shapes])


models = {"alone": trained(lone_points), "StatsConv": trained(my.segmenter)}
scores = {name: mean_iou(labelled(model, validation), validation) for name, model in models.items()}
print("instance mIoU:", ", ".join(f"{name} {score:.3f}" for name, score in scores.items()))
assert scores["StatsConv"] > scores["alone"] + 0.03

axes = iter(panels(5, 2, size=(1.9, 2.3)))
for name, model in models.items():
    guesses = labelled(model, dense)
    for cloud, truth, guess, kind in zip(dense.clouds, dense.labels, guesses, dense.categories, strict=True):
        draw_parts(next(axes), cloud, guess, parts_of[kind], f"{name}: {(guess == truth).mean():.0%} right")
show()
assert np.mean(guesses == dense.labels) > 0.8

# %% [markdown]
# The statistics raise the mIoU. Compare the two rows with the truth at the top of the lesson. These clouds have 1,500
# points, although the nets were trained on 128. Statistics hardly change with the number of points, and lesson 11 shows
# why.
#
# ## Does it really use the set?
#
# First we check that the net is equivariant, by shuffling a chair. Then we plant the same upright line of extra points
# in twelve different chairs, and ask which of those points are in the seat.
#
# **Predict.** Can the net whose points are alone give different answers in different chairs?

# %%
chairs = np.array(validation.clouds)[np.array(validation.categories) == "chair"][:12]
order = np.random.default_rng(0).permutation(128)
straight, shuffled = models["StatsConv"]([chairs[0], chairs[0][order]], ["chair"] * 2)
assert np.allclose(shuffled, straight[order], atol=1e-2)

probes = np.array([[0, 0, height] for height in np.linspace(-0.5, 0.3, 9)])
variety = {}
for ax, (name, model) in zip(panels(2, sharey=True), models.items(), strict=True):
    z = model([np.vstack([probes, chair]) for chair in chairs], ["chair"] * 12)[:, : len(probes)]
    powers = np.exp(z - z.max(axis=2, keepdims=True))
    seat = powers[..., parts.searchsorted("chair/seat")] / powers.sum(axis=2)
    variety[name] = np.ptp(seat, axis=0).max()
    ax.plot(seat.T, probes[:, 2], linewidth=1)
    ax.set(title=f"{name}: a line for each of 12 chairs", xlabel="probability of seat", ylabel="height of the probe")
show()
assert variety["alone"] < 1e-3 and variety["StatsConv"] > 0.5

# %% [markdown]
# It cannot, so its twelve lines lie on top of each other. With statistics, the net puts the seat at a different height
# in each chair.
#
# ## Where it still goes wrong
#
# A point knows about itself and about the whole set, but nothing about what is near it. So the net can place a part
# only roughly, and we should expect errors where two parts meet. Let us call a point a border point if one of its five
# nearest neighbours is in another part.

# %%
wrong, border = guesses != dense.labels, []
for cloud, truth in zip(dense.clouds, dense.labels, strict=True):
    nearest = np.linalg.norm(cloud[:, None] - cloud, axis=2).argsort(axis=1)[:, 1:6]
    border.append((truth[nearest] != truth[:, None]).any(axis=1))
for ax, cloud, errors in zip(panels(5, size=(1.9, 1.9)), dense.clouds, wrong, strict=True):
    draw_cloud(ax, cloud, np.where(errors, "#d62728", "#cccccc"), dot=4)
show()

border = np.array(border)
print(f"wrong (red): {wrong[border].mean():.0%} of the border points, {wrong[~border].mean():.0%} of the others")
assert wrong[border].mean() > 2 * wrong[~border].mean()

# %% [markdown]
# The error rate is far higher at the borders. In lesson 10 we tell each point about its neighbours, and measure how
# many of the errors that removes.
#
# **To try it on real data,** use ShapeNet-part, which has 16 categories and 50 parts. You must accept its terms and
# download it yourself, and can then run `minstats train PATH`. Add `--net unet` for the paper's deeper segmenter.
#
# ## Exercises
#
# When you have tried them, compare with [the solutions](../lessons/solutions/09_segmenter.py).
#
# **9.1** Compute one shape's mean IoU over the given `parts`, without looking at the code above. Many chairs have no
# arms, so there is a special rule: a part that is in neither the truth nor the guess scores 1.


# %%
def shape_iou(truth, guess, parts):
    """Return a number from 0 to 1."""


check(shape_iou)

# %% [markdown]
# **9.2** A mug has no wings, so we should not let the net say that it does. You are given `scores`, the logits, shaped
# (n, parts), and a boolean array `allowed`, shaped (parts,). Return the number of each point's best allowed part.


# %%
def best_allowed(scores, allowed):
    """Go from (n, parts) to (n,)."""


check(best_allowed)

# %% [markdown]
# **Next:** [Lesson 10. Neighbourhoods, outliers and orientation](10_neighbourhoods.ipynb)
