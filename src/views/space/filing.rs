//! A space's members: in a lattice while they are whole and close together, or else in a grid.
//!
//! Lookups only read, so any number of threads can make them, each with a [`Found`] of its own.

use super::found::Found;
use super::grid::{Grid, Member};
use super::lattice::{Extent, Lattice};
use super::metric::{Metric, Point, Radius};
use crate::shortcuts;
use crate::storage::Entity;
use crate::storage::room::{self, Shortage};

/// With wider cells than this, the usual lookup would read too many of a lattice's.
const WIDEST_FOR_LATTICE: f64 = 8.0;

pub struct Filing {
    /// It is empty while there is a lattice.
    grid: Grid,
    lattice: Option<Lattice>,
    allows_lattice: bool,
}

impl Filing {
    /// `width` is about the usual distance asked for. `is_whole` says that every position will be.
    pub fn new(metric: Metric, width: f64, is_whole: bool) -> Self {
        let allows_lattice =
            shortcuts::ENABLED && is_whole && metric.keeps_whole() && width <= WIDEST_FOR_LATTICE;
        let mut filing =
            Self { grid: Grid::new(metric, width, is_whole), lattice: None, allows_lattice };
        // Without the memory for a lattice, the empty grid serves.
        let _ = filing.rebuild(&[]);
        filing
    }

    #[inline]
    pub fn metric(&self) -> &Metric {
        self.grid.metric()
    }

    /// How many members there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.lattice.as_ref().map_or(self.grid.len(), Lattice::len)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn contains(&self, entity: Entity) -> bool {
        match &self.lattice {
            Some(lattice) => lattice.contains(entity),
            None => self.grid.position(entity).is_some(),
        }
    }

    /// The grid, if the members are in it.
    #[inline]
    pub fn grid(&self) -> Option<&Grid> {
        self.lattice.is_none().then_some(&self.grid)
    }

    /// Has the members be in the grid from now on.
    pub fn keep_in_grid(&mut self) -> Result<(), Shortage> {
        if self.lattice.is_some() {
            self.refile(None)?;
        }
        self.allows_lattice = false;
        Ok(())
    }

    /// Replaces all the members. Their positions are reduced. If this fails, nothing has changed.
    pub fn rebuild(&mut self, members: &[Member]) -> Result<(), Shortage> {
        let extent = self.allows_lattice.then(|| Extent::around(self.metric(), members));
        self.fill(extent.flatten(), members)
    }

    /// Puts the members in a lattice with this extent, or with `None` in the grid.
    fn fill(&mut self, extent: Option<Extent>, members: &[Member]) -> Result<(), Shortage> {
        match (extent, &mut self.lattice) {
            (Some(extent), Some(lattice)) => lattice.rebuild(extent, members)?,
            (Some(extent), None) => {
                let mut lattice = Lattice::new(*self.metric());
                lattice.rebuild(extent, members)?;
                self.lattice = Some(lattice);
                self.grid = Grid::new(*self.metric(), self.grid.width(), true);
            }
            (None, _) => {
                self.grid.rebuild(members)?;
                self.lattice = None;
            }
        }
        Ok(())
    }

    /// Files the members of the lattice afresh, as [`Self::fill`] does.
    #[cold]
    fn refile(&mut self, extent: Option<Extent>) -> Result<(), Shortage> {
        room::ask(self.len() * size_of::<Member>())?;
        let mut members = Vec::with_capacity(self.len());
        members.extend(self.lattice.iter().flat_map(Lattice::members));
        self.fill(extent, &members)
    }

    /// Starts to load the memory that putting an entity at a reduced position, or removing it, uses.
    #[inline]
    pub fn prefetch(&self, entity: Entity, position: Option<&Point>) {
        if let Some(grid) = self.grid() {
            grid.prefetch(entity, position);
        }
    }

    /// Adds a member at a reduced position, or moves it there, and says whether that was a change.
    /// If this fails, the members are as they were.
    #[inline]
    pub fn put(&mut self, entity: Entity, position: Point) -> Result<bool, Shortage> {
        while let Some(lattice) = &mut self.lattice {
            if let Some(has_moved) = lattice.put(entity, position)? {
                return Ok(has_moved);
            }
            let extent = lattice.extent_with(&position);
            self.refile(extent)?;
        }
        self.grid.put(entity, position)
    }

    /// Takes an entity out, and says whether it was a member.
    pub fn remove(&mut self, entity: Entity) -> bool {
        let Some(lattice) = &mut self.lattice else { return self.grid.remove(entity) };
        let was_member = lattice.remove(entity);
        if lattice.is_oversized() {
            // The lattice is right as it stands, so without the memory it stays.
            let _ = self.refile(None);
        }
        was_member
    }

    /// How far to look first, when the distance is not known.
    pub(super) fn cell_width(&self) -> f64 {
        self.grid().map_or(1.0, |grid| grid.layout().width)
    }

    /// Visits every member within `distance` of a reduced point, and others besides, vacant
    /// entries among them. Says whether those were all the members.
    #[inline]
    pub(super) fn for_each_around(
        &self,
        centre: &Point,
        distance: f64,
        visit: impl FnMut(&Member),
    ) -> bool {
        match &self.lattice {
            Some(lattice) => lattice.for_each_around(centre, distance, visit),
            None => self.grid.for_each_around(centre, distance, visit),
        }
    }

    /// Finds the members within `radius` of any point, ascending, and without `except`.
    #[inline]
    pub fn near(
        &self,
        centre: &Point,
        radius: &Radius,
        except: Entity,
        found: &mut Found,
    ) -> Result<(), Shortage> {
        found.prepare(self.len())?;
        let Some(centre) = self.metric().reduce(centre) else { return Ok(()) };
        match &self.lattice {
            Some(lattice) => lattice.near(&centre, radius, except, found),
            None => self.grid.near(&centre, radius, except, found),
        }
        found.sort();
        Ok(())
    }

    /// Finds the members of a box, edges included, ascending.
    #[inline]
    pub fn within(&self, low: &Point, high: &Point, found: &mut Found) -> Result<(), Shortage> {
        found.prepare(self.len())?;
        match &self.lattice {
            Some(lattice) => lattice.within(low, high, found),
            None => self.grid.within(low, high, found),
        }
        found.sort();
        Ok(())
    }

    /// Finds the members at a point, ascending.
    #[inline]
    pub fn at(&self, point: &Point, found: &mut Found) -> Result<(), Shortage> {
        let Some(lattice) = &self.lattice else { return self.within(point, point, found) };
        found.prepare(lattice.len())?;
        if let Some(point) = self.metric().reduce(point) {
            lattice.at(&point, found);
            found.sort();
        }
        Ok(())
    }
}
