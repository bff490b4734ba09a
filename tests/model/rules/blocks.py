"""Column blocks. One that is left open has every other rule run inside it, other blocks too."""

import contextlib

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from ..choices import row_choices
from ..schema import COMPONENTS, FIELDS, key, read_columns
from ..strategies import choices, fills, pick, queries, some, spread, spreads
from ..world import keys
from .base import Base

with_blocks = precondition(lambda self: self.blocks)
with_components = precondition(lambda self: self.owned(COMPONENTS))


class AbandonedError(Exception):
    """Ends a block the way that a failure in its body would."""


class Block:
    """A real open block, its starting values, and the model's working copy."""

    def __init__(self, world, model, spec, write, choice):
        self.model, self.writable = model, write or spec.select
        self.exits = contextlib.ExitStack()
        query = spec.build(world)
        ids, *columns = self.exits.enter_context(choice.build(query, model).columns(write=write))
        self.ids, self.columns = ids.tolist(), dict(zip(spec.select, columns, strict=True))
        assert sorted(query.entities().tolist()) == sorted(spec.matching(model))
        assert self.ids == choice.order(query, model)
        self.start = {cls: [model.entities[e][cls] for e in self.ids] for cls in spec.select}
        self.edits = {}

    def edit(self, data):
        cls = data.draw(st.sampled_from(self.writable))
        field = data.draw(st.sampled_from(FIELDS[cls]))
        fill, rows = data.draw(fills(field)), range(len(self.ids))
        if data.draw(st.booleans(), label="whole field"):
            setattr(self.columns[cls], field.name, fill.argument(len(rows)))
        else:
            rows = spread(rows, data.draw(spreads))
            array = getattr(self.columns[cls], field.name)
            array[rows] = field.to_array([fill.at(row) for row in rows])
        for row in rows:
            self.edits[cls, row, field] = field.stored(fill.at(row))

    def check(self):
        for cls, start in self.start.items():
            expected = [list(keys(value)) for value in start]
            for (edited, row, field), value in self.edits.items():
                if edited is cls:
                    expected[row][FIELDS[cls].index(field)] = key(value)
            assert read_columns(cls, self.columns[cls]) == list(map(tuple, expected))

    def finish(self):
        self.exits.close()
        for (cls, row, field), value in self.edits.items():
            start = self.start[cls][row][FIELDS[cls].index(field)]
            if key(value) != start.key and self.model.has(self.ids[row], cls):
                self.model.write(self.ids[row], cls, {field.name: value})

    def abandon(self):
        with pytest.raises(AbandonedError), self.exits:
            raise AbandonedError


class BlockRules(Base):
    def __init__(self):
        super().__init__()
        self.blocks = []

    @with_components
    @rule(data=st.data())
    def run_a_block(self, data):
        self._open(data).finish()

    @with_components
    @rule(data=st.data(), written=spreads, salt=choices, despawned=spreads)
    def change_the_world_in_a_block(self, data, written, salt, despawned):
        block = self._open(data)
        self.do_scribble(written, salt)
        for entity in spread(block.ids, despawned)[:2]:
            self.do_despawn(entity)
        block.edit(data)
        block.finish()

    @precondition(lambda self: len(self.blocks) < 2 and self.owned(COMPONENTS))
    @rule(data=st.data())
    def leave_a_block_open(self, data):
        self.blocks.append(self._open(data))

    @with_blocks
    @rule(choice=choices, data=st.data())
    def edit_a_block(self, choice, data):
        pick(self.blocks, choice).edit(data)

    # Not an invariant: a field is copied on first use, and that must also happen late or never.
    @with_blocks
    @rule(choice=choices)
    def read_a_block(self, choice):
        pick(self.blocks, choice).check()

    @with_blocks
    @rule(choice=choices, end=st.sampled_from([Block.finish, Block.finish, Block.abandon]))
    def end_a_block(self, choice, end):
        end(self.blocks.pop(choice % len(self.blocks)))

    def teardown(self):
        for block in self.blocks:
            block.abandon()
        super().teardown()

    def _open(self, data):
        entity, _ = pick(self.owned(COMPONENTS), data.draw(choices))
        present = [cls for cls in COMPONENTS if self.model.has(entity, cls)]
        spec = data.draw(queries(some(present, 1), optional=False))
        write = data.draw(st.none() | some(spec.select, 1))
        block = Block(self.world, self.model, spec, write, data.draw(row_choices))
        for _ in range(data.draw(st.sampled_from([1, 2, 0]), label="edits")):
            block.edit(data)
        return block
