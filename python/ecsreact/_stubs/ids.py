"""`ids.pyi` holds only type aliases, so there is nothing to compare."""
