# %% [markdown]
# # 15. Capstone: handwritten digits
#
# *This lesson takes about 90 minutes.*
#
# This last lesson is a project in two halves. First, the library that you wrote learns to read real handwriting. Then
# you move to minstats, and do what you would do with an idea of your own: write a new op and a new layer, prepare the
# data, train the net, check it and compare it with a baseline.
#
# **Goals.** After this lesson you can:
#
# - apply your own library to real data;
# - write an `Op`, and a `Module` with self-attention, in minstats;
# - build a pipeline, and train with the library's loop;
# - check a trained net, and judge it against a baseline.
#
# This time the exercises are the parts of the project, so you will meet them on the way. If one of your answers is not
# right yet, you can go on with the next cell. The lesson then uses [the solution](../lessons/solutions/15_capstone.py)
# in its place.
#
# ## Start with a baseline
#
# We use lesson 8's digits, with the same three-way split. The test data stays closed until the end.
#
# A score means little until you know what a simple method gets. Such a method is called a *baseline*, and every project
# should start with one. Ours is the *nearest neighbour*. It has no parameters and no training. To read a digit, it
# finds the training digit whose pixels differ least from it, and gives that one's label.
#
# **Predict.** How many digits in a hundred will that get right?

# %%
import numpy as np
from course import check, draw_digit, mystats, panels, show, yours_or_solution

import minstats as ms
from minstats import testing, transforms

data = ms.load_dataset("digits")
order = np.random.default_rng(0).permutation(len(data.train))
validation, train = data.train.take(order[:300]), data.train.take(order[300:])


def pixels(cloud):
    """Put a digit back on its grid, as in lesson 14. A ninth column leaves room to move it later."""
    x, y, ink = cloud.T
    rows = np.rint(3.5 * (1 - y)).astype(int)
    columns = np.rint(3.5 * (1 + x)).astype(int)
    image = np.zeros((8, 9))
    image[rows, columns] = ink
    return image.ravel()


known = np.array([pixels(cloud) for cloud in train.clouds])


def neighbour_guesses(clouds):
    distances = [np.linalg.norm(known - pixels(cloud), axis=1) for cloud in clouds]
    return train.labels[np.argmin(distances, axis=1)]


baseline = (neighbour_guesses(validation.clouds) == validation.labels).mean()
print(f"validation accuracy: {baseline:.1%}")
assert baseline > 0.97

# %% [markdown]
# It gets 98 in a hundred. Keep that number in mind, because it is what a net has to beat to be worth its trouble.
#
# ## Your library reads digits
#
# In lesson 14, your classifier read all 64 pixels, blank or not. Now it gets only the ink, as it would from a pen or a
# scanner.
#
# There is one obstacle. The digits have between 16 and 42 inked pixels, and your library needs all the sets in a batch
# to have the same size. Filling the small ones up with zeros would change their statistics. So we draw 256 points from
# each digit at random, and give the darker pixels a better chance. The statistics of a large sample are close to those
# of the ink that it was drawn from.
#
# **Predict.** Will your classifier beat the baseline?

# %%
my = mystats()


def sampled(clouds):
    """Draw 256 points from each digit. Channel 2 is a pixel's darkness."""
    rng = np.random.default_rng(1)
    return np.float32([rng.choice(cloud, 256, p=cloud[:, 2] / cloud[:, 2].sum()) for cloud in clouds])


rng = np.random.default_rng(0)
params = my.new_classifier(rng, 3, 10)
samples = my.batches(rng, sampled(train.clouds), train.labels, points=64)
my.train(my.classifier, params, samples, my.adam_step, np.linspace(0.01, 0, 600))


def your_guesses(clouds):
    return my.classifier(params, sampled(clouds), False).argmax(axis=1)


guesses = your_guesses(validation.clouds)
print(f"validation accuracy: {(guesses == validation.labels).mean():.1%}")
for i, ax in enumerate(panels(10, size=(0.95, 1.4))):
    draw_digit(ax, validation.clouds[i], f"is {validation.labels[i]}\nread as {guesses[i]}")
show("Ten handwritten digits, each with its label and the number that your classifier read.")
assert 0.9 < (guesses == validation.labels).mean() < baseline

