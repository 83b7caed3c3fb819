# %% [markdown]
# # 0. What it means to learn
#
# *This lesson takes about 40 minutes.*
#
# Welcome. In this course you will write a small deep learning library, and use it to recognise 3D shapes and
# handwritten digits. You need to know some NumPy, and what a derivative is. You need to know nothing about deep
# learning.
#
# This first lesson shows the whole method on a problem that is small enough to draw. The method is to measure how wrong
# a program is, and then to move each of its adjustable numbers a little in the direction that makes it less wrong.
#
# **Goals.** After this lesson you can:
#
# - say what a weight, a loss and a learning rate are;
# - carry out a step of gradient descent by hand;
# - explain why a neural network needs a bend such as ReLU;
# - say why a model is judged on data that it has not seen.
#
# **How to use a lesson.** Your copy of a lesson has not been run, so its results appear as you go. Work from the top,
# and press Shift+Enter to run a cell and move to the next one. You can run any cell again.
#
# - Where the text says **Predict**, decide on an answer before you run the cell below it. The text after the cell
#   explains the result, so do not read on until you have guessed.
# - The `assert` lines check what the text claims. If you change a number and one of them fails, you have found a case
#   where the claim does not hold.
# - Each lesson ends with exercises. To see how far you have come in the whole course, save your notebook, and run
#   `minstats grade` in a terminal in the folder of the lessons. Or run `!minstats grade` in a new cell.
# - If you forget a word, look it up in [the glossary](../lessons/glossary.md).
#
# ## A model with one weight
#
# Suppose that we have pulled and pushed a spring with 60 different forces, and measured how far it stretched. Each
# force is an *input* $x$, and the stretch that we measured is its *target*. A push counts as negative. These examples
# are our *training data*. We want a program that predicts the stretch for a new force.
#
# We guess that the stretch is in proportion to the force, so our prediction is $y = w x$. A formula with adjustable
# numbers in it is called a *model*, and an adjustable factor such as $w$ is called a *weight*. We do not know the right
# $w$. The computer is going to find it.
#
# For that, the computer needs a single number that says how bad a weight is. This number is called the *loss*, $L$.
# Here we take each prediction's error, square it so that errors of both signs count, and average over the examples:
#
# $$L = \operatorname{mean}\left((w x - \text{target})^2\right).$$
#
# For example, take just two measurements: $x = 1$ with the target 2, and $x = 2$ with the target 3. The weight $w = 1$
# predicts 1 and 2. Both errors are $-1$, so the loss is 1. The weight $w = 1.5$ predicts 1.5 and 3. Its errors are
# $-0.5$ and 0, so its loss is 0.125, and it is the better weight.
#
# ## Which way is downhill?
#
# We could try many weights and keep the best. But a real model has a million weights, and there are far too many
# combinations to try. So we ask a cheaper question: if $w$ grew a little, would the loss rise or fall? The answer is
# the derivative of the loss, which we will often call its *slope*.
#
# We find it with the chain rule. The slope of a square is twice the number that is squared, and that number,
# $w x - \text{target}$, grows by $x$ for each unit of $w$. The two factors multiply:
#
# $$\frac{dL}{dw} = \operatorname{mean}\left(2 \, (w x - \text{target}) \, x\right).$$
#
# For our two measurements at $w = 1$, this is the mean of $2 \cdot (-1) \cdot 1$ and $2 \cdot (-1) \cdot 2$, which is
# $-3$. The slope is negative, so the loss falls as $w$ grows. That agrees with what we found by trying 1.5.
#
# **Predict.** The next cell makes 60 measurements with a true weight of 1.5, and some noise. Will the slope at $w = -1$
# be positive or negative?

# %%
import numpy as np
from course import check, panels, show

rng = np.random.default_rng(0)
x = rng.uniform(-2, 2, 60)
target = 1.5 * x + rng.normal(0, 0.3, 60)


def loss(w):
    return np.mean((w * x - target) ** 2)


def slope(w):
    return np.mean(2 * (w * x - target) * x)


print(f"at w = -1 the loss is {loss(-1):.2f}, and its slope is {slope(-1):.2f}")
assert slope(-1) < 0

