"""The textbook, from arrays to nets. Each level imports only from the levels above it.

arrays      backend, layout, and `tuning`
gradients   tape, autograd_bridge, op
sets        sets
ops         moments, order, statistic, pooling, linear, activations, normalization, losses
layers      module, layers, statsconv, gradients, optimizers
nets        nets

To learn from it, start at statsconv, sets, tape and op. `tuning` changes no equation, so read its names as:

total(a), dot(a, b)     the sum of a, or of a * b, along the last axis
empty(shape, like)      np.empty
cut(...), Block         pieces of the work that fit the cache
for_each(pieces, f)     a loop over them, on several threads
"""
