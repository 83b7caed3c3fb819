"""minstats beside PyTorch and beside the floor: `python -m benchmarks.speed --help`."""
