"""Two state machines that run a real world beside a model made of plain dicts.

`WorldMachine` predicts: each rule acts on the world and on the model. `ReactionMachine` has
observers that change the world, so it reads its model back from the world after each step.

schema         the types in play, their fields, and how two values compare
world, edges   the model: entities as dicts, edges, and listeners that hear each change
readback       a model of what a real world holds, with the laws that its edges obey
queries        a description of a query that both builds the real one and judges the model
mirrors        copies of the world that are kept from subscriptions or observers alone
subscriptions  what each subscription must report
watchers       what each collector, history and index must hold
copies         what a loaded world, a journal's tick, a replica and a restored world must hold
replays        a seeded program, whose every report must come again from the same state
commands       what a command buffer must do
reactions      calls that callbacks make, and the observers that make them
strategies     Hypothesis strategies for arguments
rules/         one mixin of rules and invariants for each feature, and the two machines
deep/          a model of its own, for edits inside the objects of deep types
edge_values/   another, for values on edges
rewinds/       another, for checkpoints that name watchers

To cover a new feature, add a mixin to `rules`. One that only compares with `self.model`, as
`MirrorRules` does, serves both machines. One that needs each change adds a `Listener` to the model
of `WorldMachine`.
"""

import pytest

pytest.register_assert_rewrite(
    "model.copies",
    "model.deep",
    "model.edge_values",
    "model.mirrors",
    "model.reactions",
    "model.readback",
    "model.rewinds",
    "model.rules",
    "model.subscriptions",
    "model.watchers",
)
