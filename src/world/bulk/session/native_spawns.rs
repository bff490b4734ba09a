//! A shortcut for spawns and clones of native fields: they wait as bare words, with no operation.

use super::Session;
use super::calls::Call;
use crate::query::{ABSTRACT, CHILD_OF};
use crate::shortcuts;
use crate::storage::room::{self, Grow, Shortage};
use crate::storage::{
    Cell, End, Entity, Kind, Object, Place, Storage, TableId, TypeId, Types, row_of,
};
use crate::world::commit::turnover::Birth;
use crate::world::{Data, Op, Part};
use smallvec::SmallVec;

/// How many of the latest shapes a spawn is compared with.
const RECENT_SHAPES: usize = 8;

/// The class of a component or a tag, and the bits of each of its fields.
pub type NativePart<'a> = (usize, &'a [u64]);

/// What the spawns of one call in a kernel, or its clones from one table, have in common.
pub(super) struct Shape {
    /// The table of a clone's source.
    source: Option<TableId>,
    /// The types that are copied from there, and then those that are given.
    pub types: Types,
    /// The store of each type that is copied.
    copied: SmallVec<[Place; 6]>,
    /// How many fields the types have.
    pub width: usize,
    /// Those of the copied fields that hold ids.
    entity_fields: Vec<usize>,
}

impl Shape {
    /// It is `None` if an object would be copied.
    #[cold]
    fn new<O: Object>(storage: &Storage<O>, source: Option<TableId>, given: Types) -> Option<Self> {
        let places = source.into_iter().flat_map(|table| storage.table(table).places(0));
        let copied: SmallVec<[Place; 6]> =
            places.filter(|place| place.ty != ABSTRACT && !given.contains(&place.ty)).collect();
        let mut types: Types = copied.iter().map(|place| place.ty).collect();
        let (mut width, mut entity_fields) = (0, Vec::new());
        for ty in &types {
            if storage.kinds(*ty).contains(&Kind::Object) {
                return None;
            }
            entity_fields
                .extend(storage.types[ty.index()].entity_fields.iter().map(|at| width + at));
            width += storage.kinds(*ty).len();
        }
        width += given.iter().map(|ty| storage.kinds(*ty).len()).sum::<usize>();
        types.extend(given);
        Some(Self { source, types, copied, width, entity_fields })
    }

    #[inline]
    fn is_of(&self, source: Option<TableId>, given: impl Iterator<Item = TypeId>) -> bool {
        self.source == source && self.types[self.copied.len()..].iter().copied().eq(given)
    }
}

impl Birth<'_> {
    /// The operation that spawns an entity with these values.
    pub(super) fn to_spawn<O: Object>(self, storage: &Storage<O>, entity: Entity) -> Op<O> {
        let mut fields = self.fields.iter();
        let part = |&ty: &TypeId| {
            let next = |_| Cell::Bits(*fields.next().expect("each field has a word"));
            // `is_tag` only bears on adding without replacing.
            Part { ty, is_tag: false, cells: row_of(storage.kinds(ty).len(), next) }
        };
        Op::Spawn { entity, parts: self.types.iter().map(part).collect() }
    }
}

impl<O: Object> Session<O> {
    /// Records a spawn of `parts`, or a clone of `source` with them, and gives its id. Gives `None`
    /// if the call must go the general way: to be refused, or to copy an object, edge or child.
    #[inline(always)]
    pub fn spawn_natively<'a>(
        &mut self,
        data: &mut Data<O>,
        source: Option<Entity>,
        parts: impl Iterator<Item = NativePart<'a>> + Clone,
    ) -> Result<Option<Entity>, Shortage> {
        let from = source.and_then(|source| data.storage.entities.locate(source));
        let is_copyable =
            |source| from.is_some() && !self.is_dead(source) && is_all_in_its_row(data, source);
        if !shortcuts::ENABLED
            || !source.is_none_or(is_copyable)
            || data.storage.entities.ids_left() == 0
        {
            return Ok(None);
        }
        let (calls, table) = (&mut self.calls, from.map(|from| from.table));
        let given = parts.clone().map(|(class, _)| self.types[class]);
        let number = match calls.shapes.last() {
            Some(last) if last.is_of(table, given.clone()) => Some(calls.shapes.len() - 1),
            _ => find_or_add(&mut calls.shapes, &data.storage, table, given.collect())?,
        };
        let Some(number) = number else { return Ok(None) };
        calls.make_room(calls.shapes[number].width)?;
        data.storage.entities.ask_to_issue_pinned(1)?;
        let shape = &calls.shapes[number];
        let entity = data.storage.entities.reserve();
        let start = calls.words.len();
        if let (Some(source), Some(from)) = (source, from) {
            for place in &shape.copied {
                for column in data.storage.columns(*place) {
                    calls.words.push(column.bits(from.row as usize));
                }
            }
            // A reference to the source itself goes to the copy.
            for field in &shape.entity_fields {
                if calls.words[start + field] == source.to_bits() {
                    calls.words[start + field] = entity.to_bits();
                }
            }
        }
        for (_, fields) in parts {
            calls.words.extend(fields.iter().copied());
        }
        calls.list.push(Call::NativeSpawn { entity, shape: number as u32 });
        Ok(Some(entity))
    }
}

/// The position of a shape, which is added unless it is recent. It is `None` if there can be none.
#[inline(never)]
fn find_or_add<O: Object>(
    shapes: &mut Vec<Shape>,
    storage: &Storage<O>,
    source: Option<TableId>,
    given: Types,
) -> Result<Option<usize>, Shortage> {
    let mut recent = (0..shapes.len()).rev().take(RECENT_SHAPES);
    if let Some(found) = recent.find(|at| shapes[*at].is_of(source, given.iter().copied())) {
        return Ok(Some(found));
    }
    let Some(shape) = Shape::new(storage, source, given) else { return Ok(None) };
    room::ask(2 * size_of::<Shape>())?;
    shapes.put(shape);
    Ok(Some(shapes.len() - 1))
}

/// Whether a clone of the entity takes no edge, no child and no queued value.
#[inline]
fn is_all_in_its_row<O: Object>(data: &Data<O>, entity: Entity) -> bool {
    let has_edges = data.storage.edges.in_use().any(|relation| {
        relation.first_other(End::Source, entity).is_some()
            || relation.ty == CHILD_OF && relation.first_other(End::Target, entity).is_some()
    });
    !has_edges && data.callback_state.queue.is_empty()
}
