//! The kinds of change, and which of them each category of type has.

/// What happened in one change. The numbers are those of the public `ChangeKind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ChangeKind {
    ComponentAdded = 1,
    ValueChanged,
    ComponentRemoved,
    TagAdded,
    TagRemoved,
    RelationLinked,
    RelationUnlinked,
    EntityCreated,
    EntityDestroyed,
}

/// What a batch is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Component,
    Tag,
    Relation,
    Lifecycle,
}

impl Category {
    /// The kind of change by which something of this category comes to exist.
    pub fn addition(self) -> ChangeKind {
        match self {
            Category::Component => ChangeKind::ComponentAdded,
            Category::Tag => ChangeKind::TagAdded,
            Category::Relation => ChangeKind::RelationLinked,
            Category::Lifecycle => ChangeKind::EntityCreated,
        }
    }

    /// The kind of change by which it ceases to exist.
    pub fn removal(self) -> ChangeKind {
        match self {
            Category::Component => ChangeKind::ComponentRemoved,
            Category::Tag => ChangeKind::TagRemoved,
            Category::Relation => ChangeKind::RelationUnlinked,
            Category::Lifecycle => ChangeKind::EntityDestroyed,
        }
    }
}
