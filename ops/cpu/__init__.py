"""Numba versions of the operators, for CPU tensors."""
