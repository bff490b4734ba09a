"""`ecsreact inspect`, driven by keys and judged by what is on the screen."""

import asyncio
import enum
import math
import re
import runpy
import sqlite3
import sys
import threading
from dataclasses import dataclass

import numpy as np
import pytest
from textual.app import App

from ecsreact import ChildOf, CodecRegistry, Component, Entity, Journal, Tag, World, arrays, f32
from ecsreact._inspector.cli import main


class Mood(enum.IntEnum):
    NONE = 0
    ANGRY = 1


class Health(Component):
    hp: int


class Mind(Component):
    mood: Mood = Mood.NONE
    foe: Entity | None = None
    fear: f32 = 0.0


class Name(Component):
    text: str


@dataclass
class Purse:
    coins: int


class Dead(Tag): ...


CODECS = CodecRegistry(Health, Mind, Name, Purse, Dead)


class User:
    def __init__(self, pilot):
        self.pilot, self.press = pilot, pilot.press

    def screen(self):
        # Textual's public screenshot is an SVG, which leaves out runs of spaces.
        return "\n".join(line.text for line in self.pilot.app.screen._compositor.render_strips())

    async def sees(self, *texts):
        for _ in range(500):
            screen = self.screen()
            if "loading" not in screen and all(text in screen for text in texts):
                return screen
            await asyncio.sleep(0.02)
        return pytest.fail(f"{texts} did not appear in:\n{screen}")

    async def filters(self, text):
        await self.press("/")
        self.pilot.app.focused.value = text
        await self.press("enter")


@pytest.fixture
def inspect(monkeypatch):
    """Runs the command, with Textual's pilot in the place of a terminal."""

    def run(script, *arguments):
        async def drive(app):
            async with app.run_test(size=(160, 44)) as pilot:
                await script(User(pilot))

        monkeypatch.setattr(App, "run", lambda app: asyncio.run(drive(app)))
        for stream in sys.stdin, sys.stdout:
            monkeypatch.setattr(stream, "isatty", lambda: True)
        monkeypatch.setattr(sys, "argv", ["ecsreact", "inspect", *map(str, arguments)])
        with pytest.raises(SystemExit, match=r"^0$"):
            runpy.run_module("ecsreact", run_name="__main__")

    return run


@pytest.fixture
def saved(tmp_path):
    world = World()
    boss = world.spawn(Health(90), Name("Big Boss"), Mind(fear=0.1), Purse(7))
    for hp in 10, 20:
        minion = world.spawn(Health(hp), Name("imp"), Mind(Mood.ANGRY, boss, math.nan))
        world.relate(minion, ChildOf, boss)
    world.spawn(Health(0), Dead)
    world.resources[Purse] = Purse(555)
    world.save(tmp_path / "world.ecs", CODECS)
    return tmp_path / "world.ecs"


@pytest.fixture
def journal(tmp_path):
    """Entity 1 loses a point in each tick up to 29. Entity 2 lives from tick 3 to tick 6."""
    world = World()
    with Journal(world, tmp_path / "run.db", CODECS, frame_every=8):
        hero = world.spawn(Health(100))
        world.tick()
        for tick in range(1, 30):
            world.get(hero, Health).hp -= 1
            if tick == 3:
                world.relate(pet := world.spawn(Name("rat")), ChildOf, hero)
            elif tick == 6:
                world.despawn(pet)
            world.tick()
    return tmp_path / "run.db"


def test_a_saved_world_shows_types_resources_components_and_edges(inspect, saved):
    async def script(user):
        screen = await user.sees("4 entities", "Entity 1", "'Big Boss'", "fear 0.1 ", "from 2, 3")
        assert re.search(r"│Health +4 ", screen)
        assert "{'coins': 555}" in screen
        assert "History" not in screen
        await user.press(".", "g", "f", "down")
        await user.sees("Entity 2", "mood ANGRY", "  to 1 ")

    inspect(script, saved)


def test_choosing_a_type_lists_its_entities_with_a_column_a_field(inspect, saved):
    async def script(user):
        await user.sees("4 of 4")
        await user.press("shift+tab", "shift+tab", "shift+tab", "down", "down", "down")
        assert re.search(r"id +mood +foe +fear", await user.sees("3 of 4", "nan"))

    inspect(script, saved)


