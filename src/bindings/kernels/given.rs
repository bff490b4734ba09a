//! The components, tags, events and edge values that compiled code gives to a call.
//!
//! They come as a row of words, which `_kernels/given.py` lays out. Each has three words (its
//! class, its [`Form`] and how many words follow) and then a word for each field.

use super::run::{Failure, Run};
use crate::bindings::convert::field::Field;
use crate::bindings::model::deep_values::{live_cells, wrap_cells};
use crate::bindings::model::registry::Known;
use crate::bindings::model::schema::Role;
use crate::bindings::runtime::errors::EcsRuntimeError;
use crate::bindings::runtime::object::Obj;
use crate::storage::{Cell, Entity, Kind, Object, Row, TypeId, row_of};
use crate::world::{Part, Parts};
use pyo3::prelude::*;
use pyo3::types::PyString;
use std::marker::PhantomData;

/// How the words of a value are to be read. A native field's word is always its bits.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Tag,
    Native,
    /// The word of an object field names a constant: see [`Given::constant`].
    Constants,
    /// The word of an object field is the entity whose component has the object.
    Handle,
}

const FORMS: [Form; 4] = [Form::Tag, Form::Native, Form::Constants, Form::Handle];

/// One value.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub class: usize,
    form: Form,
    words: &'a [u64],
}

/// The values of one call, on the stack of the compiled code. The first word counts the others.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Packed<'a>(*const u64, PhantomData<&'a [u64]>);

impl<'a> Packed<'a> {
    #[inline]
    pub fn values(self) -> impl Iterator<Item = Given<'a>> + Clone {
        // SAFETY: only compiled code makes a `Packed`, and its words last until the call returns.
        let mut waiting = unsafe { std::slice::from_raw_parts(self.0.add(1), *self.0 as usize) };
        std::iter::from_fn(move || {
            let ([class, form, count], rest) = waiting.split_first_chunk()?;
            let words;
            (words, waiting) = rest.split_at(*count as usize);
            Some(Given { class: *class as usize, form: FORMS[*form as usize], words })
        })
    }

    /// The class and the fields of each value, unless some value has an object.
    #[inline]
    pub fn native_parts(self) -> Option<impl Iterator<Item = (usize, &'a [u64])> + Clone> {
        let are_native = self.values().all(|given| matches!(given.form, Form::Tag | Form::Native));
        are_native.then(|| self.values().map(|given| (given.class, given.words)))
    }

    /// The class and the fields of the only value, if that is a component with no object.
    #[inline]
    pub fn lone_native_component(self) -> Option<(usize, &'a [u64])> {
        let mut values = self.values();
        match (values.next(), values.next()) {
            (Some(Given { class, form: Form::Native, words }), None) => Some((class, words)),
            _ => None,
        }
    }

    /// The parts for an entity. `entity` is that one, if it exists already.
    #[inline]
    pub fn parts(
        self,
        run: &mut Run<'_, '_>,
        entity: Option<Entity>,
    ) -> Result<Parts<Obj>, Failure> {
        let mut parts = Parts::new();
        for given in self.values() {
            parts.push(given.part(run, entity)?);
        }
        Ok(parts)
    }

    /// The value of a call that takes exactly one.
    pub fn only_part(self, run: &mut Run<'_, '_>) -> Result<Part<Obj>, Failure> {
        self.values().next().expect("one value is given").part(run, None)
    }
}

impl Given<'_> {
    #[inline]
    fn part(self, run: &mut Run<'_, '_>, entity: Option<Entity>) -> Result<Part<Obj>, Failure> {
        let cells = match self.form {
            Form::Tag | Form::Native => row_of(self.words.len(), |at| Cell::Bits(self.words[at])),
            Form::Constants | Form::Handle => self.cells_with_objects(run, entity)?,
        };
        Ok(Part { ty: run.session.type_of(self.class), is_tag: self.form == Form::Tag, cells })
    }

    #[inline(never)]
    fn cells_with_objects(
        self,
        run: &mut Run<'_, '_>,
        entity: Option<Entity>,
    ) -> Result<Row<Obj>, Failure> {
        let world = run.data.world;
        let ty = run.session.type_of(self.class);
        let schema = world.get().schema(world.py(), ty);
        let fields = || schema.get().fields.iter().zip(self.words);
        let held = match fields().find(|(field, _)| field.kind == Kind::Object) {
            Some((_, owner)) if self.form == Form::Handle => {
                Some(value_of(run, Entity::from_bits(*owner), ty)?)
            }
            _ => None,
        };
        let mut cells = Row::new();
        for (at, (field, word)) in fields().enumerate() {
            cells.push(match &held {
                _ if field.kind != Kind::Object => Cell::Bits(*word),
                Some(held) => held[at].clone(),
                None => self.constant(world.py(), field, *word)?,
            });
        }
        if schema.get().is_deep() {
            wrap_cells(world.get(), Known { ty, schema }, &mut cells, entity)?;
        }
        Ok(cells)
    }

    /// The object that a word names: 0 the field's default, and 1 `None`. Any other word has the
    /// place of a string among the value's words, above its length in bytes.
    fn constant(self, py: Python<'_>, field: &Field, word: u64) -> PyResult<Cell<Obj>> {
        Ok(match word {
            0 => field.blank(),
            1 => Cell::Object(Obj::none()),
            _ => {
                let bytes: &[u8] = bytemuck::cast_slice(&self.words[(word >> 32) as usize..]);
                let text = PyString::from_bytes(py, &bytes[..word as u32 as usize])?;
                Cell::Object(Obj::assigned(&text))
            }
        })
    }
}

/// The component that a handle stands for, with the program's own objects.
fn value_of(run: &mut Run<'_, '_>, entity: Entity, ty: TypeId) -> Result<Row<Obj>, Failure> {
    let world = run.data.world;
    let schema = world.get().schema(world.py(), ty);
    let name = &schema.get().name;
    if schema.get().role != Role::Frozen {
        run.session.locate(&run.data, entity)?;
    } else if run.session.has_new_objects(entity, ty) {
        // The handle is a copy, and does not say whether it was made before that or after.
        return Err(EcsRuntimeError::new_err(format!(
            "a compiled kernel cannot pass on the frozen {name} of entity {entity} once set() has \
             replaced its objects; pass {name}(...) instead"
        ))
        .into());
    }
    let cells = run.session.value(&mut run.data.lock(), entity, ty)?;
    Ok(live_cells(world, entity, ty, cells)?)
}
