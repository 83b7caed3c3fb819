"""The simple model that judges the pipelines and that the net must beat, and blending the two."""
