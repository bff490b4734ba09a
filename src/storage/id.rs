//! The numbers that name entities, tables and types. Each has a type of its own, so that one cannot
//! be given in place of another.

use bytemuck::{Pod, Zeroable};
use std::fmt;

/// A generation above a 32-bit slot. One that a world has issued is never 0, and is below 2**53 so
/// that a float holds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Entity(u64);

impl Entity {
    /// No entity has this id.
    pub const NONE: Self = Self(0);

    #[inline]
    pub const fn new(slot: u32, generation: u32) -> Self {
        Self((generation as u64) << 32 | slot as u64)
    }

    /// The id that a program knows by this number, whether or not a world has issued it.
    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    #[inline]
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    /// Its position in the lists that have an item for each entity. A later entity reuses it.
    #[inline]
    pub const fn slot(self) -> usize {
        self.0 as u32 as usize
    }

    /// How many entities have had its slot before.
    #[inline]
    pub const fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

impl fmt::Display for Entity {
    /// A program can give a negative number, and is shown the same.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.cast_signed().fmt(formatter)
    }
}

macro_rules! position_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(u32);

        impl $name {
            /// The `rank`th highest value, counted from 0. Nothing real has these, so they can
            /// serve as marks.
            pub const fn highest(rank: u32) -> Self {
                Self(u32::MAX - rank)
            }

            #[inline]
            pub const fn from_index(index: usize) -> Self {
                debug_assert!(index <= u32::MAX as usize);
                Self(index as u32)
            }

            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

position_type! {
    /// A table's position among those of its world.
    TableId
}

position_type! {
    /// The position of a component, tag, relation or event type among those that a world has met.
    TypeId
}
