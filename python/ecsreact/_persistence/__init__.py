"""Saving, journalling and replicating. `format`, `files` and `journal_file` need no classes."""
