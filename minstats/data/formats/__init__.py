"""One reader a file format. Each turns a path into a Table, and raises ValueError with the cause."""
