"""Deep learning on point sets, from scratch on NumPy."""
