//! A live reference to one component of one entity.

use super::object::Obj;
use super::raw::Instance;
use super::schema::{Role, Schema, detached};
use super::world::WorldBase;
use crate::storage::{Cell, Entity, Place, Row};
use crate::world::{Data, Host, Op, Refusal, perform};
use pyo3::prelude::*;

/// Set in the version of a spot that has no place, so that it equals no real one.
const NOWHERE: u64 = 1 << 63;

/// Which component a handle means, and where it was last found.
#[derive(Clone, Copy)]
pub struct Spot {
    pub entity: Entity,
    pub place: Place,
    /// The storage's version when `place` was found.
    version: u64,
}

impl Spot {
    #[inline(always)]
    pub fn new(data: &Data<Obj>, entity: Entity, place: Place) -> Self {
        Self { entity, place, version: data.storage.version }
    }

    /// That of a component which the entity does not have now.
    pub fn absent(data: &Data<Obj>, entity: Entity, ty: crate::storage::TypeId) -> Self {
        Self {
            entity,
            place: Place { ty, ..Place::default() },
            version: data.storage.version | NOWHERE,
        }
    }
}

pub struct Handle {
    world: Obj,
    pub spot: std::cell::Cell<Spot>,
}

impl Handle {
    #[inline(always)]
    pub fn new(world: &Bound<'_, WorldBase>, spot: Spot) -> Self {
        Self { world: Obj::held(world), spot: spot.into() }
    }

    #[inline(always)]
    pub fn world<'py>(&self, py: Python<'py>) -> &Bound<'py, WorldBase> {
        // SAFETY: `new` took a world.
        unsafe { self.world.bind(py).cast_unchecked() }
    }

    #[inline(always)]
    fn place(&self, data: &Data<Obj>) -> Result<Place, Refusal> {
        let spot = self.spot.get();
        if spot.version == data.storage.version { Ok(spot.place) } else { self.find_again(data) }
    }

    fn find_again(&self, data: &Data<Obj>) -> Result<Place, Refusal> {
        let Spot { entity, place, version } = self.spot.get();
        if !data.storage.entities.has_lived_since(entity, version & !NOWHERE) {
            return Err(Refusal::Dead(entity));
        }
        let place = data.place(entity, place.ty)?;
        self.spot.set(Spot::new(data, entity, place));
        Ok(place)
    }

    /// The 64 bits of a field, if nothing has moved since it was last found. It cannot panic.
    #[inline(always)]
    pub fn read_word(&self, py: Python<'_>, field: usize) -> Option<u64> {
        // SAFETY: reading a number runs no Python code.
        let (data, spot) = (unsafe { self.world(py).get().peek() }?, self.spot.get());
        (spot.version == data.storage.version)
            .then(|| data.storage.word_mut(spot.place, field).copied())?
    }

    /// Likewise stores 64 bits, if also nobody is watching them. Says whether it did.
    #[inline(always)]
    pub fn write_word(&self, py: Python<'_>, field: usize, bits: u64) -> bool {
        let spot = self.spot.get();
        // SAFETY: storing a number runs no Python code.
        unsafe { self.world(py).get().peek() }.is_some_and(|data| {
            spot.version == data.storage.version
                && data.write_unwatched(spot.entity, spot.place, field, bits)
        })
    }

    #[inline(always)]
    pub fn read(&self, py: Python<'_>, field: usize) -> PyResult<Cell<Obj>> {
        // SAFETY: finding and copying a cell runs no Python code.
        if let Some(data) = unsafe { self.world(py).get().peek() }
            && let Ok(place) = self.place(data)
        {
            return Ok(data.storage.columns(place)[field].get(place.row as usize));
        }
        self.read_slowly(py, field)
    }

    #[cold]
    fn read_slowly(&self, py: Python<'_>, field: usize) -> PyResult<Cell<Obj>> {
        Ok(self.read_all(py)?.swap_remove(field))
    }

    pub fn read_all(&self, py: Python<'_>) -> PyResult<Row<Obj>> {
        let world = self.world(py);
        let mut data = world.lock()?;
        let place = self.place(&data).map_err(|refusal| world.refuse(&data, refusal))?;
        Ok(data.read_newest(self.spot.get().entity, place))
    }

    #[inline(always)]
    pub fn write(&self, py: Python<'_>, field: usize, cell: Cell<Obj>) -> PyResult<()> {
        if let Cell::Bits(bits) = cell
            // SAFETY: storing a number displaces no object, and so runs no Python code.
            && let Some(data) = unsafe { self.world(py).get().peek() }
            && data.has_room_to_write()
            && let Ok(place) = self.place(data)
            && let entity = self.spot.get().entity
            && (data.observers.ignore_write(&data.storage, entity, place)
                || !data.observers.hear_write(&data.storage, entity, place.ty))
        {
            data.write(place, field, &Cell::Bits(bits));
            return Ok(());
        }
        self.write_slowly(py, field, cell)
    }

    #[inline(never)]
    fn write_slowly(&self, py: Python<'_>, field: usize, cell: Cell<Obj>) -> PyResult<()> {
        let (world, Spot { entity, place, .. }) = (self.world(py), self.spot.get());
        // An id alone does not tell whether a restore has given it to another entity.
        if world.get().was_restored.load(std::sync::atomic::Ordering::Relaxed) {
            let data = world.lock()?;
            self.place(&data).map_err(|refusal| world.refuse(&data, refusal))?;
        }
        perform(world, &mut Op::Assign { entity, ty: place.ty, field, cell })
    }
}

/// What `get` and a query's row hold for a component: found under the lock, and made after it.
pub enum Found {
    Live(Spot),
    Value(Row<Obj>),
}

impl Found {
    #[inline(always)]
    pub fn at(data: &mut Data<Obj>, schema: &Schema, entity: Entity, place: Place) -> Self {
        match schema.role {
            Role::Component => Self::Live(Spot::new(data, entity, place)),
            _ => Self::Value(data.read_newest(entity, place)),
        }
    }

    #[inline(always)]
    pub fn into_object<'py>(
        self,
        world: &Bound<'py, WorldBase>,
        schema: &Bound<'py, Schema>,
    ) -> PyResult<Bound<'py, PyAny>> {
        match self {
            Self::Live(spot) => Instance::live(schema, Handle::new(world, spot)),
            Self::Value(cells) => detached(schema, cells, false),
        }
    }
}
