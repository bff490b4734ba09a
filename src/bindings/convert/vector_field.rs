//! A field that holds a vector. The core sees one field of numbers for each axis.

use crate::bindings::convert::arrays::{Backing, working_array};
use crate::bindings::convert::field::Field;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::{Any, upcalls};
use crate::bindings::vector::{self, VectorClass};
use crate::storage::{Buffer, Cell, Column, Kind, Row, room};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use std::ops::Range;

/// The bits of each axis of a vector. A vector of two axes leaves the last word unused.
pub type Words = [u64; 3];

/// One vector field of a component or an event.
pub struct VectorField {
    /// The name is interned, so it can be compared by address.
    pub name: Py<PyString>,
    /// What messages call the field, such as `Body.pos`.
    pub label: String,
    /// The numbers of the fields that hold its axes.
    pub axes: Range<usize>,
    pub class: VectorClass,
    /// The function that makes a default for each new value.
    pub factory: Option<Py<PyAny>>,
}

impl VectorField {
    /// Reads a `VectorLayout`.
    pub fn new(layout: &Any<'_>) -> PyResult<Self> {
        let label = upcalls::vector_layout::label(layout)?.extract()?;
        let class_name: String =
            upcalls::vector_layout::cls(layout)?.getattr("__name__")?.extract()?;
        let Some(class) = VectorClass::from_name(&class_name) else {
            bail!(EcsTypeError, "{class_name} is no vector class, so {label} cannot hold one");
        };
        let name: String = upcalls::vector_layout::name(layout)?.extract()?;
        let first: usize = upcalls::vector_layout::axes(layout)?.get_item(0)?.extract()?;
        Ok(Self {
            name: PyString::intern(layout.py(), &name).unbind(),
            label,
            axes: first..first + class.axes(),
            class,
            factory: upcalls::vector_layout::factory(layout)?.extract()?,
        })
    }

    /// The words that store `value`, or an error if the field does not take it. `fields` are all
    /// those of the type.
    #[inline(always)]
    pub fn words_of(&self, fields: &[Field], value: &Any<'_>) -> PyResult<Words> {
        let listed;
        let items = match value.cast::<PyTuple>() {
            Ok(tuple) if tuple.len() == self.axes.len() => tuple,
            _ => {
                listed = self.items_of(value)?;
                &listed
            }
        };
        let mut words = Words::default();
        let axes = &fields[self.axes.clone()];
        for ((word, axis), item) in words.iter_mut().zip(axes).zip(items.as_slice()) {
            *word = word_of(&axis.cell_of(item)?);
        }
        Ok(words)
    }

    /// The items of any other sequence that has one for each axis.
    #[inline(never)]
    fn items_of<'py>(&self, value: &Any<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let arguments = (value, self.axes.len(), &self.label);
        Ok(upcalls::vector_items(value.py())?.call1(arguments)?.cast_into()?)
    }

    /// A cell for each axis.
    #[inline]
    pub fn cells(&self, words: Words) -> Row<Obj> {
        words[..self.axes.len()].iter().map(|word| Cell::Bits(*word)).collect()
    }

    /// The words of this field, from the cells of a whole value.
    #[inline(always)]
    pub fn words_in(&self, cells: &[Cell<Obj>]) -> Words {
        let mut words = Words::default();
        for (word, cell) in words.iter_mut().zip(&cells[self.axes.clone()]) {
            *word = word_of(cell);
        }
        words
    }

    /// The words of one row of the columns of the axes, which come first in `columns`.
    #[inline(always)]
    pub fn words_at(&self, columns: &[Column<Obj>], row: usize) -> Words {
        let mut words = Words::default();
        for (word, column) in words.iter_mut().zip(&columns[..self.axes.len()]) {
            *word = words_of_column(column)[row];
        }
        words
    }

    /// The vector that some words stand for.
    #[inline(always)]
    pub fn value_of<'py>(&self, py: Python<'py>, words: Words) -> PyResult<Any<'py>> {
        let count = self.axes.len();
        if self.class.holds_floats() {
            vector::from_floats(py, &words.map(f64::from_bits)[..count])
        } else {
            vector::from_ints(py, &words.map(u64::cast_signed)[..count])
        }
    }

    /// An array with a row for each vector, from a column for each axis, and the owner through
    /// which to read it back.
    pub fn working_array<'py>(
        &self,
        py: Python<'py>,
        columns: &[Column<Obj>],
        writable: bool,
    ) -> PyResult<(Any<'py>, Bound<'py, Backing>)> {
        let shape = (columns[0].len(), columns.len());
        room::ask(shape.0 * shape.1 * size_of::<u64>())?;
        let mut words = Buffer::with_capacity(shape.0 * shape.1);
        words.resize(shape.0 * shape.1, 0);
        for (axis, column) in columns.iter().enumerate() {
            for (row, word) in words.chunks_exact_mut(shape.1).zip(words_of_column(column)) {
                row[axis] = *word;
            }
        }
        let kind = if self.class.holds_floats() { Kind::F64 } else { Kind::I64 };
        let (flat, backing) = working_array(py, Column::W8(words), kind, writable)?;
        Ok((flat.call_method1("reshape", shape)?, backing))
    }

    /// A column for each axis, from the numbers of an array that [`Self::working_array`] made.
    pub fn columns_in(&self, backing: &Backing) -> PyResult<Vec<Column<Obj>>> {
        let words = words_of_column(backing.column());
        room::ask(size_of_val(words))?;
        let count = self.axes.len();
        let column_of = |axis: usize| {
            let mut column = Buffer::with_capacity(words.len() / count);
            column.extend(words.chunks_exact(count).map(|row| row[axis]));
            Column::W8(column)
        };
        Ok((0..count).map(column_of).collect())
    }
}

#[inline(always)]
fn word_of(cell: &Cell<Obj>) -> u64 {
    match cell {
        Cell::Bits(bits) => *bits,
        Cell::Object(_) => unreachable!("an axis holds numbers"),
    }
}

#[inline(always)]
fn words_of_column(column: &Column<Obj>) -> &[u64] {
    match column {
        Column::W8(words) => words,
        _ => unreachable!("an axis holds numbers of 64 bits"),
    }
}
