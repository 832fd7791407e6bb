"""The public benchmarks as they lie on disk: a file for each program that prepares them."""
