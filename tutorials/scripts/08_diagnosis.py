# %% [markdown]
# # 8. Find out why a net fails
#
# *This lesson takes about 50 minutes.*
#
# A net that fails to learn gives no error message. It just gets a poor score. This lesson shows how to find the cause,
# first by reading the net's mistakes, and then by measuring the numbers between its layers.
#
# **Goals.** After this lesson you can:
#
# - read a learning curve and a confusion matrix;
# - keep training, validation and test data apart, and say why;
# - find values that grow on the way forward, and gradients that grow on the way back;
# - tell a real difference between two runs from luck.
#
# ## Real data
#
# We turn to handwritten digits, which were collected by E. Alpaydin and C. Kaynak, and come with scikit-learn. Each
# digit is a picture of 8 by 8 pixels. We make it a set by keeping only the inked pixels. Each becomes a point with
# three channels, two for its place and one for its darkness.
#
# These sets differ in size, and your library takes batches of one size. So this lesson uses minstats, whose parts you
# now know. Your own library will learn the digits in lesson 14.

# %%
import warnings
from itertools import pairwise

import numpy as np
from course import check, draw_digit, panels, show

import minstats as ms
from minstats.errors import UnfamiliarWarning

data = ms.load_dataset("digits")
for ax, cloud, label in zip(panels(8, size=(1.1, 1.55)), data.train.clouds, data.train.labels, strict=False):
    draw_digit(ax, cloud, f"is {label}\n{len(cloud)} points")
show()

# %% [markdown]
# We need three separate parts of the data. The net learns from the *training* data. We use the *validation* data to
# study its errors and to compare settings. But each choice that we make in that way fits us a little to the validation
# data, so its score becomes too hopeful. That is why a third part, the *test* data, stays closed until all the choices
# are made.
#
# The settings below turn off the library's extras, so that we see a plain net at work. minstats also warns about any
# set that looks unlike its training data. We are about to study the odd digits ourselves, so we turn that warning off.
#
# **Predict.** Which will end lower, the loss on the training data or the loss on the validation data?

# %%
warnings.simplefilter("ignore", UnfamiliarWarning)
rng = np.random.default_rng(0)
order = rng.permutation(len(data.train))
validation, train = data.train.take(order[:300]), data.train.take(order[300:])

no_extras = {"normalize": "none", "orientation": "keep", "neighbours": "none", "kernel": "none", "augment": "none"}
model = ms.SetClassifier(width=32, epochs=15, optimizer="adam", lr=0.01, smoothing=0, kind="shapes", **no_extras)
model.fit(train.clouds, train.labels, channels=data.channels, validation=(validation.clouds, validation.labels))
scores = model.evaluate(validation.clouds, validation.labels)
print(f"validation accuracy {scores['accuracy']:.1%}")
assert scores["accuracy"] > 0.85
assert model.history_[-1]["training_loss"] < model.history_[-1]["validation_loss"]

curves, matrix = panels(2, size=(3.8, 3.2))
epochs = [row["epoch"] for row in model.history_]
curves.plot(epochs, [row["training_loss"] for row in model.history_], label="training")
curves.plot(epochs, [row["validation_loss"] for row in model.history_], label="validation")
curves.set(xlabel="epoch (one pass over the data)", ylabel="loss", xticks=epochs[::2])
curves.legend()
table = np.array(scores["confusion"])
matrix.imshow(table > 0, cmap="Blues", vmax=4)
for (truth, guess), count in np.ndenumerate(table):
    matrix.text(guess, truth, count or "", ha="center", va="center", size=8, color="k" if truth == guess else "red")
matrix.set(xticks=range(10), yticks=range(10), xlabel="the net's guess", ylabel="the truth")
show()

