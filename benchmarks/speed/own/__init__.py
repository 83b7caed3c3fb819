"""Nets as users write them: `nets` has them in minstats, `twins` in PyTorch, and `pairs` sets them side by side."""
