"""The estimators. They never see where blocks and factors live."""
