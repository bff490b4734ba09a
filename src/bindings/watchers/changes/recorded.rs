//! Makes `Changes` of the arrays that were read from a journal, with no world.

use super::{Changes, Subject, category_of};
use crate::bindings::convert::arrays::{column_of, id_array, ids_of};
use crate::bindings::model::schema::Schema;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::object::Obj;
use crate::storage::{Column, room};
use crate::tracking::{Batch, Category, ChangeKind};
use pyo3::prelude::*;
use std::sync::Arc;

/// The new or the old values of some changes.
#[derive(FromPyObject)]
pub struct Side<'py> {
    /// A byte for each change, which is 1 if it has such a value.
    flags: Vec<u8>,
    /// For each field, the values of the changes that have one.
    columns: Vec<Any<'py>>,
}

/// Some changes in order, as an array for each of their parts.
#[derive(FromPyObject)]
pub struct Run<'py> {
    ticks: Any<'py>,
    entities: Any<'py>,
    /// It is empty unless the changes are a relation's.
    related: Any<'py>,
    new: Side<'py>,
    old: Side<'py>,
}

impl Side<'_> {
    /// Appends a value or a blank for each change.
    fn append_to(&self, columns: &mut [Column<Obj>], schema: &Schema) -> PyResult<()> {
        let count = self.flags.iter().filter(|flag| **flag != 0).count();
        for ((column, field), given) in columns.iter_mut().zip(&schema.fields).zip(&self.columns) {
            let values = column_of(field, given, count)?;
            let mut start = 0;
            for alike in self.flags.chunk_by(|a, b| a == b) {
                if alike[0] == 0 {
                    column.push_blanks(alike.len());
                } else {
                    column.push_rows(&values, start..start + alike.len());
                    start += alike.len();
                }
            }
        }
        Ok(())
    }
}

impl Run<'_> {
    fn append_to(&self, batch: &mut Batch<Obj>, schema: &Schema) -> PyResult<()> {
        let ticks = ids_of(&self.ticks)?;
        let entities = ids_of(&self.entities)?;
        let related = ids_of(&self.related)?;
        let count = entities.len();
        let is_whole = |side: &Side<'_>| {
            side.flags.len() == count && side.columns.len() == schema.fields.len()
        };
        let related_count = if batch.category == Category::Relation { count } else { 0 };
        if ticks.len() != count
            || related.len() != related_count
            || !is_whole(&self.new)
            || !is_whole(&self.old)
        {
            bail!(EcsValueError, "the arrays of these changes differ in length");
        }
        for at in 0..count {
            let kind = match (self.old.flags[at], self.new.flags[at]) {
                (0, _) => batch.category.addition(),
                (_, 0) => batch.category.removal(),
                _ => ChangeKind::ValueChanged,
            };
            batch.push_ids(kind, &entities[at..=at]);
            batch.assign_tick(batch.len(), ticks[at].to_bits());
        }
        batch.related.extend_from_slice(&related);
        self.new.append_to(&mut batch.values, schema)?;
        self.old.append_to(&mut batch.old, schema)
    }
}

/// The changes of one type that these runs hold, in their order.
#[pyfunction]
pub fn recorded_changes(schema: &Bound<'_, Schema>, runs: Vec<Run<'_>>) -> PyResult<Changes> {
    let mut batch = Batch::new(category_of(schema.get()), &schema.get().kinds());
    let count: usize = runs.iter().map(|run| run.new.flags.len()).sum();
    room::ask(count.saturating_mul(batch.bytes_each()))?;
    batch.reserve(count);
    if batch.category == Category::Relation {
        batch.related.reserve_exact(count);
    }
    for run in &runs {
        run.append_to(&mut batch, schema.get())?;
    }
    let subject = Subject { ty: None, schema: schema.clone().unbind() };
    Ok(Changes::new(Some(subject), Arc::new(batch)))
}

/// A new array of the ids in any collection that a batch would take.
#[pyfunction]
pub fn as_id_array<'py>(ids: &Any<'py>) -> PyResult<Any<'py>> {
    id_array(ids.py(), ids_of(ids)?, true)
}
