"""Runs the same kernels compiled and plain, in twin worlds, and compares all that can be seen.

`interpreter` holds kernels that carry out a script from an array, so that a few compilations cover
any program. `scene` is one of the twins with its watchers, and `program` plays a seed in it.
"""
