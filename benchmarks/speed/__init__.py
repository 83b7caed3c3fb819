"""The speed of minstats beside PyTorch, and its memory: `python -m benchmarks.speed --help`."""
