"""A Set Transformer counts the clusters in sets of different sizes.

Attention works on one array for the whole batch, so the sets are padded. A mask keeps the padding from being seen.
"""

import numpy as np

import minstats as ms

WIDTH, HEADS, STEPS = 32, 4, 400
MOST_CLUSTERS = 3


class AttentionBlock(ms.Module):
    """Each query adds to itself a weighted mean of the keys' values. Both are shaped (sets, points, width)."""

    def __init__(self, rng):
        self.query, self.key, self.value = (ms.Linear(WIDTH, WIDTH, rng=rng) for _ in range(3))
        self.dense = ms.Sequential(ms.Linear(WIDTH, WIDTH, rng=rng), ms.ReLU())
        self.first_norm, self.second_norm = ms.LayerNorm(WIDTH), ms.LayerNorm(WIDTH)

    def forward(self, queries, keys, mask=None):
        xp = ms.namespace(keys)
        q, k, v = by_head(self.query(queries)), by_head(self.key(keys)), by_head(self.value(keys))
        scores = xp.einsum("sqhc,skhc->shqk", q, k) / (WIDTH / HEADS) ** 0.5  # (sets, heads, queries, keys)
        if mask is not None:
            scores = xp.where(mask[:, None, None], scores, -np.inf)  # The padding gets the weight 0.
        means = xp.einsum("shqk,skhc->sqhc", ms.softmax(scores), v)
        h = self.first_norm(queries + means.reshape(queries.shape))
        return self.second_norm(h + self.dense(h))


def by_head(x):
    """Give each head its own share of the channels: (sets, points, heads, channels)."""
    return x.reshape(*x.shape[:2], HEADS, -1)


class AttentionPool(ms.Module):
    """A few learned queries attend to a set, and so sum it up in as many rows."""

    def __init__(self, rows, rng):
        self.queries = rng.normal(size=(rows, WIDTH)).astype("float32")
        self.attend = AttentionBlock(rng)

    def forward(self, x, mask):
        queries = ms.namespace(x).broadcast_to(self.queries, (len(x), *self.queries.shape))
        return self.attend(queries, x, mask)


class InducedAttention(ms.Module):
    """The points attend to a summary of their set. That costs n times its rows, where self-attention costs n^2."""

    def __init__(self, rows, rng):
        self.summarize, self.attend = AttentionPool(rows, rng), AttentionBlock(rng)

    def forward(self, x, mask):
        return self.attend(x, self.summarize(x, mask))


class SetTransformer(ms.Module):
    def __init__(self, channels, outputs, rng):
        self.embed = ms.Linear(channels, WIDTH, rng=rng)
        self.encode = InducedAttention(4, rng)
        self.pool = AttentionPool(1, rng)
        self.head = ms.Linear(WIDTH, outputs, rng=rng)

    def forward(self, sets):
        x, mask = self.embed(sets).padded()  # (sets, points, width) and (sets, points)
        x = self.encode(x, mask)
        return self.head(self.pool(x, mask)[:, 0])


def clustered_cloud(clusters, rng):
    """6 to 16 points in so many clusters, which lie around a circle at a random place."""
    angles = rng.uniform(0, 2 * np.pi) + 2 * np.pi * np.arange(clusters) / clusters
    centres = rng.normal(0, 0.5, 2) + np.column_stack([np.cos(angles), np.sin(angles)])
    size = rng.integers(6, 17)
    return centres[np.arange(size) % clusters] + rng.normal(0, 0.1, (size, 2))


def clustered_sets(count, rng):
    labels = rng.integers(MOST_CLUSTERS, size=count)
    return ms.Sets.of([clustered_cloud(label + 1, rng) for label in labels]), labels


def loss_of(net, sets, labels):
    return ms.cross_entropy(net(sets, training=True), labels)


rng = np.random.default_rng(0)
net = SetTransformer(2, MOST_CLUSTERS, rng)
optimizer = ms.Adam(net, lr=ms.warmup_cosine(0.005, STEPS, warmup=20))
for _ in range(STEPS):
    loss, gradients = ms.value_and_grad(loss_of)(net, *clustered_sets(16, rng))
    optimizer.step(gradients)

sets, labels = clustered_sets(500, rng)
scores = net(sets)
accuracy = np.mean(scores.argmax(axis=1) == labels)
print(f"accuracy on new sets: {accuracy:.2f}; guessing gives {1 / MOST_CLUSTERS:.2f}")
assert accuracy > 0.9

# The padding has no effect: the smallest set scores the same alone, where it has none.
smallest = sets.sizes.argmin()
assert np.allclose(net(ms.Sets.of([sets.clouds()[smallest]])), scores[smallest], atol=1e-4)
