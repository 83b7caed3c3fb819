"""minstats with no option set, on shapes and on data from other fields."""
