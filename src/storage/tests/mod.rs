//! Property tests of the storage's structures, each against a plain model.

mod edges;
mod selection;

use proptest::test_runner::{Config, RngSeed};

/// Tries the same cases at every run, and writes no files.
pub fn seeded() -> Config {
    Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
