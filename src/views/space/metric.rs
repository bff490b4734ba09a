//! Distances and boxes. These alone decide what a lookup finds; cells only say where to look.

/// A position. In two dimensions the third number is zero.
pub type Point = [f64; 3];

/// Lengths in this range can be squared and summed without overflow or a loss of digits.
const ORDINARY: std::ops::Range<f64> = 1e-140..1e140;
/// 2**600. Multiplying or dividing by it is exact, and brings any length into a range as safe.
const RESCALE: f64 = f64::from_bits((1023 + 600) << 52);

/// A search is widened by this part of its radius and of a wrapped axis. That is more than
/// rounding can take off a distance.
pub const ROUNDING: f64 = 8.0 * f64::EPSILON;

/// The factor to apply to lengths of about this size before they are squared.
#[inline]
fn scale_for(length: f64) -> f64 {
    if ORDINARY.contains(&length) {
        1.0
    } else if length < 1.0 {
        RESCALE
    } else {
        1.0 / RESCALE
    }
}

/// A distance to look within, prepared so that testing a point needs no square root.
#[derive(Clone, Copy, Debug)]
pub struct Radius {
    length: f64,
    scale: f64,
    /// The greatest sum of scaled squares whose root is within the scaled length.
    most_squared: f64,
}

impl Radius {
    /// `length` is zero or more, and may be infinite.
    #[inline]
    pub fn new(length: f64) -> Self {
        debug_assert!(length >= 0.0);
        let scale = scale_for(length);
        let scaled = length * scale;
        // The root of a square is the number itself, and a few floats above it have that root too.
        let mut most_squared = scaled * scaled;
        while most_squared.is_finite() && most_squared.next_up().sqrt() <= scaled {
            most_squared = most_squared.next_up();
        }
        Self { length, scale, most_squared }
    }

    #[inline]
    pub fn length(&self) -> f64 {
        self.length
    }

    /// Whether lengths are squared as they are, as all but extreme ones are.
    #[inline]
    pub fn is_unscaled(&self) -> bool {
        self.scale == 1.0
    }
}

/// The part of one axis that a box covers.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
    /// Whether it runs from `low` to the end of a wrapped axis, and on from the start to `high`.
    pub crosses_seam: bool,
}

impl Interval {
    const EVERYWHERE: Self =
        Self { low: f64::NEG_INFINITY, high: f64::INFINITY, crosses_seam: false };

    #[inline]
    pub fn contains(&self, coordinate: f64) -> bool {
        let (is_above, is_below) = (coordinate >= self.low, coordinate <= self.high);
        (is_above & is_below) | (self.crosses_seam & (is_above | is_below))
    }
}

/// Whether a reduced point is in the box that covers these intervals.
#[inline(always)]
pub fn is_in_box([x, y, z]: &[Interval; 3], point: &Point) -> bool {
    x.contains(point[0]) & y.contains(point[1]) & z.contains(point[2])
}

/// How many axes a space has, and whether its opposite sides meet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric {
    dimensions: usize,
    /// The size of each axis that wraps. The others are infinite.
    sizes: Point,
}

impl Metric {
    /// `wrap` has a positive, finite size for each of the two or three dimensions.
    pub fn new(dimensions: usize, wrap: Option<&[f64]>) -> Self {
        let mut sizes = [f64::INFINITY; 3];
        if let Some(wrap) = wrap {
            sizes[..dimensions].copy_from_slice(wrap);
        }
        Self { dimensions, sizes }
    }

    #[inline]
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// The size of each axis, if the space wraps.
    #[inline]
    pub fn wrap(&self) -> Option<&[f64]> {
        (self.sizes[0] < f64::INFINITY).then(|| &self.sizes[..self.dimensions])
    }

    /// The size of each axis, which is infinite unless it wraps.
    pub fn sizes(&self) -> Point {
        self.sizes
    }

    /// The size of an axis, if it wraps.
    #[inline]
    pub fn size(&self, axis: usize) -> Option<f64> {
        (self.sizes[axis] < f64::INFINITY).then_some(self.sizes[axis])
    }

    /// How far a search along an axis is widened, against the rounding of a step across its seam.
    #[inline]
    pub fn margin(&self, axis: usize) -> f64 {
        self.size(axis).unwrap_or(0.0) * ROUNDING
    }

    /// The ends of an interval, of which the low one lies before the seam if it crosses that.
    #[inline]
    pub fn unwrapped(&self, axis: usize, interval: &Interval) -> (f64, f64) {
        let turn = self.size(axis).filter(|_| interval.crosses_seam).unwrap_or(0.0);
        (interval.low - turn, interval.high)
    }

    /// Whether whole points stay whole when they are reduced.
    pub fn keeps_whole(&self) -> bool {
        self.wrap().unwrap_or_default().iter().all(|size| size.fract() == 0.0)
    }

    #[inline]
    fn reduce_along(&self, axis: usize, coordinate: f64) -> f64 {
        match self.size(axis) {
            Some(size) if !(0.0..size).contains(&coordinate) => {
                // The remainder of a tiny negative number rounds to the size itself.
                let remainder = coordinate.rem_euclid(size);
                if remainder == size { 0.0 } else { remainder }
            }
            _ => coordinate,
        }
    }

