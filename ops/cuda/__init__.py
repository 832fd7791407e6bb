"""Triton versions of the operators, for CUDA tensors."""
