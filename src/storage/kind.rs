//! The kinds of field, and how each is stored.

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    F64,
    F32,
    I64,
    I32,
    I16,
    I8,
    U64,
    U32,
    U16,
    U8,
    Bool,
    Object,
}

/// What the values of a field stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Numbers or objects, which stand for nothing else.
    Themselves,
    /// The ids of entities.
    Entity,
    /// The ids of entities, with 0 for `None`.
    OptionalEntity,
    /// The values of an `IntEnum`'s members.
    Enum,
}

/// One way to store a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldKind {
    /// The storage name. Files hold it, so it never changes.
    pub name: &'static str,
    pub column: Kind,
    pub meaning: Meaning,
}

/// Every kind of field. One whose values stand for themselves has NumPy's name for its column.
pub const FIELD_KINDS: &[FieldKind] = &[
    FieldKind { name: "float64", column: Kind::F64, meaning: Meaning::Themselves },
    FieldKind { name: "float32", column: Kind::F32, meaning: Meaning::Themselves },
    FieldKind { name: "int64", column: Kind::I64, meaning: Meaning::Themselves },
    FieldKind { name: "int32", column: Kind::I32, meaning: Meaning::Themselves },
    FieldKind { name: "int16", column: Kind::I16, meaning: Meaning::Themselves },
    FieldKind { name: "int8", column: Kind::I8, meaning: Meaning::Themselves },
    FieldKind { name: "uint64", column: Kind::U64, meaning: Meaning::Themselves },
    FieldKind { name: "uint32", column: Kind::U32, meaning: Meaning::Themselves },
    FieldKind { name: "uint16", column: Kind::U16, meaning: Meaning::Themselves },
    FieldKind { name: "uint8", column: Kind::U8, meaning: Meaning::Themselves },
    FieldKind { name: "bool", column: Kind::Bool, meaning: Meaning::Themselves },
    FieldKind { name: "object", column: Kind::Object, meaning: Meaning::Themselves },
    FieldKind { name: "entity", column: Kind::I64, meaning: Meaning::Entity },
    FieldKind { name: "entity?", column: Kind::I64, meaning: Meaning::OptionalEntity },
    FieldKind { name: "enum", column: Kind::I64, meaning: Meaning::Enum },
];

impl FieldKind {
    /// The kind of field that has this storage name.
    pub fn named(name: &str) -> Option<Self> {
        FIELD_KINDS.iter().copied().find(|field| field.name == name)
    }
}

impl Kind {
    /// NumPy's name for the type of such a column.
    pub fn dtype_name(self) -> &'static str {
        let is_plain =
            |field: &&FieldKind| field.column == self && field.meaning == Meaning::Themselves;
        FIELD_KINDS.iter().find(is_plain).expect("each column has a plain kind of field").name
    }

    /// The least and the greatest value of an integer field.
    #[inline]
    pub fn range(self) -> (i128, i128) {
        match self {
            Kind::I64 => (i64::MIN.into(), i64::MAX.into()),
            Kind::I32 => (i32::MIN.into(), i32::MAX.into()),
            Kind::I16 => (i16::MIN.into(), i16::MAX.into()),
            Kind::I8 => (i8::MIN.into(), i8::MAX.into()),
            Kind::Bool => (0, 1),
            _ => (0, self.bits_of(-1).into()),
        }
    }

    /// Bytes per value, or `None` for objects.
    #[inline]
    pub fn width(self) -> Option<usize> {
        match self {
            Kind::F64 | Kind::I64 | Kind::U64 => Some(8),
            Kind::F32 | Kind::I32 | Kind::U32 => Some(4),
            Kind::I16 | Kind::U16 => Some(2),
            Kind::I8 | Kind::U8 | Kind::Bool => Some(1),
            Kind::Object => None,
        }
    }

    /// The number that `bits` stand for in an integer field.
    #[inline]
    pub fn integer(self, bits: u64) -> i128 {
        match self {
            Kind::I64 => (bits as i64).into(),
            Kind::I32 => (bits as i32).into(),
            Kind::I16 => (bits as i16).into(),
            Kind::I8 => (bits as i8).into(),
            _ => bits.into(),
        }
    }

    /// The number that `bits` stand for in a float field.
    #[inline]
    pub fn float(self, bits: u64) -> f64 {
        match self {
            Kind::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// The bits of an integer that is within this kind's range.
    #[inline]
    pub fn bits_of(self, integer: i128) -> u64 {
        let unused_bits = 64 - 8 * self.width().unwrap_or(8);
        integer as u64 & (u64::MAX >> unused_bits)
    }
}