    /// The same place with each wrapped coordinate from zero up to the size, or `None` for a
    /// point that is NaN or infinite. Distances are measured between such reduced points.
    #[inline(always)]
    pub fn reduce(&self, point: &Point) -> Option<Point> {
        if self.is_reduced(point) { Some(*point) } else { self.wrapped(point) }
    }

    /// Whether a point is finite, and has each wrapped coordinate from zero up to the size.
    #[inline(always)]
    pub fn is_reduced(&self, point: &Point) -> bool {
        let least = if self.wrap().is_some() { 0.0 } else { f64::MIN };
        let is_inside = |axis: usize| (least <= point[axis]) & (point[axis] < self.sizes[axis]);
        is_inside(0) & is_inside(1) & is_inside(2)
    }

    fn wrapped(&self, point: &Point) -> Option<Point> {
        let is_finite = point.iter().all(|coordinate| coordinate.is_finite());
        is_finite.then(|| std::array::from_fn(|axis| self.reduce_along(axis, point[axis])))
    }

    /// The shortest vector between any two points. `_kernels/wrapping.py` repeats these steps.
    #[inline]
    pub fn offset(&self, from: &Point, to: &Point) -> Point {
        std::array::from_fn(|axis| {
            let direct = self.reduce_along(axis, to[axis]) - self.reduce_along(axis, from[axis]);
            let size = self.sizes[axis];
            if size - direct.abs() < direct.abs() { direct - size.copysign(direct) } else { direct }
        })
    }

    /// How far apart two reduced points are along one axis, going the shorter way.
    #[inline(always)]
    fn gap(&self, axis: usize, a: &Point, b: &Point) -> f64 {
        let direct = (a[axis] - b[axis]).abs();
        let around = self.sizes[axis] - direct;
        if around < direct { around } else { direct }
    }

    #[inline(always)]
    fn sum_of_squares(&self, a: &Point, b: &Point, scale: f64) -> f64 {
        let square = |axis| {
            let gap = self.gap(axis, a, b) * scale;
            gap * gap
        };
        let in_plane = square(0) + square(1);
        if self.dimensions == 2 { in_plane } else { in_plane + square(2) }
    }

    /// The length of the offset between two reduced points.
    #[inline]
    pub fn distance(&self, a: &Point, b: &Point) -> f64 {
        let plain = self.sum_of_squares(a, b, 1.0).sqrt();
        if ORDINARY.contains(&plain) {
            return plain;
        }
        let scale = scale_for(plain);
        self.sum_of_squares(a, b, scale).sqrt() / scale
    }

    /// Whether the distance between two reduced points is within `radius`. It is never if one is
    /// NaN.
    #[inline(always)]
    pub fn reaches(&self, a: &Point, b: &Point, radius: &Radius) -> bool {
        self.sum_of_squares(a, b, radius.scale) <= radius.most_squared
    }

    /// Adds to each sum the scaled square of one coordinate's gap from `point`.
    #[inline(always)]
    fn plus_squares<const COUNT: usize>(
        &self,
        mut sums: [f64; COUNT],
        axis: usize,
        coordinates: [f64; COUNT],
        point: Point,
        scale: f64,
    ) -> [f64; COUNT] {
        for at in 0..COUNT {
            let gap = self.gap(axis, &[coordinates[at]; 3], &point) * scale;
            sums[at] += gap * gap;
        }
        sums
    }

    /// A bit for each of some points that [`Self::reaches`] `point`. They are given as a list for
    /// each axis, so that they can be tested side by side.
    #[inline(always)]
    pub fn reaching<const COUNT: usize>(
        &self,
        coordinates: &[[f64; COUNT]; 3],
        point: &Point,
        radius: &Radius,
    ) -> u32 {
        let mut sums = [0.0; COUNT];
        sums = self.plus_squares(sums, 0, coordinates[0], *point, radius.scale);
        sums = self.plus_squares(sums, 1, coordinates[1], *point, radius.scale);
        if self.dimensions == 3 {
            sums = self.plus_squares(sums, 2, coordinates[2], *point, radius.scale);
        }
        let mut mask = 0;
        for (at, sum) in sums.iter().enumerate() {
            mask |= u32::from(*sum <= radius.most_squared) << at;
        }
        mask
    }

    /// What a box covers of each axis, unless it is empty.
    #[inline]
    pub fn intervals(&self, low: &Point, high: &Point) -> Option<[Interval; 3]> {
        let interval = |axis: usize| self.interval(axis, low[axis], high[axis]);
        Some([interval(0)?, interval(1)?, interval(2)?])
    }

    /// The reduced coordinates that lie from `low` to `high` on an axis, if there are any.
    #[inline]
    pub fn interval(&self, axis: usize, low: f64, high: f64) -> Option<Interval> {
        let length = high - low;
        if length.is_nan() || length < 0.0 {
            return None;
        }
        let Some(size) = self.size(axis) else {
            return Some(Interval { low, high, crosses_seam: false });
        };
        let (low, high) = (self.reduce_along(axis, low), self.reduce_along(axis, high));
        // Rounding can make the ends of nearly a whole turn meet, or pass each other.
        if length >= size || low <= high && length - (high - low) > size / 2.0 {
            return Some(Interval::EVERYWHERE);
        }
        Some(Interval { low, high, crosses_seam: low > high })
    }
}
