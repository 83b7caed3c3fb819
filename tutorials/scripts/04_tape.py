# %% [markdown]
# # 4. The tape: backpropagation
#
# *This lesson takes about 80 minutes.*
#
# In lesson 3, each function returned its own `backward`, and we connected them by hand. A net has dozens of steps, and
# we want to change it without deriving anything again. So now you will build the machine that does the connecting.
#
# The plan is simple. While the computation runs, we note each step in a list, which is called the *tape*. Then we go
# through the list in reverse, and call each step's `backward`. Going through the steps in reverse is *backpropagation*.
# Having a program do it for any computation is *automatic differentiation*, or more exactly its *reverse mode*. This is
# what PyTorch does when you call `loss.backward()`.
#
# **Goals.** After this lesson you can:
#
# - trace backpropagation through a small computation, with numbers;
# - explain why the steps are played in reverse, and why gradients add;
# - write automatic differentiation in about twenty lines;
# - derive the gradients of a linear layer.
#
# **You will edit** [mystats/tape.py](../lessons/mystats/tape.py) and [mystats/layers.py](../lessons/mystats/layers.py).
#
# ## One tape, traced by hand
#
# Take the loss $L = (w x + b)^2$, with the input $x = 3$ and the parameters $w = 2$ and $b = -1$. A computer works it
# out in three steps. This is the forward pass:
#
# | step | computes | from | result |
# | --- | --- | --- | --- |
# | 1 | product $= w \cdot x$ | 2 and 3 | 6 |
# | 2 | $y =$ product $+\, b$ | 6 and $-1$ | 5 |
# | 3 | $L = y \cdot y$ | 5 and 5 | 25 |
#
# We want the slope of $L$ at $w$ and at $b$. We need only two rules, one for each kind of step. In both, $g$ is the
# gradient at the step's output.
#
# - A **sum** moves by as much as either input moves. So each input gets $g$.
# - A **product** moves by the other input, for each unit that one input moves. So each input gets $g$ times the other
#   input.
#
# We start at the end. The slope of $L$ at $L$ itself is 1. Then we go up the table, and hand each step's gradient on to
# its inputs. This is the backward pass:
#
# | step | $g$ at its output | its first input gets | its second input gets |
# | --- | --- | --- | --- |
# | 3 | 1 | $y$ gets $1 \cdot 5 = 5$ | $y$ gets $1 \cdot 5 = 5$ again |
# | 2 | $5 + 5 = 10$ | the product gets 10 | $b$ gets 10 |
# | 1 | 10 | $w$ gets $10 \cdot 3 = 30$ | $x$ is data, so we drop its gradient |
#
# So the slope at $w$ is 30, and the slope at $b$ is 10. You can check them with calculus: $2 (w x + b) \, x = 30$, and
# $2 (w x + b) = 10$.
#
# Look at $y$. Step 3 used it twice, so it got two gradients, and we added them. That is lesson 3's rule for several
# paths. It also explains the reverse order. Before step 2 can hand on the gradient at $y$, every use of $y$ must have
# sent in its part. A value is always used after it is made, so in reverse order all its uses come first.
#
# ## Ops
#
# A step that knows its own backward pass is called an *op*, short for operation. An op may have several inputs, so its
# `backward` always returns a tuple, with one gradient for each input. Here are our two rules as ops, and the same trace
# in code.

# %%
import numpy as np
from course import check, draw_tape, mystats, show


def times(x1, x2):
    return x1 * x2, lambda g: (g * x2, g * x1)


def plus(x1, x2):
    return x1 + x2, lambda g: (g, g)


w, x, b = 2.0, 3.0, -1.0
product, backward_1 = times(w, x)
y, backward_2 = plus(product, b)
loss, backward_3 = times(y, y)