def test_filters_select_by_type_id_field_and_edge(inspect, saved):
    cases = {
        "!Dead Health.hp < 50": [2, 3],
        "3": [3],
        "id>=3": [3, 4],
        "Mind.mood=NONE": [1],
        "Mind.foe!=none": [2, 3],
        "Mind.fear=0.1": [1],
        "Mind.fear=nan": [2, 3],
        "Name.text='Big Boss'": [1],
        "!Name.text~BOSS": [2, 3, 4],
        "Purse.coins>5": [1],
        "ChildOf=1": [2, 3],
        f"Health.hp>{10**30}": [],
        "": [1, 2, 3, 4],
    }

    async def script(user):
        for text, ids in cases.items():
            await user.filters(text)
            screen = await user.sees(f"{len(ids)} of 4")
            assert list(map(int, re.findall(r"││ (\d)  \w", screen))) == ids, text

    inspect(script, saved)


def test_a_bad_filter_says_what_is_wrong(inspect, saved):
    cases = {
        "[/b]": "there is no type [/b]",
        "Health.mp>1": "Health has no field mp; it has hp",
        "Health.hp>": "cannot read",
        "Health.hp=lots": "holds numbers",
        "Mind.mood=SAD": "one of NONE, ANGRY",
    }

    async def script(user):
        for text, said in cases.items():
            await user.filters(text)
            await user.sees(said, "0 of 4")

    inspect(script, saved)


def test_keys_and_clicks_step_and_jump_through_ticks(inspect, journal):
    async def script(user):
        await user.sees("tick 29", "following", "ticks 0 to 29")
        for keys, tick in (",", 28), ("<", 18), (".", 19), ("[", 0), (",", 0), (">", 10), ("]", 29):
            await user.press(keys)
            assert "following" not in await user.sees(f"tick {tick} ", f"hp {100 - tick} ")
        await user.press("g", "3", "enter")
        await user.sees("tick 3 ", "Changes: 4 in this tick", "█")
        await user.pilot.click("#changes", offset=(1, 1))
        await user.sees("tick 0 ")

    inspect(script, journal)


def test_a_history_has_old_and_new_values_and_outlives_its_entity(inspect, journal):
    async def script(user):
        screen = await user.sees("5 Health changed hp: 96 → 95", "3 ChildOf linked from 2")
        assert "0 Health added hp=100" in screen
        assert "→ 94" not in screen
        await user.press("down", ".")
        await user.sees("not alive", "6 despawned", "6 Name removed text='rat'", "3 spawned")

    inspect(script, journal, "--tick", 5)


def test_a_history_is_narrowed_to_one_type_and_widened_again(inspect, journal):
    async def script(user):
        screen = await user.sees("History of ChildOf: ticks 0 to 5", "3 ChildOf linked from 2")
        assert "0 spawned" in screen
        assert "Health changed" not in screen
        await user.press("t", *"Health", "enter")
        assert "linked" not in await user.sees("History of Health:", "5 Health changed hp: 96 → 95")
        await user.press("t", *"Helth", "enter")
        await user.sees("there is no type Helth", "History of Health:")
        await user.press("t", "enter")
        assert "Helth" not in await user.sees("History: ticks", "linked from 2", "Health changed")

    inspect(script, journal, "--tick", 5, "--history", "ChildOf")


def test_a_history_of_no_type_or_of_a_saved_world_is_refused(journal, saved, capsys):
    for path, words in (journal, "no type Helth; the types are"), (saved, "is for a journal"):
        assert main(["inspect", str(path), "--history", "Helth"]) == 1
        assert words in capsys.readouterr().err


def test_a_long_history_keeps_its_latest_entries(inspect, tmp_path):
    world = World()
    hero = world.spawn(Health(0))
    with Journal(world, tmp_path / "run.db", CODECS, frame_every=30):
        for hp in range(120):
            world.set(hero, Health(hp))
            world.tick()

    async def script(user):
        await user.sees("History: ticks 20 to 119", "119 Health changed hp: 118 → 119")
        await user.press("m")
        await user.sees("History: ticks 0 to 119")

    inspect(script, tmp_path / "run.db")


