# %% [markdown]
# # 3. Gradients by hand
#
# *This lesson takes about 80 minutes.*
#
# To train a net, we need to know how the loss moves when each number inside the net moves. Our nets have statistics
# inside them, so we need the slopes of the statistics. In this lesson you derive them, and write them as the first
# functions of your own library.
#
# **Goals.** After this lesson you can:
#
# - check any gradient with finite differences;
# - write a function that returns its value and its backward pass;
# - find the gradient of a value that is used twice, and of points that tie.
#
# **You will edit** [mystats/pooling.py](../lessons/mystats/pooling.py).
#
# ## Measuring a gradient
#
# There is a slow way to find a slope that needs no calculus. Nudge one input up by a tiny amount $\delta$, nudge it
# down by the same amount, and see how much the function changes:
#
# $$\frac{\partial f}{\partial x_i} \approx \frac{f(x_i + \delta) - f(x_i - \delta)}{2 \delta}.$$
#
# The curly $\partial$ marks a slope along one input while the others stay fixed. This method is called *finite
# differences*. It is hard to get wrong, so we will use it to check everything that we derive.
#
# **Predict.** We measure the slope of five statistics at each of 15 points. How many of the points can move the mean?
# How many can move the max?

# %%
import numpy as np
from course import check, mystats, panels, show

import minstats as ms


def finite_differences(f, x, delta=1e-6):
    gradient = np.zeros_like(x)
    for i in np.ndindex(x.shape):
        nudge = np.zeros_like(x)
        nudge[i] = delta
        gradient[i] = (f(x + nudge) - f(x - nudge)) / (2 * delta)
    return gradient


def moment(x, k):
    return ((x - x.mean()) ** k).mean()


rng = np.random.default_rng(1)
x = rng.uniform(-2, 2, 15)
functions = {
    "mean": np.mean,
    "moment2": lambda x: moment(x, 2),
    "moment3": lambda x: moment(x, 3),
    "max": np.max,
    "median": np.median,
}
for ax, (name, f) in zip(panels(5, size=(2, 2.2)), functions.items(), strict=True):
    ax.stem(x, finite_differences(f, x), basefmt="k-")
    ax.set(title=f"gradient of {name}", xlabel="the point's value")
show(
    "The slopes at 15 points: constant for the mean, a line for moment 2, a parabola for moment 3, and a single spike "
    "for the max and for the median."
)

# %% [markdown]
# Each stem is one point, and its height is the slope at that point. Every point moves the mean equally. The slopes of
# moments 2 and 3 lie on a line and on a parabola. Only one point moves the max, and only one moves the median, since 15
# points have a single middle one.
#
# Finite differences ran each function twice for every point. A net with a million parameters would have to run two
# million times for a single step of training. With calculus, we can get all the slopes for about the price of one or
# two more runs.
#
# ## The mean, and the upstream gradient
#
# The mean is $m_1 = \frac1n \sum_j x_j$. If $x_i$ moves, the mean moves by $1/n$ as much. That is the constant in the
# first picture.
#
# In a net, the mean is not the end. It goes into further layers, and finally into the loss $L$. Suppose that someone
# tells us the slope of the loss at the mean. We call that number the *upstream gradient*, and always write it as $g$.
# Then the chain rule gives
#
# $$\frac{\partial L}{\partial x_i} = g \cdot \frac{\partial m_1}{\partial x_i} = \frac{g}{n}.$$
#
# For example, if the loss rises by 6 for each unit of the mean of three points, then it rises by 2 for each unit of any
# one point. We needed to know nothing about the later layers except $g$. So each function can take care of its own link
# in the chain. It receives the gradient at its output, and works out the gradient at its input. That is its *backward
# pass*.
#
# ## A function that returns a function
#
# The backward pass has to wait, because $g$ is known only after the whole net has run. By then it must still know what
# the input was. Python has a neat way to arrange that. A function that is defined inside another one remembers the
# outer function's variables, even after the outer one has returned. Such an inner function is called a *closure*.


# %%
def square(x):
    def backward(g):
        return g * 2 * x  # This is the x that `square` was called with.

    return x * x, backward  # There are no brackets after `backward`, so it is returned without being called.


nine, backward_at_3 = square(3)
hundred, backward_at_10 = square(10)
print("the values are", nine, "and", hundred)
print("later on, the slopes are", backward_at_3(1), "and", backward_at_10(1))

