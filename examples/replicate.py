"""A server sails boats round a lake, and each client process is sent only the boats near it.

The last client joins halfway. A client counts arrivals and departures through a subscription to its
own world, and knows nothing of what a delta holds.
"""

import argparse
import asyncio
import struct
import sys
from collections import Counter
from contextlib import closing, suppress

import numpy as np

from ecsreact import (
    ChangeKind,
    CodecRegistry,
    Component,
    DeltaStream,
    Replica,
    Time,
    World,
    arrays,
    col,
)

HOST = "127.0.0.1"
SHORE, SIGHT, DT = 1000.0, 100.0, 0.1
EARLY_POSTS, LATE_POST = (200.0, 500.0), 800.0
# A client sends its post. The server sends deltas, each after its length, and a length of 0 to end.
POST, LENGTH = struct.Struct("<d"), struct.Struct("<Q")


class Position(Component):
    x: float


class Speed(Component):
    x: float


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
        self.joined, self.finished = asyncio.Semaphore(0), asyncio.Event()

    async def attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            (post,) = POST.unpack(await reader.readexactly(POST.size))
            x = col(Position).x
            nearby = self.world.query().where((x > post - SIGHT) & (x < post + SIGHT))
            with DeltaStream(self.world, CODECS, query=nearby) as stream:
                forwarding = asyncio.create_task(forward(stream, writer))
                self.joined.release()
                await self.finished.wait()
                forwarding.cancel()  # What it has not sent is still in the stream.
                if last := stream.drain():
                    send(writer, last)
                send(writer, b"")

    async def play(self, steps: int) -> None:
        for _ in range(steps):
            self.world.step(DT)
            await asyncio.sleep(0.002)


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
            for posts, share in (EARLY_POSTS, steps // 2), ([LATE_POST], steps - steps // 2):
                clients += [group.create_task(run_client(port, post)) for post in posts]
                for _ in posts:
                    await server.joined.acquire()
                await server.play(share)
        finally:
            server.finished.set()
    return [client.result() for client in clients]


async def watch(port: int, post: float) -> str:
    """Be a client until the server is done, and return a report."""
    world, heard, first_tick = World(), Counter[ChangeKind](), None
    replica = Replica(world, CODECS)
    reader, writer = await asyncio.open_connection(HOST, port)
    with closing(writer), world.subscribe(Position) as positions:
        writer.write(POST.pack(post))
        while length := LENGTH.unpack(await reader.readexactly(LENGTH.size))[0]:
            replica.apply(await reader.readexactly(length))
            world.tick()
            heard.update(change.kind for change in positions.drain())
            first_tick = replica.tick if first_tick is None else first_tick
    distances = [abs(position.x - post) for _, position in world.query(Position)]
    return (
        f"post {post:g}, from tick {first_tick}: {heard[ChangeKind.COMPONENT_ADDED]} arrived, "
        f"{heard[ChangeKind.COMPONENT_REMOVED]} left, {len(world)} in sight, "
        f"{sum(distances):.3f} away in all"
    )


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
