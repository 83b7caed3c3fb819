"""All that differs between a label for each set, a number for each set, and a label for each point."""
