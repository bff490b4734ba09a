//! Maps the ids of another world to those of this one.