# %% [markdown]
# Each call of `square` made a new `backward`, which remembers its own `x`. A short function can also be written without
# a name: `lambda g: g * 2 * x` means the same as the `backward` above.
#
# Every function in this lesson returns such a pair, its value and its `backward`. Here is one for the sum of a set. One
# set is shaped (n, C), and a *batch* of several sets is shaped (sets, n, C). In both, the points are the second axis
# from the end, so we use `axis=-2`. In an index, `...` stands for all the leading axes, and `None` inserts a new axis
# of length 1.


# %%
def total(x):
    def backward(g):  # g has no axis for the points, so it is given one, and every point gets a copy.
        return g[..., None, :] * np.ones_like(x)

    return x.sum(axis=-2), backward


value, backward = total(np.array([[1.0, 10], [2, 20], [3, 30]]))
print(value, backward(np.array([0.5, -1])), sep="\n")

# %% [markdown]
# ## Your library starts here
#
# The folder `mystats`, beside this lesson, is your own deep learning library. Its functions have their equations in
# their docstrings, but no bodies yet. You will fill them in, and the lessons will run on what you write.
#
# **Build** `mean`, in [mystats/pooling.py](../lessons/mystats/pooling.py). Replace the line `raise NotImplementedError`
# with your code, save the file, and run the next cell.
#
# The line `my = mystats("mean")` calls the *grader*, which tries your function on many small sets. If it is right, you
# see "passed", and `my.mean` is your function. If it is wrong, the cell stops. You then see a small example that it
# gets wrong, with a hint if the mistake is a common one. Mend the function, save the file, and run the cell again.
#
# Until you write a function, a reference version is used in its place, so you can also just read. But a wrong function
# is not replaced, and it also stops any later cell that needs it. If you are stuck on one, you can borrow the
# reference. Add the function's name to the list `BORROW` in [`mystats/__init__.py`](../lessons/mystats/__init__.py), as
# in `BORROW = ["mean"]`, and run the cell again. Your own code is kept, and is still graded. Take the name out again
# when it passes.

# %%
my = mystats("mean")


def gradient_of(statistic, x, g=1.0, **settings):
    """For a flat array, taken as one set of one channel."""
    _, backward = statistic(x[:, None], **settings)
    return backward(np.array([g]))[:, 0]


by_hand = gradient_of(my.mean, x, g=np.cos(x.mean()))  # With L = sin(m), the upstream gradient is cos(m).
by_nudging = finite_differences(lambda x: np.sin(x.mean()), x)
print(by_hand[:4], by_nudging[:4], sep="\n")
assert np.allclose(by_hand, by_nudging)

# %% [markdown]
# ## Moments, where a value is used twice
#
# Moment $k$ is $m_k = \frac1n \sum_j c_j^k$, where $c_j = x_j - m_1$. The slope of $c^k$ is $k c^{k-1}$, so it is
# tempting to say that the slope at $x_i$ is $\frac{k}{n} c_i^{k-1}$.
#
# **Predict.** Is that right? The next cell prints how far it is from finite differences.

# %%
n = len(x)
c = x - x.mean()
errors = {}
for k in (2, 3, 4):
    tempting = k / n * c ** (k - 1)
    measured = finite_differences(lambda x, k=k: moment(x, k), x)
    errors[k] = tempting - measured
    print(f"k = {k}: the first points' errors are {errors[k][:5].round(6) + 0}")
assert np.abs(errors[2]).max() < 1e-8
for k in (3, 4):
    assert np.abs(errors[k]).min() > 0.01
    assert np.ptp(errors[k]) < 1e-8

# %% [markdown]
# It is right for $k = 2$, and wrong for the higher moments. The error is the same at every point, which is a clue. We
# forgot that $x_i$ also moves the mean, and that the mean moves every $c_j$. So $x_i$ reaches the moment by two paths.
#
# **When a value reaches the loss by several paths, the gradients along those paths add up.**
#
# | path | how it moves $c$ | its part of the slope |
# | --- | --- | --- |
# | directly | it moves $c_i$ by $1$ | $\frac{k}{n} c_i^{k-1}$ |
# | through the mean | it moves every $c_j$ by $-1/n$ | $-\frac1n \sum_j \frac{k}{n} c_j^{k-1}$ |
#
# The sum of the two parts is
#
# $$\frac{\partial m_k}{\partial x_i} = \frac{k}{n} \left( c_i^{k-1} - \operatorname{mean}(c^{k-1}) \right).$$
#
# For $k = 2$ this is the line in the first picture, and for $k = 3$ it is the parabola. Our mistake did not show at
# $k = 2$, because the mean of $c$ is zero. So never test only the easiest case.
#
# **Build** `moment`. Your nets will spend much of their time here. NumPy's `c ** k` is slow, and multiplying in a loop
# is several times as quick.
#
# The next cell compares your gradient with finite differences, and with two of the ways in which minstats can compute
# one. Those ways are called *engines*. The `explicit` engine uses formulas that were derived by hand, as yours was. The
# `autograd` engine uses a package of that name, which works out a gradient by itself. Lesson 4 shows how that is
# possible.
#
# That package knows the slopes of most of NumPy's functions, and joins them with the chain rule. But it cannot follow
# all NumPy code. The code must call the package's own versions of those functions, and must not assign to an array's
# entries, as `x[0] = 1` does. Some functions are missing too, such as `np.median`, so minstats has a median of its own.
# [The page on writing your own net](../../docs/own-net.md#what-a-traced-array-can-do) lists what minstats' engines can
# follow.