to_y, to_y_again = backward_3(1.0)
to_product, to_b = backward_2(to_y + to_y_again)
to_w, to_x = backward_1(to_product)
print(f"the loss is {loss}, the gradient at w is {to_w}, and the gradient at b is {to_b}")
assert (loss, to_w, to_b) == (25, 30, 10)

# %% [markdown]
# The last three calls follow from the first three, with no thought needed. To make them automatic, we have to notice
# each call of an op as it happens. Python has a tool for that.
#
# ## Decorators
#
# A *decorator* is a function that takes a function, and returns a new one to use in its place. The new one usually
# calls the old one, and does something extra. This decorator announces every call. The star in `*inputs` gathers any
# number of arguments into a tuple, and in a call it spreads them out again. Two stars do the same for named arguments,
# with a dict.


# %%
def announced(function):
    def replacement(*inputs):
        print("calling", function.__name__, "with", inputs)
        return function(*inputs)

    return replacement


@announced  # This line is short for: double = announced(double)
def double(x):
    return 2 * x


print(double(double(5)))

# %% [markdown]
# Now open [mystats/tape.py](../lessons/mystats/tape.py). Two things are written for you there.
#
# - The decorator `op` is like `announced`. It sends every call of an op to the function `record`.
# - A `Node` is a box around a value whose gradient we want. It has the `value`, a place for the `gradient`, and the
#   `tape`. All the Nodes of one computation share the same tape, which is an ordinary list.
#
# We put each parameter in a Node, and leave the data as plain arrays. Whatever is computed from a Node becomes a Node
# too, so the recording spreads from the parameters all the way to the loss.
#
# ## Recording
#
# **Build** `record(function, inputs, settings)`. It has four things to do:
#
# 1. Take the value out of each input that is a Node. `isinstance(x, Node)` tells you which are.
# 2. Call the function with those values and with the settings. It returns a value and a `backward`.
# 3. If no input was a Node, nobody wants a gradient, so return the plain value.
# 4. Otherwise put the value in a new Node, `output`, that has the inputs' tape. Append `(inputs, output, backward)` to
#    the tape, and return `output`.
#
# The next cell runs our example with $w$ and $b$ in Nodes. In it, `my.op(times)` is `times` with the decorator applied.
#
# **Predict.** How many steps will be on the tape, and which
# of their inputs will be plain numbers?

# %%
my = mystats("record")


def recorded_example():
    tape = []
    w, b = my.Node(2.0, tape), my.Node(-1.0, tape)
    product = my.op(times)(w, 3.0)
    y = my.op(plus)(product, b)
    return w, b, my.op(times)(y, y)


def described(x):
    return f"Node({x.value})" if isinstance(x, my.Node) else str(x)


w, b, loss = recorded_example()
for step, (inputs, output, _) in enumerate(loss.tape, 1):
    print(f"step {step}: from {described(inputs[0])} and {described(inputs[1])} to {described(output)}")
print("with no Nodes, an op just gives its value:", my.op(times)(2.0, 3.0))
assert loss.value == 25 and len(loss.tape) == 3

# %% [markdown]
# That is the first table again, and only the input $x = 3$ is a plain number.
#
# ## Playing it back
#
# **Build** `play_back(loss)`. It does what the second table did. Set the loss's gradient to 1, with
# `np.ones_like(loss.value)`. Then take the steps from the last to the first. For each one, call its `backward` with the
# gradient at its output, and give each result to the matching input, if that input is a Node.
#
# There are three things to take care of.
#
# - A Node's gradient starts as `None`. The first gradient that arrives replaces that, and later ones are added.
# - Add with `total = total + new`, and not with `+=`. A sum hands the very same array to both of its inputs, so
#   changing that array in place would change both gradients.
# - A step's output may have no gradient, because it was computed but never used for the loss. Skip that step, but go on
#   with the earlier ones.

# %%
my = mystats("play_back")
w, b, loss = recorded_example()
my.play_back(loss)
print(f"the gradient at w is {w.gradient}, and the gradient at b is {b.gradient}")
assert (w.gradient, b.gradient) == (30, 10)

