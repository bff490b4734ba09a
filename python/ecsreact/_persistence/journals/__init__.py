"""Recording each tick of a world."""