# %%
my = mystats("moment")


def library_gradient(name, x, engine):
    def statistic(sets):
        return ms.statistics(sets, name).sum()

    _, gradient = ms.value_and_grad(statistic, engine)(ms.Sets.of([x[:, None]]))
    return gradient.clouds()[0][:, 0]


print("largest gap to   differences   autograd   explicit")
for k in range(2, 7):
    ours = gradient_of(my.moment, x, k=k)
    judges = [finite_differences(lambda x, k=k: moment(x, k), x)]
    judges += [library_gradient(f"moment{k}", x, engine) for engine in ("autograd", "explicit")]
    gaps = [np.abs(ours - judge).max() for judge in judges]
    print(f"moment {k}      ", *(f"{gap:11.0e}" for gap in gaps))
    assert gaps[0] < 1e-7 and max(gaps[1:]) < 1e-12

# %% [markdown]
# The two engines agree with your gradient to about 15 decimal places. (`1e-16` is short for $10^{-16}$.) Finite
# differences are a little rougher, and no choice of $\delta$ cures that. A long step is misled by the curve of the
# function, and a short one is lost in rounding.
#
# How much is lost depends on the type of the numbers. A `float64` keeps about 16 digits, and a `float32` only about 7.

# %%
deltas = np.geomspace(1e-11, 1e-1, 31)
exact = gradient_of(my.moment, x, k=4)
best = {}
(ax,) = panels(size=(5, 2.8))
for dtype in ("float32", "float64"):
    gaps = []
    for delta in deltas:
        measured = finite_differences(lambda x: moment(x, 4), x.astype(dtype), delta)
        gaps.append(np.abs(measured - exact).max())
    best[dtype] = min(gaps)
    ax.loglog(deltas, gaps, label=dtype)
ax.set(xlabel="δ", ylabel="error of finite differences")
ax.legend()
show("The error of finite differences is least at a middling nudge, and that least error is far smaller in float64.")
assert best["float32"] > 1000 * best["float64"]

# %% [markdown]
# So check gradients in float64. For training, though, float32 is precise enough, and it is faster and takes half the
# memory. That gives us a rule for your library: **if a function is given float32, it must return float32.** The grader
# checks this.
#
# The rule is easy to break by accident. NumPy gives float64 whenever a float32 array meets a float64 or an int64, and
# both are its default types.

# %%
single = np.ones(3, np.float32)
print("divided by a Python number:", (single / 3).dtype)
print("times np.ones(3):          ", (single * np.ones(3)).dtype)
print("times np.ones_like:        ", (single * np.ones_like(single)).dtype)
print("divided by a count:        ", (single / (single > 0).sum()).dtype)
print("divided by a float32 count:", (single / (single > 0).sum(dtype=single.dtype)).dtype)

# %% [markdown]
# ## The max and the median, where points tie
#
# The max is one of the points. If you nudge that point, the max follows it. If you nudge any other, nothing happens. So
# the whole upstream gradient goes to one point, which is the single spike in the first picture.
#
# But what if two points tie for the max? Ties are common in a net, because ReLU turns every negative value into the
# same zero. The obvious code gives the whole gradient to the first of the tied points.
#
# **Predict.** Why is that a bad rule for a set?


# %%
def first_takes_all(x):
    return (np.arange(len(x)) == x.argmax()) * 1.0


tied = np.array([3.0, 0.0, 3.0, 0.0, 0.0, 1.0])
print("points                     ", tied)
print("first takes all            ", first_takes_all(tied))
print("the same, listed backwards ", first_takes_all(tied[::-1])[::-1])
assert not np.array_equal(first_takes_all(tied), first_takes_all(tied[::-1])[::-1])

