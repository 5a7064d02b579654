"""A fitted tensor: the reducer, intervals, saving and loading."""
