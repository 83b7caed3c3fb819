"""The paper's experiments, each from a named recipe."""
