"""From checked examples to a trained and validated model. Start at `fit_and_score` in `validation`, and then `fit`."""