# %% [markdown]
# It reads more than nine digits in ten, but it does not beat the baseline. We will come back to the reason. If
# `minstats grade` passes all of your functions, and you have borrowed none, then every statistic, gradient and step in
# that run came from your own code.
#
# ## From your library to minstats
#
# minstats has the same parts as your library, with more conveniences.
#
# | in your library | in minstats |
# | --- | --- |
# | a function with `@op` | an `ms.Op` |
# | a function and its dict `params` | an `ms.Module`, which is an object that holds its own parameters |
# | `add(x1, x2)` | `x1 + x2`, since the tape also records operators and array methods |
# | an array shaped (sets, n, C) | an `ms.Sets`, whose sets may differ in size |
# | `batches`, `train` and `adam_step` | `ms.Batches`, `ms.train` and `ms.Adam` |
#
# PyTorch is arranged in much the same way, as [the page on PyTorch](../../docs/pytorch.md) shows.
#
# ## Write an Op
#
# Our new net will use an activation function called SiLU, which is a ReLU with a rounded corner. It is built on the
# *sigmoid*, a smooth step from 0 to 1:
#
# $$\operatorname{sigmoid}(x) = \frac{1}{1 + e^{-x}},$$
#
# $$\operatorname{silu}(x) = x \operatorname{sigmoid}(x).$$
#
# An `Op` starts as a plain definition, whose gradient autograd can work out. You can then add an explicit form, which
# is faster. The explicit form is just what you wrote in lesson 4.
#
# **15.1** Write the explicit form of SiLU. The sigmoid's slope is
# $\operatorname{sigmoid}(x) \, (1 - \operatorname{sigmoid}(x))$.


# %%
def silu_explicit(x):
    """Return the value, and a backward that gives a tuple of one gradient."""


check(silu_explicit)

# %% [markdown]
# We attach your form to the definition, and let minstats compare it with autograd and with finite differences.


# %%
@ms.Op
def silu(x):
    return x * ms.sigmoid(x)


silu.explicit(yours_or_solution(silu_explicit))
print(testing.check_gradients(ms.Activation(silu), examples=15))

# %% [markdown]
# ## Write a Module with self-attention
#
# In StatsConv, every point gets the same summary of its set. In lesson 12's attention pooling, too, there was one
# weighted mean for the whole set. In *self-attention*, each point gets a weighted mean of its own, so it can look at
# the points that matter to it. A pixel at the end of a stroke might look for the other end, for example. This layer is
# the main part of the *transformer*, the net behind today's language models.
#
# Three linear layers give each point three rows of numbers.
#
# - Its *query* says what the point is looking for.
# - Its *key* says what the point has to offer.
# - Its *value* is what the point hands over to those that look at it.
#
# Point $i$ gives point $j$ a score, which is high if its query and the other's key point the same way. The softmax
# turns each point's scores into shares, and the point adds the weighted mean of the values to itself:
#
# $$z_{ij} = \frac{\text{query}_i \cdot \text{key}_j}{\sqrt{C}},$$
#
# $$p_i = \operatorname{softmax}(z_i),$$
#
# $$y_i = x_i + \sum_j p_{ij} \, \text{value}_j.$$
#
# A score is a sum of $C$ products, so we divide by $\sqrt{C}$ to keep its size, as in lesson 5. The $x_i$ in the last
# line is lesson 7's shortcut.
#
# A `Module` is written as a Python *class*, which describes a kind of object. `SelfAttention(32, rng)` makes one such
# object, and runs its function `__init__`. There, `self` is the new object, and we store its layers on it, as in
# `self.query`. When you call the object, as in `layer(x)`, minstats runs its function `forward`. That function is also
# given `training` and `rng`, which BatchNorm and dropout need, and which you can ignore here. A module needs no
# backward pass.
#
# **15.2** Write `forward`, for one set shaped (n, C). Call a layer as `self.query(x)`. All the scores together are one
# matrix product, and `ms.softmax` works on each row.


# %%
class SelfAttention(ms.Module):
    def __init__(self, width, rng):
        self.query = ms.Linear(width, width, rng=rng)
        self.key = ms.Linear(width, width, rng=rng)
        self.value = ms.Linear(width, width, rng=rng)

    def forward(self, x, training, rng):
        """Go from (n, C) to (n, C)."""


check(SelfAttention)

# %% [markdown]
# Modules can contain other modules. The whole net describes each point, lets the points of each digit look at one
# another, and ends with a global branch and a head. It takes the digits as they are, in their different sizes.
# `x.clouds()` unpacks a batch into its sets, and `ms.Sets.of` packs them again.

# %%
Attention = yours_or_solution(SelfAttention)


