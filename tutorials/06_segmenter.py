# %% [markdown]
# # 6. Segment parts with the UNet
#
# A classifier gives one answer for a whole set. A *segmenter* gives one for every point: this is a leg, that is the
# seat. Shuffle the points and the answers must follow them, so we now want a net that is equivariant.
#
# **The idea: a point's label depends on where it is, and on what the whole set looks like.**
#
# Here are the parts that we want to find.

# %%
from functools import partial

import numpy as np
from course import draw_cloud, panels, show
from exercises import check

import minstats as ms
from minstats.data import make_shape_parts

train, validation = make_shape_parts(800, points=128, seed=0), make_shape_parts(200, points=128, seed=1)
dense = make_shape_parts(5, points=1500, seed=2)
parts = np.unique(np.concatenate(train.labels))


def draw_parts(ax, cloud, labels, category, title):
    own = [part for part in parts if part.startswith(category)]
    draw_cloud(ax, cloud, np.searchsorted(own, labels), title, dot=4, cmap="tab10", vmin=0, vmax=10)


for i, ax in enumerate(panels(5, size=(1.9, 2))):
    draw_parts(ax, dense.clouds[i], dense.labels[i], dense.categories[i], dense.categories[i])
show()
for category in dense.categories:
    print(*(part for part in parts if part.startswith(category)))

# %% [markdown]
# ## How to keep score
#
# Accuracy would flatter us, since big parts outvote small ones. The usual score is *intersection over union*: for one
# part, the points that both the truth and the guess give to it, divided by the points that either does. A shape's score
# is the mean over the parts of its category, and *instance mIoU* is the mean over the shapes. See what each score makes
# of calling a whole mug its body:

# %%
truth = dense.labels[dense.categories.index("mug")]
lazy = np.full(len(truth), "mug/body")
ious = [((truth == p) & (lazy == p)).sum() / ((truth == p) | (lazy == p)).sum() for p in np.unique(truth)]
print(f"accuracy {(truth == lazy).mean():.2f}, mean IoU {np.mean(ious):.2f}")
assert (truth == lazy).mean() > 0.6 and np.mean(ious) < 0.34

# %% [markdown]
# ## Each point on its own
#
# The simplest equivariant net treats every point alone. As in the ShapeNet benchmark, we tell it each object's
# category, which also limits its answers to that category's parts. An estimator takes any function that builds a net.


# %%
def lone_points(channels, outputs, rng):
    return ms.Sequential(
        *(ms.Linear(channels, 64, rng=rng), ms.BatchNorm(64), ms.ReLU()),
        *(ms.Linear(64, 64, rng=rng), ms.BatchNorm(64), ms.ReLU()),
        ms.Linear(64, outputs, rng=rng),
    )


def trained(net):
    model = ms.SetSegmenter(net, epochs=20, batch_size=16, lr=0.02, normalize="none", augment="none")
    model.fit(train.clouds, train.labels, categories=train.categories)
    scores = model.evaluate(validation.clouds, validation.labels, categories=validation.categories)
    print(f"instance mIoU {scores['instance_miou']:.3f}, accuracy {scores['accuracy']:.3f}")
    return model, scores


alone, alone_scores = trained(lone_points)

# %% [markdown]
# Position says a lot, but this net must give one answer for one place, in a tall chair and a low one alike.
#
# ## The UNet
#
# In a StatsConv layer every point is also told the set's statistics, so it can ask "am I above *this* chair's seat?".
# The UNet arranges such layers in a U:
#
# ```text
# points -> level 1 ------------------------------> level 1 -> a score for each part
#              \                                    /
#              level 2 (wider) ------------> level 2
#                 \                          /
#                  bottleneck (wider again)
# ```
#
# Each level is two StatsConv layers. The way down builds more abstract features, and each level on the way up is also
# handed the output of its twin, along an arrow called a *skip*. Like the residual blocks of lesson 5, skips give a
# point's own details a short way forward, and the gradient a short way back. A UNet for images shrinks the picture on
# the way down; this one keeps every point. Two levels are enough here.

# %%
unet, unet_scores = trained(partial(ms.UNet, levels=2, width=32))
assert unet_scores["instance_miou"] > alone_scores["instance_miou"] + 0.03

