"""Declaring types, and how their fields are stored."""
