"""One loader for each layout of a data set on disk. Each turns a path into a Dataset."""
