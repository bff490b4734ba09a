//! Stamps against a plain list that has a stamp for each row.

use super::{GROUP, Stamp, Stamps};
use crate::storage::tests::seeded;
use crate::storage::{CHUNK, Selection};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

/// An `age` says how much older than the present a stamp is.
#[derive(Clone, Debug)]
enum Step {
    Push {
        age: Stamp,
        count: usize,
    },
    Mark(Index),
    /// Marks every `stride`th row from `first` on.
    MarkMany {
        first: usize,
        stride: usize,
    },
    Set {
        row: Index,
        age: Stamp,
    },
    SwapRemove(Index),
    /// Halves every stamp, which keeps their order as a tracker's renumbering does.
    Renumber,
}

fn step() -> impl Strategy<Value = Step> {
    let count = prop_oneof![4 => 0..2 * CHUNK, 1 => GROUP - 2..GROUP + 2];
    let first = prop_oneof![Just(0), 0..2 * GROUP];
    prop_oneof![
        3 => (0..9u32, count).prop_map(|(age, count)| Step::Push { age, count }),
        3 => any::<Index>().prop_map(Step::Mark),
        2 => (first, 1..4usize).prop_map(|(first, stride)| Step::MarkMany { first, stride }),
        2 => (any::<Index>(), 0..9u32).prop_map(|(row, age)| Step::Set { row, age }),
        3 => any::<Index>().prop_map(Step::SwapRemove),
        1 => Just(Step::Renumber),
    ]
}

fn apply(step: Step, now: Stamp, stamps: &mut Stamps, model: &mut Vec<Stamp>) {
    let len = model.len();
    match step {
        Step::Push { age, count } => {
            stamps.push(now.saturating_sub(age), count);
            model.resize(len + count, now.saturating_sub(age));
        }
        _ if len == 0 => {}
        Step::Mark(row) => {
            stamps.mark(row.index(len), now);
            model[row.index(len)] = now;
        }
        Step::MarkMany { first, stride } => {
            let rows = Selection::all(len).filter(|row| row >= first && row % stride == 0);
            assert_eq!(stamps.mark_masks(&rows.masks(len), now), rows.len());
            rows.for_each(|row| model[row] = now);
        }
        Step::Set { row, age } => {
            stamps.set(row.index(len), now.saturating_sub(age));
            model[row.index(len)] = now.saturating_sub(age);
        }
        Step::SwapRemove(row) => {
            assert_eq!(stamps.swap_remove(row.index(len)), model.swap_remove(row.index(len)));
        }
        Step::Renumber => {
            for stamp in stamps.iter_mut().chain(model) {
                *stamp /= 2;
            }
        }
    }
}

fn rows_after(stamps: &Stamps, since: Stamp, scanned: &mut u64) -> Vec<usize> {
    let mut rows = Vec::new();
    stamps.after(since, scanned).for_each(|row| rows.push(row));
    rows
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_scan_finds_exactly_the_rows_stamped_since(steps in vec((step(), 0..9u32), 0..30)) {
        let mut stamps = Stamps::default();
        let mut model = Vec::new();
        for ((step, age), now) in steps.into_iter().zip(1..) {
            apply(step, now, &mut stamps, &mut model);
            stamps.check_invariants();
            assert_eq!((0..stamps.len()).map(|row| stamps.get(row)).collect::<Vec<_>>(), model);
            let since = now.saturating_sub(age);
            let expected: Vec<_> = (0..model.len()).filter(|row| model[*row] > since).collect();
            assert_eq!(rows_after(&stamps, since, &mut 0), expected);
        }
    }

    #[test]
    fn a_scan_reads_only_the_chunk_of_a_lone_write(row in 0..40 * GROUP) {
        let mut stamps = Stamps::default();
        stamps.push(1, 40 * GROUP);
        stamps.mark(row, 2);
        let mut scanned = 0;
        assert_eq!(rows_after(&stamps, 1, &mut scanned), [row]);
        assert_eq!(scanned, CHUNK as u64);
    }
}
