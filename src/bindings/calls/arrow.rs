//! A query's rows as an Arrow table. The Python half builds it from the columns copied here.

use crate::bindings::calls::batches::columns_of;
use crate::bindings::calls::choice::Choice;
use crate::bindings::calls::query::{Item, Query};
use crate::bindings::convert::arrays::id_array;
use crate::bindings::deep::current_column;
use crate::bindings::runtime::macros::docstring;
use crate::bindings::runtime::{Any, upcalls};
use crate::world::Host;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

#[pymethods]
impl Query {
    #[doc = docstring!("Query.to_arrow")]
    fn to_arrow<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        Choice::All.to_arrow(py, self)
    }
}

impl Choice {
    /// A copy of the chosen rows, as a `pyarrow.Table`.
    pub fn to_arrow<'py>(&self, py: Python<'py>, query: &Query) -> PyResult<Any<'py>> {
        let world = query.world.bind(py);
        let pick = self.draw(py)?;
        let mut data = world.lock()?;
        let rows = data.pick(&query.core, pick)?;
        data.ask_to_copy(&rows, query.items.iter().map(|item| item.ty))?;
        let ids = rows.ids(&data.storage);
        let mut copies = Vec::new();
        for &Item { ty, optional } in &query.items {
            let fields = 0..data.storage.kinds(ty).len();
            let columns: Vec<_> = fields.map(|at| rows.column(&data.storage, ty, at)).collect();
            let is_blank = |id: &_| u8::from(data.storage.place(*id, ty).is_none());
            let blanks: Option<Vec<u8>> = optional.then(|| ids.iter().map(is_blank).collect());
            copies.push((ty, columns, blanks));
        }
        drop(data);
        let mut selected = Vec::new();
        for (ty, columns, blanks) in copies {
            let schema = world.get().schema(py, ty);
            let columns = columns.into_iter().zip(&schema.get().fields);
            let columns =
                columns.map(|(column, field)| current_column(py, column, &field.label, &ids));
            let columns = columns_of(&schema, columns.collect::<PyResult<_>>()?)?;
            if let Some(blanks) = blanks {
                upcalls::mark_blanks(py)?.call1((&columns, PyBytes::new(py, &blanks)))?;
            }
            selected.push(columns);
        }
        upcalls::query_to_arrow(py)?.call1((id_array(py, ids, true)?, selected))
    }
}
