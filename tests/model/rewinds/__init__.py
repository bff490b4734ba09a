"""Checkpoints that name watchers, judged by two other worlds that make the same moves.

A watcher that is named must report what it does in a world that never went back, and made only the
moves that no restore has undone. One that is not named must report what it does in a world whose
checkpoints name nobody.

scene     a world with watchers of every sort, and the moves that change it or read them
program   random moves, checkpoints and restores, and the comparisons
"""
