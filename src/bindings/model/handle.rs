//! A live reference to one component of one entity.

use crate::bindings::convert::vector_field::{VectorField, Words};
use crate::bindings::model::deep_values::{Wrapping, live_cells, live_object};
use crate::bindings::model::instance::Instance;
use crate::bindings::model::mistakes::check_assigned_back;
use crate::bindings::model::schema::{Role, Schema, detached};
use crate::bindings::model::world::WorldBase;
use crate::bindings::runtime::object::Obj;
use crate::storage::{Cell, Entity, Place, Row, TypeId};
use crate::world::{Data, Host, Op, Refusal, perform};
use pyo3::prelude::*;
use std::sync::atomic::Ordering;

/// Set in the version of a [`CachedPlace`] that has no place, so that it equals no real version.
const NOWHERE: u64 = 1 << 63;

/// Which component a handle means, and where it was last found.
#[derive(Clone, Copy)]
pub struct CachedPlace {
    pub entity: Entity,
    pub place: Place,
    /// The storage's version when `place` was found.
    version: u64,
}

impl CachedPlace {
    #[inline]
    pub fn new(data: &Data<Obj>, entity: Entity, place: Place) -> Self {
        Self { entity, place, version: data.storage.version }
    }

    /// Stands for a component that the entity does not have now, but may gain.
    pub fn absent(data: &Data<Obj>, entity: Entity, ty: TypeId) -> Self {
        Self {
            entity,
            place: Place { ty, ..Place::default() },
            version: data.storage.version | NOWHERE,
        }
    }
}

/// What a live instance holds in place of values.
pub struct Handle {
    world: Obj,
    pub cached: std::cell::Cell<CachedPlace>,
}

impl Handle {
    #[inline]
    pub fn new(world: &Bound<'_, WorldBase>, cached: CachedPlace) -> Self {
        Self { world: Obj::held(world), cached: cached.into() }
    }

