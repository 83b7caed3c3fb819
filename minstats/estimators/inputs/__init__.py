"""From what the user passes to an estimator (`Given`) to checked `Examples`. Start at `checks`."""
