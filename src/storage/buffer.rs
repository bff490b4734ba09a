//! Vectors of 64-bit words whose memory is reused.
//!
//! Blocks and change batches need several large vectors a frame. Fresh pages from the system cost
//! more than the work done on them, so a few dropped vectors are kept for the next frame.

use super::Entity;
use super::room::{Grow, grow_to};
use bytemuck::{Pod, cast_vec};
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The smallest vector that is kept, in words. The allocator reuses smaller ones well by itself.
const SMALLEST: usize = 4096;
/// The kept vectors hold no more than this together.
const MOST_WORDS: usize = (256 << 20) / 8;
const MOST_BUFFERS: usize = 32;

/// The kept vectors, oldest first.
static SPARE: Mutex<Vec<Vec<u64>>> = Mutex::new(Vec::new());

fn spare() -> MutexGuard<'static, Vec<Vec<u64>>> {
    SPARE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives the kept vectors back to the system.
pub(super) fn release_spares() {
    spare().clear();
}

/// A vector of any plain type that is laid out as a `u64`.
#[derive(Debug)]
pub struct Buffer<T: Pod = u64>(Vec<T>);

/// A list of entities.
pub type Ids = Buffer<Entity>;

impl<T: Pod> Default for Buffer<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Pod> Buffer<T> {
    /// The same memory as words of another type.
    pub fn cast<U: Pod>(mut self) -> Buffer<U> {
        Buffer(cast_vec(std::mem::take(&mut self.0)))
    }

    /// An empty buffer that has room for this many words.
    pub fn with_capacity(words: usize) -> Self {
        let mut buffer = Self::default();
        buffer.reserve(words);
        buffer
    }

    /// Makes room for `more` words, in a kept vector if one fits.
    #[inline]
    pub fn reserve(&mut self, more: usize) {
        if self.0.capacity() - self.0.len() < more {
            self.grow(more);
        }
    }

    #[inline(always)]
    pub fn push(&mut self, word: T) {
        self.0.put(word);
    }

    #[inline]
    pub fn extend_from_slice(&mut self, words: &[T]) {
        self.0.make_room(words.len());
        self.0.extend_from_slice(words);
    }

    fn grow(&mut self, more: usize) {
        let needed = (self.0.len() + more).max(2 * self.0.capacity());
        if needed < SMALLEST {
            return self.0.reserve(more);
        }
        let mut spare = spare();
        // The newest that fits is the likeliest to be in the cache still.
        let found =
            spare.iter().rposition(|words| (needed..=2 * needed).contains(&words.capacity()));
        match found.map(|at| spare.remove(at)) {
            Some(words) => {
                drop(spare);
                let mut words = cast_vec(words);
                words.extend_from_slice(&self.0);
                *self = Self(words);
            }
            // The slack lets it serve a next frame that is a little larger.
            None => {
                drop(spare);
                let least = self.0.len() + more;
                grow_to(&mut self.0, least, needed + needed / 8);
            }
        }
    }
}

impl<T: Pod> From<&[T]> for Buffer<T> {
    fn from(words: &[T]) -> Self {
        let mut buffer = Self::with_capacity(words.len());
        buffer.extend_from_slice(words);
        buffer
    }
}

impl<T: Pod> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(words: I) -> Self {
        Self(words.into_iter().collect())
    }
}

impl<T: Pod> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        Self::from(&self[..])
    }
}

impl<T: Pod> Drop for Buffer<T> {
    #[inline]
    fn drop(&mut self) {
        if (SMALLEST..=MOST_WORDS).contains(&self.0.capacity()) {
            keep(cast_vec(std::mem::take(&mut self.0)));
        }
    }
}

/// Keeps a vector for reuse, and drops the oldest if too many are kept.
fn keep(mut words: Vec<u64>) {
    words.clear();
    let mut spare = spare();
    spare.push(words);
    while spare.len() > MOST_BUFFERS || spare.iter().map(Vec::capacity).sum::<usize>() > MOST_WORDS
    {
        spare.remove(0);
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = Vec<T>;

    #[inline]
    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}
