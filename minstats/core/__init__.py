"""The textbook. Each op is its definition, with its hand-derived gradient directly below.

To go from the paper's equation 2 to a trained net, read in this order:

    moments, order           the statistics of one set, and their gradients
    op, tape                 how a definition is paired with its gradient, and the chain rule
    layout, sets, pooling    a batch of sets, and its statistics
    linear, activations      the usual ops, with `normalization` and `losses`
    module, layers           functions with parameters
    statsconv, nets          equations 4 to 8, and nets made of them
    gradients, optimizers    `value_and_grad`, and the step downhill

`@replaceable` marks a function for which `minstats.fast` has a quicker equivalent. It changes no result.
"""
