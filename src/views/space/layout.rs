//! Which bucket a position belongs in.
//!
//! Each axis is cut into cells, without end, and has a number of lanes. A cell belongs to the lane
//! with its number modulo that count, and there is a bucket for each combination of lanes. So a
//! compact world is a dense array of cells, and a scattered one is folded onto an array of the same
//! shape, which then serves as a hash table. Any layout gives right results.

use super::metric::{Metric, Point};

/// Added before rounding, this has cells start a little before the multiples of their width. A
/// search is widened against rounding, and from a round number would otherwise take one more cell.
const SHIFT: f64 = 1.0 / 1024.0 - 0.5;
/// The inverse of a narrower cell could overflow.
const LEAST_WIDTH: f64 = 1e-300;
/// From here on every float is a whole number.
const WHOLE_FLOATS: f64 = (1u64 << 52) as f64;
/// Cells are narrow enough if the densest of them hold no more than this.
const FEW_PER_CELL: u32 = 8;
/// How often the search for such a width looks more closely, before it gives up.
const MOST_MAGNIFICATIONS: usize = 6;

/// The most buckets that a layout has for this many members.
pub fn most_buckets(count: usize) -> usize {
    2 * count + 256
}

/// The least and the greatest coordinates of some points.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub low: Point,
    pub high: Point,
}

impl Bounds {
    /// The bounds of points that may go anywhere.
    pub const UNKNOWN: Self = Self { low: [f64::MIN; 3], high: [f64::MAX; 3] };

    pub fn around<'a>(mut points: impl Iterator<Item = &'a Point>) -> Self {
        let first = points.next().copied().unwrap_or_default();
        let (mut low, mut high) = (first, first);
        for point in points {
            // `f64::min` is slower, as it must allow for NaN.
            for axis in 0..3 {
                low[axis] = if point[axis] < low[axis] { point[axis] } else { low[axis] };
                high[axis] = if point[axis] > high[axis] { point[axis] } else { high[axis] };
            }
        }
        Self { low, high }
    }
}

/// Some lanes in a row. After the last lane of an axis comes its first.
#[derive(Clone, Copy)]
pub struct Span {
    pub first: usize,
    pub len: usize,
}

/// How one axis is divided.
#[derive(Clone, Copy)]
pub struct Lanes {
    count: usize,
    cells_per_unit: f64,
    /// The cell number of the coordinate zero.
    origin: f64,
}

impl Lanes {
    const ONE: Self = Self { count: 1, cells_per_unit: 0.0, origin: 0.0 };

    /// `count` lanes with cells of about `width`, or narrower ones if an axis of that `size` would
    /// not fill them. It gives `None` if the axis is too short for that.
    pub fn folding(count: usize, width: f64, size: Option<f64>) -> Option<Self> {
        let width = width.max(LEAST_WIDTH);
        let cells_per_unit = size.map_or(1.0 / width, |size| {
            let rounds = ((size / width).min(WHOLE_FLOATS / 4.0) / count as f64).round();
            rounds.max(1.0) * count as f64 / size
        });
        cells_per_unit.is_finite().then_some(Self { count, cells_per_unit, origin: SHIFT })
    }

    /// The number of a coordinate's cell. It never falls as the coordinate rises.
    #[inline(always)]
    pub fn cell(&self, coordinate: f64) -> i64 {
        let exact = coordinate * self.cells_per_unit + self.origin;
        // The sum is rounded to a whole number, which its low bits then hold. Where floats are
        // further apart than cells, the bits go on counting, with a cell for each float.
        let magnitude = ((exact.abs() + WHOLE_FLOATS).to_bits() - WHOLE_FLOATS.to_bits()) as i64;
        if exact < 0.0 { -magnitude } else { magnitude }
    }

    #[inline(always)]
    fn lane_of_cell(&self, cell: i64) -> usize {
        let count = self.count as i64;
        (if (0..count).contains(&cell) { cell } else { cell.rem_euclid(count) }) as usize
    }
}

#[derive(Clone, Copy)]
pub struct Layout {
    axes: [Lanes; 3],
    /// About how wide a cell is.
    pub width: f64,
}

/// What a layout must suit.
#[derive(Clone, Copy)]
pub struct Needs {
    pub metric: Metric,
    pub bounds: Bounds,
    /// The width of cell that was asked for.
    pub width: f64,
    /// How many members there are.
    pub count: usize,
}

impl Needs {
    fn extent(&self, axis: usize) -> f64 {
        let spread = (self.bounds.high[axis] - self.bounds.low[axis]).min(f64::MAX);
        self.metric.size(axis).unwrap_or(spread)
    }

    /// How many cells of this width each axis takes.
    fn cell_counts(&self, width: f64) -> Point {
        std::array::from_fn(|axis| {
            let whole_cells = (self.extent(axis) / width).floor();
            if axis >= self.metric.dimensions() {
                1.0
            } else if self.metric.size(axis).is_some() {
                whole_cells.max(1.0)
            } else {
                whole_cells + 2.0
            }
        })
    }

