"""The vector code generator: instructions that kernels use, written as LLVM IR for this CPU."""
