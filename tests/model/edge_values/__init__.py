"""A seeded program that changes edges with values, in a world and in a dict.

graph     the relations, and the dict of edges that predicts them
program   the moves, each of which changes both sides by one write path
watchers  the mirrors that are kept from one sort of report alone
"""