    fn fits(&self, width: f64) -> bool {
        self.cell_counts(width).iter().product::<f64>() <= most_buckets(self.count) as f64
    }

    /// A layout with these counts of lanes, whose first cell holds `start`.
    fn layout(&self, width: f64, counts: [usize; 3], start: &Point) -> Layout {
        let cell_counts = self.cell_counts(width);
        let lanes = |axis: usize| {
            let count = counts[axis];
            if count == 1 {
                return Lanes::ONE;
            }
            let Some(size) = self.metric.size(axis) else {
                let origin = SHIFT - (start[axis] / width + SHIFT).round();
                return Lanes { count, cells_per_unit: 1.0 / width, origin };
            };
            // With a whole number of rounds of the lanes, they go on in order across the seam.
            let rounds = (cell_counts[axis].min(WHOLE_FLOATS / 4.0) / count as f64).floor();
            Lanes { count, cells_per_unit: rounds * count as f64 / size, origin: SHIFT }
        };
        Layout { axes: std::array::from_fn(lanes), width }
    }

    /// A bucket for each cell within the bounds. The cells are widened as far as that takes.
    pub fn dense(&self) -> Layout {
        let mut width = self.width.max(LEAST_WIDTH);
        if !self.fits(width) {
            let longest = (0..self.metric.dimensions()).map(|axis| self.extent(axis));
            width = width.max(longest.fold(0.0, f64::max) / most_buckets(self.count) as f64);
            while !self.fits(width) {
                width *= 1.1;
            }
        }
        self.layout(width, self.cell_counts(width).map(|count| count as usize), &self.bounds.low)
    }

    /// A width of cell that separates some points, and is no less than the one asked for. It is
    /// found by dividing their bounds, then those of the fullest cell, and so on.
    pub fn width_to_spread(&self, mut points: Vec<Point>) -> f64 {
        let metric = Metric::new(self.metric.dimensions(), None);
        for _ in 0..MOST_MAGNIFICATIONS {
            let bounds = Bounds::around(points.iter());
            let layout = Needs { metric, bounds, count: points.len(), ..*self }.dense();
            if layout.width <= self.width {
                break;
            }
            let mut counts = vec![0; layout.bucket_count()];
            for point in &points {
                counts[layout.bucket_of(point)] += 1;
            }
            let fullest = (0..counts.len()).max_by_key(|bucket| counts[*bucket]).unwrap_or(0);
            if counts[fullest] <= FEW_PER_CELL {
                return layout.width;
            }
            points.retain(|point| layout.bucket_of(point) == fullest);
        }
        self.width
    }

    /// Cells of the width that was asked for, many of which share a bucket.
    pub fn folded(&self) -> Layout {
        let width = self.width.max(LEAST_WIDTH);
        let cell_counts = self.cell_counts(width);
        let mut shortest_first = [0, 1, 2];
        shortest_first.sort_by(|a, b| cell_counts[*a].total_cmp(&cell_counts[*b]));
        let mut counts = [1; 3];
        let mut spare = most_buckets(self.count) as f64;
        for (done, axis) in shortest_first.into_iter().enumerate() {
            let share = spare.powf(1.0 / (3 - done) as f64);
            counts[axis] = if cell_counts[axis] <= share {
                cell_counts[axis] as usize
            } else {
                // Distinct primes spread a lattice or a diagonal over all the buckets.
                let is_suitable = |count: &usize| is_prime(*count) && !counts.contains(count);
                (2..=share as usize).rev().find(is_suitable).unwrap_or(1)
            };
            spare /= counts[axis] as f64;
        }
        self.layout(width, counts, &Point::default())
    }
}

fn is_prime(number: usize) -> bool {
    (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor))
}

impl Layout {
    /// One bucket for everything.
    pub const UNDIVIDED: Self = Self { axes: [Lanes::ONE; 3], width: f64::INFINITY };

    /// How many lanes each axis has.
    #[inline]
    pub fn lane_counts(&self) -> [usize; 3] {
        [self.axes[0].count, self.axes[1].count, self.axes[2].count]
    }

    pub fn bucket_count(&self) -> usize {
        self.lane_counts().iter().product()
    }

    /// The bucket of a reduced point. Those of one row along x have consecutive numbers.
    #[inline(always)]
    pub fn bucket_of(&self, point: &Point) -> usize {
        let [x, y, z] = &self.axes;
        let layer = if z.count == 1 { 0 } else { z.lane_of_cell(z.cell(point[2])) };
        let row = layer * y.count + y.lane_of_cell(y.cell(point[1]));
        row * x.count + x.lane_of_cell(x.cell(point[0]))
    }

    /// The lanes that hold all the coordinates from `low` to `high` of an axis, each lane once.
    #[inline(always)]
    pub fn span(&self, axis: usize, low: f64, high: f64) -> Span {
        let lanes = &self.axes[axis];
        if lanes.count > 1 {
            let first = lanes.cell(low);
            let len = (lanes.cell(high) - first + 1) as usize;
            if len < lanes.count {
                return Span { first: lanes.lane_of_cell(first), len };
            }
        }
        Span { first: 0, len: lanes.count }
    }
}
