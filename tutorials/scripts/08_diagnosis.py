# %% [markdown]
# # 8. Find out why a net fails
#
# *This lesson takes about 70 minutes.*
#
# A net that fails to learn gives no error message. It just gets a poor score. This lesson shows how to find the cause,
# first by reading the net's mistakes, and then by measuring the numbers between its layers.
#
# **Goals.** After this lesson you can:
#
# - read a learning curve and a confusion matrix;
# - keep training, validation and test data apart, and say why;
# - say what dropout and weight decay do about overfitting;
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
# now know. Your own library will learn the digits in lesson 14, which compares a convolution with StatsConv on them,
# and again in lesson 15, the capstone.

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
show("Eight handwritten digits, each drawn as a set of about thirty grey points.")

# %% [markdown]
# We need three separate parts of the data. The net learns from the *training* data. We use the *validation* data to
# study its errors and to compare settings. But each choice that we make in that way fits us a little to the validation
# data, so its score becomes too hopeful. That is why a third part, the *test* data, stays closed until all the choices
# are made.
#
# `ms.SetClassifier` builds a net, and its `fit` trains it. The settings below turn off most of the library's extras, so
# that we see one net at work on the digits as they are. minstats also warns about any set that looks unlike its
# training data. We are about to study the odd digits ourselves, so we turn that warning off.
#
# **Predict.** Which will end lower, the loss on the training data or the loss on the validation data?

# %%
warnings.simplefilter("ignore", UnfamiliarWarning)
rng = np.random.default_rng(0)
order = rng.permutation(len(data.train))
validation = data.train.take(order[:300])
train = data.train.take(order[300:])

no_extras = {"normalize": "none", "orientation": "keep", "neighbours": "none", "kernel": "none", "augment": "none"}
settings = no_extras | {
    "kind": "shapes",  # A digit is a shape, and not a molecule or a table of measurements.
    "optimizer": "adam",
    "lr": 0.01,  # The learning rate.
    "smoothing": 0,  # The loss is lesson 5's plain cross-entropy.
}
model = ms.SetClassifier(width=32, epochs=15, **settings)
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
    colour = "black" if truth == guess else "red"
    matrix.text(guess, truth, count or "", ha="center", va="center", size=8, color=colour)
matrix.set(xticks=range(10), yticks=range(10), xlabel="the net's guess", ylabel="the truth")
show(
    "The training loss falls to nearly 0 while the validation loss levels off above it, and the confusion matrix has "
    "nearly all its counts on the diagonal."
)

# %% [markdown]
# ## Read the errors
#
# The picture on the left is a *learning curve*. It shows both losses after each epoch. The training loss ends lower,
# and the gap between the two is overfitting: it is what the net has learned about its training digits alone. In
# another run, you may see both curves jump up for an epoch. That is not overfitting. Steps on random batches do not
# always go downhill, and the net has just got worse for a while.
#
# The picture on the right is a *confusion matrix*. Each row is a true digit, and each column is a guess. So the
# diagonal counts the right answers, and every red number is one kind of mistake.
#
# It is better still to look at the mistakes themselves. These are the digits whose true class got the lowest
# probability.

# %%
p = model.predict_proba(validation.clouds)
guesses = p.argmax(axis=1)
confidence = p.max(axis=1)
p_of_truth = p[np.arange(len(p)), validation.labels]
for ax, i in zip(panels(8, size=(1.1, 1.55)), p_of_truth.argsort(), strict=False):
    draw_digit(ax, validation.clouds[i], f"is {validation.labels[i]}\nsaid {guesses[i]}, {confidence[i]:.0%}")
show("The eight digits that the net finds hardest, each with its true class, the wrong guess and the net's confidence.")

surer = confidence > np.median(confidence)
wrong = guesses != validation.labels
print(f"errors in the half that it is surer of: {wrong[surer].sum()}; in the other half: {wrong[~surer].sum()}")
assert wrong[surer].sum() <= wrong.sum() / 4

# %% [markdown]
# A net can be fairly sure and still be wrong. But its errors gather where it is less sure, so its confidence is worth
# using. In practice, you can pass the doubtful cases to a person.
#
# ## Two remedies for overfitting
#
# The best remedy for overfitting is more data. When there is no more, we can make it harder for the net to learn its
# examples by heart. That is called *regularisation*, and it has two common forms.
#
# ### Dropout
#
# A net may recognise one training digit by a few hidden values that happen to suit it. *Dropout* makes that unreliable.
# In each step of training, it sets a random choice of a layer's values to 0. The net cannot count on any one value
# being there, so it must spread its evidence over many.
#
# For example, take the values $(1, 2, 3, 4)$, and drop each with a probability of one half. Suppose that the last three
# are dropped, which leaves $(1, 0, 0, 0)$. Dropout then doubles what is left, and gives $(2, 0, 0, 0)$. Why does it
# double them? The value 3 becomes 6 in half of the steps, and 0 in the others, so on average it is still 3.
#
# In general, if the probability of being dropped is $r$, each value $h$ becomes
#
# $$y = \begin{cases} 0 & \text{if it is dropped,} \\ h / (1 - r) & \text{if it is kept.} \end{cases}$$
#
# In prediction we want all the evidence, and the same answer every time. So dropout is then turned off, and $y = h$.
# Because we divided by $1 - r$ in training, the next layer gets values of the average size that it has learned to use.

