"""examples/asteroids.py, played without a display."""

import importlib
from random import Random

import pygame
import pytest

from example_programs import EXAMPLES, run_example


@pytest.fixture
def asteroids(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    monkeypatch.syspath_prepend(EXAMPLES)
    pygame.init()
    yield importlib.import_module("asteroids")
    pygame.quit()


def pixels(surface):
    return pygame.image.tobytes(surface, "RGBA")


class Player:
    """Holds keys down and looks at the screen."""

    def __init__(self, asteroids):
        self.asteroids = asteroids
        self.screen = pygame.display.set_mode((asteroids.WIDTH, asteroids.HEIGHT))
        self.game = asteroids.Game(seed=3)
        self.world = self.game.world
        self.view = asteroids.View(self.world)
        self.hold(1)

    def hold(self, frames, **keys):
        for _ in range(frames):
            self.game.advance(self.asteroids.Controls(**keys))
            self.view.update()

    def place_rock(self, ahead, radius):
        ship = self.world.get(self.game.ship, self.asteroids.Pose)
        rock = self.asteroids.spawn_rock(self.world, ship.pos - (0, ahead), radius)
        self.world.set(rock, self.asteroids.Velocity())
        return rock

    def crash(self, times):
        for _ in range(times):
            self.place_rock(0, self.asteroids.SMALL)
            self.hold(1)

    def pick_up(self, *items):
        for item in items:
            at = self.world.get(self.game.ship, self.asteroids.Pose).pos
            self.asteroids.spawn_loot(self.world, at, item)
            self.hold(1)

    def items_shown(self):
        """The items whose colours are on the screen, under the health bar."""
        game, picture = self.asteroids, self.picture()
        side, items = 3 * game.ITEM_RADIUS + 4, []
        for slot in range(game.SLOTS + 1):
            left, top = game.HEALTH_BAR.left + slot * side, game.HEALTH_BAR.bottom + 8
            area = picture.subsurface((left, top, side, side))
            for item, colour in zip(game.Item, (game.GREEN, game.AMBER), strict=True):
                if pygame.mask.from_threshold(area, colour, (24, 24, 24)).count():
                    items.append(item)
        return items

    def picture(self):
        self.view.draw(self.screen)
        return self.screen.copy()

    def health_shown(self):
        """The percentage of the bar that is filled on the screen."""
        picture, bar = self.picture(), self.asteroids.HEALTH_BAR
        fills = pygame.Color(self.asteroids.GREEN), pygame.Color(self.asteroids.RED)
        filled = sum(picture.get_at((x, bar.centery)) in fills for x in range(bar.left, bar.right))
        return round(100 * filled / bar.width)

    def shows_score(self, points):
        text = self.view.large.render(f"{points:,}", True, self.asteroids.INK)
        return pixels(self.view.score) == pixels(text)

    def sprites(self):
        return {entity: sprite.rect.center for entity, sprite in self.view.sprites.items()}

    def bodies(self):
        poses = self.world.query(self.asteroids.Pose)
        return {entity: (round(pose.pos.x), round(pose.pos.y)) for entity, pose in poses}


@pytest.fixture
def player(asteroids):
    return Player(asteroids)


def test_shooting_a_rock_scores_and_splits_it(asteroids, player):
    rocks = player.world.query().having(asteroids.Rock)
    rock = player.place_rock(120, asteroids.LARGE)
    before = len(rocks)
    assert player.shows_score(0)
    player.hold(1, fire=True)
    player.hold(15)
    assert player.shows_score(asteroids.POINTS[asteroids.LARGE])
    assert rock not in player.sprites()
    assert len(rocks) == before + 1


def test_a_bullet_breaks_one_of_two_rocks_that_it_touches(asteroids, player):
    rocks = [player.place_rock(120, asteroids.SMALL) for _ in range(2)]
    player.hold(1, fire=True)
    player.hold(15)
    assert sum(rock in player.world for rock in rocks) == 1


def test_a_rock_hits_the_ship_by_its_own_size(asteroids, player):
    player.place_rock(40, asteroids.SMALL)
    player.hold(1)
    assert player.health_shown() == 100
    player.place_rock(40, asteroids.LARGE)
    player.hold(1)
    assert player.health_shown() == 100 - asteroids.DAMAGE


def test_damage_shows_in_the_health_bar(asteroids, player):
    assert player.health_shown() == 100
    for crashes in range(1, 6):
        player.crash(1)
        assert player.health_shown() == 100 - crashes * asteroids.DAMAGE


def test_sprites_follow_the_world_forwards_and_backwards(player):
    dice, seen = Random(0), set()
    for _ in range(40):
        keys = {"turn": dice.randint(-1, 1), "thrust": dice.random() < 0.5, "fire": True}
        rewind = dice.random() < 0.3
        for _ in range(12):
            player.hold(1, rewind=rewind, **keys)
            assert player.sprites() == player.bodies()
            seen |= player.sprites().keys()
    assert seen > player.sprites().keys()


def test_what_did_not_change_is_not_redrawn(player):
    view, ship = player.view, player.game.ship
    score, banner, icons, sprite = view.score, view.banner, view.icons, view.sprites[ship]
    player.hold(5)
    assert view.icons is icons
    assert view.score is score
    assert view.banner is banner
    assert view.sprites[ship] is sprite


def test_rewinding_restores_the_sprites_the_score_and_the_health_bar(asteroids, player):
    player.place_rock(120, asteroids.SMALL)
    player.hold(1)
    before = player.sprites()
    player.hold(20, fire=True)
    player.crash(2)
    assert player.shows_score(asteroids.POINTS[asteroids.SMALL])
    assert player.health_shown() < 100
    assert player.sprites() != before

    player.hold(22, rewind=True)
    assert player.shows_score(0)
    assert player.health_shown() == 100
    assert player.sprites() == before


def test_shooting_one_of_the_smallest_rocks_leaves_an_item(asteroids, player):
    player.place_rock(120, asteroids.SMALL)
    player.hold(1, fire=True)
    player.hold(15)
    _, loot = player.world.query(asteroids.Loot).single()
    item = loot.item
    player.hold(90, thrust=True)
    assert player.items_shown() == [item]


def test_a_shield_takes_one_crash(asteroids, player):
    player.pick_up(asteroids.Item.SHIELD)
    player.crash(1)
    assert player.health_shown() == 100
    player.crash(1)
    assert player.health_shown() == 100 - asteroids.DAMAGE


def test_chargers_speed_up_the_gun(asteroids, player):
    bullets = player.world.query().having(asteroids.Bullet)
    player.hold(30, fire=True)
    without = len(bullets)
    player.hold(30, rewind=True)
    player.pick_up(*[asteroids.Item.CHARGER] * 4)
    player.hold(30, fire=True)
    assert len(bullets) > without


def test_a_full_inventory_leaves_an_item_where_it_is(asteroids, player):
    player.pick_up(*[asteroids.Item.SHIELD] * (asteroids.SLOTS + 1))
    assert len(player.items_shown()) == asteroids.SLOTS
    assert len(player.world.query(asteroids.Loot)) == 1


def test_rewinding_undoes_each_edit_of_the_inventory(asteroids, player):
    shield, charger = asteroids.Item
    player.pick_up(shield, charger)
    player.crash(1)
    for items in [charger], [shield, charger], [shield], []:
        assert player.world.get(player.game.ship, asteroids.Inventory).items == items
        assert player.items_shown() == items
        player.hold(1, rewind=True)


def test_the_same_keys_after_a_rewind_give_the_same_game(player):
    player.hold(120, fire=True, thrust=True, turn=1)
    first = player.sprites()
    player.hold(120, rewind=True)
    player.hold(120, fire=True, thrust=True, turn=1)
    assert player.sprites() == first


def test_rewinding_stops_at_the_start(asteroids, player):
    player.hold(10, thrust=True)
    player.hold(30, rewind=True)
    assert player.sprites() == {player.game.ship: (asteroids.WIDTH // 2, asteroids.HEIGHT // 2)}


def test_a_wreck_can_be_rewound_however_long_the_player_waits(asteroids, player):
    player.crash(5)
    player.hold(asteroids.REWIND_FRAMES + 1)
    assert player.game.ship not in player.sprites()
    assert player.view.banner.get_width() > 0
    player.hold(1, rewind=True)
    assert player.game.ship in player.sprites()
    assert player.health_shown() == asteroids.DAMAGE
    assert player.view.banner.get_width() == 0


def test_a_new_game_has_full_health_and_no_score(asteroids, player):
    player.place_rock(120, asteroids.SMALL)
    player.hold(20, fire=True)
    player.crash(5)
    player.game.restart()
    player.hold(1)
    assert player.shows_score(0)
    assert player.health_shown() == 100
    assert player.sprites() == player.bodies()


def test_a_larger_wave_follows_the_last_rock(asteroids, player):
    rocks = player.world.query().having(asteroids.Rock)
    first = rocks.entities()
    player.world.despawn_batch(first)
    player.hold(1)
    assert len(rocks) > len(first) > 0


@pytest.mark.usefixtures("asteroids")
def test_the_program_runs_and_quits():
    result = run_example("asteroids.py", "--frames", "10", "--seed", "1")
    assert result.returncode == 0, result.stderr
