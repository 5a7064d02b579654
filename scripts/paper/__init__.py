"""The experiments of Lee and Wang, "Beyond the Signs" (NeurIPS 2021). See docs/paper.md."""