# %%
rng = np.random.default_rng(0)
dropout = ms.Dropout(0.5)
h = np.array([1.0, 2.0, 3.0, 4.0])

in_training = np.array([dropout(h, training=True, rng=rng) for _ in range(10_000)])
print("three steps of training: ", *in_training[:3])
print("the mean of 10,000 steps:", in_training.mean(axis=0).round(1))
print("in prediction:           ", dropout(h))
assert np.allclose(in_training.mean(axis=0), h, rtol=0.05) and np.array_equal(dropout(h), h)

# %% [markdown]
# ### Weight decay
#
# Once a net gets all its training digits right, it can still lower its loss by making its weights larger. That makes
# its logits larger, so it grows ever surer of its answers, including its wrong answers on new digits. *Weight decay*
# works against this, by shrinking every weight a little in each step.
#
# For example, take a learning rate of 0.01 and a decay of 1. Each step then multiplies every weight by 0.99, so a
# weight of 2 becomes 1.98. If no gradient pushed it back, it would be $2 \cdot 0.99^{100} = 0.73$ after a hundred
# steps. So a weight stays large only if the data keeps asking for it. With plain gradient descent, the rule is
#
# $$w \leftarrow (1 - \text{rate} \cdot \text{decay}) \, w - \text{rate} \cdot \frac{\partial L}{\partial w}.$$
#
# With Adam, the shrinking is the same, and Adam's usual step takes the place of the last term.
#
# ### Do they help?
#
# To see overfitting clearly, we give a net only 150 training digits. We train it with neither remedy, with each of
# them, and with both.
#
# We do each run three times, from three *seeds*. A seed is the number that starts the random generator, so each seed
# gives other starting weights and other batches. That shows how much of a result is luck.
#
# **Predict.** Our first model learned from 1,138 digits. Will either remedy bring this net near its accuracy?

# %%
few = train.take(range(150))


def trained_on_few(seed, dropout=0, weight_decay=0):
    def net(channels, outputs, rng):
        return ms.Sequential(
            ms.StatsConv(channels, 64, norm=True, rng=rng),
            ms.Linear(64, 64, rng=rng),
            ms.BatchNorm(64),
            ms.ReLU(),
            ms.Pool("mean,max"),
            ms.BatchNorm(128),
            ms.Linear(128, 128, rng=rng),
            ms.ReLU(),
            ms.Dropout(dropout),
            ms.Linear(128, outputs, rng=rng),
        )

    # With holdout=0, none of the 150 digits is set aside for validation.
    classifier = ms.SetClassifier(net, epochs=12, weight_decay=weight_decay, holdout=0, seed=seed, **settings)
    return classifier.fit(few.clouds, few.labels, channels=data.channels)


def accuracy_and_loss(classifier, split):
    p = classifier.predict_proba(split.clouds)
    p_of_truth = p[np.arange(len(p)), split.labels]
    return np.mean(p.argmax(axis=1) == split.labels), -np.log(p_of_truth).mean()


remedies = {
    "neither": {},
    "dropout": {"dropout": 0.5},
    "weight decay": {"weight_decay": 1},
    "both": {"dropout": 0.5, "weight_decay": 1},
}
accuracy_with, loss_with = {}, {}
print(f"{'':<14}{'training accuracy':<20}{'validation accuracy':<22}validation loss")
for name, remedy in remedies.items():
    classifiers = [trained_on_few(seed, **remedy) for seed in range(3)]
    on_few = np.array([accuracy_and_loss(classifier, few) for classifier in classifiers])
    on_validation = np.array([accuracy_and_loss(classifier, validation) for classifier in classifiers])
    training_accuracy, _ = on_few.T
    accuracy_with[name], loss_with[name] = on_validation.T
    print(f"{name:<14}{training_accuracy.round(2)!s:<20}{accuracy_with[name].round(2)!s:<22}{loss_with[name].round(2)}")
    assert training_accuracy.min() > 0.98 and accuracy_with[name].max() < scores["accuracy"] - 0.08