# %% [markdown]
# It is negative, because the weight is too small and the loss falls as it grows.
#
# ## Gradient descent
#
# Now we know which way to go. We step against the slope, so that a negative slope makes $w$ larger:
#
# $$w \leftarrow w - \text{rate} \cdot \frac{dL}{dw}.$$
#
# The arrow means "is replaced by". The *learning rate*, or just the rate, is a small number that we choose. With a rate
# of 0.2, the first step goes from $-1$ to $-1 + 0.2 \cdot 7.03 = 0.41$. There we find the slope again, and take another
# step. Near the bottom the slope is small, so the steps get shorter by themselves.
#
# This procedure is called *gradient descent*, and to run it is to *train* the model.
#
# **Predict.** A larger rate takes longer steps. Will it always reach the bottom sooner?


# %%
def descend(rate, steps=8):
    path = [-1.0]
    for _ in range(steps):
        path.append(path[-1] - rate * slope(path[-1]))
    return path


weights = np.linspace(-4.5, 7.5, 100)
for ax, rate in zip(panels(3, size=(3, 2.6), sharey=True), (0.02, 0.2, 0.75), strict=True):
    path = descend(rate)
    ax.plot(weights, [loss(w) for w in weights], color="0.75")
    ax.plot(path, [loss(w) for w in path], "o-", markersize=4)
    ax.set(title=f"8 steps at the rate {rate}", xlabel="w", ylabel="loss")
show("Eight steps on the loss curve: they crawl at the rate 0.02, reach the bottom at 0.2, and zigzag upward at 0.75.")
assert loss(descend(0.02)[-1]) > 1
assert abs(descend(0.2)[-1] - 1.5) < 0.1
assert loss(descend(0.75)[-1]) > loss(-1)

# %% [markdown]
# It will not. The grey curve is the loss for every weight, and the dots are our steps. On the left the rate is too
# small, and we crawl. On the right it is too large: each step jumps across the valley and lands higher than before, so
# training *diverges*. In the middle we end very near the weight 1.5 that made the data. Which rates are too large
# depends on the data. So choosing the rate is part of every training run, and people mostly do it by trying a few.
#
# ## A model that can bend
#
# Most things are not in proportion. We can add a second adjustable number, the *bias* $b$, to get any straight line
# $w x + b$. But adding many such lines together is of no use, because a sum of straight lines is again a straight line.
# We need a bend.
#
# The simplest bend is the *ReLU*, short for rectified linear unit. It keeps a positive number and turns a negative one
# into zero: $\operatorname{relu}(3) = 3$ and $\operatorname{relu}(-2) = 0$. A function that is used as a bend in this
# way is called an *activation function*.
#
# The graph of $\operatorname{relu}(w x + b)$ is a hinge. It is flat on one side of a corner, and a straight slope on
# the other. If we add up several hinges, each with a weight $v$ of its own, we get a line with several corners:
#
# $$h_j = \operatorname{relu}(w_j x + b_j),$$
#
# $$y = \sum_j v_j h_j.$$
#
# Here three hinges make a tent. With enough of them, we can follow any continuous curve between two ends as closely as
# we like.

# %%
grid = np.linspace(-2, 2, 200)[:, None]
h = np.maximum(grid + np.array([1, 0, -1]), 0)  # Three hinges, with their corners at -1, 0 and 1.
left, right = panels(2, size=(3.4, 2.2))
left.plot(grid, h, label=["h1", "h2", "h3"])
left.set(title="three hinges", xlabel="x")
left.legend()
right.plot(grid, h @ [1, -2, 1], color="k")
right.set(title="y = h1 - 2 h2 + h3", xlabel="x")
show("Three hinges with their corners at -1, 0 and 1, and the tent that their weighted sum makes.")

# %% [markdown]
# This model is a *neural network*, or net for short. It works in two stages, which are called *layers*. The first layer
# makes the hinges, and the second adds them up.
#
# Each $h_j$ is called a *unit*, or a neuron. The data tells us what the input and the output should be, but it says
# nothing about these values in between. So they are called *hidden* units, and their layer is a *hidden layer*. The net
# has to find useful hinges by itself. All the weights and biases together are the net's *parameters*.
#
# ## Training the net
#
# We train the net just as we trained the single weight. The loss has a slope for each parameter, and the list of all
# those slopes is called the *gradient*. To find it, we start at the loss and work backward through the net, one link of
# the chain rule at a time. For one example, the links are these:
#
# | the slope of the loss at | is | because |
# | --- | --- | --- |
# | $y$ | $2 (y - \text{target})$ | the loss is the square of the error |
# | $v_j$ | the slope at $y$, times $h_j$ | $y$ contains the term $v_j h_j$ |
# | $h_j$ | the slope at $y$, times $v_j$ | of the same term |
# | $b_j$ | the slope at $h_j$ if the hinge is on, and otherwise 0 | a ReLU's slope is 1 or 0 |
# | $w_j$ | the slope at $b_j$, times $x$ | $w_j$ is multiplied by $x$ |
#
# Notice that each row after the first uses a row above it, so no work is done twice. Working backward like this is
# called *backpropagation*. You do not need to master it now, because lessons 3 and 4 are about nothing else.
#
# **Predict.** We train a net of 20 hidden units on a wave, and then the same net with its ReLU taken out. What curve
# will the second one draw?

