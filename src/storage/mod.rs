//! Where entities and their components live: a table per set of types, a vector per field.

mod buffer;
mod column;
mod edges;
mod entities;
mod entity_state;
mod id;
mod kind;
pub mod room;
mod selection;
mod simd;
mod sparse;
mod tables;
mod value;
mod walks;

pub use buffer::{Buffer, Ids};
pub use column::Column;
pub use edges::{Edges, End, Link, Relation, Rules};
pub use entities::{Entities, Location, MAX_ENTITIES};
pub use id::{Entity, TableId, TypeId};
pub use kind::Kind;
pub use selection::{CHUNK, Selection, bits};
pub use simd::{mask_of, prefetch, vectorised};
pub use sparse::SparseSet;
pub use tables::{Place, Storage, Store, Table, Types};
pub use value::{Cell, Object, Row, row_of, same_row};
pub use walks::has_cycle;
