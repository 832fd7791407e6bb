"""Devices, processes, CUDA graphs, the allocator and safe writing."""
