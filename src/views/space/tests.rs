//! A grid, a lattice and a roster against a list of positions that is searched from end to end.

use super::{Filing, Found, Grid, Member, Metric, Point, Radius};
use crate::storage::Entity;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::BTreeMap;

/// Whole numbers, which give ties and fall on the edges of cells, and lengths of every size.
fn length() -> impl Strategy<Value = f64> {
    prop_oneof![
        6 => (0..12).prop_map(f64::from),
        4 => 0.0..12.0,
        1 => (1..4).prop_map(|count| f64::from(count) * 1e15),
        1 => (-307..308).prop_map(|exponent| 10f64.powi(exponent)),
    ]
}

fn point() -> impl Strategy<Value = Point> {
    prop::array::uniform3(prop_oneof![3 => length(), 1 => length().prop_map(|length| -length)])
}

fn positive() -> impl Strategy<Value = f64> {
    length().prop_map(|length| if length == 0.0 { 0.5 } else { length })
}

/// Ids of several generations. A few have too many digits to be packed for sorting.
fn entity(slot: u32) -> Entity {
    if slot < 4 { Entity::new(slot + 4000, 2_000_000) } else { Entity::new(slot, slot % 3) }
}

fn check_lookups(filing: &Filing, model: &BTreeMap<Entity, Point>, centre: &Point, reach: f64) {
    let metric = filing.metric();
    let reduced = metric.reduce(centre).unwrap();
    let distance = |entity: &Entity| metric.distance(&reduced, &model[entity]);
    let mut all: Vec<Entity> = model.keys().copied().collect();
    let mut found = Found::default();

    filing.near(centre, &Radius::new(reach), Entity::NONE, &mut found).unwrap();
    let is_near = |entity: &Entity| distance(entity) <= reach;
    assert_eq!(found.ids(), all.iter().copied().filter(is_near).collect::<Vec<_>>());

    let (low, high) = (centre.map(|at| at - reach), centre.map(|at| at + reach));
    filing.within(&low, &high, &mut found).unwrap();
    let intervals = metric.intervals(&low, &high).unwrap();
    let is_inside = |entity: &Entity| (0..3).all(|at| intervals[at].contains(model[entity][at]));
    assert_eq!(found.ids(), all.iter().copied().filter(is_inside).collect::<Vec<_>>());

    let [low, high] = [low, high].map(|corner| corner.map(|at| at.clamp(-1e15, 1e15).round()));
    filing.within(&low, &high, &mut found).unwrap();
    let expected = found.ids().to_vec();
    let [mut low, mut high] = [low, high].map(|corner| corner.map(|at| at as i64));
    low[metric.dimensions()..].fill(0);
    high[metric.dimensions()..].fill(0);
    filing.within_whole(&low, &high, &mut found).unwrap();
    assert_eq!(found.ids(), expected);

    filing.nearest(centre, 3, Entity::NONE, &mut found).unwrap();
    all.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    all.truncate(3);
    assert_eq!(found.ids(), all);
}

/// A choice of what to do, a slot, a point and a distance.
type Step = (i32, u32, Point, f64);

