//! Many edges of one relation, to be linked or unlinked in order.

use super::{BatchPart, Op};
use crate::storage::{Entity, Ids, Link, Object, TypeId};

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

    /// Whether it puts values on edges.
    pub fn has_values(&self) -> bool {
        matches!(&self.work, EdgeWork::Link { values, .. } if !values.fields.is_empty())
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
    /// The call that one row stands for.
    #[inline]
    pub fn single_call(&self, row: usize) -> Op<O> {
        let (ty, source) = (self.ty, self.sources[row]);
        match &self.work {
            EdgeWork::Link { targets, .. } => Op::link(Link { ty, source, target: targets[row] }),
            EdgeWork::Unlink { targets } => {
                Op::Unlink { source, ty, target: targets.as_ref().map(|targets| targets[row]) }
            }
        }
    }
}
