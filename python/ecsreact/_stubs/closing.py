"""`closing.pyi` holds only a base for type checkers, so there is nothing to compare."""
