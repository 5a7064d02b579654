"""Completed data and predictions, as files or as the kind of object that came in."""
