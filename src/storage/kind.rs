//! How a field is stored.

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

/// NumPy's name for each kind.
const NAMES: [(Kind, &str); 12] = [
    (Kind::F64, "float64"),
    (Kind::F32, "float32"),
    (Kind::I64, "int64"),
    (Kind::I32, "int32"),
    (Kind::I16, "int16"),
    (Kind::I8, "int8"),
    (Kind::U64, "uint64"),
    (Kind::U32, "uint32"),
    (Kind::U16, "uint16"),
    (Kind::U8, "uint8"),
    (Kind::Bool, "bool"),
    (Kind::Object, "object"),
];

impl Kind {
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(_, own)| *own == name).map(|(kind, _)| *kind)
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
        integer as u64 & u64::MAX >> (64 - 8 * self.width().unwrap_or(8))
    }
}