    #[inline]
    pub fn world<'py>(&self, py: Python<'py>) -> &Bound<'py, WorldBase> {
        // SAFETY: `new` took a world.
        unsafe { self.world.bind(py).cast_unchecked() }
    }

    /// Where the component is now.
    #[inline(always)]
    fn place(&self, data: &Data<Obj>) -> Result<Place, Refusal> {
        let cached = self.cached.get();
        if cached.version == data.storage.version {
            Ok(cached.place)
        } else {
            self.find_again(data)
        }
    }

    /// Looks the component up after rows have moved, and remembers where it is.
    fn find_again(&self, data: &Data<Obj>) -> Result<Place, Refusal> {
        let CachedPlace { entity, place, version } = self.cached.get();
        if !data.storage.entities.has_lived_since(entity, version & !NOWHERE) {
            return Err(Refusal::Dead(entity));
        }
        let place = data.place(entity, place.ty)?;
        self.cached.set(CachedPlace::new(data, entity, place));
        Ok(place)
    }

    /// The 64 bits of a field, if nothing has moved since it was last found. It cannot panic.
    #[inline(always)]
    pub fn read_word(&self, py: Python<'_>, field: usize) -> Option<u64> {
        // SAFETY: reading a number runs no Python code.
        let data = unsafe { self.world(py).get().borrow_if_idle(py) }?;
        let cached = self.cached.get();
        if cached.version != data.storage.version {
            return None;
        }
        data.storage.word(cached.place, field)
    }

    /// Stores the 64 bits of each field from `first` on, if nothing has moved and nobody is
    /// watching. Says whether it did.
    #[inline(always)]
    pub fn write_words<const COUNT: usize>(
        &self,
        py: Python<'_>,
        first: usize,
        words: [u64; COUNT],
    ) -> bool {
        let cached = self.cached.get();
        // SAFETY: storing a number runs no Python code.
        unsafe { self.world(py).get().borrow_if_idle(py) }.is_some_and(|data| {
            cached.version == data.storage.version
                && data.write_unwatched(cached.entity, cached.place, first, words)
        })
    }

    /// The cell of one field, as the world has it.
    #[inline(always)]
    pub fn read(&self, py: Python<'_>, field: usize) -> PyResult<Cell<Obj>> {
        // SAFETY: finding and copying a cell runs no Python code.
        if let Some(data) = unsafe { self.world(py).get().borrow_if_idle(py) }
            && let Ok(place) = self.place(data)
        {
            return Ok(data.storage.columns(place)[field].get(place.row as usize));
        }
        self.read_slowly(py, field)
    }

    #[cold]
    fn read_slowly(&self, py: Python<'_>, field: usize) -> PyResult<Cell<Obj>> {
        Ok(self.read_stored(py)?.swap_remove(field))
    }

    /// The program's own object for the version that was read from a field of a deep type.
    pub fn live_object<'py>(
        &self,
        py: Python<'py>,
        field: usize,
        version: &Obj,
    ) -> PyResult<Bound<'py, PyAny>> {
        let CachedPlace { entity, place, .. } = self.cached.get();
        live_object(self.world(py), (entity, place.ty, field), version)
    }

    /// The values of all fields, once no other thread's call is under way.
    pub fn read_all(&self, py: Python<'_>) -> PyResult<Row<Obj>> {
        let cells = self.read_stored(py)?;
        let CachedPlace { entity, place, .. } = self.cached.get();
        if self.world(py).get().schema(py, place.ty).get().is_deep() {
            return live_cells(self.world(py), entity, place.ty, cells);
        }
        Ok(cells)
    }

    /// The cells as the world has them, in which the objects of a deep type are still wrapped.
    fn read_stored(&self, py: Python<'_>) -> PyResult<Row<Obj>> {
        let world = self.world(py);
        let mut data = world.lock()?;
        let place = self.place(&data).map_err(|refusal| world.refuse(&data, refusal))?;
        Ok(data.read_newest(self.cached.get().entity, place))
    }

    /// Assigns to one field. A number that no observer hears of is stored without an operation.
    #[inline(always)]
    pub fn write(&self, py: Python<'_>, field: usize, cell: Cell<Obj>) -> PyResult<()> {
        if let Cell::Bits(bits) = cell
            // SAFETY: storing a number displaces no object, and so runs no Python code.
            && let Some(data) = unsafe { self.world(py).get().borrow_if_idle(py) }
            && let Ok(place) = self.place(data)
            && data.write_unobserved(self.cached.get().entity, place, field, &[bits])
        {
            return Ok(());
        }
        self.write_slowly(py, field, cell)
    }

    /// The axes of a vector field.
    #[inline(always)]
    pub fn read_vector(&self, py: Python<'_>, vector: &VectorField) -> PyResult<Words> {
        // SAFETY: finding and copying numbers runs no Python code.
        if let Some(data) = unsafe { self.world(py).get().borrow_if_idle(py) }
            && let Ok(place) = self.place(data)
        {
            let columns = &data.storage.columns(place)[vector.axes.clone()];
            return Ok(vector.words_at(columns, place.row as usize));
        }
        Ok(vector.words_in(&self.read_stored(py)?))
    }

    /// Assigns to all the axes of a vector field, as one change.
    #[inline(always)]
    pub fn write_vector(&self, py: Python<'_>, vector: &VectorField, words: Words) -> PyResult<()> {
        let first = vector.axes.start;
        let used = &words[..vector.axes.len()];
        // SAFETY: storing numbers displaces no object, and so runs no Python code.
        if let Some(data) = unsafe { self.world(py).get().borrow_if_idle(py) }
            && let Ok(place) = self.place(data)
            && data.write_unobserved(self.cached.get().entity, place, first, used)
        {
            return Ok(());
        }
        self.assign(py, first, vector.cells(words))
    }

    /// [`Self::write`] for a deep type.
    #[inline(never)]
    pub fn write_deep(&self, py: Python<'_>, field: usize, mut cell: Cell<Obj>) -> PyResult<()> {
        if let Cell::Object(object) = &mut cell {
            let CachedPlace { entity, place, .. } = self.cached.get();
            Wrapping::of(self.world(py), place.ty)?.object(object, field, Some(entity))?;
        }
        self.write(py, field, cell)
    }

    /// The general way of [`Self::write`].
    #[inline(never)]
    fn write_slowly(&self, py: Python<'_>, field: usize, cell: Cell<Obj>) -> PyResult<()> {
        if let Cell::Object(object) = &cell {
            let CachedPlace { entity, place, .. } = self.cached.get();
            check_assigned_back(self.world(py), (entity, place.ty, field), object)?;
        }
        let mut cells = Row::new();
        cells.push(cell);
        self.assign(py, field, cells)
    }

    /// Assigns to the fields from `field` on, by an operation.
    #[inline(always)]
    fn assign(&self, py: Python<'_>, field: usize, cells: Row<Obj>) -> PyResult<()> {
        let world = self.world(py);
        let CachedPlace { entity, place, .. } = self.cached.get();
        // An id alone does not tell whether a restore has given it to another entity.
        if world.get().was_restored.load(Ordering::Relaxed) {
            let data = world.lock()?;
            self.place(&data).map_err(|refusal| world.refuse(&data, refusal))?;
        }
        perform(world, &mut Op::Assign { entity, ty: place.ty, field, cells })
    }
}

/// What `get` and a query's row hold for a component: found under the lock, and made after it.
pub enum Found {
    /// A mutable component, which becomes a live instance.
    Live(CachedPlace),
    /// A frozen or plain component, which becomes a detached value.
    Value(Row<Obj>),
    /// The same for a deep type, whose value has the program's own objects.
    Deep(Entity, TypeId, Row<Obj>),
}

impl Found {
    /// Finds the component at `place`. This runs no Python code.
    #[inline(always)]
    pub fn at(data: &mut Data<Obj>, schema: &Schema, entity: Entity, place: Place) -> Self {
        match schema.role {
            Role::Component => Self::Live(CachedPlace::new(data, entity, place)),
            _ if schema.is_deep() => Self::Deep(entity, place.ty, data.read_newest(entity, place)),
            _ => Self::Value(data.read_newest(entity, place)),
        }
    }

    /// Makes the Python object. No lock may be held.
    #[inline(always)]
    pub fn into_object<'py>(
        self,
        world: &Bound<'py, WorldBase>,
        schema: &Bound<'py, Schema>,
    ) -> PyResult<Bound<'py, PyAny>> {
        match self {
            Self::Live(cached) => Instance::live(schema, Handle::new(world, cached)),
            Self::Value(cells) => detached(schema, cells, false),
            Self::Deep(entity, ty, cells) => {
                detached(schema, live_cells(world, entity, ty, cells)?, false)
            }
        }
    }
}
