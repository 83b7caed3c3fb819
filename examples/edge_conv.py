"""EdgeConv tells a ring from a filled disc, by the offsets to each point's neighbours."""

import numpy as np

import minstats as ms

POINTS = 32


class EdgeConv(ms.Module):
    """y_i = the max over i's neighbours j of dense([x_i, x_j - x_i]). The input is (sets, points, channels)."""

    def __init__(self, inputs, outputs, k, rng):
        self.dense = ms.Sequential(ms.Linear(2 * inputs, outputs, rng=rng), ms.ReLU())
        self.k = k

    def forward(self, x):
        xp = ms.namespace(x)
        sets = xp.arange(len(x))[:, None, None]
        neighbours = x[sets, ms.nearest_neighbours(x, self.k)]  # (sets, points, k, channels)
        centres = xp.broadcast_to(x[:, :, None], neighbours.shape)
        return self.dense(xp.concatenate([centres, neighbours - centres], axis=-1)).max(axis=2)


class Classifier(ms.Module):
    """The second layer finds neighbours among the first one's features, so its graph changes as the net learns."""

    def __init__(self, rng):
        self.body = ms.Sequential(EdgeConv(2, 16, 5, rng), EdgeConv(16, 16, 5, rng))
        self.head = ms.Linear(16, 2, rng=rng)

    def forward(self, x):
        return self.head(self.body(x).mean(axis=1))


def rings_and_discs(count, rng):
    is_disc = rng.integers(2, size=count)
    angles = rng.uniform(0, 2 * np.pi, (count, POINTS))
    radii = rng.uniform(0.6, 1, (count, 1)) * rng.random((count, POINTS)) ** (is_disc[:, None] / 2)
    return np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=-1), is_disc


def loss_of(net, points, labels):
    return ms.cross_entropy(net(points, training=True), labels)


rng = np.random.default_rng(0)
net = Classifier(rng)
optimizer = ms.Adam(net, lr=0.02)
for _ in range(120):
    loss, gradients = ms.value_and_grad(loss_of)(net, *rings_and_discs(8, rng))
    optimizer.step(gradients)

points, labels = rings_and_discs(200, rng)
accuracy = (net(points).argmax(axis=1) == labels).mean()
print(f"accuracy on new sets: {accuracy:.2f}")
assert accuracy > 0.9