# %% [markdown]
# ## Read the errors
#
# The picture on the left is a *learning curve*. It shows both losses after each epoch. The training loss ends lower,
# and the gap between the two is overfitting: it is what the net has learned about its training digits alone. If both
# curves jump up together for an epoch, that is something else. Steps on random batches do not always go downhill, and
# the net has just got worse for a while.
#
# The picture on the right is a *confusion matrix*. Each row is a true digit, and each column is a guess. So the
# diagonal counts the right answers, and every red number is one kind of mistake.
#
# It is better still to look at the mistakes themselves. These are the digits whose true class got the lowest
# probability.

# %%
p = model.predict_proba(validation.clouds)
guess, confidence = p.argmax(axis=1), p.max(axis=1)
hardest = p[np.arange(len(p)), validation.labels].argsort()
for ax, i in zip(panels(8, size=(1.1, 1.55)), hardest, strict=False):
    draw_digit(ax, validation.clouds[i], f"is {validation.labels[i]}\nsaid {guess[i]}, {confidence[i]:.0%}")
show()

surer = confidence > np.median(confidence)
wrong = guess != validation.labels
print(f"errors in the half that it is surer of: {wrong[surer].sum()}; in the other half: {wrong[~surer].sum()}")
assert wrong[surer].sum() <= wrong.sum() / 4

# %% [markdown]
# A net can be sure and still be wrong. But its errors gather where it is less sure, so its confidence is worth using.
# In practice, you can pass the doubtful cases to a person.
#
# ## A deep net that dies
#
# Now for a net that fails. We stack thirteen StatsConv layers, with none of lesson 7's remedies, and write lesson 5's
# loop with the library's parts. We do follow two common pieces of advice. Each input channel is scaled to a mean of 0
# and a variance of 1. And the rate starts small and rises for ten steps before it falls, which is called a *warm-up*.
#
# **Predict.** There are ten classes. What should the first loss of a healthy net be?

# %%
everything = np.concatenate(train.clouds)
centre, spread = everything.mean(axis=0), everything.std(axis=0)
WIDTH, DEPTH, STEPS = 32, 13, 120


def batch_of(split):
    return ms.Sets.of([(cloud - centre) / spread for cloud in split.clouds], dtype="float32")


def with_head(layers, rng):
    return ms.Sequential(*layers, ms.StatsConv(WIDTH, WIDTH, "reduce", rng=rng), ms.Linear(WIDTH, 10, rng=rng))


def plain_stack(seed=0, **options):
    rng, widths = np.random.default_rng(seed), [3] + [WIDTH] * DEPTH
    layers = [ms.StatsConv(inputs, outputs, "sum", rng=rng, **options) for inputs, outputs in pairwise(widths)]
    return with_head(layers, rng)


@ms.value_and_grad
def loss_and_gradients(net, split):
    return ms.cross_entropy(net(batch_of(split), training=True), split.labels)


def run(net, clip=None):
    """Train the net, and return the loss at each step and the validation accuracy at the end."""
    rng, losses = np.random.default_rng(0), []
    optimizer = ms.SGD(net, lr=ms.warmup_cosine(0.03, STEPS, warmup=10), momentum=0.9, clip=clip)
    with np.errstate(all="ignore"):  # We expect an overflow, and will report it ourselves.
        for _ in range(STEPS):
            loss, gradients = loss_and_gradients(net, train.take(rng.choice(len(train), 32, replace=False)))
            losses.append(float(loss))
            if not np.isfinite(loss):
                break
            optimizer.step(gradients)
        return losses, (net(batch_of(validation)).argmax(axis=1) == validation.labels).mean()


careless_losses, _ = run(plain_stack())
print("the loss at each step:", *(f"{loss:.3g}" for loss in careless_losses))
assert careless_losses[0] > 20 and not np.isfinite(careless_losses[-1])

# %% [markdown]
# The loss has become `nan`, which stands for "not a number". Some value grew too large for a float, and the net cannot
# recover from that.
#
# The first loss is the clue. It should be near $\log 10 = 2.3$, so something was wrong before training began. Let us
# send one batch through a new net, and measure what comes out of each layer.