/// Takes the steps, with the members at the positions that `place` makes of their points.
fn check_steps(filing: &mut Filing, steps: Vec<Step>, place: fn(f64) -> f64) {
    let metric = *filing.metric();
    let mut model = BTreeMap::new();
    for (choice, slot, mut point, reach) in steps {
        let entity = entity(slot);
        point[metric.dimensions()..].fill(0.0);
        match choice {
            0 => {
                let member = |(&entity, &position)| Member { position, entity };
                filing.rebuild(&model.iter().map(member).collect::<Vec<_>>()).unwrap();
            }
            1..15 => assert_eq!(filing.remove(entity), model.remove(&entity).is_some()),
            15..30 => check_lookups(filing, &model, &point, reach),
            _ => {
                let position = metric.reduce(&point.map(place)).unwrap();
                let has_moved = model.insert(entity, position) != Some(position);
                assert_eq!(filing.put(entity, position), Ok(has_moved));
            }
        }
        assert_eq!(filing.len(), model.len());
        assert_eq!(filing.contains(entity), model.contains_key(&entity));
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec((0..100, 0..150u32, point(), length()), 0..500)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_grid_and_a_roster_find_what_a_search_of_every_member_finds(
        dimensions in 2..=3usize,
        wrap in prop::option::of(prop::array::uniform3(positive())),
        width in positive(),
        is_whole: bool,
        steps in steps(),
    ) {
        let metric = Metric::new(dimensions, wrap.as_ref().map(|wrap| &wrap[..dimensions]));
        let mut filing = Filing::new(metric, width, is_whole);
        filing.keep_in_grid().unwrap();
        check_steps(&mut filing, steps.clone(), |at| at);
        check_steps(&mut Filing::new(metric, width, false), steps, |at| at);
    }

    #[test]
    fn a_lattice_finds_what_a_search_of_every_member_finds(
        dimensions in 2..=3usize,
        wrap in prop::option::of(prop::array::uniform3((1..14).prop_map(f64::from))),
        steps in steps(),
    ) {
        let metric = Metric::new(dimensions, wrap.as_ref().map(|wrap| &wrap[..dimensions]));
        let mut filing = Filing::new(metric, 1.0, true);
        check_steps(&mut filing, steps, |at| at.round() % 6.0);
        assert_eq!(filing.grid().is_none(), crate::shortcuts::ENABLED);
    }

    #[test]
    fn members_that_leave_a_lattice_far_behind_are_still_found(steps in steps()) {
        let mut filing = Filing::new(Metric::new(2, None), 1.0, true);
        check_steps(&mut filing, steps, |at| if at > 1e250 { at } else { at.round() % 40.0 });
    }
}

#[test]
fn members_that_outgrow_a_roster_are_found_in_every_number() {
    let mut filing = Filing::new(Metric::new(2, Some(&[40.0, 30.0])), 2.0, false);
    let mut model = BTreeMap::new();
    for slot in 4..600 {
        let position = [f64::from(slot * 7 % 400) / 10.0, f64::from(slot * 11 % 301) / 10.1, 0.0];
        model.insert(entity(slot), position);
        filing.put(entity(slot), position).unwrap();
        check_lookups(&filing, &model, &position, f64::from(slot % 12));
    }
    assert!(filing.grid().is_some());
}

/// Whether a search around each member, with a radius of one, reads few entries on average.
fn searches_are_short(grid: &Grid) -> bool {
    let mut read = 0;
    for member in grid.members() {
        grid.for_each_run_near(&member.position, &Radius::new(1.0), |run| read += run.len());
    }
    read < 40 * grid.len()
}

const SHAPES: [fn(f64) -> Point; 5] = [
    |number| [number % 70.0, (number / 70.0).floor(), 0.0],
    |number| [number, number, 0.0],
    |number| [number * 1e15, 0.0, 0.0],
    |number| [number % 70.0 * 1024.0, (number / 70.0).floor() * 1024.0, 0.0],
    |number| [number % 70.0 + number % 2.0 * 1e15, (number / 70.0).floor(), 0.0],
];

fn members_in(shape: fn(f64) -> Point) -> Vec<Member> {
    let member = |slot: u32| Member { position: shape(slot.into()), entity: Entity::new(slot, 1) };
    (0..5000).map(member).collect()
}

#[test]
fn a_rebuild_spreads_members_of_any_arrangement() {
    for shape in SHAPES {
        let mut grid = Grid::new(Metric::new(2, None), 1.0, false);
        grid.rebuild(&members_in(shape)).unwrap();
        assert!(searches_are_short(&grid), "{:?}", shape(4999.0));
    }
}

#[test]
fn members_that_move_one_at_a_time_stay_spread() {
    let starts: [fn(f64) -> Point; 2] = [|_| [0.0; 3], SHAPES[3]];
    for start in starts {
        let mut grid = Grid::new(Metric::new(2, None), 1.0, false);
        grid.rebuild(&members_in(start)).unwrap();
        for Member { position, entity } in members_in(SHAPES[0]) {
            grid.put(entity, position).unwrap();
        }
        assert!(searches_are_short(&grid));
    }
}

#[test]
fn cells_widen_to_suit_a_sparse_world_of_any_arrangement() {
    let with_an_outlier = |number| if number == 0.0 { [1e30; 3] } else { SHAPES[3](number) };
    for shape in [SHAPES[2], SHAPES[3], with_an_outlier, |number| [number * 1e15; 3]] {
        let mut grid = Grid::new(Metric::new(3, None), 1.0, false);
        grid.rebuild(&members_in(shape)).unwrap();
        assert!(grid.layout().width > 100.0, "{:?}", shape(4999.0));
    }
}
