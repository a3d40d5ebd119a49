"""The primitives: how each infers its result, folds, and calls its kernels."""
