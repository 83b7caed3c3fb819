"""Train a net of your own from the public parts, with no estimator: a pipeline, batches and the loop."""

import numpy as np

import minstats as ms
from minstats import transforms as T

data = ms.load_dataset("shapes")
classes, labels = np.unique(data.train.labels, return_inverse=True)

# From a raw cloud to the net's channels. `fit` learns the scales.
pipeline = T.Compose([T.Sort(), T.Strays(), T.UnitSphere(), T.Neighbourhoods(k=[12, 40]), T.Standardize()])
pipeline.fit(data.train.clouds)
print(pipeline)


class Net(ms.Module):
    def __init__(self, channels, outputs, rng):
        self.first = ms.StatsConv(channels, 64, rng=rng, norm=True)
        self.wide = ms.Sequential(ms.Linear(64, 128, rng=rng), ms.BatchNorm(128), ms.ReLU(), ms.Pool("mean,max"))
        self.head = ms.Sequential(
            ms.Linear(256, 64, rng=rng), ms.BatchNorm(64), ms.ReLU(), ms.Linear(64, outputs, rng=rng)
        )

    def forward(self, x):
        return self.head(self.wide(self.first(x)))


def widen(cloud, rng):
    """An augmentation is any function of one cloud and a random generator."""
    return cloud * [*rng.uniform(0.95, 1.05, 2), 1]


def loss(scores, labels):
    return ms.cross_entropy(scores, labels, smoothing=0.1)


epochs = 16
net = Net(pipeline.channels, len(classes), np.random.default_rng(0))
batches = ms.Batches(data.train.clouds, labels, pipeline, augment=[T.Jitter(), widen], points=128)
optimizer = ms.Muon(net, lr=ms.warmup_cosine(0.01, epochs * len(batches), warmup=20))
ms.train(net, loss, batches, optimizer, epochs=epochs, verbose=True)

predicted = classes[net(pipeline(data.test.clouds)).argmax(axis=1)]
accuracy = np.mean(predicted == data.test.labels)
print(f"test accuracy: {accuracy:.1%}")
assert accuracy > 0.96
