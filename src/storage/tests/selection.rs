//! A selection against an ascending list of rows.

use super::seeded;
use crate::storage::{CHUNK, Selection, bits};
use proptest::collection::vec;
use proptest::prelude::*;

const MOST_CHUNKS: usize = 8;
const MOST_ROWS: usize = MOST_CHUNKS * CHUNK;

/// A mask for each chunk. Full and empty ones are common, since they are stored differently.
fn masks() -> impl Strategy<Value = Vec<u32>> {
    vec(prop_oneof![Just(0), Just(u32::MAX), any::<u32>()], MOST_CHUNKS)
}

fn is_set(masks: &[u32], row: usize) -> bool {
    masks[row / CHUNK] & (1 << (row % CHUNK)) != 0
}

fn rows_of(masks: &[u32]) -> Vec<usize> {
    (0..MOST_ROWS).filter(|row| is_set(masks, *row)).collect()
}

/// Checks every way of reading a selection.
fn assert_selects(selection: &Selection, rows: &[usize]) {
    assert_eq!(selection.len(), rows.len());
    assert_eq!(selection.is_empty(), rows.is_empty());
    assert_eq!(rows_of(&selection.masks(MOST_ROWS)), rows);

    let mut visited = Vec::new();
    selection.for_each(|row| visited.push(row));
    assert_eq!(visited, rows);

    let mut chunks = 0;
    selection.for_each_chunk(|_, _| chunks += 1);
    assert_eq!(selection.count_chunks(), chunks);
    assert_eq!(selection.pieces().iter().map(|piece| piece.count()).sum::<usize>(), rows.len());

    let mut gathered = Vec::new();
    selection.gather(&(0..MOST_ROWS).collect::<Vec<_>>(), &mut gathered);
    assert_eq!(gathered, rows);

    let mut scattered = vec![None; MOST_ROWS];
    selection.scatter(&(0..rows.len()).map(Some).collect::<Vec<_>>(), &mut scattered);
    let positions: Vec<_> = (0..MOST_ROWS).map(|row| rows.binary_search(&row).ok()).collect();
    assert_eq!(scattered, positions);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn bits_are_listed_lowest_first(mask: u32) {
        let expected: Vec<_> = (0..CHUNK).filter(|at| is_set(&[mask], *at)).collect();
        assert_eq!(bits(mask).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_selection_has_the_chunks_that_were_pushed(masks in masks()) {
        let mut selection = Selection::default();
        for (chunk, mask) in masks.iter().enumerate() {
            selection.push(chunk * CHUNK, *mask);
        }
        assert_selects(&selection, &rows_of(&masks));
    }

    #[test]
    fn a_selection_has_the_rows_that_were_pushed(masks in masks()) {
        let rows = rows_of(&masks);
        let mut selection = Selection::default();
        for row in &rows {
            selection.push_row(*row);
        }
        assert_selects(&selection, &rows);
    }

    #[test]
    fn filtering_and_narrowing_intersect(len in 0..=MOST_ROWS, first in masks(), second in masks()) {
        let mut rows: Vec<_> = (0..len).collect();
        let all = Selection::all(len);
        assert_selects(&all, &rows);

        let filtered = all.filter(|row| is_set(&first, row));
        rows.retain(|row| is_set(&first, *row));
        assert_selects(&filtered, &rows);

        let narrowed = filtered.narrow(|start, _| second[start / CHUNK]);
        rows.retain(|row| is_set(&second, *row));
        assert_selects(&narrowed, &rows);
    }
}

#[test]
#[cfg(debug_assertions)]
#[should_panic(expected = "a selection is ascending")]
fn a_row_out_of_order_is_caught() {
    Selection::one(40).push_row(3);
}
