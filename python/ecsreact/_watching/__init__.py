"""The ways in which a program hears what changed."""
