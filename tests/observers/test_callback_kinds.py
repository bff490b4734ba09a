"""What is taken as a callback."""

import functools

import pytest

from components import Health
from ecsreact import OnAdd, QuerySystem, ReactiveEntitySet


def generator(*arguments):
    yield


async def async_generator(*arguments):
    yield


class Yielding:
    def __call__(self, *arguments):
        yield


class Awaiting:
    async def __call__(self, *arguments): ...


@pytest.mark.parametrize(
    "callback",
    [
        generator,
        async_generator,
        functools.partial(generator, 1),
        Yielding(),
        Yielding().__call__,
        functools.partial(Awaiting()),
    ],
)
def test_a_callback_whose_body_would_never_run_is_refused(world, refused, callback):
    class Working(QuerySystem):
        def define_query(self, world):
            return world.query()

        update = staticmethod(callback)

    for register in [
        lambda: world.observe(OnAdd, Health, callback),
        lambda: world.add_system(callback),
        lambda: world.add_system(lambda world, time: None, run_if=callback),
        lambda: world.add_system(Working()),
        lambda: world.index(Health, key=callback),
        lambda: ReactiveEntitySet(Health).watch(1, callback),
    ]:
        with refused(TypeError, "its body would never run"):
            register()
