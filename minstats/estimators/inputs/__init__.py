"""Checking what the user passes to an estimator, and keeping it as `Examples`."""
