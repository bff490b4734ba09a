//! Finding the pairs of a few entities that lie anywhere in a grid.
//!
//! Their cells are far apart in memory, and what those hold is hard to predict. So each stage is
//! done for a batch of entities, with few branches, and their waits for memory overlap.

use super::BATCH;
use super::grid::Grid;
use super::layout::Span;
use super::metric::{Point, Radius};
use super::pair_list::{Order, PairList};
use super::pairs::most_uncounted;
use crate::storage::room::{self, Shortage};
use crate::storage::{Entity, prefetch};
use smallvec::SmallVec;

/// Lookups give way to a search of all after they have taken this many steps for each member.
const MOST_STEPS: usize = 32;
/// Few buckets have more members than this.
const USUAL_BUCKET: usize = 4;
/// Pairs are added to the result this many at a time, at most.
const TESTED_TOGETHER: usize = 64;

/// An entity and its position. It has none if it is not in the grid.
pub type Placing = (Entity, Option<Point>);

/// An entry that may be a partner of one seeker of a batch.
#[derive(Clone, Copy)]
struct Candidate {
    seeker: u32,
    entry: u32,
}

/// Gathers the pairs of some entities, while that stays cheap in time and in memory.
pub struct Partners {
    radius: Radius,
    found: PairList,
    most_found: usize,
    /// How many more buckets and entries may be looked at.
    steps_left: usize,
    candidates: Vec<Candidate>,
}

impl Partners {
    /// `members` is how many a search of all would go through.
    pub fn new(radius: Radius, members: usize) -> Self {
        Self {
            radius,
            found: PairList::default(),
            most_found: most_uncounted(members),
            steps_left: MOST_STEPS * (members + BATCH),
            candidates: Vec::new(),
        }
    }

    /// Each pair that was added, once, ascending.
    pub fn finish(self) -> PairList {
        self.found.distinct()
    }

    /// Adds the pairs that `seekers` have with the members of `among`, and says whether it finished.
    pub fn add(
        &mut self,
        seekers: &[Placing],
        among: &Grid,
        order: Order,
    ) -> Result<bool, Shortage> {
        for batch in seekers.chunks(BATCH) {
            let placed =
                batch.iter().filter_map(|(entity, position)| Some((*entity, (*position)?)));
            let batch: SmallVec<[(Entity, Point); BATCH]> = placed.collect();
            let spans_of =
                |(_, position): &(_, Point)| among.spans_around(position, self.radius.length());
            let spans: SmallVec<[[Span; 3]; BATCH]> = batch.iter().map(spans_of).collect();
            for each in &spans {
                among.prefetch_buckets(*each);
            }
            for (seeker, each) in (0..).zip(&spans) {
                self.list_candidates(seeker, *each, among)?;
                // In a crowd, the list would otherwise grow to many times the size of the grid.
                if self.candidates.len() > BATCH * TESTED_TOGETHER {
                    self.test_candidates(&batch, among, order)?;
                }
                if self.steps_left == 0 || self.found.len() > self.most_found {
                    return Ok(false);
                }
            }
            self.test_candidates(&batch, among, order)?;
        }
        Ok(true)
    }

    #[inline]
    fn list_candidates(
        &mut self,
        seeker: u32,
        spans: [Span; 3],
        among: &Grid,
    ) -> Result<(), Shortage> {
        let candidates = &mut self.candidates;
        let candidate = |entry: usize| Candidate { seeker, entry: entry as u32 };
        let listed_before = candidates.len();
        let buckets: usize = spans.iter().map(|span| span.len).product();
        room::ask((buckets * USUAL_BUCKET).min(among.len()) * size_of::<Candidate>())?;
        let mut outcome = Ok(());
        among.for_each_bucket(spans, |entries| {
            prefetch(among.entries(), entries.start);
            prefetch(among.entries(), entries.end.wrapping_sub(1));
            if entries.len() <= USUAL_BUCKET {
                let len = candidates.len() + entries.len();
                let usual: [_; USUAL_BUCKET] =
                    std::array::from_fn(|at| candidate(entries.start + at));
                candidates.extend_from_slice(&usual);
                candidates.truncate(len);
            } else if let Err(shortage) = room::ask(entries.len() * size_of::<Candidate>()) {
                outcome = Err(shortage);
            } else {
                candidates.extend(entries.map(candidate));
            }
        });
        self.steps_left =
            self.steps_left.saturating_sub(buckets + candidates.len() - listed_before);
        outcome
    }

    /// Keeps the candidates that are within reach, and empties the list.
    fn test_candidates(
        &mut self,
        batch: &[(Entity, Point)],
        among: &Grid,
        order: Order,
    ) -> Result<(), Shortage> {
        let (metric, radius, entries) = (*among.metric(), self.radius, among.entries());
        let mut pairs = [[Entity::NONE; 2]; TESTED_TOGETHER];
        for candidates in self.candidates.chunks(TESTED_TOGETHER) {
            let mut kept = 0;
            for candidate in candidates {
                let (seeker, position) = &batch[candidate.seeker as usize];
                let entry = &entries[candidate.entry as usize];
                pairs[kept] = order.pair(*seeker, entry.entity);
                let reaches = metric.reaches(position, &entry.position, &radius);
                kept += usize::from(reaches & (entry.entity != *seeker));
            }
            self.found.extend(&pairs[..kept])?;
        }
        self.candidates.clear();
        Ok(())
    }
}
