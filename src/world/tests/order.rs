//! The order of callbacks, cascades and the queue.

use crate::query::CHILD_OF;
use crate::storage::Link;
use crate::world::tests::*;

fn spawn(world: &Fake, value: u64) -> Entity {
    world.run(Op::Spawn { entity: Entity::NONE, parts: number(value) })
}

fn adopt(world: &Fake, source: Entity, target: Entity) -> Result<(), Failed> {
    perform(world, &mut Op::link(Link { ty: CHILD_OF, source, target }))
}

fn assign(world: &Fake, entity: Entity, value: u64) -> Result<(), Failed> {
    let cells = smallvec::smallvec![Cell::Bits(value)];
    perform(world, &mut Op::Assign { entity, ty: NUMBER, field: 0, cells })
}

fn stored(world: &Fake, entity: Entity) -> u64 {
    let data = world.lock_past_gate();
    match data.storage.read(data.place(entity, NUMBER).unwrap())[0] {
        Cell::Bits(bits) => bits,
        Cell::Object(_) => panic!("a number"),
    }
}

#[test]
fn a_refused_addition_changes_nothing() {
    let world = Fake::new();
    let (entity, inbox) = (spawn(&world, 1), world.subscribe());
    let mut op = Op::Insert { entity, parts: number(2), replace: false };
    assert_eq!(perform(&world, &mut op), Err(Failed::Refused(Refusal::Exists(entity, NUMBER))));
    assert_eq!(world.published(&inbox), []);
}

#[test]
fn a_life_is_heard_in_the_documented_order() {
    use Event::*;
    let world = Fake::new();
    for event in [Exit, Remove, Enter, Changed, Set, Add] {
        world.on(event, NUMBER, |_, _| Ok(()));
    }
    let entity = spawn(&world, 1);
    assign(&world, entity, 2).unwrap();
    world.run(Op::Despawn { entity });
    let expected = [Add, Set, Changed, Enter, Set, Changed, Exit, Remove];
    assert_eq!(world.heard.take(), expected.map(|event| (event, entity)));
}

#[test]
fn a_cascade_goes_deepest_first_whichever_of_the_tree_is_named() {
    for named in [&[0][..], &[0, 3], &[1, 0, 4]] {
        let world = Fake::new();
        let ids: Vec<_> = (0..5).map(|_| spawn(&world, 0)).collect();
        for (child, parent) in [(1, 0), (2, 0), (3, 1), (4, 2)] {
            adopt(&world, ids[child], ids[parent]).unwrap();
        }
        world.on(Event::Remove, NUMBER, |_, _| Ok(()));
        let named: Vec<_> = named.iter().map(|at| ids[*at]).collect();
        world.run(Op::DespawnBatch { ids: named[..].into() });
        assert_eq!(world.heard.take(), [3, 4, 1, 2, 0].map(|at| (Event::Remove, ids[at])));
    }
}

#[test]
fn only_an_edge_that_closes_a_cycle_is_refused() {
    let world = Fake::new();
    let ids: Vec<_> = (0..6).map(|_| spawn(&world, 0)).collect();
    for (child, parent) in [(1, 0), (2, 1), (4, 3), (5, 4), (3, 2)] {
        adopt(&world, ids[child], ids[parent]).unwrap();
    }
    for below in &ids[1..] {
        assert!(matches!(adopt(&world, ids[1], *below), Err(Failed::Refused(Refusal::Cycle(_)))));
    }
}

#[test]
fn an_assignment_to_the_changing_component_waits_and_another_does_not() {
    let world = Fake::new();
    let (own, other) = (spawn(&world, 0), spawn(&world, 0));
    world.on(Event::Changed, NUMBER, move |world, notice| {
        if notice.entity == own && stored(world, own) == 1 {
            assign(world, own, 2)?;
            assign(world, other, 2)?;
            assert_eq!((stored(world, own), stored(world, other)), (1, 2));
        }
        Ok(())
    });
    assign(&world, own, 1).unwrap();
    assert_eq!(stored(&world, own), 2);
}

#[test]
fn an_endless_reaction_ends_in_one_error_and_frees_the_gate() {
    let world = Fake::new();
    let entity = spawn(&world, 0);
    world.lock_past_gate().callback_state.limit = 100;
    world.on(Event::Changed, NUMBER, move |world, _| {
        assign(world, entity, stored(world, entity) + 1)
    });
    assert_eq!(assign(&world, entity, 1), Err(Failed::Raised("?".into())));
    assert_eq!(stored(&world, entity), 1 + 100 + 10);
    assert!(!world.lock_past_gate().gate.is_claimed());
}

#[test]
fn an_interrupt_completes_the_store_and_drops_the_rest() {
    let world = Fake::new();
    let entity = spawn(&world, 0);
    world.on(Event::Set, NUMBER, move |world, _| {
        world.run(Op::Despawn { entity });
        Err(Failed::Raised("!".into()))
    });
    world.on(Event::Changed, NUMBER, |_, _| Ok(()));
    assert_eq!(assign(&world, entity, 7), Err(Failed::Raised("!".into())));
    assert_eq!((stored(&world, entity), world.heard.take()), (7, vec![(Event::Set, entity)]));
}
