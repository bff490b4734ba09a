//! One field's values. Numbers compare by bits, so only their width matters here.

mod compare;
mod item;

use super::room::Grow;
use super::{Buffer, Cell, Kind, Object, Row, RowMove, Selection, row_of};
use item::Item;

/// One field's values, a row each. A native column's variant gives the width of a value in bytes.
#[derive(Clone, Debug)]
pub enum Column<O> {
    W8(Buffer),
    W4(Vec<u32>),
    W2(Vec<u16>),
    W1(Vec<u8>),
    Objects(Vec<O>),
}

/// Expands `$body` once for each variant, with the vectors of one or two columns of one kind.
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
use each;

impl<O: Object> Column<O> {
    /// An empty column for a field of this kind.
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
    pub fn empty_like(&self) -> Self {
        Self::new(match self {
            Column::W8(_) => Kind::U64,
            Column::W4(_) => Kind::U32,
            Column::W2(_) => Kind::U16,
            Column::W1(_) => Kind::U8,
            Column::Objects(_) => Kind::Object,
        })
    }

    /// An empty column for each of `kinds`.
    pub fn for_kinds(kinds: &[Kind]) -> Vec<Self> {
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

    /// Hints that a row will soon be read.
    #[inline]
    pub fn prefetch(&self, row: usize) {
        each!(self, items => super::prefetch(items, row));
    }

    /// Where its rows are in memory, for compiled code to read and write.
    pub fn address(&mut self) -> usize {
        each!(self, items => items.as_mut_ptr() as usize)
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

    /// The bytes in use, without spare capacity.
    pub fn memory(&self) -> usize {
        each!(self, items => size_of_val(&items[..]))
    }

    /// The size of one value.
    pub fn width(&self) -> usize {
        fn item_size<T>(_: &[T]) -> usize {
            size_of::<T>()
        }
        each!(self, items => item_size(items))
    }

    /// The values of a column of objects. A native column has none.
    pub fn objects(&self) -> &[O] {
        match self {
            Column::Objects(objects) => objects,
            _ => &[],
        }
    }

    /// Makes room for `more` rows.
    pub fn reserve(&mut self, more: usize) {
        match self {
            Column::W8(words) => words.reserve(more),
            _ => each!(self, items => items.make_room(more)),
        }
    }

    /// Frees the room that it has beyond its rows and beyond this many.
    pub fn shrink_to(&mut self, rows: usize) {
        each!(self, items => items.shrink_to(rows));
    }

    /// A copy of one row's value.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Cell<O> {
        // Most columns are of this sort, and a test is quicker than a jump table.
        if let Column::W8(words) = self {
            return Cell::Bits(words[row]);
        }
        each!(self, items => Item::<O>::to_cell(&items[row]))
    }

    /// The bits of one row's value, in a native column.
    #[inline(always)]
    pub fn bits(&self, row: usize) -> u64 {
        match self.get(row) {
            Cell::Bits(bits) => bits,
            Cell::Object(_) => unreachable!("the column is native"),
        }
    }

    /// Stores `cell` unless it is the same as what is there, and says whether it did.
    #[inline(always)]
    pub fn replace(&mut self, row: usize, cell: &Cell<O>) -> bool {
        if let (Column::W8(words), Cell::Bits(bits)) = (&mut *self, cell) {
            return std::mem::replace(&mut words[row], *bits) != *bits;
        }
        each!(self, items => {
            let item = &mut items[row];
            let new = Item::from_cell(cell);
            let differs = Item::<O>::differs(item, &new);
            if differs {
                *item = new;
            }
            differs
        })
    }

    /// Appends a row.
    #[inline(always)]
    pub fn push(&mut self, cell: &Cell<O>) {
        if let (Column::W8(words), Cell::Bits(bits)) = (&mut *self, cell) {
            return words.push(*bits);
        }
        each!(self, items => items.put(Item::from_cell(cell)));
    }

    /// Appends a row for the bits of each value, to a native column.
    #[inline]
    pub fn push_bits(&mut self, values: impl ExactSizeIterator<Item = u64>) {
        self.reserve(values.len());
        each!(self, items => {
            let start = items.len();
            items.resize(start + values.len(), Item::<O>::blank());
            for (item, bits) in items[start..].iter_mut().zip(values) {
                *item = Item::<O>::from_cell(&Cell::Bits(bits));
            }
        });
    }

    /// Appends `count` rows that have the same value.
    pub fn push_repeated(&mut self, cell: &Cell<O>, count: usize) {
        self.reserve(count);
        let len = self.len() + count;
        each!(self, items => items.resize(len, Item::from_cell(cell)));
    }

    /// Appends `count` rows of zero, or of [`Object::none`].
    pub fn push_blanks(&mut self, count: usize) {
        self.reserve(count);
        let len = self.len() + count;
        each!(self, items => items.resize(len, Item::<O>::blank()));
    }

    /// Appends a copy of one row of `from`.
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

    /// Appends some rows of `from`, in the order given.
    #[inline]
    pub fn push_rows(&mut self, from: &Self, rows: impl Iterator<Item = usize>) {
        each!(self, from, to, from => to.extend(rows.map(|row| Clone::clone(&from[row]))));
    }

    /// Appends the rows of `from` that begin at `first`.
    #[inline]
    pub fn push_tail(&mut self, from: &Self, first: usize) {
        self.reserve(from.len() - first);
        each!(self, from, to, from => to.extend_from_slice(&from[first..]));
    }

    /// Drops a row, whose place the last row takes.
    #[inline(always)]
    pub fn swap_remove(&mut self, row: usize) {
        if let Column::W8(words) = self {
            words.swap_remove(row);
            return;
        }
        each!(self, items => _ = items.swap_remove(row));
    }

    /// Makes these moves, and then drops the rows from `len` on.
    pub fn close_gaps(&mut self, moves: &[RowMove], len: usize) {
        each!(self, items => {
            for RowMove { from, to } in moves {
                items.swap(*from as usize, *to as usize);
            }
            items.truncate(len);
        });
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

    /// A copy that has the rows at these positions, in this order.
    pub fn arranged(&self, positions: &[u32]) -> Self {
        let mut arranged = self.empty_like();
        arranged.reserve(positions.len());
        each!(&mut arranged, self, to, from => {
            to.extend(positions.iter().map(|at| Clone::clone(&from[*at as usize])));
        });
        arranged
    }

    /// Stores the values of `from`, starting at `offset`, in the selected rows.
    pub fn scatter(&mut self, rows: &Selection, from: &Self, offset: usize) {
        each!(self, from, to, from => rows.scatter(&from[offset..], to));
    }
}
