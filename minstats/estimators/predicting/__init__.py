"""Running a model on new sets, explaining its answers, and noticing unfamiliar input."""
