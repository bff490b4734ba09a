"""examples/asteroids.py, played without a display."""

import importlib
import sys
from argparse import Namespace

import pygame
import pytest

from ecsreact import CodecRegistry, Vec2, World
from example_programs import EXAMPLES

CONTENT = EXAMPLES / "asteroids.toml"
ROCK = """
[rock]
Enemy = { count = 0, reward = 100 }
Look = { shape = "ROCK", colour = [90, 90, 90], radius = 30 }
Health = { points = 3 }
Steering = { speed = 0, agility = 0 }
Rock = true
"""
# Each is held for a sixth of a second, which is a whole number of frames at each rate.
FLIGHT = [{"fire": True, "turn": 1}, {"fire": True, "thrust": True}, {"fire": True, "turn": -1}]


@pytest.fixture(scope="module")
def asteroids():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SDL_VIDEODRIVER", "dummy")
        patch.syspath_prepend(EXAMPLES)
        yield importlib.import_module("asteroids")


@pytest.fixture
def screen(asteroids):
    pygame.display.init()
    pygame.font.init()
    yield pygame.display.set_mode(asteroids.SCREEN)
    asteroids.font.cache_clear()
    pygame.quit()


class Player:
    """Presses keys, and looks at the world and the screen."""

    def __init__(self, asteroids, folder, content=CONTENT, rate=60):
        self.asteroids, self.rate = asteroids, rate
        self.options = Namespace(content=content, seed=3, save=folder / "game.ecs")
        self.game = asteroids.start(content, seed=3)

    @property
    def world(self):
        return self.game.world

    def press(self, key):
        self.game, notice = self.asteroids.press(key, self.game, self.options)
        return notice

    def hold(self, steps, **keys):
        """Hold keys for the time of this many steps of the rules."""
        self.game.controls = self.asteroids.Controls(**keys)
        frames, rest = divmod(steps * self.rate, 60)
        assert rest == 0
        self.world.run(frames, 1 / self.rate)

    def fly(self):
        for keys in FLIGHT:
            self.hold(10, **keys)

    def ship(self, name):
        return self.world.get(self.game.ship, getattr(self.asteroids, name))

    def place_rock(self, ahead):
        game = self.asteroids
        [prefab] = [each for each in self.world if self.world.has(each, game.ecs.Abstract)]
        body = game.Body(self.ship("Body").pos + Vec2(ahead, 0))
        return self.world.clone(prefab, body, game.Kind(prefab))

    def state(self):
        """Every value of every entity, and the generator's."""
        types = [codec.type for codec in self.asteroids.CODECS]
        components = [each for each in types if issubclass(each, self.asteroids.Component)]
        tables = [self.world.query(each).to_dict() for each in components]
        values = [column.tolist() for table in tables for column in table.values()]
        return values, list(self.world), self.game.dice.bit_generator.state

    def picture(self, screen):
        self.asteroids.draw(screen, self.game, "")
        return pygame.image.tobytes(screen, "RGB")


@pytest.fixture
def alone(asteroids, tmp_path):
    """A player with no enemies but the rocks that a test places."""
    content = tmp_path / "rock.toml"
    content.write_text(ROCK)
    return Player(asteroids, tmp_path, content)


@pytest.fixture(scope="module")
def two_flights(asteroids, tmp_path_factory):
    """The state after a plain game, with no pause, load or rewind."""
    player = Player(asteroids, tmp_path_factory.mktemp("plain"))
    player.fly()
    player.fly()
    assert player.ship("Player").score > 0
    assert len(player.game.swarm) + len(player.game.rocks) > 2990
    return player.state()


@pytest.mark.parametrize("rate", [30, 144])
def test_the_game_is_the_same_at_any_rate_through_a_pause_a_load_and_a_rewind(
    asteroids, tmp_path, two_flights, rate
):
    player = Player(asteroids, tmp_path, rate=rate)
    player.fly()
    halfway = player.state()

    player.press(pygame.K_p)
    player.hold(10, fire=True)
    assert player.state() == halfway
    player.press(pygame.K_p)

    assert player.press(pygame.K_s).startswith("Saved")
    player.fly()
    assert player.state() == two_flights != halfway
    assert player.press(pygame.K_l).startswith("Loaded")
    assert player.state() == halfway

    player.fly()
    assert player.state() == two_flights
    player.hold(10, rewind=True)
    assert len(player.game.past) == pytest.approx(20, abs=1)
    player.hold(30, rewind=True)
    assert player.state() == halfway
    player.fly()
    assert player.state() == two_flights


def test_enemies_keep_clear_of_each_other(asteroids, tmp_path):
    player = Player(asteroids, tmp_path)
    player.hold(60)
    # If they ignored each other, the number of pairs would follow the area.
    by_chance = len(player.game.swarm.pairs(18)) / 6**2
    assert len(player.game.swarm.pairs(3)) < by_chance / 2


def test_the_dead_are_replaced_from_beyond_the_edges(asteroids, tmp_path):
    player = Player(asteroids, tmp_path)
    enemies = player.world.query(asteroids.Body).having(asteroids.Enemy)
    player.world.despawn_batch(enemies.entities())
    player.hold(1)
    assert len(enemies) == 3000
    assert all(0 in body.pos for _, body in enemies)


