"""From checked examples to a trained and validated model. Start at `fit`."""
