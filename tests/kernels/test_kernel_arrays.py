"""The arguments of `run`: each gets code for its own type, and a view of an array stays valid."""

import weakref

import numba
import numpy as np
import pytest

from ecsreact import Component, EcsError, World, kernel


class Cell(Component):
    value: float = 0.0


def test_each_kind_of_array_and_integer_is_read_as_what_it_is(world):
    @kernel
    def read(cell: Cell, pair: tuple) -> None:
        array, offset = pair
        cell.value = array[1, 0] + offset

    entity = world.spawn(Cell())
    grid = np.arange(12.0).reshape(3, 4)
    for array in (grid, grid.T, grid[::2, 1:], grid.astype(np.int8), grid.copy()):
        world.query(Cell).run(read, (array, 1))
        assert world.get(entity, Cell).value == array[1, 0] + 1
    world.query(Cell).run(read, (grid, 2**63))
    assert world.get(entity, Cell).value == 2.0**63


def test_a_call_that_is_like_an_earlier_one_is_still_checked(world):
    @kernel
    def fill(cell: Cell, world: World, values: np.ndarray) -> None:
        cell.value = values[0]

    values = np.ones(1)
    world.spawn(Cell())
    world.query(Cell).run(fill, world, values)
    for query, arguments, message in [
        (world.query(), (world, values), "does not select"),
        (world.query().optional(Cell), (world, values), "is optional"),
        (world.query(Cell), (World(), values), "another world"),
        (world.query(Cell), (world, values.astype(object)), "argument number 2|cannot be compiled"),
        (world.query(Cell), (world, values.astype(values.dtype.newbyteorder())), "number 2"),
    ]:
        with pytest.raises(EcsError, match=message):
            query.run(fill, *arguments)


def stores_it(cell: Cell, array: np.ndarray, kept: list) -> None:
    kept.append(array[1:])


def raises_it(cell: Cell, array: np.ndarray, kept: None) -> None:
    raise ValueError(array[1:])


@pytest.mark.parametrize("function", [stores_it, raises_it])
def test_a_view_that_outlasts_the_run_keeps_its_array_alive(world, function):
    world.spawn(Cell())
    array = np.arange(3.0)
    reference = weakref.ref(array)
    kept = numba.typed.List([np.zeros(0)]) if function is stores_it else None
    try:
        world.query(Cell).run(kernel(function), array, kept)
    except ValueError as error:
        kept = error.args
    del array
    assert reference() is not None
    assert kept[-1].tolist() == [1, 2]
