"""Kernels that exist only to be timed, built on the compiler of the native engine."""