def test_a_broken_rock_scores_and_leaves_a_charger_which_widens_the_gun_for_a_while(alone):
    game = alone.asteroids
    bullets = alone.world.query(game.Health).having(game.Lifetime)
    rock = alone.place_rock(120)
    alone.hold(1, fire=True)
    assert len(bullets) == 1
    alone.hold(20)
    assert (rock in alone.world, alone.ship("Player").score) == (False, 100)
    assert (len(bullets), len(alone.game.loot)) == (0, 1)

    alone.ship("Health").points = 50
    alone.hold(50, thrust=True)
    alone.hold(1, fire=True)
    assert (len(bullets), alone.ship("Health").points) == (3, 70)
    alone.hold(600)
    assert len(alone.world) == 2  # The ship and the prefab: each spark and effect has expired.
    alone.hold(1, fire=True)
    assert len(bullets) == 1


def test_a_rock_hurts_the_ship_by_its_own_size(alone):
    alone.place_rock(44)
    alone.hold(5)
    assert alone.ship("Health").points == 100
    alone.place_rock(-42)
    alone.hold(5)
    assert alone.ship("Health").points == 97


def test_a_wound_that_a_rewind_heals_gives_no_sparks(alone):
    alone.hold(1)
    alone.ship("Health").points -= 1
    alone.hold(1)
    assert len(alone.world) > 2
    alone.hold(2, rewind=True)
    alone.hold(1)
    assert (len(alone.world), alone.ship("Health").points) == (2, 100)


def test_a_wreck_can_be_rewound_however_long_the_player_waits(alone):
    alone.ship("Health").points = 1
    alone.place_rock(0)
    alone.hold(alone.asteroids.REWIND_STEPS + 10)
    assert not alone.game.is_alive()
    alone.press(pygame.K_s)
    alone.hold(1, rewind=True)
    assert alone.game.is_alive()
    alone.press(pygame.K_l)
    assert not alone.game.is_alive()
    alone.press(pygame.K_RETURN)
    assert alone.ship("Health").points == 100


def test_the_picture_moves_between_two_steps_and_stands_still_in_a_pause(alone, screen):
    alone.ship("Body").vel = Vec2(600, 0)
    alone.hold(1)
    state, pictures = alone.state(), set()
    for _ in range(3):
        alone.world.step(1 / 240)
        pictures.add(alone.picture(screen))
    assert (len(pictures), alone.state()) == (3, state)

    alone.press(pygame.K_p)
    paused = alone.picture(screen)
    alone.world.step(1 / 100)
    assert alone.picture(screen) == paused


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[rock]", "[rock", "line 2"),
        ("[rock]", "title = 3\n[rock]", "[title]"),
        ("Health", "Helth", "[rock] Helth: no type is registered as 'Helth'"),
        ("Health = { points = 3 }", "", "[rock] has no Health"),
        ("points = 3", 'points = "3"', "[rock] Health.points"),
        ("points = 3", "points = 0", "[rock] Health.points is 0"),
        ('"ROCK"', '"STONE"', "[rock] Look.shape"),
        ("[90, 90, 90]", "[90, 90]", "[rock] Look.colour"),
        ("[90, 90, 90]", "[90, 900, 90]", "green is 900"),
        ("radius = 30", "radius = 300", "radius is 300"),
        ("speed = 0", "speed = inf", "speed is inf"),
        ("count = 0", "count = -1", "count is -1"),
    ],
)
def test_a_bad_content_file_gives_one_line_and_the_game_goes_on(alone, old, new, message):
    game = alone.game
    alone.options.content.write_text(ROCK.replace(old, new))
    [line] = alone.press(pygame.K_RETURN).splitlines()
    assert message in line
    assert "rock.toml" in line
    assert alone.game is game


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.unlink(),
        lambda file: file.write_text("hello"),
        lambda file: file.write_bytes(file.read_bytes()[:-20]),
        lambda file: World().save(file, CodecRegistry()),
    ],
    ids=["missing", "no save", "cut", "of another program"],
)
def test_a_bad_save_gives_one_line_and_the_game_goes_on(alone, spoil):
    game = alone.game
    alone.press(pygame.K_s)
    spoil(alone.options.save)
    [line] = alone.press(pygame.K_l).splitlines()
    assert line.startswith(f"Cannot use {alone.options.save}")
    assert alone.game is game


def test_a_save_that_cannot_be_written_gives_one_line(alone, tmp_path):
    alone.options.save = tmp_path / "nowhere" / "game.ecs"
    [line] = alone.press(pygame.K_s).splitlines()
    assert "nowhere" in line


def test_the_program_runs_and_quits(asteroids, screen, monkeypatch):
    flips = []
    monkeypatch.setattr(pygame.display, "flip", lambda: flips.append(None))
    monkeypatch.setattr(sys, "argv", ["asteroids.py", "--frames", "10", "--seed", "-1"])
    asteroids.main()
    assert len(flips) == 10


def test_the_program_refuses_a_missing_content_file(asteroids, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["asteroids.py", "--content", str(tmp_path / "none.toml")])
    with pytest.raises(SystemExit, match=r"^Cannot use .*none\.toml.*$"):
        asteroids.main()