for name in ("dropout", "weight decay", "both"):
    assert 0 < accuracy_with[name].mean() - accuracy_with["neither"].mean() < 0.08
assert loss_with["weight decay"].mean() < 0.6 * loss_with["neither"].mean() < loss_with["dropout"].mean()

# %% [markdown]
# No run comes near it. Every net gets all its training digits right, and misses about a fifth to a quarter of the new
# ones. So all of them still overfit.
#
# Each remedy gains about three digits in a hundred, and both together a little more. That is a small gain, and two
# seeds can differ by as much. Weight decay does have one large effect, which is to halve the validation loss. The loss
# punishes a wrong answer most when the net was sure of it, and a net with smaller weights is less sure.
#
# So these remedies are cheap and worth trying, but they do not replace more data. Their strengths are settings, to be
# chosen on validation data. If they are too strong, the net cannot learn even its training data.
#
# **In minstats,** dropout is the layer `ms.Dropout`, in [layers.py](../../minstats/core/layers.py). Weight decay is the
# argument `weight_decay` of `ms.SetClassifier`, and of [the optimisers](../../minstats/core/optimizers.py). Our first
# model had a little of both, since its net has a dropout of 0.2 before the last layer, and the decay was 0.02.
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
centre = everything.mean(axis=0)
spread = everything.std(axis=0)
WIDTH, DEPTH, STEPS = 32, 13, 120


def batch_of(split):
    return ms.Sets.of([(cloud - centre) / spread for cloud in split.clouds], dtype="float32")


def with_head(layers, rng):
    return ms.Sequential(*layers, ms.StatsConv(WIDTH, WIDTH, "reduce", rng=rng), ms.Linear(WIDTH, 10, rng=rng))


def plain_stack(seed=0, **options):
    rng = np.random.default_rng(seed)
    widths = [3] + [WIDTH] * DEPTH
    layers = [ms.StatsConv(inputs, outputs, "sum", rng=rng, **options) for inputs, outputs in pairwise(widths)]
    return with_head(layers, rng)


@ms.value_and_grad
def loss_and_gradients(net, split):
    return ms.cross_entropy(net(batch_of(split), training=True), split.labels)


def run(net, clip=None):
    """Train the net, and return the loss at each step and the validation accuracy at the end."""
    rng = np.random.default_rng(0)
    losses = []
    optimizer = ms.SGD(net, lr=ms.warmup_cosine(0.03, STEPS, warmup=10), momentum=0.9, clip=clip)
    with np.errstate(all="ignore"):  # We expect an overflow, and will report it ourselves.
        for _ in range(STEPS):
            chosen = rng.choice(len(train), 32, replace=False)
            loss, gradients = loss_and_gradients(net, train.take(chosen))
            losses.append(float(loss))
            if not np.isfinite(loss):
                break
            optimizer.step(gradients)
        guesses = net(batch_of(validation)).argmax(axis=1)
    return losses, np.mean(guesses == validation.labels)


careless_losses, _ = run(plain_stack())
print("the loss at each step:", *(f"{loss:.3g}" for loss in careless_losses))
assert careless_losses[0] > 20 and not np.isfinite(careless_losses[-1])

# %% [markdown]
# The loss has become `nan`, which stands for "not a number". Some value grew too large for a float, and the net cannot
# recover from that.
#
# The first loss is the clue. A net that knows nothing should give each class about a tenth, for a loss near
# $\log 10 = 2.3$. So something was wrong before training began. Let us send one batch through a new net, and measure
# what comes out of each layer.

# %%
sample = train.take(range(64))


def largest(statistic, net):
    x = batch_of(sample)
    found = []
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
show("Without BatchNorm, moments 2, 4 and 6 grow from layer to layer, and with BatchNorm they stay roughly level.")
assert peak["moment6", False] > 100 * peak["moment2", False] and peak["moment6", False] > 5 * peak["moment6", True]

# %% [markdown]
# **The first fault is that the values grow on the way forward,** as the left-hand picture shows. Moment 6 shows it most
# clearly, so it is tempting to blame the moments. To test that, we run a *control*: the same experiment, without the
# thing that we suspect.

# %%
NO_MOMENTS = "mean,max,min,median"
for name, statistics in [("all nine", ms.NINE), ("no moments 2 to 6", NO_MOMENTS)]:
    nets = [plain_stack(seed, statistics=statistics) for seed in range(3)]
    first_losses = np.array([loss_and_gradients(net, sample)[0] for net in nets])
    print(f"{name:<18} the first loss, for three seeds:", first_losses.round())
    assert first_losses.min() > 20

