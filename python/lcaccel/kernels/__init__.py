"""The native kernels: one thin module for each."""
