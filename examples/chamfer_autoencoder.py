"""An autoencoder squeezes the points of an ellipse into four numbers, and draws the ellipse again from them.

The drawn points come in no particular order, so the loss must not depend on it. The Chamfer distance does not.
"""

import numpy as np

import minstats as ms

POINTS = 24


class Autoencoder(ms.Module):
    def __init__(self, rng):
        self.encode = ms.Sequential(
            ms.Linear(2, 32, rng=rng), ms.ReLU(), ms.Pool("mean,max"), ms.Linear(64, 4, rng=rng)
        )
        self.decode = ms.Sequential(ms.Linear(4, 32, rng=rng), ms.ReLU(), ms.Linear(32, 2 * POINTS, rng=rng))

    def forward(self, x):
        return self.decode(self.encode(ms.Sets.of(x))).reshape(len(x), POINTS, 2)


def chamfer(a, b):
    """The mean distance from a point of one cloud to the nearest point of the other, in both directions."""
    xp = ms.namespace(a)
    distances = xp.linalg.norm(a[:, :, None] - b[:, None], axis=-1)  # (sets, points of a, points of b)
    return distances.min(axis=2).mean() + distances.min(axis=1).mean()


def ellipses(count, rng):
    angles = rng.uniform(0, 2 * np.pi, (count, 1)) + np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
    circles = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    return (circles * rng.uniform(0.2, 1.5, (count, 1, 2))).astype("float32")


rng = np.random.default_rng(0)
net = Autoencoder(rng)
optimizer = ms.Adam(net, lr=ms.warmup_cosine(0.02, steps=400, warmup=20))
for _ in range(400):
    loss, gradients = ms.value_and_grad(lambda net, x: chamfer(net(x), x))(net, ellipses(16, rng))
    optimizer.step(gradients)

new = ellipses(200, rng)
drawn = net(new)
own, other = chamfer(drawn, new), chamfer(drawn, new[::-1])
print(f"Chamfer distance to the ellipse that was encoded: {own:.2f}; to another ellipse: {other:.2f}")
assert own < other / 2
