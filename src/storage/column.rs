//! One field's values. Numbers compare by bits, so only their width matters here.

use super::room::Grow;
use super::{Buffer, CHUNK, Cell, Kind, Object, Row, Selection, bits, mask_of, row_of, vectorised};

#[derive(Clone, Debug)]
pub enum Column<O> {
    W8(Buffer),
    W4(Vec<u32>),
    W2(Vec<u16>),
    W1(Vec<u8>),
    Objects(Vec<O>),
}

/// What the loops below need of a column's items.
trait Item<O>: Clone {
    fn blank() -> Self;
    fn differs(&self, other: &Self) -> bool;
    fn to_cell(&self) -> Cell<O>;
    fn from_cell(cell: &Cell<O>) -> Self;
}

macro_rules! native_item {
    ($($word:ty),*) => {$(
        impl<O> Item<O> for $word {
            fn blank() -> Self {
                0
            }
            #[inline(always)]
            fn differs(&self, other: &Self) -> bool {
                self != other
            }
            #[inline(always)]
            fn to_cell(&self) -> Cell<O> {
                Cell::Bits((*self).into())
            }
            #[inline(always)]
            fn from_cell(cell: &Cell<O>) -> Self {
                match cell {
                    Cell::Bits(bits) => *bits as $word,
                    Cell::Object(_) => unreachable!("an object for a native column"),
                }
            }
        }
    )*};
}
native_item!(u8, u16, u32, u64);

impl<O: Object> Item<O> for O {
    fn blank() -> Self {
        O::none()
    }
    fn differs(&self, other: &Self) -> bool {
        !self.same(other)
    }
    fn to_cell(&self) -> Cell<O> {
        Cell::Object(self.clone())
    }
    fn from_cell(cell: &Cell<O>) -> Self {
        cell.object().expect("an object for a column of objects").clone()
    }
}

/// Expands `$body` once for each variant, with the vectors of one or two like columns bound.
macro_rules! each {
    ($column:expr, $a:ident => $body:expr) => {
        match $column {
            Column::W8($a) => $body,
            Column::W4($a) => $body,
            Column::W2($a) => $body,
            Column::W1($a) => $body,
            Column::Objects($a) => $body,
        }
    };
    ($left:expr, $right:expr, $a:ident, $b:ident => $body:expr) => {
        match ($left, $right) {
            (Column::W8($a), Column::W8($b)) => $body,
            (Column::W4($a), Column::W4($b)) => $body,
            (Column::W2($a), Column::W2($b)) => $body,
            (Column::W1($a), Column::W1($b)) => $body,
            (Column::Objects($a), Column::Objects($b)) => $body,
            _ => unreachable!("columns of different kinds"),
        }
    };
}

impl<O: Object> Column<O> {
    pub fn new(kind: Kind) -> Self {
        match kind.width() {
            Some(8) => Column::W8(Buffer::default()),
            Some(4) => Column::W4(Vec::new()),
            Some(2) => Column::W2(Vec::new()),
            Some(_) => Column::W1(Vec::new()),
            None => Column::Objects(Vec::new()),
        }
    }

    /// An empty column of the same kind.
    pub fn like(&self) -> Self {
        Self::new(match self {
            Column::W8(_) => Kind::U64,
            Column::W4(_) => Kind::U32,
            Column::W2(_) => Kind::U16,
            Column::W1(_) => Kind::U8,
            Column::Objects(_) => Kind::Object,
        })
    }

    pub fn for_each_of(kinds: &[Kind]) -> Vec<Self> {
        kinds.iter().map(|kind| Self::new(*kind)).collect()
    }

