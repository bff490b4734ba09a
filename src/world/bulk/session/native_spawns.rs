//! A shortcut for spawns and clones of native fields: they wait as bare words, with no operation.

use super::Session;
use super::calls::Call;
use crate::query::{ABSTRACT, CHILD_OF};
use crate::shortcuts;
use crate::storage::room::{self, Grow};
use crate::storage::{Cell, End, Entity, Kind, Location, Object, Storage, TypeId};
use crate::world::unobserved::Change;
use crate::world::{Data, Op, Part, Parts, Refusal};

/// The class of a component or a tag, and the bits of each of its fields.
type NativePart<'a> = (usize, &'a [u64]);

/// Parts in a row of words. Each has a word with its type and its number of fields, and then those.
#[derive(Clone)]
pub(super) struct NativeParts<'a>(pub &'a [u64]);

impl<'a> Iterator for NativeParts<'a> {
    type Item = (TypeId, &'a [u64]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let head = *self.0.split_off_first()?;
        let fields = self.0.split_off(..(head >> 32) as usize)?;
        Some((TypeId::from_index(head as u32 as usize), fields))
    }
}

#[inline]
fn head_word(ty: TypeId, field_count: usize) -> u64 {
    (field_count as u64) << 32 | ty.index() as u64
}

impl NativeParts<'_> {
    /// The operation that spawns these.
    pub fn into_spawn<O>(self, entity: Entity) -> Op<O> {
        let part = |(ty, fields): (TypeId, &[u64])| {
            let cells = fields.iter().map(|bits| Cell::Bits(*bits)).collect();
            // `is_tag` only bears on adding without replacing.
            Part { ty, is_tag: false, cells }
        };
        Op::Spawn { entity, parts: self.map(part).collect() }
    }
}

impl<O: Object> Session<O> {
    /// Records a spawn and gives its id, or gives `None` if it must go the general way.
    #[inline]
    pub fn spawn_natively<'a>(
        &mut self,
        data: &mut Data<O>,
        parts: impl Iterator<Item = NativePart<'a>> + Clone,
    ) -> Result<Option<Entity>, Refusal> {
        if !shortcuts::ENABLED {
            return Ok(None);
        }
        let start = self.calls.words.len();
        let entity = reserve(data, parts.clone())?;
        Ok(Some(self.finish_spawn(entity, start, parts)))
    }

    /// [`Self::spawn_natively`] for a clone. The source must have no object, edge or child.
    #[inline]
    pub fn clone_natively<'a>(
        &mut self,
        data: &mut Data<O>,
        source: Entity,
        overrides: impl Iterator<Item = NativePart<'a>> + Clone,
    ) -> Result<Option<Entity>, Refusal> {
        let at = self.locate(data, source)?;
        if !shortcuts::ENABLED
            || !is_native_and_alone(&data.storage, source, at)
            || !data.callback_state.queue.is_empty()
        {
            return Ok(None);
        }
        let entity = reserve(data, overrides.clone())?;
        let (storage, words) = (&data.storage, &mut self.calls.words);
        let start = words.len();
        for place in storage.table(at.table).places(at.row) {
            if place.ty == ABSTRACT
                || overrides.clone().any(|(class, _)| self.types[class] == place.ty)
            {
                continue;
            }
            let columns = storage.columns(place);
            words.put(head_word(place.ty, columns.len()));
            let first = words.len();
            for column in columns {
                words.put(column.bits(at.row as usize));
            }
            // A reference to the source itself goes to the copy.
            for field in &storage.types[place.ty.index()].entity_fields {
                if words[first + field] == source.to_bits() {
                    words[first + field] = entity.to_bits();
                }
            }
        }
        Ok(Some(self.finish_spawn(entity, start, overrides)))
    }

    /// Records a spawn of the words from `start` on, and of `parts`.
    #[inline]
    fn finish_spawn<'a>(
        &mut self,
        entity: Entity,
        start: usize,
        parts: impl Iterator<Item = NativePart<'a>>,
    ) -> Entity {
        let words = &mut self.calls.words;
        for (class, fields) in parts {
            words.put(head_word(self.types[class], fields.len()));
            for bits in fields {
                words.put(*bits);
            }
        }
        self.calls.list.put(Call::NativeSpawn { entity, words: (words.len() - start) as u32 });
        entity
    }
}

/// Whether an entity has no object, no edge of its own and no child.
#[inline]
fn is_native_and_alone<O: Object>(storage: &Storage<O>, entity: Entity, at: Location) -> bool {
    let has_edges = storage.edges.in_use().any(|relation| {
        relation.first_other(End::Source, entity).is_some()
            || relation.ty == CHILD_OF && relation.first_other(End::Target, entity).is_some()
    });
    let has_objects = |ty: &TypeId| storage.kinds(*ty).contains(&Kind::Object);
    !has_edges && !storage.table(at.table).types.iter().any(has_objects)
}

/// Issues an id, if there is room for one more entity and for the words of `parts`.
#[inline]
fn reserve<'a, O: Object>(
    data: &mut Data<O>,
    parts: impl Iterator<Item = NativePart<'a>>,
) -> Result<Entity, Refusal> {
    let words: usize = parts.map(|(_, fields)| 1 + fields.len()).sum();
    room::ask_to_keep(size_of::<Call>() + words * size_of::<u64>())?;
    data.check(&Op::Spawn { entity: Entity::NONE, parts: Parts::new() })?;
    Ok(data.storage.entities.reserve())
}

impl<O: Object> Data<O> {
    /// Commits a spawn that has waited, if it is valid and nothing is observed at all. Says whether
    /// it did.
    #[inline]
    pub(super) fn spawn_unobserved(&mut self, entity: Entity, parts: NativeParts<'_>) -> bool {
        let is_simple = self.is_unobserved(Change::Any)
            && self.storage.entities.is_reserved(entity)
            && self.check_memory(&Op::Spawn { entity, parts: Parts::new() }).is_ok();
        if is_simple {
            self.spawn_native(entity, parts);
        }
        is_simple
    }
}
