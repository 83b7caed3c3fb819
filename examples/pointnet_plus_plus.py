"""PointNet++ classifies shapes from the small to the large, here with StatsConv as its pooling.

Each level chooses some centres that cover the cloud, and describes each centre by the points around it. Those points
are a small set, so where PointNet++ takes their max, StatsConv can take any of their statistics.
"""

import numpy as np

import minstats as ms
from minstats.data import make_shapes

POINTS, STEPS = 128, 200


def gather(values, indices):
    """Take rows from each set of a (sets, points, channels) array. The indices are shaped (sets, ...)."""
    sets = ms.namespace(values).arange(len(values))
    return values[sets.reshape(-1, *[1] * (indices.ndim - 1)), indices]


def describer(inputs, outputs, rng):
    """A layer on each point, and then one row for each set."""
    return ms.Sequential(
        ms.Linear(inputs, outputs, rng=rng),
        ms.BatchNorm(outputs, activation="relu"),
        ms.StatsConv(outputs, outputs, "reduce", statistics="mean,max,moment2", rng=rng),
    )


class SetAbstraction(ms.Module):
    """One level: from points and their features to fewer points with richer features."""

    def __init__(self, centres, k, inputs, outputs, rng):
        self.centres, self.k = centres, k
        self.describe = describer(3 + inputs, outputs, rng)

    def forward(self, xyz, features):
        centres = gather(xyz, ms.farthest_points(xyz, self.centres))  # (sets, centres, 3)
        neighbours = ms.nearest_neighbours(centres, self.k, among=xyz)  # (sets, centres, k)
        offsets = gather(xyz, neighbours) - centres[:, :, None]
        groups = ms.concatenate([offsets, gather(features, neighbours)], axis=-1)

        # Every group of every cloud is one set of a large batch.
        rows = self.describe(ms.Sets.of(groups.reshape(-1, *groups.shape[2:])))
        return centres, rows.reshape(*centres.shape[:2], -1)


class PointNetPlusPlus(ms.Module):
    def __init__(self, classes, rng):
        self.levels = [SetAbstraction(32, 12, 3, 16, rng), SetAbstraction(8, 8, 16, 32, rng)]
        self.whole = describer(3 + 32, 64, rng)
        self.head = ms.Sequential(ms.BatchNorm(64), ms.Linear(64, classes, rng=rng))

    def forward(self, xyz):
        features = xyz
        for level in self.levels:
            xyz, features = level(xyz, features)
        return self.head(self.whole(ms.Sets.of(ms.concatenate([xyz, features], axis=-1))))


def shapes(count, seed):
    """Clouds in the unit sphere, as one (sets, points, 3) array, and their class numbers."""
    data = make_shapes(count, points=POINTS, seed=seed)
    xyz = np.stack(data.clouds).astype("float32")
    xyz -= xyz.mean(axis=1, keepdims=True)
    xyz /= np.linalg.norm(xyz, axis=2, keepdims=True).max(axis=1, keepdims=True)
    return xyz, np.unique(data.labels, return_inverse=True)[1]


def loss_of(net, xyz, labels):
    scores = net(xyz, training=True)
    return ms.cross_entropy(scores, labels), scores


clouds, labels = shapes(800, seed=0)
rng = np.random.default_rng(0)
net = PointNetPlusPlus(labels.max() + 1, rng)
optimizer = ms.Adam(net, lr=ms.warmup_cosine(0.02, STEPS, warmup=10))
for step in range(1, STEPS + 1):
    batch = rng.choice(len(clouds), 16, replace=False)
    (loss, scores), gradients = ms.value_and_grad(loss_of)(net, clouds[batch], labels[batch])
    optimizer.step(gradients)
    if step % 50 == 0:
        print(f"step {step}: loss {loss:.2f}, batch accuracy {np.mean(scores.argmax(axis=1) == labels[batch]):.2f}")

clouds, labels = shapes(200, seed=1)
accuracy = np.mean(net(clouds).argmax(axis=1) == labels)
print(f"accuracy on new shapes: {accuracy:.2f}; guessing gives {1 / (labels.max() + 1):.2f}")
assert accuracy > 0.8
