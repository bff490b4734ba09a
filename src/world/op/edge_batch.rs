//! Many edges of one relation, to be linked or unlinked in order.

use super::{BatchPart, EdgeValue, Incoming, Op};
use crate::storage::{Cell, Entity, Ids, Link, Object, Storage, TypeId, row_of};

/// Stands for one single call in each row.
pub struct EdgeBatch<O> {
    pub ty: TypeId,
    pub sources: Ids,
    pub work: EdgeWork<O>,
}

/// What a batch does to each of its sources. There is a target for each.
pub enum EdgeWork<O> {
    Link {
        targets: Ids,
        values: BatchPart<O>,
    },
    /// Without targets, it removes all the sources' edges of the relation.
    Unlink {
        targets: Option<Ids>,
    },
}

impl<O> EdgeBatch<O> {
    pub fn rows(&self) -> usize {
        self.sources.len()
    }

    /// The targets, or nothing if the batch names none.
    pub fn targets(&self) -> &[Entity] {
        match &self.work {
            EdgeWork::Link { targets, .. } | EdgeWork::Unlink { targets: Some(targets) } => targets,
            EdgeWork::Unlink { targets: None } => &[],
        }
    }

    /// The edge that each row names.
    pub fn links(&self) -> impl Iterator<Item = Link> + Clone {
        let ends = self.sources.iter().zip(self.targets());
        ends.map(|(&source, &target)| Link { ty: self.ty, source, target })
    }
}

impl<O: Object> EdgeBatch<O> {
    /// The call that one row stands for, when `storage` is as the rows before it have left it.
    #[inline]
    pub fn single_call(&self, row: usize, storage: &Storage<O>) -> Op<O> {
        let (ty, source) = (self.ty, self.sources[row]);
        match &self.work {
            EdgeWork::Link { targets, values } => {
                let link = Link { ty, source, target: targets[row] };
                Op::Link(link, value_in_row(values, row, link, storage))
            }
            EdgeWork::Unlink { targets } => {
                Op::Unlink { source, ty, target: targets.as_ref().map(|targets| targets[row]) }
            }
        }
    }
}

/// The whole value of a row's edge. One that exists keeps the fields that are not named.
fn value_in_row<O: Object>(
    values: &BatchPart<O>,
    row: usize,
    link: Link,
    storage: &Storage<O>,
) -> EdgeValue<O> {
    if values.fields.is_empty() {
        return EdgeValue::Absent;
    }
    let stored = storage.read_edge(link);
    if stored.is_none() && values.fields.iter().any(|field| field.values.is_none()) {
        return EdgeValue::Absent;
    }
    EdgeValue::Given(row_of(values.fields.len(), |field| match &stored {
        Some(stored) if !values.names(field) => stored[field].clone(),
        _ => values.with(field, row, Cell::clone),
    }))
}
