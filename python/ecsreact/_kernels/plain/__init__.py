"""Runs a kernel without Numba, on stand-ins that behave as the world does in a compiled one.

The tests hold compiled kernels to these, so they share nothing with the compiled loop.
"""
