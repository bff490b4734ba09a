//! `set` in a session, which is an assignment wherever it can be.
//!
//! Native fields are stored in place. Objects are kept aside, and committed with those at the end.

use super::Session;
use crate::storage::room::{self, Shortage};
use crate::storage::{Cell, Column, Entity, Object, Place, Row, TypeId};
use crate::world::{Data, Op, Parts, Refusal};
use rustc_hash::FxHashMap;

/// For each component whose objects have been replaced, its place and the last value that it was set to.
pub(super) struct NewObjects<O>(FxHashMap<(Entity, TypeId), (Place, Row<O>)>);

impl<O> Default for NewObjects<O> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<O: Object> NewObjects<O> {
    fn keep(&mut self, entity: Entity, place: Place, cells: Row<O>) -> Result<(), Shortage> {
        let (len, capacity) = (self.0.len(), self.0.capacity());
        let growth = room::rehash_bytes::<((Entity, TypeId), (Place, Row<O>))>(len, capacity, 1);
        // The commit cannot be refused, so its memory is asked for here.
        room::ask(2 * growth + 4 * size_of_val(&cells[..]))?;
        self.0.insert((entity, place.ty), (place, cells));
        Ok(())
    }

    /// Each new object, with its entity, the place of its component, and its field.
    pub fn iter(&self) -> impl Iterator<Item = (Entity, Place, usize, &Cell<O>)> {
        self.0.iter().flat_map(|(&(entity, _), (place, cells))| {
            objects(cells).map(move |(field, cell)| (entity, *place, field, cell))
        })
    }
}

/// The cells that hold objects, each with its field.
fn objects<O: Object>(cells: &[Cell<O>]) -> impl Iterator<Item = (usize, &Cell<O>)> {
    cells.iter().enumerate().filter(|(_, cell)| cell.object().is_some())
}

impl<O: Object> Session<O> {
    /// Assigns those of `parts` that the entity has and will keep, and records a `set` of the rest.
    pub fn set(
        &mut self,
        data: &mut Data<O>,
        entity: Entity,
        parts: Parts<O>,
    ) -> Result<(), Refusal> {
        let mut waiting = Parts::new();
        for part in parts {
            let bits = |field: usize| match part.cells[field] {
                Cell::Bits(bits) => Some(bits),
                Cell::Object(_) => None,
            };
            let assigned = match self.class_of(part.ty) {
                Some(class) if !part.is_tag => self.assign(data, class, entity, bits)?,
                _ => None,
            };
            match assigned {
                Some(place) if objects(&part.cells).next().is_some() => {
                    self.new_objects.keep(entity, place, part.cells)?;
                }
                Some(_) => {}
                None => waiting.push(part),
            }
        }
        if !waiting.is_empty() {
            self.record(data, Op::Insert { entity, parts: waiting, replace: true })?;
        }
        Ok(())
    }

    /// If the entity has the component and will keep it, assigns the `bits` of each native field as
    /// a handle would, and gives its place.
    #[inline]
    pub fn assign(
        &mut self,
        data: &mut Data<O>,
        class: usize,
        entity: Entity,
        bits: impl Fn(usize) -> Option<u64>,
    ) -> Result<Option<Place>, Refusal> {
        let ty = self.type_of(class);
        let Ok(place) = self.place(data, entity, ty) else { return Ok(None) };
        if self.calls.removes(entity, ty) {
            return Ok(None);
        }
        let row = place.row as usize;
        let differs = |(field, column): (usize, &Column<O>)| {
            bits(field).is_some_and(|bits| column.bits(row) != bits)
        };
        if data.storage.columns(place).iter().enumerate().any(differs) {
            self.note_write(data, class, entity, place)?;
            for (field, column) in data.storage.columns_mut(place).iter_mut().enumerate() {
                if let Some(bits) = bits(field) {
                    column.replace(row, &Cell::Bits(bits));
                }
            }
        }
        Ok(Some(place))
    }

    /// Whether a `set` has replaced the objects of this component.
    pub fn has_new_objects(&self, entity: Entity, ty: TypeId) -> bool {
        self.new_objects.0.contains_key(&(entity, ty))
    }

    /// A component as the kernel sees it, whether or not it names the class or has despawned the entity.
    pub fn value(&self, data: &mut Data<O>, entity: Entity, ty: TypeId) -> Result<Row<O>, Refusal> {
        let place = data.place(entity, ty)?;
        let mut cells = data.read_newest(entity, place);
        if self.class_of(ty).is_some() {
            // Its native columns hold what is queued, and also what has been assigned since.
            for (cell, column) in cells.iter_mut().zip(data.storage.columns(place)) {
                if cell.object().is_none() {
                    *cell = column.get(place.row as usize);
                }
            }
        }
        if let Some((_, set)) = self.new_objects.0.get(&(entity, ty)) {
            for (field, cell) in objects(set) {
                cells[field] = cell.clone();
            }
        }
        Ok(cells)
    }
}