# %%
sample = train.take(range(64))


def largest(statistic, net):
    x, found = batch_of(sample), []
    for layer in net.layers[:DEPTH]:
        x = layer(x, training=True)
        found.append(ms.statistics(x, statistic).max())
    return found


peak = {}
left, right = panels(2, size=(3.8, 2.8), sharey=True)
for ax, norm, title in [(left, False, "without BatchNorm"), (right, True, "with BatchNorm")]:
    for name in ("moment6", "moment4", "moment2"):
        values = largest(name, plain_stack(norm=norm))
        peak[name, norm] = max(values)
        ax.semilogy(range(1, DEPTH + 1), values, "o-", label=name)
    ax.set(title=title, xlabel="layer", xticks=range(1, DEPTH + 1, 2))
left.set_ylabel("largest value in the batch")
right.legend()
show()
assert peak["moment6", False] > 100 * peak["moment2", False] and peak["moment6", False] > 5 * peak["moment6", True]

control = loss_and_gradients(plain_stack(statistics="mean,max,min,median"), sample)[0]
print(f"the first loss is {careless_losses[0]:.0f}, and without moments 2 to 6 it is {control:.0f}")
assert 20 < control < careless_losses[0]

# %% [markdown]
# **The first fault is that the values grow on the way forward.** Moment 6 shows it most clearly, so it is tempting to
# blame the moments. To test that, we ran a *control*: the same experiment, without the thing that we suspect. Without
# the moments, the first loss is still far too large. So they make the fault worse, but they do not cause it.
#
# The right-hand picture shows lesson 7's remedy, BatchNorm. It lowers moment 6 a great deal, though it cannot put a
# limit on it, as exercise 8.3 shows. So we add a second safeguard, called *gradient clipping*. If the gradient, taken
# as one long vector, is longer than some limit, we shorten it to that limit. One wild batch then cannot throw the
# weights far away.

# %%
losses, accuracy = run(plain_stack(norm=True), clip=2)
print(f"the loss goes from {losses[0]:.2f} to {np.mean(losses[-10:]):.2f}, and the accuracy is {accuracy:.0%}")
assert np.isfinite(losses).all() and accuracy < 0.5

# %% [markdown]
# ## A deep net that does not learn
#
# Nothing overflows now, but the net hardly learns. The values on the way forward are in order, so we look at the way
# back. How long is the gradient of each layer's parameters?
#
# We measure two more nets of the same depth. One is our control again, the same stack without moments 2 to 6. The other
# keeps the moments, and is made of lesson 7's residual blocks.


