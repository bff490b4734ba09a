//! The run of a parallel kernel that sees the world.
//!
//! The kernel changes copies of its own rows, and only reads through its session. So the world
//! stays as it was before the loop, and any number of threads may read it.

use super::context::Directory;
use super::{ARENA_IDS, Session};
use crate::query::Query;
use crate::storage::{Ids, Object, TypeId};
use crate::world::bulk::kernels::may_write_in_place;
use crate::world::bulk::plan::Feed;
use crate::world::react::turn::Turn;
use crate::world::{Data, Host, Pick};

impl<O: Object> Session<O> {
    /// A session for another thread, which reads what this one does. It must end before this one.
    pub fn reader(&self) -> Self {
        let mut arena = Vec::with_capacity(ARENA_IDS);
        let context = self.context.with_arena(&mut arena);
        Self::new(context, &self.types, (Directory::default(), arena))
    }

    /// Ends a session in which nothing was changed.
    fn end_reading(mut self, data: &mut Data<O>) {
        data.storage.entities.unpin_slots();
        data.before_change();
        self.uncover(&mut data.storage);
        data.spare_marks = self.marks;
    }
}

/// Lends `work` the feed of a pass over `own_types` in the rows that `pick` takes, and a session
/// through which to read `types`. Then it commits the pass, as `run_kernel` does.
pub fn run_reading<H: Host>(
    host: &H,
    query: &Query<H::Object>,
    pick: Pick<'_>,
    own_types: &[TypeId],
    types: &[TypeId],
    work: impl FnOnce(Feed<'_>, Session<H::Object>) -> Session<H::Object>,
) -> Result<(), H::Error> {
    let mut turn = Turn::begin(host, host.lock()?);
    let in_place = may_write_in_place(&mut turn, own_types);
    let begun = turn.pick(query, pick).and_then(|rows| {
        let pass = turn.begin_pass(rows, own_types, false)?;
        Ok((pass, Session::begin(&mut turn, Ids::default(), types, false)?))
    });
    let (mut pass, session) = match begun {
        Ok(begun) => begun,
        Err(shortage) => {
            let error = host.refuse(&turn, shortage.into());
            return turn.finish().and(Err(error));
        }
    };
    let session = turn.frozen(|| work(pass.plan.feed(), session));
    session.end_reading(&mut turn);
    if in_place {
        turn.store_copies(&mut pass, own_types);
    }
    if let Some(mut op) = turn.end_pass(pass, own_types) {
        turn.perform(&mut op)?;
    }
    turn.finish()
}
