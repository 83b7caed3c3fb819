"""Training a net: batches of clouds, the loop, and the net's weights on disk."""
