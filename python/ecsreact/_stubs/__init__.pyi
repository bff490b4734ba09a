"""The parts of `_core.pyi`. Only type checkers read this package: it has no code to import."""
