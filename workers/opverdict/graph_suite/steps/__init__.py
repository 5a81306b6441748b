"""The ways in which a graph grows from one of its tensors."""