# %% [markdown]
# Which point comes first depends on the order, and the order of a set must not matter.
#
# At a tie, the max has a sharp corner and no true slope, so we have to choose a rule. We want equal points to be
# treated equally. We also know that if all the tied points move together, the max moves with them, so their slopes must
# add up to 1. Only one rule does both: **tied points share the gradient equally.**
#
# **Build** `ranked`. It returns the value at a given place in sorted order, so it gives us both the min and the max.
#
# **Build** `median`. It is the average of the two middle values, which are the same value when $n$ is odd. Call
# `ranked` for each of the two, and give each of their backward passes half of $g$.

# %%
my = mystats("ranked", "median")
median_gradient = gradient_of(my.median, tied)
measured = finite_differences(np.median, tied)
print("points            ", tied)
print("the max's gradient", gradient_of(my.ranked, tied, rank=5))
print("the median's      ", median_gradient)
print("finite differences", measured)
for engine in ("explicit", "autograd"):
    assert np.allclose(median_gradient, library_gradient("median", tied, engine))
assert np.isclose(median_gradient.sum(), 1)
assert np.isclose(measured.sum(), 1.25)

# %% [markdown]
# This time finite differences disagree with our gradient of the median, and they cannot be trusted. Their slopes add up
# to 1.25, although moving every point by 1 moves the median by just 1. Nudging one of three tied points breaks the tie,
# so the measurement goes across the corner. If we move all the tied points together, the function is smooth, and the
# two methods agree again.

# %%
delta = 1e-6
is_zero = tied == 0
ahead = np.median(tied + delta * is_zero)
behind = np.median(tied - delta * is_zero)
measured = (ahead - behind) / (2 * delta)
ours = median_gradient[is_zero].sum()
print(f"moving all the zeros: finite differences {measured:.6f}, ours {ours:.6f}")
assert np.isclose(measured, ours)

# %% [markdown]
# ## Put the gradients to work
#
# With these gradients we can reshape a set. We start with a bell-shaped sample, and ask for the moments of two separate
# lumps. The loss is $\sum_k (m_k - \text{target}_k)^2$, so the upstream gradient of moment $k$ is
# $2 (m_k - \text{target}_k)$. The points are used by three moments, so three gradients add up. Then every point takes a
# step downhill.

# %%
rng = np.random.default_rng(0)
start = rng.normal(size=400)
points = start[:, None].copy()
targets = {2: 1.0, 3: 0.0, 4: 1.15}
for _ in range(3000):
    gradient = np.zeros_like(points)
    for k, target in targets.items():
        value, backward = my.moment(points, k)
        gradient += backward(2 * (value - target))
    points -= 0.002 * len(points) * gradient  # Each point's gradient has a factor 1/n, so undo that.

for ax, sample, title in zip(panels(2, size=(3.2, 2)), (start, points[:, 0]), ("before", "after"), strict=True):
    ax.hist(sample, np.linspace(-3, 3, 40))
    ax.set_title(f"{title}: moment 4 is {moment(sample, 4):.2f}")
show("Two histograms: a bell-shaped sample, and the two lumps into which gradient descent has moved its points.")
assert all(abs(moment(points, k) - target) < 0.1 for k, target in targets.items())
assert (np.abs(points) < 0.5).mean() < (np.abs(start) < 0.5).mean() / 2

# %% [markdown]
# That was gradient descent, with the points in the place of the weights. We had to connect the backward passes by hand,
# though. In lesson 4 you will have the computer do it.
#
# **In minstats,** the moments' gradients are derived in [moments.py](../../minstats/core/moments.py). For the max and
# the median, see [order.py](../../minstats/core/order.py).
#
# ## Exercises
#
# Each function takes a flat array `x` and the upstream gradient `g`, and returns the gradient at `x`. When you have
# tried them, compare with [the solutions](../lessons/solutions/03_gradients.py).
#
# **3.1** The standard deviation is $\sqrt{m_2}$. Multiply the slope of the root by the slope of $m_2$.


# %%
def std_backward(x, g):
    """Return an array like x."""


check(std_backward)

# %% [markdown]
# **3.2** The range is the max minus the min. Expect ties.


# %%
def range_backward(x, g):
    """Return an array like x."""


check(range_backward)

# %% [markdown]
# **3.3** Centring computes $c = x - m_1$. Its output is an array, so this time `g` is an array too, with one entry for
# each $c_j$.


# %%
def centre_backward(x, g):
    """Return an array like x."""


check(centre_backward)

# %% [markdown]
# **Next:** [Lesson 4. The tape: backpropagation](04_tape.ipynb)