# %%
rng = np.random.default_rng(0)
wave_x = rng.uniform(-2, 2, (100, 1))
wave_target = np.sin(2 * wave_x[:, 0]) + rng.normal(0, 0.1, 100)
start = rng.normal(size=(3, 20)) * [[1], [1], [0.1]]  # Both nets start from these w, b and v.


def predictions_after_training(x, target, has_relu):
    w, b, v = start
    for _ in range(3000):
        # Forward, from the inputs to the predictions. h has a row for each example, and a column for each unit.
        is_on = x * w + b > 0 if has_relu else True
        h = (x * w + b) * is_on
        y = h @ v

        # Backward, through the rows of the table.
        slope_y = 2 * (y - target)[:, None]
        slope_v = slope_y * h
        slope_h = slope_y * v
        slope_b = slope_h * is_on
        slope_w = slope_b * x

        # One step downhill. The loss is a mean over the examples, and so are its slopes.
        w = w - 0.01 * slope_w.mean(axis=0)
        b = b - 0.01 * slope_b.mean(axis=0)
        v = v - 0.01 * slope_v.mean(axis=0)

    # The trained net's predictions for new inputs, the 200 places of `grid`.
    h = grid * w + b
    if has_relu:
        h = np.maximum(h, 0)
    return h @ v


true_wave = np.sin(2 * grid[:, 0])
errors = {}
(ax,) = panels(size=(5.5, 2.8))
ax.plot(wave_x, wave_target, ".", color="0.6", label="training data")
for name, has_relu in {"with ReLU": True, "without": False}.items():
    y = predictions_after_training(wave_x, wave_target, has_relu)
    errors[name] = np.mean((y - true_wave) ** 2)
    print(f"{name}: the mean squared error on new inputs is {errors[name]:.3f}")
    ax.plot(grid, y, label=name)
ax.set(xlabel="x", ylabel="y")
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
show("The net with ReLU follows the wave of the training data, and the net without it draws a straight line.")
assert errors["with ReLU"] < errors["without"] / 5

# %% [markdown]
# Without the ReLU, all 60 parameters together can only draw a straight line. With it, the net draws a line with
# corners, which turns where the wave does.
#
# We measured both errors on new inputs, and not on the training data. Always do that. A net with many parameters can
# learn its training examples by heart, noise and all, and still be wrong everywhere else. That is called *overfitting*,
# and you will see it happen in lesson 1. Doing well on new data is called *generalising*, and it is the only thing that
# counts.
#
# ## Summary
#
# Every net in this course is trained by the loop that you have just seen:
#
# 1. Compute the predictions and the loss. This is the *forward pass*.
# 2. Compute the gradient. This is the *backward pass*.
# 3. Move every parameter a little against its slope, and repeat.
#
# *Deep* learning only means that the net has many layers.
#
# ## Exercises
#
# Write the body of each function, and run its cell. `check` tells you whether your answer is right. If it is not, the
# cell stops, and shows your result beside the right one. When you have tried them, compare with
# [the solutions](../lessons/solutions/00_learning.py).
#
# **0.1** The line $y = w x + b$ has the loss $\operatorname{mean}((y - \text{target})^2)$. Find the slope of this loss
# at $b$.


# %%
def bias_slope(w, b, x, target):
    """Return a number. x and target are arrays, with one entry for each example."""


check(bias_slope)

# %% [markdown]
# **0.2** At the bottom of the valley, the slope is 0. Use that to find the best weight for $y = w x$ directly, with no
# steps.


# %%
def best_weight(x, target):
    """Return a number."""


check(best_weight)

# %% [markdown]
# **Next:** [Lesson 1. Why sets are different](01_order.ipynb)
