"""Self-attention labels each point of a set: is it in the larger of the set's two clusters?

No point can tell from its own coordinates, so the points must look at one another.
"""

import numpy as np

import minstats as ms

POINTS, WIDTH = 16, 16


class AttentionBlock(ms.Module):
    """Each point adds a weighted mean of all its set's points to itself. The input is (sets, points, width)."""

    def __init__(self, width, rng):
        self.norm = ms.LayerNorm(width)
        self.query, self.key, self.value = (ms.Linear(width, width, rng=rng) for _ in range(3))
        self.dense = ms.Sequential(ms.LayerNorm(width), ms.Linear(width, width, rng=rng), ms.ReLU())

    def forward(self, x):
        h = self.norm(x)
        scores = self.query(h) @ self.key(h).transpose(0, 2, 1) / x.shape[-1] ** 0.5
        x = x + ms.softmax(scores) @ self.value(h)
        return x + self.dense(x)


def clusters(count, rng):
    """Sets of two clusters at random places, and for each point a 1 if it is in the larger one."""
    labels = (np.arange(POINTS) >= rng.integers(2, 6, (count, 1))).astype(int)
    centres = rng.normal(size=(count, 2, 2))
    points = centres[np.arange(count)[:, None], labels] + 0.05 * rng.normal(size=(count, POINTS, 2))
    return points, labels


def loss_of(net, points, labels):
    return ms.cross_entropy(net(points, training=True), labels)


rng = np.random.default_rng(0)
net = ms.Sequential(ms.Linear(2, WIDTH, rng=rng), AttentionBlock(WIDTH, rng), ms.Linear(WIDTH, 2, rng=rng))
optimizer = ms.Adam(net, lr=0.01)
for _ in range(300):
    loss, gradients = ms.value_and_grad(loss_of)(net, *clusters(32, rng))
    optimizer.step(gradients)

points, labels = clusters(500, rng)
accuracy = (net(points).argmax(axis=-1) == labels).mean()
print(f"accuracy on new sets: {accuracy:.2f}; always answering 1 gives {labels.mean():.2f}")
assert accuracy > 0.9
