//! What an operation does to each entity, in the form in which observers are told of it.

use crate::storage::room::Grow;
use crate::storage::{Cell, Entity, Link, Object, Place, Storage, TypeId, same_row};

/// Where a value starts among [`Effects::cells`].
pub type ValueAt = usize;

/// What happens in an effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum What {
    Created,
    /// Opens the effects of a despawn, which end with `Destroyed`.
    Dying,
    Destroyed,
    Added {
        value: ValueAt,
    },
    Changed {
        value: ValueAt,
        old: ValueAt,
    },
    Removed {
        old: ValueAt,
    },
    Linked {
        old: Option<Entity>,
        new: Entity,
    },
    Unlinked {
        old: Entity,
    },
    /// Unless the edge is new, its old value lies just before `value`.
    EdgeChanged {
        target: Entity,
        value: ValueAt,
        is_new: bool,
    },
}

/// One thing that happens to one entity, or to one of its components or relations.
#[derive(Clone, Copy, Debug)]
pub struct Effect {
    pub entity: Entity,
    pub ty: TypeId,
    pub what: What,
}

impl Effect {
    pub fn subject(&self) -> (Entity, TypeId) {
        (self.entity, self.ty)
    }
}

/// The plan of an operation: its effects in order, and the values that they refer to.
pub struct Effects<O> {
    pub list: Vec<Effect>,
    pub cells: Vec<Cell<O>>,
}

impl<O> Default for Effects<O> {
    fn default() -> Self {
        Self { list: Vec::new(), cells: Vec::new() }
    }
}

impl<O: Object> Effects<O> {
    #[inline]
    pub fn push(&mut self, entity: Entity, ty: TypeId, what: What) {
        self.list.put(Effect { entity, ty, what });
    }

    pub fn unlink(&mut self, link: Link) {
        self.push(link.source, link.ty, What::Unlinked { old: link.target });
    }

    /// Records that an edge is given `value`. A new edge has no `old` one.
    pub fn change_edge(&mut self, link: Link, old: Option<&[Cell<O>]>, value: &[Cell<O>]) {
        for cell in old.unwrap_or_default().iter().chain(value) {
            self.cells.put(cell.clone());
        }
        let value = self.cells.len() - value.len();
        let what = What::EdgeChanged { target: link.target, value, is_new: old.is_none() };
        self.push(link.source, link.ty, what);
    }

    /// Keeps a copy of a stored value.
    #[inline]
    pub fn copy(&mut self, storage: &Storage<O>, place: Place) -> ValueAt {
        let at = self.cells.len();
        for column in storage.columns(place) {
            self.cells.put(column.get(place.row as usize));
        }
        at
    }

    /// Records the change, if any, of storing what `new` gives for some of the fields.
    #[inline]
    pub fn change(
        &mut self,
        storage: &Storage<O>,
        entity: Entity,
        place: Place,
        new: impl Fn(usize) -> Option<Cell<O>>,
    ) {
        let old = self.copy(storage, place);
        let mut differs = false;
        let value = self.cells.len();
        for field in 0..value - old {
            let cell = new(field).unwrap_or_else(|| self.cells[old + field].clone());
            differs |= !cell.same(&self.cells[old + field]);
            self.cells.put(cell);
        }
        if differs {
            self.push(entity, place.ty, What::Changed { value, old });
        } else {
            self.cells.truncate(old);
        }
    }

    /// Whether `storage` is still in the state that these effects start from.
    pub fn start_from(&self, storage: &Storage<O>) -> bool {
        self.list.iter().all(|&Effect { entity, ty, what }| match what {
            What::Created => storage.entities.locate(entity).is_none(),
            What::Dying | What::Destroyed => storage.entities.locate(entity).is_some(),
            What::Added { .. } => storage.place(entity, ty).is_none(),
            What::Changed { old, .. } | What::Removed { old } => {
                storage.place(entity, ty).is_some_and(|place| {
                    let stored = storage.read(place);
                    same_row(&stored, &self.cells[old..old + stored.len()])
                })
            }
            What::Linked { new, .. } => !storage.edges.of(ty).has(entity, new),
            What::EdgeChanged { target, value, is_new } => {
                match storage.read_edge(Link { ty, source: entity, target }) {
                    Some(old) => !is_new && same_row(&old, &self.cells[value - old.len()..value]),
                    None => is_new,
                }
            }
            What::Unlinked { old } => storage.edges.of(ty).has(entity, old),
        })
    }
}