# %% [markdown]
# These are the numbers that we found by hand.
#
# **Predict.** Your tape has no rule for powers. What will it give for the slope of $x \cdot x \cdot x$ at $x = 2$, and
# how many separate gradients will arrive at $x$?

# %%
x = my.Node(2.0, tape=[])
square = my.op(times)(x, x)
cube = my.op(times)(square, x)
my.play_back(cube)
print("the slope of x^3 at 2 is", x.gradient)
assert x.gradient == 12

# %% [markdown]
# It finds $3 x^2 = 12$. The value $x$ is used three times, and each use sends it a gradient of 4.
#
# ## One call for everything
#
# A net keeps its parameters in a dict of arrays, which we always call `params`. For training, we want one call that
# gives the loss and a dict of gradients with the same names.
#
# **Build** `value_and_grad(loss_of, params)`. Make one new tape, and put every parameter in a Node that has this tape.
# Call `loss_of` with the dict of Nodes, play the tape back, and collect the gradients. A parameter that the loss never
# used gets a gradient of zeros.
#
# To try it, we need an op that sums an array, since a loss must be a single number.

# %%
my = mystats("value_and_grad")


def total(x):
    return x.sum(), lambda g: (g * np.ones_like(x),)  # The comma makes a tuple of one.


def sum_of_products(params):
    products = my.op(times)(params["first"], params["second"])
    return my.op(total)(products)


factors = {"first": np.array([1.0, 2]), "second": np.array([10.0, 20])}
value, gradients = my.value_and_grad(sum_of_products, factors)
print(value, gradients)
assert np.array_equal(gradients["first"], factors["second"])

# %% [markdown]
# One forward pass and one backward pass gave the gradient at every parameter. That stays true with a million
# parameters, and it is the reason why large nets can be trained at all.
#
# ## The linear layer
#
# The tape is finished. What it needs now is useful ops. The most important is the *linear layer*, which is lesson 0's
# $w x + b$ with many inputs and many outputs. Each output is a weighted sum of all the inputs, plus a bias. With the
# weights in a matrix $W$, that is $y = x W + b$.
#
# Take one point with two channels, and a layer with two outputs and no bias:
#
# $$x = \begin{pmatrix} 1 & 2 \end{pmatrix}, \quad W = \begin{pmatrix} 3 & 4 \\ 5 & 6 \end{pmatrix},$$
#
# $$y = \begin{pmatrix} 1 \cdot 3 + 2 \cdot 5 & \; 1 \cdot 4 + 2 \cdot 6 \end{pmatrix}.$$
#
# This is only products and sums, so our two rules are enough. Suppose that the upstream gradient is $g = (10, 100)$.
#
# - The weight 5 is used once. It is multiplied by the input 2, on the way to the first output. So its gradient is
#   $2 \cdot 10 = 20$. In the same way, every weight gets its input times its output's $g$. As a matrix, that is
#   $x^T g$.
# - The input 1 is used twice, with the weights 3 and 4. So its gradient is $3 \cdot 10 + 4 \cdot 100 = 430$. For all
#   the inputs at once, that is $g W^T$.
# - A bias would be added to its output, so it would get that output's $g$.
#
# With many points, $x$ and $g$ have a row for each. Every row uses the same $W$ and $b$, so their gradients add up over
# the rows. The matrix product $x^T g$ does that adding by itself.
#
# | the gradient at | is | and is shaped |
# | --- | --- | --- |
# | $x$ | $g W^T$ | (rows, inputs) |
# | $W$ | $x^T g$ | (inputs, outputs) |
# | $b$ | the sum of the rows of $g$ | (outputs,) |
#
# A gradient always has the same shape as the array that it belongs to. Checking the shapes catches most slips.
#
# **Build** `linear`, in [mystats/layers.py](../lessons/mystats/layers.py). In a batch shaped (sets, n, C), every point
# of every set is a row, and `x.reshape(-1, len(W))` lays them out so. Leave the line `@op` above the function, since
# the tape records only what goes through that decorator.
#
# **Build** `relu` and `add` too. ReLU passes the gradient on where its input was positive, and gives 0 elsewhere. `add`
# is our `plus`.

