"""Keeping one world in step with another."""