# %% [markdown]
# Without the moments, the first loss is still in the hundreds or more. So they are not the cause.
#
# The right-hand picture shows lesson 7's remedy, BatchNorm. It lowers moment 6 a great deal, though it cannot put a
# limit on it, as exercise 8.3 shows. So we add a second safeguard, called *gradient clipping*. If the gradient, taken
# as one long vector, is longer than some limit, we shorten it to that limit. One wild batch then cannot throw the
# weights far away.

# %%
losses, accuracy = run(plain_stack(norm=True), clip=2)
print(f"the loss goes from {losses[0]:.2f} to {np.mean(losses[-10:]):.2f}, and the accuracy is {accuracy:.0%}")
assert np.isfinite(losses).all() and accuracy < 0.25

# %% [markdown]
# ## A deep net that does not learn
#
# Nothing overflows now, but the net has learned next to nothing, since a guess would get 10%. The values on the way
# forward are in order, so we look at the way back. How long is the gradient of each layer's parameters?
#
# We measure two more nets of the same depth. One is our control again, the same stack without moments 2 to 6. The other
# keeps the moments, and is made of lesson 7's residual blocks.


# %%
def residual_stack(seed=0):
    rng = np.random.default_rng(seed)
    first = ms.StatsConv(3, WIDTH, "sum", norm=True, rng=rng)
    blocks = [ms.residual_block(WIDTH, WIDTH, "sum", rng=rng) for _ in range(DEPTH // 2)]
    return with_head([first, *blocks], rng)


def gradient_lengths(net):
    """Return one length for each layer or block before the head."""
    squares = np.zeros(len(net.layers))
    _, gradients = loss_and_gradients(net, sample)
    for name, gradient in gradients.items():
        layer = int(name.split(".")[1])  # A name is like "layers.3.mix".
        squares[layer] += (gradient**2).sum()
    return np.sqrt(squares[:-2])


builders = {
    "plain stack": lambda seed: plain_stack(seed, norm=True),
    "no moments 2 to 6": lambda seed: plain_stack(seed, norm=True, statistics=NO_MOMENTS),
    "residual blocks": residual_stack,
}
growth = {}
(ax,) = panels(size=(6.6, 2.8))
for i, (name, build) in enumerate(builders.items()):
    lengths = np.array([gradient_lengths(build(seed)) for seed in range(3)])
    layers = np.linspace(1, DEPTH, lengths.shape[1])  # A block is two layers deep.
    # Layer 1 is a plain layer in all three nets. So we compare them from layer 3, where the first block ends.
    growth[name] = lengths[:, layers == 3].ravel() / lengths[:, -1]
    print(f"{name:<18} the gradient at layer 3 over that at layer 13, for three seeds:", growth[name].round(1))
    ax.semilogy(layers, lengths.T, ".-", color=f"C{i}", label=[name, None, None])
ax.set(xlabel="layer", ylabel="length of its gradient", title="before training", xticks=range(1, DEPTH + 1, 2))
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
show(
    "From the last layer back to the first, the gradient grows steeply in the plain stack, less without the moments, "
    "and hardly at all through residual blocks."
)
assert growth["plain stack"].min() > growth["no moments 2 to 6"].max()
assert growth["no moments 2 to 6"].min() > 2 > growth["residual blocks"].max()

# %% [markdown]
# Each net is drawn three times, from three seeds.
#
# **The second fault is that the gradient grows on the way back.** This is known as an *exploding gradient*. Read the
# picture from right to left, as the tape does. Most plain layers make the gradient a little longer, and more so with
# the moments, whose slopes contain powers up to $c^5$. A rate that suits the last layers is then too large for the
# first. Clipping does not change that, because it shortens all their gradients by the same factor.
#
# A residual block that starts at zero hands the gradient back almost as it came. So the green lines are nearly level
# from layer 13 to layer 3. They rise only at layer 1, which is a plain layer and not a block.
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
show("The plain stack stays near 10% with all three seeds, while the other two nets do better but vary widely.")
cured = accuracies["no moments 2 to 6"] + accuracies["residual blocks"]
assert max(accuracies["plain stack"]) < min(cured) and max(cured) < scores["accuracy"] - 0.1

# %% [markdown]
# Both cures help, since each of their runs beats every run of the plain stack. That supports the diagnosis. It does not
# prove it, because each cure changes more about the net than its gradients.
#
# Notice how far apart the dots in one row can be. Those runs differ only by luck. Before you say that one net is better
# than another, run both with several seeds, and see whether the gap between them is larger than this scatter.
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
test_accuracy = model.score(data.test.clouds, data.test.labels)
print(f"test accuracy of the first model: {test_accuracy:.1%} of {len(data.test)} digits")
assert test_accuracy > 0.85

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
