"""A server sails boats round a lake, and each client process is sent only the boats near it.

The server drops the first client after a quarter of the run. It gets back in halfway, when the last
client joins. A client counts arrivals and departures through a subscription to its own world, and
knows nothing of what a delta holds. Its own notes on the boats outlast the reconnection.
"""

import argparse
import asyncio
import struct
import sys
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import closing, suppress

import numpy as np

from ecsreact import (
    ChangeKind,
    CodecRegistry,
    Component,
    DeltaStream,
    Replica,
    Tag,
    Time,
    World,
    arrays,
    col,
)

HOST = "127.0.0.1"
SHORE, SIGHT, DT = 1000.0, 100.0, 0.1
EARLY_POSTS, LATE_POST = (200.0, 500.0), 800.0
MOST_DROPS = 3
# A client sends its post. The server sends deltas, each after its length, and a length of 0 to end.
POST, LENGTH = struct.Struct("<d"), struct.Struct("<Q")


class Position(Component):
    x: float


class Speed(Component):
    x: float


class Familiar(Tag):
    """A client's own note on a boat that was in sight when the connection was lost."""


CODECS = CodecRegistry(Position)  # Speed has no codec, so it stays on the server.


def sail(world: World, time: Time) -> None:
    with world.query(Position, Speed).columns() as (_, position, speed):
        position.x = (position.x + speed.x * time.dt) % SHORE


def lake(boats: int) -> World:
    world, chance = World(), np.random.default_rng(0)
    places, speeds = chance.uniform(0, SHORE, boats), chance.uniform(-20, 20, boats)
    world.spawn_batch(boats, arrays(Position, x=places), arrays(Speed, x=speeds))
    world.add_system(sail)
    return world


def send(writer: asyncio.StreamWriter, delta: bytes) -> None:
    writer.write(LENGTH.pack(len(delta)) + delta)


async def forward(stream: DeltaStream, writer: asyncio.StreamWriter) -> None:
    with suppress(ConnectionError):
        async for delta in stream:
            send(writer, delta)
            # While a slow client holds this up, its stream merges ticks into one delta.
            await writer.drain()


class Server:
    def __init__(self, world: World) -> None:
        self.world = world
        self.hang_ups: dict[float, asyncio.Event] = {}
        self.joined, self.admitting = asyncio.Semaphore(0), asyncio.Event()
        self.is_finished = False

    async def attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Give a connection a new stream, whether its client is new or has come back."""
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            (post,) = POST.unpack(await reader.readexactly(POST.size))
            await self.admitting.wait()
            x = col(Position).x
            nearby = self.world.query().where((x > post - SIGHT) & (x < post + SIGHT))
            with DeltaStream(self.world, CODECS, query=nearby) as stream:
                forwarding = asyncio.create_task(forward(stream, writer))
                self.hang_ups[post] = hang_up = asyncio.Event()
                self.joined.release()
                if not self.is_finished:
                    await hang_up.wait()
                forwarding.cancel()  # What it has not sent is still in the stream.
                if self.is_finished:
                    if last := stream.drain():
                        send(writer, last)
                    send(writer, b"")

    async def admit(self, count: int) -> None:
        self.admitting.set()
        for _ in range(count):
            await self.joined.acquire()
        self.admitting.clear()

    async def play(self, steps: int) -> None:
        for _ in range(steps):
            self.world.step(DT)
            await asyncio.sleep(0.002)

    def drop(self, post: float) -> None:
        """Hang up with no farewell, as a failing network would."""
        self.hang_ups[post].set()

    def finish(self) -> None:
        self.is_finished = True
        for event in self.admitting, *self.hang_ups.values():
            event.set()


async def run_client(port: int, post: float) -> str:
    command = sys.executable, __file__, "--connect", str(port), "--post", str(post)
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    report, _ = await process.communicate()
    if process.returncode:
        raise RuntimeError(f"the client at {post:g} failed with status {process.returncode}")
    return report.decode().strip()


async def serve(boats: int, steps: int) -> list[str]:
    """Run the lake and its clients, and return each client's report."""
    server, clients = Server(lake(boats)), []
    listener = await asyncio.start_server(server.attend, HOST, 0)
    port = listener.sockets[0].getsockname()[1]
    async with listener, asyncio.TaskGroup() as group:
        try:
            clients += [group.create_task(run_client(port, post)) for post in EARLY_POSTS]
            await server.admit(len(EARLY_POSTS))
            await server.play(steps // 4)
            server.drop(EARLY_POSTS[0])
            await server.play(steps // 2 - steps // 4)
            clients.append(group.create_task(run_client(port, LATE_POST)))
            await server.admit(2)  # The late client, and the one that was dropped.
            await server.play(steps - steps // 2)
        finally:
            server.finish()
    return [client.result() for client in clients]


async def receive(port: int, post: float) -> AsyncIterator[bytes]:
    """The deltas of one connection. It raises if that ends with no farewell."""
    reader, writer = await asyncio.open_connection(HOST, port)
    with closing(writer):
        writer.write(POST.pack(post))
        while length := LENGTH.unpack(await reader.readexactly(LENGTH.size))[0]:
            yield await reader.readexactly(length)


async def watch(port: int, post: float) -> str:
    """Be a client until the server is done, and return a report."""
    world, heard, first_tick = World(), Counter[ChangeKind](), None
    replica, positions, drops = Replica(world, CODECS), world.subscribe(Position), 0
    while True:
        try:
            async for delta in receive(port, post):
                replica.apply(delta)
                world.tick()
                heard.update(change.kind for change in positions.drain())
                first_tick = replica.tick if first_tick is None else first_tick
            break
        except (asyncio.IncompleteReadError, ConnectionResetError):
            if (drops := drops + 1) > MOST_DROPS:
                raise
            world.set_batch(world.query(Position).entities(), Familiar)
            replica.reconnect()
    distances = [abs(position.x - post) for _, position in world.query(Position)]
    report = (
        f"post {post:g}, from tick {first_tick}: {heard[ChangeKind.COMPONENT_ADDED]} arrived, "
        f"{heard[ChangeKind.COMPONENT_REMOVED]} left, {len(world)} in sight, "
        f"{sum(distances):.3f} away in all"
    )
    familiar = len(world.query().having(Familiar))
    return f"{report}; reconnected, and still knows {familiar}" if drops else report


def main() -> None:
    parser = argparse.ArgumentParser(description="Replicate a lake to three client processes.")
    parser.add_argument("--boats", type=int, default=1000, help="default: %(default)s")
    parser.add_argument("--steps", type=int, default=200, help="default: %(default)s")
    parser.add_argument("--connect", type=int, metavar="PORT", help="be a client of this port")
    parser.add_argument("--post", type=float, default=SHORE / 2, help="where that client stands")
    options = parser.parse_args()
    for name in "boats", "steps":
        if getattr(options, name) < 0:
            parser.error(f"--{name} must be 0 or more")
    if options.connect is None:
        print(*asyncio.run(serve(options.boats, options.steps)), sep="\n")
    else:
        print(asyncio.run(watch(options.connect, options.post)))


if __name__ == "__main__":
    main()
