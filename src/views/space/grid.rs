//! Members filed in buckets by their positions.
//!
//! All buckets share one list of entries. A rebuild lays them out in order, so that a row of cells
//! is read as one run. Moving one member takes constant time on average: it leaves a vacant entry
//! behind, and a bucket that is full goes to the end of the list with more room.

use super::layout::{Bounds, Layout, Needs, Span, most_buckets};
use super::metric::{Metric, Point};
use crate::storage::room::{self, Grow, Shortage};
use crate::storage::{Entity, prefetch};
use std::ops::Range;

/// About what a rebuild takes for each member, only while it runs.
const WORKING_BYTES: usize = 40;
/// A bucket with more members than this calls for another layout, if one could spread them.
const CROWD: u32 = 64;
/// A run goes on through at most this many vacant entries to take in the next bucket.
const MOST_SKIPPED: u32 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub position: Point,
    pub entity: Entity,
}

impl Member {
    /// An entry that holds nobody. It fails every test of its position.
    const VACANT: Self = Self { position: [f64::NAN; 3], entity: Entity::NONE };
}

/// A range of the entries, which has its members first and is vacant after them.
#[derive(Clone, Copy, Default)]
struct Bucket {
    start: u32,
    len: u32,
    capacity: u32,
}

#[derive(Clone)]
pub struct Grid {
    metric: Metric,
    /// The width of cell that was asked for.
    width: f64,
    /// With whole positions each cell keeps an entry, so that a step to an empty one moves no bucket.
    is_whole: bool,
    layout: Layout,
    /// Whether the layout was made for where the members were, and so may not suit where they go.
    is_fitted: bool,
    buckets: Vec<Bucket>,
    entries: Vec<Member>,
    /// By the entity's slot. It counts only if the entry that it names holds that entity.
    entry_of: Vec<u32>,
    len: usize,
    /// How many members have been put or removed since the last rebuild.
    edits: usize,
    /// How many members there were then.
    len_when_built: usize,
}

impl Grid {
    /// An empty grid with cells of about `width`. `is_whole` says that every position will be.
    pub fn new(metric: Metric, width: f64, is_whole: bool) -> Self {
        Self {
            metric,
            width: if is_whole { width.max(1.0) } else { width },
            is_whole,
            layout: Layout::UNDIVIDED,
            is_fitted: true,
            buckets: vec![Bucket::default()],
            entries: Vec::new(),
            entry_of: Vec::new(),
            len: 0,
            edits: 0,
            len_when_built: 0,
        }
    }

    #[inline]
    pub fn metric(&self) -> &Metric {
        &self.metric
    }

    #[inline]
    pub(super) fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The width of cell that was asked for.
    pub(super) fn width(&self) -> f64 {
        self.width
    }

