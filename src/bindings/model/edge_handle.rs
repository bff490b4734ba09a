//! A live reference to the value on one edge.

use crate::bindings::model::mistakes::check_assigned_back_to_edge;
use crate::bindings::model::world::WorldBase;
use crate::bindings::runtime::object::Obj;
use crate::storage::{Cell, Link, Row};
use crate::world::{Data, Host, Op, Refusal, perform};
use pyo3::prelude::*;

/// What a live instance of a relation holds in place of values.
pub struct EdgeHandle {
    world: Obj,
    link: Link,
    /// The storage's version when the handle was made.
    version: u64,
}

impl EdgeHandle {
    pub fn new(world: &Bound<'_, WorldBase>, link: Link, version: u64) -> Self {
        Self { world: Obj::held(world), link, version }
    }

    pub fn world<'py>(&self, py: Python<'py>) -> &Bound<'py, WorldBase> {
        // SAFETY: `new` took a world.
        unsafe { self.world.bind(py).cast_unchecked() }
    }

    /// An id alone does not tell whether a restore has given it to another entity.
    fn check_ends(&self, data: &Data<Obj>) -> Result<(), Refusal> {
        for end in [self.link.source, self.link.target] {
            if !data.storage.entities.has_lived_since(end, self.version) {
                return Err(Refusal::Dead(end));
            }
        }
        Ok(())
    }

    /// The values of all fields, with the newest that callbacks have queued.
    #[inline(never)]
    pub fn read_all(&self, py: Python<'_>) -> PyResult<Row<Obj>> {
        let world = self.world(py);
        let mut data = world.lock()?;
        let cells = self.check_ends(&data).and_then(|()| data.read_newest_edge(self.link));
        cells.map_err(|refusal| world.refuse(&data, refusal))
    }

    /// Assigns to the fields from `field` on, as one change.
    #[inline(never)]
    pub fn write(&self, py: Python<'_>, field: usize, cells: Row<Obj>) -> PyResult<()> {
        let world = self.world(py);
        let data = world.lock()?;
        self.check_ends(&data).map_err(|refusal| world.refuse(&data, refusal))?;
        drop(data);
        if let [Cell::Object(object)] = &cells[..] {
            check_assigned_back_to_edge(world, self.link, field, object)?;
        }
        perform(world, &mut Op::AssignEdge { link: self.link, field, cells })
    }
}
