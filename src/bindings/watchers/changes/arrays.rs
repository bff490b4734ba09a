//! The changes as read-only arrays, each made when it is first asked for.

use super::Changes;
use crate::bindings::convert::arrays::{array_of, batch_array, id_array};
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Column, Entity, Ids, Kind, room};
use crate::tracking::{Batch, Category, ChangeKind};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use std::sync::Arc;

/// The attributes of `Changes` that hold arrays.
#[derive(Clone, Copy)]
pub enum Attribute {
    Entities,
    Kinds,
    Ticks,
    Related,
    Values,
    Old,
}

impl Attribute {
    pub const COUNT: usize = Self::Old as usize + 1;
}

impl Changes {
    /// The value of an attribute, which is the same object every time.
    pub(super) fn attribute<'py>(&self, py: Python<'py>, which: Attribute) -> PyResult<Any<'py>> {
        if let Some(cached) = &self.contents.lock(py)?.attributes[which as usize] {
            return Ok(cached.bind(py).clone());
        }
        let value = self.make_attribute(py, which)?;
        self.contents.lock(py)?.attributes[which as usize] = Some(Obj::held(&value));
        Ok(value)
    }

    fn make_attribute<'py>(&self, py: Python<'py>, which: Attribute) -> PyResult<Any<'py>> {
        if matches!(which, Attribute::Kinds | Attribute::Ticks | Attribute::Related) {
            room::ask(self.__len__(py)? * size_of::<u64>())?;
        }
        match which {
            Attribute::Entities => {
                self.numbers(py, Kind::I64, |batch| bytemuck::cast_slice(&batch.entities))
            }
            Attribute::Kinds => array_of(py, Column::W1(self.batch(py)?.kinds()), Kind::U8, false),
            Attribute::Ticks => id_array(py, self.batch(py)?.ticks(), false),
            Attribute::Related => {
                let batch = self.batch(py)?;
                let mut related = Ids::from(&batch.related[..]);
                related.resize(batch.len(), Entity::NONE);
                id_array(py, related, false)
            }
            Attribute::Values => {
                self.with_blanks(self.columns(py, |batch| &batch.values)?, Category::removal)
            }
            Attribute::Old => {
                self.with_blanks(self.columns(py, |batch| &batch.old)?, Category::addition)
            }
        }
    }

    /// Tells a `Columns` that it is blank in the changes of the kind that `blank` gives.
    fn with_blanks<'py>(
        &self,
        columns: Any<'py>,
        blank: fn(Category) -> ChangeKind,
    ) -> PyResult<Any<'py>> {
        let py = columns.py();
        let batch = self.batch(py)?;
        if let Some(blanks) = batch.flags_of_kind(blank(batch.category)) {
            upcalls::mark_blanks(py)?.call1((&columns, PyBytes::new(py, &blanks)))?;
        }
        Ok(columns)
    }

    /// A `Columns` with an array for each of the batch's columns that `pick` gives.
    fn columns<'py>(
        &self,
        py: Python<'py>,
        pick: fn(&Batch<Obj>) -> &[Column<Obj>],
    ) -> PyResult<Any<'py>> {
        let schema = self.subject.as_ref().map(|subject| subject.schema.bind(py));
        let fields = schema.map_or(&[][..], |schema| &schema.get().fields);
        let mut arrays = Vec::new();
        for (at, field) in fields.iter().enumerate() {
            let array = if field.kind == Kind::Object {
                room::ask(2 * self.__len__(py)? * size_of::<Obj>())?;
                array_of(py, pick(&*self.batch(py)?)[at].clone(), Kind::Object, false)?
            } else {
                self.numbers(py, field.kind, |batch| pick(batch)[at].bytes())?
            };
            arrays.push(array);
        }
        upcalls::columns_of_arrays(py)?.call1((schema, arrays))
    }

    /// An array of the bytes that `pick` gives, which points into the batch where it can.
    fn numbers<'py>(
        &self,
        py: Python<'py>,
        kind: Kind,
        pick: impl Fn(&Batch<Obj>) -> &[u8],
    ) -> PyResult<Any<'py>> {
        let mut contents = self.contents.lock(py)?;
        if contents.batch.has_objects() {
            // An array is invisible to the garbage collector, so it must not keep objects alive.
            room::ask(pick(&contents.batch).len())?;
            let copy = Column::from_bytes(kind, pick(&contents.batch));
            drop(contents);
            return array_of(py, copy, kind, false);
        }
        if !contents.is_private {
            if Arc::strong_count(&contents.batch) > 1 {
                room::ask(contents.batch.memory())?;
            }
            Arc::make_mut(&mut contents.batch);
            contents.is_private = true;
        }
        let batch = contents.batch.clone();
        drop(contents);
        batch_array(py, &batch, kind, pick)
    }
}
