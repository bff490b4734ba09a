"""A seeded program that edits the objects of deep types, beside plain twins of those objects.

The oracle is a deep copy of every twin at every tick. It is not taken from the world's own objects,
because reading one tells the world to compare it, which would hide an edit that it would miss.

values    the deep types, the parts of them that are edited, and how two values compare
watchers  what each sort of watcher must have heard by the end of a tick
program   the moves, each made on the world and on the twins
"""
