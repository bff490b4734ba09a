//! Cuts a compiled loop into batches of rows, and says when it should pause for Ctrl-C.
//!
//! Reading the clock costs as much as dozens of quick rows, and one slow row can take seconds. So
//! batches start at one row, and grow for as long as they are quick.

use std::time::{Duration, Instant};

/// A batch that takes less than this is followed by a larger one.
const QUICK: Duration = Duration::from_micros(200);
const GROWTH: usize = 8;

/// What a loop is to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Run a batch of this size.
    Batch(usize),
    /// Return to the interpreter, and be called again.
    Pause,
    Done,
}

impl Step {
    /// The number that compiled code gets.
    pub fn code(self) -> i64 {
        match self {
            Step::Batch(size) => size as i64,
            Step::Done => 0,
            Step::Pause => -1,
        }
    }
}

pub struct Pace {
    rows: usize,
    most_rows: usize,
    /// How long the loop runs between two pauses.
    slice: Duration,
    /// When the slice and its last batch began. `None` before each slice.
    began: Option<(Instant, Instant)>,
}

impl Pace {
    pub fn new(most_rows: usize, slice: Duration) -> Self {
        Self { rows: 1, most_rows, slice, began: None }
    }

    /// Whether the loop has paused, or has yet to start.
    pub fn is_paused(&self) -> bool {
        self.began.is_none()
    }

    /// How many rows the next batch may have. `None` if the loop should pause first.
    pub fn next_batch(&mut self) -> Option<usize> {
        let now = Instant::now();
        let Some((slice_began, batch_began)) = self.began else {
            self.began = Some((now, now));
            return Some(self.rows);
        };
        self.rows = match now - batch_began {
            took if took < QUICK => self.most_rows.min(self.rows * GROWTH),
            took if took > self.slice => 1,
            _ => self.rows,
        };
        self.began = (now - slice_began < self.slice).then_some((slice_began, now));
        self.began.map(|_| self.rows)
    }
}
