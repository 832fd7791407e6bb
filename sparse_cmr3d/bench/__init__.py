"""Timing models, operators and growth with size. docs/benchmarks.md has the method."""