# %%
my = mystats("linear", "relu", "add")


def example_loss(params):
    y = my.linear(params["x"], params["W"], np.zeros(2))
    weighted = my.op(times)(y, np.array([10, 100]))  # This makes the upstream gradient (10, 100).
    return my.op(total)(weighted)


example = {"x": np.array([[1.0, 2]]), "W": np.array([[3.0, 4], [5, 6]])}
_, gradients = my.value_and_grad(example_loss, example)
print("at x:", gradients["x"], "at W:", gradients["W"], sep="\n")
assert gradients["x"][0, 0] == 430 and gradients["W"][1, 0] == 20

# %% [markdown]
# ## The tape of a small net
#
# Here is a net with a hidden layer `h` and a second linear layer. The outputs of the two are added, and then summed to
# one number. We can draw its tape. Such a picture is called a *computational graph*.

# %%
rng = np.random.default_rng(0)
points = rng.normal(size=(5, 3))
shapes = {"W1": (3, 4), "b1": 4, "W2": (4, 4), "b2": 4}
params = {name: rng.normal(size=shape) for name, shape in shapes.items()}


def loss_of(params):
    h = my.relu(my.linear(points, params["W1"], params["b1"]))
    y = my.linear(h, params["W2"], params["b2"])
    return my.op(total)(my.add(h, y))


tape = []
nodes = {name: my.Node(array, tape) for name, array in params.items()}
draw_tape(loss_of(nodes), nodes)
show("The tape's five steps from top to bottom: linear, relu, linear, add and total. The relu feeds steps 3 and 4.")

# %% [markdown]
# Values flow along the arrows, and gradients flow against them. Step 2 has two arrows going out, so its gradient is a
# sum of two.
#
# Finally we check the tape with finite differences. To test all the parameters at once, we nudge them together in a
# random direction. The slope in that direction should be the sum of each gradient times its parameter's part of the
# direction.

# %%
rng = np.random.default_rng(1)
direction = {name: rng.normal(size=array.shape) for name, array in params.items()}
delta = 1e-6
ahead = loss_of({name: params[name] + delta * direction[name] for name in params})
behind = loss_of({name: params[name] - delta * direction[name] for name in params})
measured = (ahead - behind) / (2 * delta)

_, gradients = my.value_and_grad(loss_of, params)
slope = sum((gradients[name] * direction[name]).sum() for name in params)
print(f"your tape gives {slope:.6f}, and finite differences give {measured:.6f}")
assert np.isclose(slope, measured)

# %% [markdown]
# From now on, you can write any net as a chain of ops, and get its gradient with no more calculus.
#
# **In minstats,** the tape is in [tape.py](../../minstats/core/tape.py). It works as yours does, and it also records
# operators such as `+` and `*`. [The page on PyTorch](../../docs/pytorch.md) shows this lesson's example in that
# library.
#
# ## Exercises
#
# When you have tried them, compare with [the solutions](../lessons/solutions/04_tape.py).
#
# **4.1** Write the op for $x_1 / x_2$, in the style of `times`.


# %%
def divide(x1, x2):
    """Return the value, and a backward that gives a tuple of two gradients."""


check(divide)

# %% [markdown]
# **4.2** Trace $L = (w x + b) \cdot w$ on paper, with $w = 2$, $x = 3$ and $b = -1$. Write both tables, as we did at
# the start.


# %%
def played_by_hand():
    """Return two numbers: the gradient at w, and the gradient at b."""


check(played_by_hand)

# %% [markdown]
# **Next:** [Lesson 5. Training](05_training.ipynb)
