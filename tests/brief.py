"""Makes the paper estimator treat a small tensor as a large one: one start, and few passes."""

from dtc.solver import budget, paper


def few_rounds(set_attribute):
    set_attribute(paper, "_WORK", 1)
    set_attribute(paper, "_MOST_PASSES", 14)
    set_attribute(budget, "_START_WORK", 1)