    /// What a clone takes.
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.buckets[..])
            + size_of_val(&self.entries[..])
            + size_of_val(&self.entry_of[..])
    }

    /// How many members there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The members, with vacant entries among them. Their order depends on the grid's history.
    #[inline]
    pub fn entries(&self) -> &[Member] {
        &self.entries
    }

    /// The members, in the order of [`Self::entries`].
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.entries.iter().filter(|entry| entry.entity != Entity::NONE)
    }

    #[inline]
    fn find(&self, entity: Entity) -> Option<usize> {
        let at = *self.entry_of.get(entity.slot())? as usize;
        (self.entries.get(at)?.entity == entity).then_some(at)
    }

    /// The reduced position of a member.
    #[inline]
    pub fn position(&self, entity: Entity) -> Option<Point> {
        Some(self.entries[self.find(entity)?].position)
    }

    /// Replaces all the members. Their positions are reduced. If this fails, nothing has changed.
    pub fn rebuild(&mut self, members: &[Member]) -> Result<(), Shortage> {
        self.ask_to_rebuild(members)?;
        let needs = self.needs(members, Bounds::around(members.iter().map(|each| &each.position)));
        let mut homes = self.count_into(needs.dense(), members);
        if self.is_too_coarse() {
            let width = needs.width_to_spread(self.fullest_bucket(members, &homes));
            homes = self.count_into(Needs { width, ..needs }.folded(), members);
        }
        if self.is_too_coarse() {
            homes = self.count_into(needs.folded(), members);
        }
        // A layout of a wrapped space covers all of it.
        self.is_fitted = self.layout.width > self.width || self.metric.wrap().is_none();
        self.fill(members, &homes);
        Ok(())
    }

    fn needs(&self, members: &[Member], bounds: Bounds) -> Needs {
        Needs { metric: self.metric, bounds, width: self.width, count: members.len() }
    }

    /// Whether cells that are wider than was asked for have put many members in one bucket.
    fn is_too_coarse(&self) -> bool {
        self.layout.width > self.width
            && self.buckets.iter().any(|bucket| bucket.capacity > CROWD / 2)
    }

    /// The positions that go in the bucket with the most.
    fn fullest_bucket(&self, members: &[Member], homes: &[u32]) -> Vec<Point> {
        let fullest = (0..self.buckets.len()).max_by_key(|home| self.buckets[*home].capacity);
        let inside = members.iter().zip(homes).filter(|(_, home)| Some(**home as usize) == fullest);
        inside.map(|(member, _)| member.position).collect()
    }

    /// Asks for what filing these members afresh takes, and makes room for their slots.
    fn ask_to_rebuild(&mut self, members: &[Member]) -> Result<(), Shortage> {
        let slots = members.iter().map(|member| member.entity.slot() + 1).max().unwrap_or(0);
        let buckets = most_buckets(members.len());
        let entries = members.len() + if self.is_whole { buckets } else { 0 };
        check_entry_count(entries.max(buckets))?;
        room::ask(
            entries.saturating_sub(self.entries.len()) * size_of::<Member>()
                + buckets.saturating_sub(self.buckets.len()) * size_of::<Bucket>()
                + slots.saturating_sub(self.entry_of.len()) * size_of::<u32>()
                + members.len() * WORKING_BYTES,
        )?;
        self.entry_of.lengthen(slots, 0);
        Ok(())
    }

    /// Adopts a layout, and sizes each bucket for its members. Returns the bucket of each.
    fn count_into(&mut self, layout: Layout, members: &[Member]) -> Vec<u32> {
        self.layout = layout;
        refill(&mut self.buckets, layout.bucket_count(), Bucket::default());
        let homes: Vec<u32> =
            members.iter().map(|member| layout.bucket_of(&member.position) as u32).collect();
        for home in &homes {
            self.buckets[*home as usize].capacity += 1;
        }
        homes
    }

    /// Lays out the buckets that [`Self::count_into`] has sized, and puts the members in them.
    fn fill(&mut self, members: &[Member], homes: &[u32]) {
        let mut end = 0;
        for bucket in &mut self.buckets {
            bucket.start = end;
            bucket.capacity = bucket.capacity.max(self.is_whole.into());
            end += bucket.capacity;
        }
        refill(&mut self.entries, end as usize, Member::VACANT);
        for (member, home) in members.iter().zip(homes) {
            self.append(*home as usize, *member);
        }
        self.len = members.len();
        self.len_when_built = members.len();
        self.edits = 0;
    }

    /// Adds a member to a bucket that has room for it.
    #[inline(always)]
    fn append(&mut self, home: usize, member: Member) {
        let bucket = &mut self.buckets[home];
        let at = bucket.start + bucket.len;
        bucket.len += 1;
        self.entries[at as usize] = member;
        self.entry_of[member.entity.slot()] = at;
    }

    /// Empties an entry of a bucket, whose last member takes its place.
    #[inline]
    fn vacate(&mut self, home: usize, at: usize) {
        let bucket = &mut self.buckets[home];
        bucket.len -= 1;
        let last = (bucket.start + bucket.len) as usize;
        self.entries[at] = self.entries[last];
        self.entry_of[self.entries[at].entity.slot()] = at as u32;
        self.entries[last] = Member::VACANT;
    }

    /// If a bucket is full, moves it to the end of the entries, with room for more.
    #[inline]
    fn make_room_in(&mut self, home: usize) -> Result<(), Shortage> {
        let old = self.buckets[home];
        if old.len < old.capacity {
            return Ok(());
        }
        let start = self.entries.len();
        let capacity = old.len as usize * 3 / 2 + 2;
        check_entry_count(start + capacity)?;
        room::ask(capacity * size_of::<Member>())?;
        self.entries.lengthen(start + capacity, Member::VACANT);
        self.buckets[home] = Bucket { start: start as u32, len: 0, capacity: capacity as u32 };
        for at in old.start..old.start + old.len {
            let member = std::mem::replace(&mut self.entries[at as usize], Member::VACANT);
            self.append(home, member);
        }
        Ok(())
    }

    /// Starts to load the memory that putting an entity at a reduced position, or removing it, uses.
    #[inline]
    pub fn prefetch(&self, entity: Entity, position: Option<&Point>) {
        if let Some(old) = self.position(entity) {
            prefetch(&self.buckets, self.layout.bucket_of(&old));
        }
        if let Some(position) = position {
            prefetch(&self.entries, self.buckets[self.layout.bucket_of(position)].start as usize);
        }
    }

    /// Adds a member at a reduced position, or moves it there, and says whether that was a change.
    /// If this fails, nothing has changed.
    pub fn put(&mut self, entity: Entity, position: Point) -> Result<bool, Shortage> {
        let home = self.layout.bucket_of(&position);
        let member = Member { position, entity };
        if let Some(at) = self.find(entity) {
            let old_position = self.entries[at].position;
            if old_position == position {
                return Ok(false);
            }
            let old_home = self.layout.bucket_of(&old_position);
            if old_home == home {
                self.entries[at] = member;
            } else {
                self.make_room_in(home)?;
                self.vacate(old_home, at);
                self.append(home, member);
            }
        } else {
            room::ask((entity.slot() + 1).saturating_sub(self.entry_of.len()) * size_of::<u32>())?;
            self.entry_of.lengthen(entity.slot() + 1, 0);
            self.make_room_in(home)?;
            self.append(home, member);
            self.len += 1;
        }
        self.after_edit(self.is_fitted && self.buckets[home].len > CROWD);
        Ok(true)
    }

    /// Takes an entity out, and says whether it was a member.
    pub fn remove(&mut self, entity: Entity) -> bool {
        let Some(at) = self.find(entity) else { return false };
        self.vacate(self.layout.bucket_of(&self.entries[at].position), at);
        self.len -= 1;
        self.after_edit(false);
        true
    }

    /// Files the members afresh if the layout has failed them, or enough edits have paid for it.
    #[inline]
    fn after_edit(&mut self, is_crowded: bool) {
        self.edits += 1;
        let is_due = self.edits > most_buckets(self.len.min(self.len_when_built));
        // The grid is right as it stands, so without the memory it only waits for the next time.
        if (is_due || is_crowded) && self.refile(is_due).is_err() {
            self.edits = 0;
            self.is_fitted = false;
        }
    }

    /// Rebuilds with the same members, in a layout that fits them or in one for any positions.
    #[cold]
    fn refile(&mut self, should_fit: bool) -> Result<(), Shortage> {
        room::ask(self.len * size_of::<Member>())?;
        let mut members = Vec::with_capacity(self.len);
        members.extend(self.members());
        if should_fit {
            return self.rebuild(&members);
        }
        self.ask_to_rebuild(&members)?;
        let homes = self.count_into(self.needs(&members, Bounds::UNKNOWN).folded(), &members);
        self.is_fitted = false;
        self.fill(&members, &homes);
        Ok(())
    }

    /// Visits the buckets of some lanes a row at a time: those up to the seam, and those beyond it.
    #[inline(always)]
    fn for_each_row(&self, spans: [Span; 3], mut visit: impl FnMut(&[Bucket], &[Bucket])) {
        let counts = self.layout.lane_counts();
        let lane = |axis: usize, step: usize| {
            let lane = spans[axis].first + step;
            if lane < counts[axis] { lane } else { lane - counts[axis] }
        };
        for z in 0..spans[2].len {
            for y in 0..spans[1].len {
                let first = (lane(2, z) * counts[1] + lane(1, y)) * counts[0];
                let row = &self.buckets[first..first + counts[0]];
                let end = spans[0].first + spans[0].len;
                visit(
                    &row[spans[0].first..end.min(row.len())],
                    &row[..end.saturating_sub(row.len())],
                );
            }
        }
    }

    /// Visits disjoint ranges of the entries, which hold all the members of some lanes.
    #[inline(always)]
    pub(super) fn for_each_run(&self, spans: [Span; 3], mut visit: impl FnMut(Range<usize>)) {
        self.for_each_row(
            spans,
            #[inline(always)]
            |before_seam, beyond_seam| {
                let (mut buckets, mut beyond_seam) = (before_seam, beyond_seam);
                while let Some((first, mut rest)) = buckets.split_first() {
                    let mut last = first;
                    while let [next, later @ ..] = rest
                        && last.leads_into(next)
                    {
                        (last, rest) = (next, later);
                    }
                    visit(first.start as usize..(last.start + last.len) as usize);
                    buckets = if rest.is_empty() { std::mem::take(&mut beyond_seam) } else { rest };
                }
            },
        );
    }

    /// Visits the entries that hold the members of each bucket of some lanes.
    #[inline(always)]
    pub(super) fn for_each_bucket(&self, spans: [Span; 3], mut visit: impl FnMut(Range<usize>)) {
        self.for_each_row(spans, |before_seam, beyond_seam| {
            for bucket in before_seam.iter().chain(beyond_seam) {
                visit(bucket.start as usize..(bucket.start + bucket.len) as usize);
            }
        });
    }

    /// Starts to load the buckets of some lanes.
    #[inline]
    pub(super) fn prefetch_buckets(&self, spans: [Span; 3]) {
        self.for_each_row(spans, |buckets, _| {
            prefetch(buckets, 0);
            prefetch(buckets, buckets.len().wrapping_sub(1));
        });
    }
}

impl Bucket {
    /// Whether one run can cover this bucket and the next.
    #[inline(always)]
    fn leads_into(&self, next: &Self) -> bool {
        (self.start + self.capacity == next.start) & (self.capacity - self.len <= MOST_SKIPPED)
    }
}

/// Entries and buckets are numbered with 32 bits.
fn check_entry_count(count: usize) -> Result<(), Shortage> {
    u32::try_from(count).map(drop).map_err(|_| Shortage(count.saturating_mul(size_of::<Member>())))
}

/// Makes a list `len` copies of `item`, and gives back its memory if it has shrunk by much.
fn refill<T: Clone>(items: &mut Vec<T>, len: usize, item: T) {
    items.clear();
    if items.capacity() / 2 > most_buckets(len) {
        *items = Vec::new();
    }
    items.lengthen(len, item);
}