# %%
def residual_stack(seed=0):
    rng = np.random.default_rng(seed)
    first = ms.StatsConv(3, WIDTH, "sum", norm=True, rng=rng)
    return with_head([first, *(ms.residual_block(WIDTH, WIDTH, "sum", rng=rng) for _ in range(DEPTH // 2))], rng)


def gradient_lengths(net):
    """Return one length for each layer or block before the head."""
    squares = np.zeros(len(net.layers))
    for name, gradient in loss_and_gradients(net, sample)[1].items():
        squares[int(name.split(".")[1])] += (gradient**2).sum()  # A name is like "layers.3.mix".
    return np.sqrt(squares[:-2])


builders = {
    "plain stack": lambda seed: plain_stack(seed, norm=True),
    "no moments 2 to 6": lambda seed: plain_stack(seed, norm=True, statistics="mean,max,min,median"),
    "residual blocks": residual_stack,
}
growth = {}
(ax,) = panels(size=(6.6, 2.8))
for i, (name, build) in enumerate(builders.items()):
    lengths = np.array([gradient_lengths(build(seed)) for seed in range(3)])
    growth[name] = lengths.max(axis=1) / lengths[:, -1]
    print(f"{name:<18} the longest gradient over the last layer's, for three seeds:", growth[name].round())
    ax.semilogy(np.linspace(1, DEPTH, lengths.shape[1]), lengths.T, ".-", color=f"C{i}", label=[name, None, None])
ax.set(xlabel="layer", ylabel="length of its gradient", title="before training", xticks=range(1, DEPTH + 1, 2))
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
show()
assert growth["plain stack"].min() > max(growth["no moments 2 to 6"].max(), growth["residual blocks"].max())

# %% [markdown]
# Each net is drawn three times, from three *seeds*. A seed is the number that starts the random generator, so each seed
# gives other starting weights.
#
# **The second fault is that the gradient grows on the way back.** This is known as an *exploding gradient*. Read the
# picture from right to left, as the tape does. Each plain layer makes the gradient a little longer, and more so with
# the moments, whose slopes contain powers up to $c^5$. No single rate can then suit both the first layers and the last.
# Clipping does not change that, because it shortens all their gradients by the same factor.
#
# A residual block that starts at zero hands the gradient back as it came, so it does not have this fault.
#
# **Predict.** If our diagnosis is right, which of the three nets will learn?

# %%
accuracies = {name: [run(build(seed), clip=2)[1] for seed in range(3)] for name, build in builders.items()}

(ax,) = panels(size=(6, 2))
for row, (name, found) in enumerate(accuracies.items()):
    print(f"{name:<18}", *(f"{accuracy:4.0%}" for accuracy in found))
    ax.plot(found, [row] * 3, "o", alpha=0.7)
ax.set(yticks=range(3), yticklabels=list(accuracies), ylim=(2.5, -0.5), xlim=(0, 1))
ax.set_xlabel("validation accuracy, with one dot for each seed")
show()
assert min(accuracies["no moments 2 to 6"] + accuracies["residual blocks"]) > max(accuracies["plain stack"])

# %% [markdown]
# Both cures work, since each of their runs beats every run of the plain stack. That supports the diagnosis.
#
# Notice, though, how far apart the dots in one row are. Those runs differ only by luck. Before you say that one net is
# better than another, run both with several seeds, and see whether the gap between them is larger than this scatter.
# Three seeds are enough to show a large gap, but too few to rank nets whose dots lie close together.
#
# So the recipe for a deep StatsConv net is to normalise, and to use residual blocks that start at zero. The library's
# `resnet18` is built that way. None of these short runs comes near our first model, which was shallow and trained for
# longer. Depth is not always what a problem needs.
#
# ## Open the test data, once
#
# We have made our choice, which is the first model. Now we may open the test data.

# %%
accuracy = model.score(data.test.clouds, data.test.labels)
print(f"test accuracy of the first model: {accuracy:.1%} of {len(data.test)} digits")
assert accuracy > 0.85

# %% [markdown]
# **To try it on more data,** change `"digits"` to `"mnist"`. That is a download with the same three channels and about
# forty times as many digits. Or run `minstats train mnist`, which chooses the settings and draws a report.
#
# ## Exercises
#
# When you have tried them, compare with [the solutions](../lessons/solutions/08_diagnosis.py).
#
# **8.1** Find the commonest mistake in a confusion matrix such as `table`.


# %%
def worst_confusion(table):
    """Return the pair (truth, guess)."""


check(worst_confusion)

# %% [markdown]
# **8.2** Write gradient clipping. Think of all the arrays in `gradients` as one long vector. If it is longer than
# `limit`, shorten it to that length without changing its direction.


# %%
def clipped(gradients, limit):
    """Return a dict like gradients."""


check(clipped)

# %% [markdown]
# **8.3** After a ReLU, a channel may be 1 at a few points and 0 at the rest. Let $p$ be the share of the points at
# which it is 1. Find its moment 6 after it has been scaled to a variance of 1. How large is that when one point in a
# hundred is 1?


# %%
def sparse_moment6(p):
    """Return a number."""


check(sparse_moment6)

# %% [markdown]
# **Next:** [Lesson 9. Segment parts](09_segmenter.ipynb)
