"""Tensors whose truth is known."""

from dtc.simulate.paper import MODELS, Simulated, paper_model
from dtc.simulate.sparse import SparseCase

__all__ = ["MODELS", "Simulated", "SparseCase", "paper_model"]
