//! The look, which finds the edits made inside the objects of deep types and makes them changes.

use crate::storage::{Cell, Column, Ids, Kind, Object, Selection, TypeId};
use crate::world::commit::deep::{FieldAt, Watching};
use crate::world::react::turn::Turn;
use crate::world::{Finding, Host, Op, Patch, Refusal};

/// How many looks of one call may ask for another, through the code of the objects they compare.
const MOST_LOOKS_THAT_ASK: usize = 16;

/// Gives the objects of those of `types` that are deep their snapshots, unless they have them.
///
/// A watcher calls this before it starts, and keeps the result until the world knows of it.
pub fn watch_deep_types<H: Host>(host: &H, types: &[TypeId]) -> Result<Watching, H::Error> {
    let mut data = host.lock()?;
    data.tracking.prune();
    data.forget_unwatched_deep_types();
    let watching = data.deep.keep_watching();
    let mut started = Vec::new();
    let mut objects = Vec::new();
    for &ty in types {
        if data.deep.has(ty) && !data.deep.is_watched(ty) {
            data.deep.watch(ty);
            started.push(ty);
            objects.extend(data.storage.objects_of(ty).map(|(at, object)| (at, object.clone())));
        }
    }
    if objects.is_empty() {
        return Ok(watching);
    }
    let mut turn = Turn::begin(host, data);
    let inspect = |(at, object): &(FieldAt, H::Object)| Ok((*at, host.inspect(object, *at)?));
    let findings: Result<Vec<_>, _> = turn.frozen(|| objects.iter().map(inspect).collect());
    let outcome = findings.map(|findings| {
        // These edits were made while nobody watched, so nobody is told of them.
        let edited = turn.note_findings(findings);
        turn.commit_all(&[patch_of(&edited)]);
    });
    if outcome.is_err() {
        turn.deep.unwatch(&started);
    }
    turn.finish().and(outcome).map(|()| watching)
}

impl<H: Host> Turn<'_, H> {
    /// Compares each candidate with its snapshot, and stores the edits as one operation.
    ///
    /// An object that cannot be compared stays a candidate, and its error is kept for the end.
    pub(super) fn look(&mut self) {
        if self.callback_state.looks_that_asked == MOST_LOOKS_THAT_ASK {
            return;
        }
        self.forget_unwatched_deep_types();
        let candidates = self.deep.take_candidates().into_iter();
        let mut objects: Vec<_> =
            candidates.filter_map(|at| Some((at, self.storage.object_at(at)?.clone()))).collect();
        if objects.is_empty() {
            return;
        }
        objects.sort_unstable_by_key(|((entity, ty, field), _)| (*ty, entity.to_bits(), *field));
        let host = self.host;
        let calls_before = self.callback_state.queue.len();
        let mut findings = Vec::with_capacity(objects.len());
        let mut remaining = objects.iter().enumerate();
        loop {
            let failure = self.frozen(|| {
                remaining.try_for_each(|(index, (at, object))| {
                    prefetch_following(&objects[index..]);
                    findings.push((*at, host.inspect(object, *at).map_err(|error| (*at, error))?));
                    Ok(())
                })
            });
            let Err((at, error)) = failure else { break };
            self.deep.note(at);
            self.unlocked(|_| Err::<(), _>(error));
            if self.is_interrupted() {
                return objects.iter().for_each(|(at, _)| self.deep.note(*at));
            }
        }
        self.limit_looks_asked_for(calls_before);
        let edited = self.note_findings(findings);
        if edited.is_empty() {
            return;
        }
        self.deep.edits_found = self.deep.edits_found.wrapping_add(edited.len());
        if self.callback_state.is_outer_operation {
            self.allow(edited.len());
        }
        self.apply(&patch_of(&edited));
        // The patch may have been refused for want of memory.
        for (at, _) in edited.iter().filter(|(_, object)| object.awaits_storing()) {
            self.deep.note(*at);
        }
    }

    /// Counts this look if the objects' own code has queued another, after `calls_before` calls.
    /// At the limit the call makes no more looks, and the candidates wait for the next call.
    fn limit_looks_asked_for(&mut self, calls_before: usize) {
        if self.callback_state.queue.has_look_after(calls_before) {
            self.callback_state.looks_that_asked += 1;
            if self.callback_state.looks_that_asked == MOST_LOOKS_THAT_ASK {
                self.fail(Refusal::EndlessLooks);
            }
        }
    }

    /// Keeps as candidates the objects that the program holds, and returns those that were edited.
    fn note_findings(
        &mut self,
        findings: Vec<(FieldAt, Finding<H::Object>)>,
    ) -> Vec<(FieldAt, H::Object)> {
        let mut edited = Vec::new();
        for (at, finding) in findings {
            if finding.is_held {
                self.deep.note(at);
            }
            edited.extend(finding.edited.map(|object| (at, object)));
        }
        edited
    }
}

/// Fetches the next few objects, each a step deeper as its turn comes nearer.
#[inline]
fn prefetch_following<O: Object>(objects: &[(FieldAt, O)]) {
    for (steps, ahead) in [(1, 6), (2, 4), (3, 2)] {
        if let Some((_, object)) = objects.get(ahead) {
            object.prefetch(steps);
        }
    }
}

/// One operation that stores these objects. Those of one component must follow each other for it
/// to be one change, and so must those of one type.
fn patch_of<O: Object>(edited: &[(FieldAt, O)]) -> Op<O> {
    let mut ids = Ids::default();
    let mut patches: Vec<Patch<O>> = Vec::new();
    for component in edited.chunk_by(|(a, _), (b, _)| (a.0, a.1) == (b.0, b.1)) {
        let row = ids.len();
        ids.push(component[0].0.0);
        for &((_, ty, field), ref object) in component {
            let found = patches.iter().rposition(|patch| (patch.ty, patch.field) == (ty, field));
            let at = found.unwrap_or_else(|| {
                let values = Column::new(Kind::Object);
                patches.push(Patch { ty, field, values, rows: Selection::default() });
                patches.len() - 1
            });
            let Patch { values, rows, .. } = &mut patches[at];
            values.push_blanks(row - values.len());
            values.push(&Cell::Object(object.clone()));
            rows.push_row(row);
        }
    }
    Op::Patch { ids, patches }
}