guesses = unet.predict(dense.clouds, categories=dense.categories)
rows = {"alone": alone.predict(dense.clouds, categories=dense.categories), "UNet": guesses}
axes = iter(panels(5, 2, size=(1.9, 2)))
for name, row in rows.items():
    for cloud, truth, guess, category in zip(dense.clouds, dense.labels, row, dense.categories, strict=True):
        draw_parts(next(axes), cloud, guess, category, f"{name}: {(guess == truth).mean():.0%} right")
show()
assert np.mean(np.concatenate(guesses) == np.concatenate(dense.labels)) > unet_scores["accuracy"] - 0.1

# %% [markdown]
# Compare them with the truth at the top. Note too that these clouds have 1,500 points, and the nets were trained on
# 128. Statistics hardly care, for a reason that is the subject of lesson 7.
#
# ## Is it equivariant, and does it use the set?
#
# Shuffle a chair, and the probabilities must be shuffled with it. Then plant the same column of probe points through
# the middle of many chairs. The lone net has to give them the same answers every time, while the UNet may look around.

# %%
rng = np.random.default_rng(0)
chairs = [cloud for cloud, kind in zip(validation.clouds, validation.categories, strict=True) if kind == "chair"]
order = rng.permutation(len(chairs[0]))
straight, shuffled = unet.predict_proba([chairs[0], chairs[0][order]], categories=["chair"] * 2)
assert np.allclose(shuffled, straight[order], atol=1e-3)

probes = np.array([[0, 0, z] for z in np.linspace(-0.5, 0.3, 9)])
planted = [np.vstack([probes, chair]) for chair in chairs]
variety = {}
for ax, (name, model) in zip(panels(2, sharey=True), [("alone", alone), ("UNet", unet)], strict=True):
    found = np.array(model.predict_proba(planted, categories=["chair"] * len(planted)))
    seat = found[:, : len(probes), list(model.classes_).index("chair/seat")]
    variety[name] = np.ptp(seat, axis=0).max()
    ax.plot(seat[:12].T, probes[:, 2], linewidth=1)
    ax.set(title=f"{name}: a line for each of 12 chairs", xlabel="probability of seat", ylabel="height of the probe")
show()
assert variety["alone"] < 1e-3 and variety["UNet"] > 0.5

# %% [markdown]
# The lone net's twelve lines lie on each other. The UNet moves the seat from chair to chair.
#
# ## Where it still goes wrong
#
# StatsConv has no notion of neighbours: a point knows itself and the whole, and nothing between. It can place a part
# roughly, so expect the errors at its borders. Call a point a border point if one of its five nearest neighbours is in
# another part.

# %%
wrong, border = [], []
for cloud, truth, guess in zip(dense.clouds, dense.labels, guesses, strict=True):
    nearest = np.linalg.norm(cloud[:, None] - cloud, axis=2).argsort(axis=1)[:, 1:6]
    border.append((truth[nearest] != truth[:, None]).any(axis=1))
    wrong.append(guess != truth)
for ax, cloud, errors in zip(panels(5, size=(1.9, 1.9)), dense.clouds, wrong, strict=True):
    draw_cloud(ax, cloud, np.where(errors, "#d62728", "#cccccc"), dot=4)
show()

wrong, border = np.concatenate(wrong), np.concatenate(border)
print(f"wrong (red): {wrong[border].mean():.0%} of the border points, {wrong[~border].mean():.0%} of the others")
assert wrong[border].mean() > 2 * wrong[~border].mean()

# %% [markdown]
# **On the full benchmark.** ShapeNet-part has 16 categories and 50 parts. Its terms must be accepted, so bring your own
# copy, and then run `minstats train PATH --net unet`. In Python, `ms.load_dataset(PATH)` has a `.train` and a `.test`
# with `.clouds`, `.labels` and `.categories`, as here.
#
# ## Exercises
#
# **6.1** Write one shape's mean IoU over the given `parts`. Many chairs have no arms, so the benchmark has a rule: a
# part that is in neither the truth nor the guess scores 1.


# %%
def shape_iou(truth, guess, parts):
    """A number from 0 to 1."""


check(shape_iou)

# %% [markdown]
# **6.2** A mug has no wings. Given `scores` (points, parts) and a boolean array `allowed` (parts,), return the number
# of each point's best allowed part.


# %%
def best_allowed(scores, allowed):
    """From (n, parts) to (n,)."""


check(best_allowed)
