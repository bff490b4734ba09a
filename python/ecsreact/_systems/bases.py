"""What a system is given, and the two classes to derive one from."""

import abc
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._core import Collected, Collector, Query
from .._errors import EcsTypeError, shown

if TYPE_CHECKING:
    from .._world import World


@dataclass(frozen=True, slots=True)
class Time:
    """The clock, as one run of a system sees it."""

    dt: float
    """The seconds to simulate: the step's, or the system's `interval`."""
    elapsed: float
    """The seconds simulated before this run."""
    step: int
    """How many steps the world has completed."""


class System(abc.ABC):
    """What `QuerySystem` and `ReactiveSystem` share."""

    world: "World"
    """The world that the system was added to."""
    query: "Query[*tuple[Any, ...]]"
    """What `define_query` returned."""

    @abc.abstractmethod
    def define_query(self, world: "World") -> "Query[*tuple[Any, ...]]":
        """Return the query to work on. Called once, by `add_system`."""

    def setup(self, world: "World") -> None:  # noqa: B027
        """Called by `add_system`, once `self.world` and `self.query` are set."""

    def teardown(self) -> None:  # noqa: B027
        """Called by `remove_system`."""

    def _ecs_start(self, world: "World") -> None:
        """Attach the system to a world, before `setup`."""
        self.world = world
        query: object = self.define_query(world)
        if not isinstance(query, Query):
            raise EcsTypeError(
                f"{type(self).__name__}.define_query() gave {shown(query)}; "
                "return a query, as in world.query(Position)"
            )
        self.query = query

    @abc.abstractmethod
    def _ecs_run(self, time: Time) -> None:
        """Do one run, for the schedule."""

    def _ecs_stop(self) -> None:  # noqa: B027
        """Undo `_ecs_start`, however far that got."""


class QuerySystem(System):
    """A system that works on a query at every step.

    Examples:
        >>> from ecsreact import Component, QuerySystem, World
        >>> class Age(Component):
        ...     seconds: float
        >>> class Ageing(QuerySystem):
        ...     def define_query(self, world):
        ...         return world.query(Age)
        ...
        ...     def update(self, time):
        ...         for entity, age in self.query:
        ...             age.seconds += time.dt
        >>> world = World()
        >>> tree = world.spawn(Age(0.0))
        >>> ageing = world.add_system(Ageing())
        >>> world.run(4, dt=0.5)
        >>> world.get(tree, Age).seconds
        2.0
    """

    @abc.abstractmethod
    def update(self, time: Time) -> None:
        """Do one step's work on `self.query`."""

    def _ecs_run(self, time: Time) -> None:
        self.update(time)


class ReactiveSystem(System):
    """A system that runs only when entities have entered its query, left it or changed.

    Examples:
        >>> from ecsreact import Component, ReactiveSystem, World
        >>> class Health(Component):
        ...     points: int
        >>> class Report(ReactiveSystem):
        ...     changed = Health
        ...
        ...     def define_query(self, world):
        ...         return world.query(Health)
        ...
        ...     def execute(self, found, time):
        ...         print(len(found.entered), "entered,", len(found.changed), "changed")
        >>> world = World()
        >>> report = world.add_system(Report())
        >>> hero = world.spawn(Health(10))
        >>> world.run(3, dt=0.1)
        1 entered, 0 changed
        >>> world.set(hero, Health(7))
        >>> world.step(0.1)
        0 entered, 1 changed
    """

    changed: type | Iterable[type] = ()
    """The types whose writes count as a change."""
    __collector: "Collector[*tuple[Any, ...]] | None" = None
    # The world that it was last added to. A subclass may set `world` itself, before it is added.
    _ecs_added_to: "World | None" = None

    @abc.abstractmethod
    def execute(self, found: "Collected[*tuple[Any, ...]]", time: Time) -> None:
        """Process what was found since the last run. If this raises, that is delivered again."""

    def _ecs_start(self, world: "World") -> None:
        super()._ecs_start(world)
        self.__collector = world.collector(self.query, changed=self.changed)
        self._ecs_added_to = world

    def _ecs_collector(self) -> "Collector[*tuple[Any, ...]] | None":
        """What holds the changes that wait for it, while it is a system of a world."""
        return self.__collector

    def _ecs_run(self, time: Time) -> None:
        collector = self.__collector
        if collector is None:
            return
        # The collector keeps what it lends, and takes it back if `execute` does not finish.
        try:
            if found := collector._lend():
                self.execute(found, time)
            collector._forget_loan()
        except BaseException:
            collector._recall_loan()
            raise

    def _ecs_stop(self) -> None:
        if self.__collector is not None:
            self.__collector.close()
            self.__collector = None
