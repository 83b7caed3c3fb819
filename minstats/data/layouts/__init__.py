"""One loader for each way in which a data set lies on disk. Each turns a path into a Dataset."""
