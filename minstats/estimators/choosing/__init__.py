"""Finding out what a label depends on, and the pipeline that follows from that. Start at `selection`."""