class DigitNet(ms.Module):
    def __init__(self, channels, rng, width=32):
        def dense(inputs, outputs):
            return ms.Sequential(ms.Linear(inputs, outputs, rng=rng), ms.BatchNorm(outputs), ms.Activation(silu))

        self.describe = ms.Sequential(dense(channels, width), dense(width, width))
        self.attention = Attention(width, rng)
        self.pool = ms.Sequential(dense(width, 2 * width), ms.StatsConv(2 * width, 2 * width, "reduce", rng=rng))
        self.head = ms.Sequential(dense(2 * width, 2 * width), ms.Linear(2 * width, 10, rng=rng))

    def forward(self, x, training, rng):
        x = self.describe(x, training)
        x = ms.Sets.of([self.attention(cloud) for cloud in x.clouds()])
        return self.head(self.pool(x, training), training)


# %% [markdown]
# ## Build a pipeline
#
# Lessons 7 and 10 showed how much depends on what goes into a net. In minstats, each step that prepares a cloud is a
# *transform*, and `transforms.Compose([...])` joins a list of them into a *pipeline*. Here are three:
#
# | transform | what it does |
# | --- | --- |
# | `transforms.UnitSphere()` | It centres each cloud, and scales it to a radius of 1. |
# | `transforms.PrincipalAxes()` | It turns each cloud so that its longest direction lies along the x axis. |
# | `transforms.Standardize()` | It scales the channels, with means and spreads that it learns from the training data. |
#
# For example, this pipeline has one step. Its `fit` learns whatever the steps need to know. After that, you can call it
# on any clouds, and it returns a batch for the net.

# %%
example = transforms.Compose([transforms.UnitSphere()]).fit(train.clouds, data.channels)
print(example(validation.clouds[:4]))

# %% [markdown]
# **Predict.** One of the three transforms would do harm on digits. Which one? Think of a 6 and a 9.
#
# **15.3** Return a pipeline of the other two. It should hide where a digit was written and how large it is, and then
# bring the channels to a standard size.


# %%
def new_pipeline():
    """Return a transforms.Compose."""


check(new_pipeline)

# %% [markdown]
# A 6 that is turned upside down is a 9, so we must keep the orientation.
#
# ## Train it
#
# We fit the pipeline on the training data alone. `ms.Batches` then draws batches through it, and can augment them on
# the way. An augmentation may be any function of a cloud and a random generator. Ours slants each digit a little, as
# different writers do.
#
# `ms.train` is the loop that you wrote in lesson 5.


# %%
def slanted(cloud, rng):
    return cloud + rng.normal(0, 0.1) * cloud[:, [1]] * [1, 0, 0]


pipeline = yours_or_solution(new_pipeline)().fit(train.clouds, data.channels)
net = DigitNet(pipeline.channels, np.random.default_rng(0))
batches = ms.Batches(train.clouds, train.labels, pipeline, augment=[slanted])
epochs = 12
optimizer = ms.Adam(net, lr=ms.warmup_cosine(0.01, epochs * len(batches), warmup=20))


def attention_guesses(clouds):
    return net(pipeline(clouds)).argmax(axis=1)


def note_accuracy(entry):
    entry["accuracy"] = (attention_guesses(validation.clouds) == validation.labels).mean()


history = ms.train(net, ms.cross_entropy, batches, optimizer, epochs=epochs, after_epoch=note_accuracy)
for ax, key, label in zip(panels(2), ("loss", "accuracy"), ("training loss", "validation accuracy"), strict=True):
    ax.plot(range(1, epochs + 1), [entry[key] for entry in history], "o-")
    ax.set(xlabel="epoch", ylabel=label, xticks=range(2, epochs + 1, 2))
show("Over twelve epochs, the training loss falls, and the validation accuracy rises to more than 90%.")
print(f"validation accuracy: {history[-1]['accuracy']:.1%}")
assert 0.9 < history[-1]["accuracy"] < baseline

# %% [markdown]
# ## Check it
#
# A good score does not prove that a net is right. If your attention had mixed up the points of different digits, for
# example, it might still have learned something. So we search for counterexamples to two things that every net for sets
# must do. The order of the points must not matter, and a digit must get the same answer in any batch.

# %%
in_any_order = testing.check_permutation_invariant(net, examples=15, max_points=50)
in_any_batch = testing.check_batch_independent(net, examples=15, max_points=50)
assert in_any_order.verdict == in_any_batch.verdict == "holds"
print("no counterexample to either")

