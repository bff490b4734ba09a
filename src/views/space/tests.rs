//! A grid against a list of positions that is searched from end to end.

use super::{Grid, Member, Metric, Point, Radius};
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

fn check_lookups(grid: &Grid, model: &BTreeMap<Entity, Point>, centre: &Point, reach: f64) {
    let metric = grid.metric();
    let reduced = metric.reduce(centre).unwrap();
    let distance = |entity: &Entity| metric.distance(&reduced, &model[entity]);
    let mut all: Vec<Entity> = model.keys().copied().collect();

    let mut found = Vec::new();
    grid.near(centre, &Radius::new(reach), Entity::NONE, &mut found);
    let is_near = |entity: &Entity| distance(entity) <= reach;
    assert_eq!(found, all.iter().copied().filter(is_near).collect::<Vec<_>>());

    found.clear();
    let (low, high) = (centre.map(|at| at - reach), centre.map(|at| at + reach));
    grid.within(&low, &high, &mut found);
    let is_inside = |entity: &Entity| {
        let interval = |axis: usize| metric.interval(axis, low[axis], high[axis]).unwrap();
        (0..3).all(|axis| interval(axis).contains(model[entity][axis]))
    };
    assert_eq!(found, all.iter().copied().filter(is_inside).collect::<Vec<_>>());

    let mut nearest = Vec::new();
    grid.nearest(centre, 3, Entity::NONE, &mut nearest);
    all.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    all.truncate(3);
    assert_eq!(nearest.iter().map(|each| each.entity).collect::<Vec<_>>(), all);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_grid_finds_what_a_search_of_every_member_finds(
        dimensions in 2..=3usize,
        wrap in prop::option::of(prop::array::uniform3(positive())),
        width in positive(),
        is_lattice: bool,
        steps in prop::collection::vec((0..100, 0..150u32, point(), length()), 0..500),
    ) {
        let metric = Metric::new(dimensions, wrap.as_ref().map(|wrap| &wrap[..dimensions]));
        let mut grid = Grid::new(metric, width, is_lattice);
        let mut model = BTreeMap::new();
        for (choice, slot, mut point, reach) in steps {
            let entity = Entity::new(slot, 1);
            point[dimensions..].fill(0.0);
            match choice {
                0 => {
                    let member = |(&entity, &position)| Member { position, entity };
                    grid.rebuild(&model.iter().map(member).collect::<Vec<_>>()).unwrap();
                }
                1..15 => assert_eq!(grid.remove(entity), model.remove(&entity).is_some()),
                15..30 => check_lookups(&grid, &model, &point, reach),
                _ => {
                    let position = metric.reduce(&point).unwrap();
                    let has_moved = model.insert(entity, position) != Some(position);
                    assert_eq!(grid.put(entity, position), Ok(has_moved));
                }
            }
            assert_eq!(grid.len(), model.len());
            assert_eq!(grid.position(entity), model.get(&entity).copied());
        }
        assert_eq!(grid.members().count(), model.len());
    }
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
