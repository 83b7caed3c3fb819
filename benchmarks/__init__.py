"""Measurements of minstats. Run each from the top of the repository, as `python -m benchmarks.NAME`."""
