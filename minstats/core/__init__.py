"""The textbook, from arrays to nets. Each level imports only from the levels above it.

arrays      backend, layout
gradients   tape, autograd_bridge, op
sets        sets
ops         moments, order, statistic, pooling, linear, activations, normalization, losses
layers      module, layers, statsconv, gradients, optimizers
nets        nets

`tuning` holds threads, buffers, blocks and GPU kernels. It changes no equation, so skip it at first.
"""
