"""The parts of `_core.pyi`.

Only stubtest imports this package. It checks a name in the module whose stub defines it, so each
stub here has a `.py` beside it that holds the same names from the extension.
"""