    /// A native column from values in the machine's byte order, aligned or not.
    pub fn from_bytes(kind: Kind, bytes: &[u8]) -> Self {
        fn extend<T: bytemuck::Pod>(items: &mut Vec<T>, bytes: &[u8]) {
            match bytemuck::try_cast_slice(bytes) {
                Ok(aligned) => items.extend_from_slice(aligned),
                Err(_) => items.extend(
                    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>),
                ),
            }
        }
        let mut column = Self::new(kind);
        column.reserve(bytes.len() / kind.width().expect("a native kind"));
        match &mut column {
            Column::W8(items) => extend(items, bytes),
            Column::W4(items) => extend(items, bytes),
            Column::W2(items) => extend(items, bytes),
            Column::W1(items) => extend(items, bytes),
            Column::Objects(_) => {}
        }
        column
    }

    /// The values of a native column.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Column::W8(items) => bytemuck::cast_slice(items),
            Column::W4(items) => bytemuck::cast_slice(items),
            Column::W2(items) => bytemuck::cast_slice(items),
            Column::W1(items) => items,
            Column::Objects(_) => &[],
        }
    }

    /// The values of a native column, to be written in place.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Column::W8(items) => bytemuck::cast_slice_mut(items),
            Column::W4(items) => bytemuck::cast_slice_mut(items),
            Column::W2(items) => bytemuck::cast_slice_mut(items),
            Column::W1(items) => items,
            Column::Objects(_) => &mut [],
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, row: usize) {
        each!(self, items => super::prefetch(items, row));
    }

    /// Where some rows are in memory, for compiled code to read and write.
    pub fn address(&mut self, first: usize, count: usize) -> usize {
        each!(self, items => items[first..first + count].as_mut_ptr() as usize)
    }

    /// One row of some columns.
    #[inline(always)]
    pub fn row(columns: &[Self], row: usize) -> Row<O> {
        row_of(columns.len(), |field| columns[field].get(row))
    }

    pub fn len(&self) -> usize {
        each!(self, items => items.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn memory(&self) -> usize {
        each!(self, items => size_of_val(&items[..]))
    }

    /// The size of one value.
    pub fn width(&self) -> usize {
        fn of<T>(_: &[T]) -> usize {
            size_of::<T>()
        }
        each!(self, items => of(items))
    }

    pub fn objects(&self) -> &[O] {
        match self {
            Column::Objects(objects) => objects,
            _ => &[],
        }
    }

    pub fn reserve(&mut self, more: usize) {
        match self {
            Column::W8(words) => words.reserve(more),
            _ => each!(self, items => items.make_room(more)),
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Cell<O> {
        // Most columns are of this sort, and a test is quicker than a jump table.
        if let Column::W8(words) = self {
            return Cell::Bits(words[row]);
        }
        each!(self, items => Item::<O>::to_cell(&items[row]))
    }

    /// Stores `cell` unless it is the same as what is there, and says whether it did.
    #[inline(always)]
    pub fn replace(&mut self, row: usize, cell: &Cell<O>) -> bool {
        if let (Column::W8(words), Cell::Bits(bits)) = (&mut *self, cell) {
            return std::mem::replace(&mut words[row], *bits) != *bits;
        }
        each!(self, items => {
            let (item, new) = (&mut items[row], Item::from_cell(cell));
            let differs = Item::<O>::differs(item, &new);
            if differs {
                *item = new;
            }
            differs
        })
    }

    #[inline(always)]
    pub fn push(&mut self, cell: &Cell<O>) {
        if let (Column::W8(words), Cell::Bits(bits)) = (&mut *self, cell) {
            return words.push(*bits);
        }
        each!(self, items => items.put(Item::from_cell(cell)));
    }

    pub fn push_repeated(&mut self, cell: &Cell<O>, count: usize) {
        self.reserve(count);
        let len = self.len() + count;
        each!(self, items => items.resize(len, Item::from_cell(cell)));
    }

    pub fn push_blanks(&mut self, count: usize) {
        self.reserve(count);
        let len = self.len() + count;
        each!(self, items => items.resize(len, Item::<O>::blank()));
    }

    #[inline(always)]
    pub fn push_from(&mut self, from: &Self, row: usize) {
        each!(self, from, to, from => to.put(Clone::clone(&from[row])));
    }

    /// Appends a row of some column for each item, or a blank for `None`.
    #[inline]
    pub fn push_each<'a>(&mut self, rows: impl ExactSizeIterator<Item = Option<(&'a Self, usize)>>)
    where
        O: 'a,
    {
        self.reserve(rows.len());
        for row in rows {
            match row {
                Some((from, row)) => self.push_from(from, row),
                None => self.push_blanks(1),
            }
        }
    }

    /// Appends the rows of `from` that begin at `first`.
    #[inline]
    pub fn push_tail(&mut self, from: &Self, first: usize) {
        self.reserve(from.len() - first);
        each!(self, from, to, from => to.extend_from_slice(&from[first..]));
    }

    #[inline(always)]
    pub fn swap_remove(&mut self, row: usize) {
        each!(self, items => _ = items.swap_remove(row));
    }

    /// Swap-removes `row` and pushes it onto `to`.
    #[inline(always)]
    pub fn move_to(&mut self, row: usize, to: &mut Self) {
        if let (Column::W8(from), Column::W8(to)) = (&mut *self, &mut *to) {
            return to.push(from.swap_remove(row));
        }
        each!(self, to, from, to => to.put(from.swap_remove(row)));
    }

    /// Appends the selected rows of `from`.
    pub fn gather(&mut self, from: &Self, rows: &Selection) {
        self.reserve(rows.len());
        each!(self, from, to, from => rows.gather(from, to));
    }

    /// Stores the values of `from`, starting at `offset`, in the selected rows.
    pub fn scatter(&mut self, rows: &Selection, from: &Self, offset: usize) {
        each!(self, from, to, from => rows.scatter(&from[offset..], to));
    }

    /// Like [`Self::scatter`], and sets the bit of each row that changed in `changed`, which has
    /// a mask per chunk of this column.
    pub fn scatter_noting(
        &mut self,
        rows: &Selection,
        from: &Self,
        offset: usize,
        changed: &mut [u32],
    ) {
        each!(self, from, to, from => scatter_noting::<O, _>(rows, &from[offset..], to, changed));
    }

    #[inline(always)]
    pub fn differs_at(&self, row: usize, other: &Self, other_row: usize) -> bool {
        each!(self, other, a, b => Item::<O>::differs(&a[row], &b[other_row]))
    }

    /// Those of `rows` in which any column of `a` differs from its like in `b`.
    pub fn differing(a: &[Self], b: &[Self], rows: &Selection) -> Selection {
        for column in a.iter().chain(b) {
            each!(column, items => rows.prefetch(items));
        }
        vectorised(
            #[inline(always)]
            || {
                rows.narrow(
                    #[inline(always)]
                    |start, mask| {
                        let mut found = 0;
                        for (a, b) in a.iter().zip(b) {
                            let open = mask & !found;
                            found |= each!(a, b, a, b => {
                                differing::<O, _>(&a[start..], &b[start..], open)
                            });
                        }
                        found
                    },
                )
            },
        )
    }

    /// A bit for each of the rows of `mask`, counted from `start`, whose bits pass `test`.
    #[inline(always)]
    pub fn test_bits(&self, start: usize, mask: u32, test: impl Fn(u64) -> bool) -> u32 {
        each!(self, items => {
            let passes = |item: &_| matches!(Item::<O>::to_cell(item), Cell::Bits(bits) if test(bits));
            let items = &items[start..];
            if mask == u32::MAX {
                mask_of(items, items, |item, _| passes(item))
            } else {
                bits(mask).fold(0, |found, at| found | u32::from(passes(&items[at])) << at)
            }
        })
    }
}

/// The bits of `mask` at which `a` and `b` differ.
#[inline(always)]
fn differing<O, T: Item<O>>(a: &[T], b: &[T], mask: u32) -> u32 {
    // Comparing a whole chunk touches memory that a few scattered rows do not need.
    if mask.count_ones() > 4 {
        mask & mask_of(a, b, T::differs)
    } else {
        bits(mask).fold(0, |found, at| found | u32::from(a[at].differs(&b[at])) << at)
    }
}

fn scatter_noting<O, T: Item<O>>(rows: &Selection, from: &[T], to: &mut [T], changed: &mut [u32]) {
    let mut taken = 0;
    vectorised(
        #[inline(always)]
        || {
            rows.for_each_chunk(
                #[inline(always)]
                |start, mask| {
                    let (to, changed) = (&mut to[start..], &mut changed[start / CHUNK]);
                    if mask == u32::MAX {
                        let (to, from) = (&mut to[..CHUNK], &from[taken..taken + CHUNK]);
                        if *changed != u32::MAX {
                            *changed |= mask_of(to, from, T::differs);
                        }
                        to.clone_from_slice(from);
                        taken += CHUNK;
                        return;
                    }
                    for at in bits(mask) {
                        *changed |= u32::from(to[at].differs(&from[taken])) << at;
                        to[at] = from[taken].clone();
                        taken += 1;
                    }
                },
            );
        },
    );
}
