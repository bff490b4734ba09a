"""Turning a world's values into records, and back."""
