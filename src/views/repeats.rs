//! Finds rows whose numbers repeat those of an earlier row, so that their key is made only once.

use crate::storage::{Column, Object};

/// The most rows that are remembered. They then fit the processor's first cache.
const MOST_REMEMBERED: usize = 4096;
/// 2^64 divided by the golden ratio, which spreads small integers evenly over the high bits.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// For each row of some native columns, a row with the same bits: an earlier one, or itself.
///
/// A repeat may be missed, when there are many different rows.
pub fn earlier_alike<O: Object>(columns: &[Column<O>]) -> Vec<u32> {
    let count = columns[0].len();
    let mut hashes = vec![0u64; count];
    for column in columns {
        for (row, hash) in hashes.iter_mut().enumerate() {
            *hash = (*hash ^ bits_at(column, row)).wrapping_mul(SPREAD);
        }
    }
    let mut remembered = vec![0u32; (4 * count).next_power_of_two().clamp(2, MOST_REMEMBERED)];
    let unused_bits = u64::BITS - remembered.len().ilog2();
    let find = |(row, hash): (usize, &u64)| {
        let earlier = &mut remembered[(hash >> unused_bits) as usize];
        let differs = |column| bits_at(column, row) != bits_at(column, *earlier as usize);
        if columns.iter().any(differs) {
            *earlier = row as u32;
        }
        *earlier
    };
    hashes.iter().enumerate().map(find).collect()
}

/// The bits of one value of a native column.
#[inline(always)]
pub fn bits_at<O: Object>(column: &Column<O>, row: usize) -> u64 {
    match column {
        Column::W8(items) => items[row],
        Column::W4(items) => items[row].into(),
        Column::W2(items) => items[row].into(),
        Column::W1(items) => items[row].into(),
        Column::Objects(_) => unreachable!("the column is native"),
    }
}
