"""Saving, journalling and replicating."""
