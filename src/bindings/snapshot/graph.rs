//! What a snapshot is made of.

use crate::bindings::runtime::Any;
use crate::bindings::runtime::object::Obj;
use smallvec::SmallVec;

/// The parts of one object. The first is the object itself.
pub struct Graph {
    pub parts: SmallVec<[Part; 1]>,
    /// Whether no part is reached by two routes.
    pub is_tree: bool,
    pub root: Root,
}

/// What the object of a whole graph is taken for.
#[derive(Clone, Copy, PartialEq)]
pub enum Root {
    /// A value like any other, which may be a reference.
    Value,
    /// An instance of a deep class, which is looked into whatever that class defines.
    Component,
}

/// One container or object.
pub struct Part {
    pub kind: Kind,
    /// Whether it is hashed by its contents, so that sharing it is the same as repeating it.
    pub is_value: bool,
    /// The object itself, if it is known to be immutable. It then serves as its own copy.
    pub original: Option<Obj>,
    pub items: Vec<Item>,
}

/// Something that a part holds.
pub enum Item {
    Leaf(Obj),
    /// An index into [`Graph::parts`].
    Part(usize),
}

/// What a part stands for, which says what its items are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A built-in container of exactly that class. The items are its contents.
    Container(Base),
    /// An object's `__dict__`: names and values in turn, in an order that does not matter.
    Attributes,
    /// An object of a Python class. The items are its class, its `__dict__` or `None`, a tuple of
    /// the numbers and values of its filled slots, and a container with what its base holds.
    Instance(Base),
    /// A NumPy array of plain data. The items are its dtype's code, its shape and its bytes.
    Array,
    /// An object as `__reduce_ex__` describes it. The items are the six of that description, with
    /// lists for its two iterators, and then a `__dict__` and slots as for an `Instance`.
    Reduced,
}

/// A built-in class whose contents can be read and written directly.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Base {
    /// It has no contents.
    Object,
    List,
    Tuple,
    Set,
    FrozenSet,
    /// The contents are keys and values in turn.
    Dict,
    /// As for `Dict`.
    OrderedDict,
    /// The contents are `None` and the factory, and then as for `Dict`.
    DefaultDict,
    /// The contents are the greatest length, and then the items.
    Deque,
    /// The contents are one `bytes`.
    ByteArray,
}

impl Graph {
    /// Every reference that the graph owns.
    pub fn objects(&self) -> impl Iterator<Item = &Obj> {
        self.parts
            .iter()
            .flat_map(|part| part.items.iter().filter_map(Item::as_leaf).chain(&part.original))
    }
}

impl Item {
    #[inline]
    pub fn leaf(object: &Any<'_>) -> Self {
        Self::Leaf(Obj::held(object))
    }

    #[inline]
    pub fn as_leaf(&self) -> Option<&Obj> {
        match self {
            Self::Leaf(leaf) => Some(leaf),
            Self::Part(_) => None,
        }
    }
}

impl Kind {
    /// How many items make one entry, if the order of the entries does not matter.
    pub fn unordered_entry_size(self) -> Option<usize> {
        match self {
            Self::Container(Base::Set | Base::FrozenSet) => Some(1),
            Self::Attributes => Some(2),
            _ => None,
        }
    }

    /// Whether the item at this position is hashed when the part is built.
    pub fn hashes(self, position: usize) -> bool {
        match self {
            Self::Container(Base::Set | Base::FrozenSet) => true,
            Self::Container(Base::Dict | Base::OrderedDict | Base::DefaultDict)
            | Self::Attributes => position.is_multiple_of(2),
            _ => false,
        }
    }
}
