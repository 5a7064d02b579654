"""The parts of cross-validation that read every block: folds, and the means to compare with."""