# %% [markdown]
# Neither search found a counterexample. If one had, it would have stopped the cell, and shown a small set that fails.
# To see which sets were tried, run `print(in_any_order)`.
#
# ## Why does the baseline win?
#
# Neither net has caught up with the nearest neighbour. There are three reasons, and all of them lie in this data.
#
# - Every digit has been centred and scaled onto the same grid. So a pixel means the same thing in every digit, and to
#   compare two digits pixel by pixel works well. The baseline is built on that fact. A net for sets does not assume it.
# - All the digits come from 13 writers, and the same writers are in every part of our split. So most digits have a near
#   copy in the training data.
# - There are only 1,138 training digits. A net has to learn from them what makes two digits alike, and the baseline is
#   simply told.
#
# We can test the first reason. We move each validation digit one pixel to the right, which changes no label.
#
# **Predict.** Which of the three methods will not notice?

# %%
methods = {"nearest neighbour": neighbour_guesses, "your library": your_guesses, "self-attention": attention_guesses}
moved = [cloud + np.float32([2 / 7, 0, 0]) for cloud in validation.clouds]
lost = {}
print(f"{'':<18} in place   moved")
for name, guesses_of in methods.items():
    before = (guesses_of(validation.clouds) == validation.labels).mean()
    after = (guesses_of(moved) == validation.labels).mean()
    lost[name] = before - after
    print(f"{name:<18} {before:8.1%} {after:7.1%}")
assert lost["nearest neighbour"] > 0.2
assert lost["your library"] > 0.2
assert lost["self-attention"] == 0

# %% [markdown]
# The baseline depends on that alignment, and loses much of its score without it. So does your library's net, since it
# has only ever seen centred digits. The third method does not notice. That is not the work of its attention, but of its
# pipeline, which centres each cloud.
#
# So on a few small pictures that are aligned, the nearest neighbour is hard to beat. Even lesson 14's convolution only
# came close to it. A net for sets is for data that has no common grid, where there are no pixels to compare.
#
# ## Open the test data
#
# All our choices are made, so we can score the three methods on digits that played no part in them.

# %%
scores = {name: (guesses_of(data.test.clouds) == data.test.labels).mean() for name, guesses_of in methods.items()}
for name, score in scores.items():
    print(f"{name:<18} {score:.1%} of {len(data.test)} test digits")
assert min(scores.values()) > 0.9
assert max(scores, key=scores.get) == "nearest neighbour"

# %% [markdown]
# The test data agrees: the baseline is the best of the three. Without it, we would have been pleased with both nets.
#
# Do not rank the two nets by this one run. A difference of one percent is fewer than four digits, and they differ in
# their inputs and their training as well as in their layers.
#
# ## Where to go from here
#
# That is the end of the course. You have derived, written, trained and tested every part of a deep net.
# [Writing your own net](../../docs/own-net.md) has the rest of what a `Module` can do, and
# [statsconv.py](../../minstats/core/statsconv.py) is a good place to start reading the library.
#
# Here are four projects.
#
# 1. **Find out what the attention is worth.** Take it out of `DigitNet`, and compare the two nets on the validation
#    data over five seeds.
# 2. **Take sets of any size.** Let mystats take a list of sets, with no padding, and train it on the digits as they
#    are. Use `minstats.testing` to show that a set gets the same answer in any batch.
# 3. **Build a net that outliers cannot move.** Pool with quantiles or a trimmed mean. Measure its breakdown point with
#    `testing.breakdown_point`, and measure what it costs on clean shapes.
# 4. **Build a net that cannot see rotation.** Give it only features that turning does not change, and confirm that with
#    `testing.check_invariant`. Then find two shapes that it can no longer tell apart.
#
# And here is some further reading.
#
# - Nguyen, Choi, Kim, Lee and Lin, "Statistical Convolution on Unordered Point Set" (2020), has the StatsConv layer and
#   its theorem.
# - Zaheer et al., "Deep Sets" (2017), and Qi et al., "PointNet" (2017), pool with the sum and with the max.
# - Qi et al., "PointNet++" (2017), describes neighbourhoods with learned layers.
# - Wagstaff et al., "On the Limitations of Representing Functions on Sets" (2019), shows how wide a pooled layer must
#   be.
# - Ilse, Tomczak and Welling, "Attention-based Deep Multiple Instance Learning" (2018), puts attention pooling to work.
#
# **Next:** [Each of your parts beside PyTorch's](../../docs/pytorch.md)
