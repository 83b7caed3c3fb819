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

train = make_shape_parts(800, points=128, seed=0)
validation = make_shape_parts(200, points=128, seed=1)
dense = make_shape_parts(5, points=1500, seed=2)
parts = np.unique(np.concatenate(train.labels))
categories = np.unique(train.categories)
parts_of = {category: [part for part in parts if part.startswith(category)] for category in categories}

for i, ax in enumerate(panels(5, size=(1.9, 2.3))):
    draw_parts(ax, dense.clouds[i], dense.labels[i], parts_of[dense.categories[i]], dense.categories[i])
show("An aeroplane, a chair, a lamp, a mug and a table, with each part in its own colour.")

# %% [markdown]
# ## How to score a segmenter
#
# Accuracy would flatter us, because a large part has many more points than a small one. The usual score is
# *intersection over union*, or IoU. For one part, count the points that both the truth and the guess give to it. Divide
# that by the points that at least one of them gives to it.
#
# For example, suppose that a handle has 10 points. The net finds 6 of them, and also calls 2 other points a handle.
# Then the handle's IoU is $6 / 12 = 0.5$. A part that is in neither the truth nor the guess scores 1. A shape's score
# is the mean IoU of its category's parts. The mean of that over all the shapes is called the *instance mIoU*.
#
# **Predict.** A mug has a body, a bottom and a handle. A lazy net calls every point the body. Roughly what are its
# accuracy and its mean IoU?

# %%
mug_truth = dense.labels[dense.categories.index("mug")]
lazy = np.full(len(mug_truth), "mug/body")


def iou(truth, guess, part):
    both = np.sum((truth == part) & (guess == part))
    either = np.sum((truth == part) | (guess == part))
    return both / either if either else 1


lazy_accuracy = np.mean(mug_truth == lazy)
lazy_iou = np.mean([iou(mug_truth, lazy, part) for part in parts_of["mug"]])
print(f"accuracy {lazy_accuracy:.2f}, mean IoU {lazy_iou:.2f}")
assert lazy_accuracy > 0.6 and lazy_iou < 0.34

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

# %%
draw_net("segmenter")
show(
    "The segmenter from top to bottom: a StatsConv, a residual block and two dense layers, all with a row for each "
    "point."
)

# %% [markdown]
# **Build** `segmenter`, in [mystats/nets.py](../lessons/mystats/nets.py). Follow the diagram from top to bottom.

# %%
my = mystats("segmenter")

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
    rng = np.random.default_rng(seed)
    x = inputs_of(train.clouds, train.categories)
    params = my.new_segmenter(rng, x.shape[2], len(parts))
    batches = my.batches(rng, x, np.searchsorted(parts, train.labels), size=16)
    my.train(net, params, batches, my.adam_step, np.linspace(0.02, 0, 700))
    return lambda clouds, kinds: net(params, inputs_of(clouds, kinds), False)


def labelled(model, split):
    return parts[model(split.clouds, split.categories).argmax(axis=2)]


def mean_iou(guesses, split):
    shape_scores = []
    for truth, guess, kind in zip(split.labels, guesses, split.categories, strict=True):
        shape_scores.append(np.mean([iou(truth, guess, part) for part in parts_of[kind]]))
    return np.mean(shape_scores)


models = {"alone": trained(lone_points), "StatsConv": trained(my.segmenter)}
scores = {name: mean_iou(labelled(model, validation), validation) for name, model in models.items()}
print("instance mIoU:", ", ".join(f"{name} {score:.3f}" for name, score in scores.items()))
assert scores["StatsConv"] > scores["alone"] + 0.03

dense_guesses = {name: labelled(model, dense) for name, model in models.items()}
axes = iter(panels(5, 2, size=(1.9, 2.5)))
for name, guesses in dense_guesses.items():
    for cloud, truth, guess, kind in zip(dense.clouds, dense.labels, guesses, dense.categories, strict=True):
        draw_parts(next(axes), cloud, guess, parts_of[kind], f"{name}: {(guess == truth).mean():.0%} right")
show("The five objects as each net labels them, where both nets get most points right and the chair is the hardest.")
assert np.mean(dense_guesses["StatsConv"] == dense.labels) > 0.8

# %% [markdown]
# The statistics raise the mIoU, although they do not help on every single shape. Compare the two rows with the truth at
# the top of the lesson.
#
# These clouds have 1,500 points, and the nets were trained on 128. That works because a small sample and a large one of
# the same shape have much the same statistics. Lesson 11, which is optional, measures how close they are.
#
# ## Does it really use the set?
#
# First we check that the net is equivariant, by shuffling a chair. Then we plant the same upright line of extra points
# in twelve different chairs, and ask which of those points are in the seat.
#
# **Predict.** Can the net whose points are alone give different answers in different chairs?

# %%
is_chair = np.array(validation.categories) == "chair"
chairs = np.array(validation.clouds)[is_chair][:12]
order = np.random.default_rng(0).permutation(128)
straight, shuffled = models["StatsConv"]([chairs[0], chairs[0][order]], ["chair"] * 2)
assert np.allclose(shuffled, straight[order], atol=1e-2)

probes = np.array([[0, 0, height] for height in np.linspace(-0.5, 0.3, 9)])
variety = {}
for ax, (name, model) in zip(panels(2, sharey=True), models.items(), strict=True):
    planted = [np.vstack([probes, chair]) for chair in chairs]
    z = model(planted, ["chair"] * 12)[:, : len(probes)]  # The logits of the extra points.
    powers = np.exp(z - z.max(axis=2, keepdims=True))
    seat = powers[..., parts.searchsorted("chair/seat")] / powers.sum(axis=2)
    variety[name] = np.ptp(seat, axis=0).max()
    ax.plot(seat.T, probes[:, 2], linewidth=1)
    ax.set(title=f"{name}: a line for each of 12 chairs", xlabel="probability of seat", ylabel="height of the probe")
show(
    "The net whose points are alone gives one curve for all twelve chairs, while the StatsConv net gives twelve "
    "different curves."
)
assert variety["alone"] < 1e-3 and variety["StatsConv"] > 0.5

# %% [markdown]
# It cannot, so its twelve lines lie on top of each other. With statistics, the heights at which the net finds the seat
# vary from chair to chair.
#
# ## Where it still goes wrong
#
# A point knows about itself and about the whole set, but nothing about what is near it. So the net can place a part
# only roughly, and we should expect errors where two parts meet. Let us call a point a border point if one of its five
# nearest neighbours is in another part.


# %%
def border_points(cloud, truth):
    distances = np.linalg.norm(cloud[:, None] - cloud, axis=2)
    nearest = distances.argsort(axis=1)[:, 1:6]  # The very nearest is the point itself.
    return np.any(truth[nearest] != truth[:, None], axis=1)


wrong = dense_guesses["StatsConv"] != dense.labels
border = np.array([border_points(cloud, truth) for cloud, truth in zip(dense.clouds, dense.labels, strict=True)])
for ax, cloud, errors in zip(panels(5, size=(1.9, 1.9)), dense.clouds, wrong, strict=True):
    draw_cloud(ax, cloud, np.where(errors, "#d62728", "#cccccc"), dot=4)
show("The five objects in grey with the wrongly labelled points in red, which gather where two parts meet.")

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