def test_a_history_invents_no_old_value_across_missing_ticks(inspect, tmp_path):
    world, path = World(), tmp_path / "run.db"
    hero = world.spawn(Health(0))
    for values in (1, 2), (7, 8):
        world.get(hero, Health).hp = 50
        world.tick()
        with Journal(world, path, CODECS):
            for hp in values:
                world.get(hero, Health).hp = hp
                world.tick()

    async def script(user):
        await user.sees("5 Health changed hp: 7 → 8", "4 Health set hp=7", "hp: 1 → 2")
        await user.press(",", ",")
        await user.sees("tick 2 ")

    inspect(script, path)


def test_more_reaches_further_back(inspect, tmp_path):
    world = World()
    with Journal(world, tmp_path / "run.db", CODECS):
        world.spawn(Health(1))
        for _ in range(1200):
            world.tick()

    async def script(user):
        await user.sees("no changes", "ticks before 200")
        await user.press("m")
        await user.sees("0 spawned")

    inspect(script, tmp_path / "run.db")


def test_following_shows_new_ticks_until_it_is_paused(inspect, tmp_path):
    world = World()
    hero = world.spawn(Health(0))

    def advance(ticks):
        for _ in range(ticks):
            world.get(hero, Health).hp += 1
            world.tick()

    async def script(user):
        await user.sees("tick 0 ")
        advance(2)
        await user.sees("tick 2 ", "hp: 2 → 3")
        await user.press("f")
        advance(20)
        await user.sees("tick 2 ", " to 22", "this tick was dropped")
        await user.press("m")
        await user.sees("the journal has no tick 2;")
        await user.press(".")
        await user.press("f")
        await user.sees("tick 22 ", "hp: 22 → 23")

    with Journal(world, tmp_path / "run.db", CODECS, frame_every=4, keep=4):
        advance(1)
        inspect(script, tmp_path / "run.db")


def test_a_journal_that_vanishes_is_reported_and_the_screen_stays(inspect, journal):
    async def script(user):
        await user.sees("hp: 72 → 71")
        journal.unlink()
        await user.sees("No such file", "hp 71")

    inspect(script, journal)


def test_the_screen_answers_while_a_tick_loads(inspect, journal, monkeypatch):
    disk, connect = threading.Event(), sqlite3.connect

    def slowly(*arguments, **options):
        disk.wait(30)
        return connect(*arguments, **options)

    async def script(user):
        await user.sees("tick 5 ", "Entity 1")
        monkeypatch.setattr(sqlite3, "connect", slowly)
        await user.press(">", "down")
        assert "loading" in user.screen()
        assert "Entity 2" in user.screen()
        disk.set()
        await user.sees("tick 15 ")

    inspect(script, journal, "--tick", 5)


def test_text_from_a_file_stays_text(inspect, tmp_path):
    world, codecs = World(), CodecRegistry()
    codecs.register(Name, name="[/b][red]")
    with Journal(world, tmp_path / "[red]x.db", codecs):
        world.spawn(Name("[@click=app.quit]\x1b]0;x\x07"))
        world.tick()

    async def script(user):
        screen = await user.sees("[red]x.db", "added")
        assert screen.count("[/b][red]") == 4
        assert screen.count(r"[@click=app.quit]\x1b]0;x\x07") >= 2
        assert "\x1b" not in screen

    inspect(script, tmp_path / "[red]x.db")


def test_a_million_entities_scroll_and_filter(inspect, tmp_path):
    world = World()
    world.spawn_batch(1_000_000, arrays(Health, hp=np.arange(1_000_000)))
    world.save(tmp_path / "large.ecs", CODECS)

    async def script(user):
        await user.sees("1,000,000 of 1,000,000")
        await user.press("end")
        await user.sees("Entity 1000000", "Health(hp=999999)")
        await user.filters("Health.hp<10")
        await user.sees("10 of 1,000,000", "Health(hp=0)")

    inspect(script, tmp_path / "large.ecs")


def test_an_empty_world_can_be_browsed(inspect, tmp_path):
    World().save(tmp_path / "empty.ecs", CODECS)

    async def script(user):
        await user.press("down", "end")
        await user.filters("Health.hp>1 ChildOf=1")
        await user.sees("0 of 0")

    inspect(script, tmp_path / "empty.ecs")
