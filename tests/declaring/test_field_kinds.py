"""Python's table of field kinds says what the core does."""

import pytest

from ecsreact import Component, Entity, World, _core, i8, i16, i32, u8, u16, u32, u64
from ecsreact._schema.kinds import KINDS, MAX_ID
from ecsreact._schema.layout import layout_of


def holder_of(annotation):
    return type(Component)("Holder", (Component,), {"__annotations__": {"value": annotation}})


def test_python_and_the_core_have_the_same_kinds():
    assert {name: kind.dtype.name for name, kind in KINDS.items()} == dict(_core.FIELD_KINDS)


@pytest.mark.parametrize("annotation", [int, i8, i16, i32, u8, u16, u32, u64, bool])
def test_the_core_stores_just_the_integers_within_a_kinds_limits(annotation):
    holder = holder_of(annotation)
    least, greatest = layout_of(holder).fields[0].kind.limits
    world = World()
    ids = [world.spawn(holder(least)), world.spawn(holder(greatest))]
    assert world.get_batch(ids, holder).value.tolist() == [least, greatest]
    for outside in (least - 1, greatest + 1):
        with pytest.raises(OverflowError):
            holder(outside)


def test_the_core_has_the_same_greatest_id():
    holder = holder_of(Entity)
    assert holder(MAX_ID).value == MAX_ID
    with pytest.raises(OverflowError):
        holder(MAX_ID + 1)
