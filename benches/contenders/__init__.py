"""The same work written for each library, and for the two hand-written trackers."""
