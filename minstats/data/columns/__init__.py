"""What each column of a table means, and which channels it becomes."""
