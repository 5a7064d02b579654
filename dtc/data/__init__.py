"""Any input, read as observed entries and kept in blocks. Knows nothing of models."""
