//! A space's members, in whichever structure suits them.
//!
//! | Structure | For members that are |
//! |---|---|
//! | [`Lattice`] | at whole positions, close together |
//! | [`Roster`] | few |
//! | [`Grid`] | neither, or paired |
//!
//! Lookups only read, so any number of threads can make them, each with a [`Found`] of its own.

use super::found::Found;
use super::grid::{Grid, Member};
use super::lattice::{Extent, Lattice};
use super::metric::{Metric, Point, Radius};
use super::ordering::IdBits;
use super::roster::{self, Roster};
use crate::shortcuts;
use crate::storage::Entity;
use crate::storage::room::{self, Shortage};

/// With wider cells than this, the usual lookup would read too many of a lattice's.
const WIDEST_FOR_LATTICE: f64 = 8.0;

enum Structure {
    Lattice(Lattice),
    Roster(Roster),
    Grid(Grid),
}

pub struct Filing {
    metric: Metric,
    /// About the usual distance asked for.
    width: f64,
    /// Whether every position is whole.
    is_whole: bool,
    structure: Structure,
    needs_grid: bool,
    /// Of all who have been members since the last rebuild.
    id_bits: IdBits,
}

impl Filing {
    pub fn new(metric: Metric, width: f64, is_whole: bool) -> Self {
        let mut filing = Self {
            metric,
            width,
            is_whole,
            structure: Structure::Grid(Grid::new(metric, width, is_whole)),
            needs_grid: !shortcuts::ENABLED,
            id_bits: IdBits::default(),
        };
        // Without the memory for another structure, the empty grid serves.
        let _ = filing.rebuild(&[]);
        filing
    }

    #[inline]
    pub fn metric(&self) -> &Metric {
        &self.metric
    }

    /// How many members there are.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.structure {
            Structure::Lattice(lattice) => lattice.len(),
            Structure::Roster(roster) => roster.members().len(),
            Structure::Grid(grid) => grid.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn contains(&self, entity: Entity) -> bool {
        match &self.structure {
            Structure::Lattice(lattice) => lattice.contains(entity),
            Structure::Roster(roster) => roster.seat_of(entity).is_some(),
            Structure::Grid(grid) => grid.position(entity).is_some(),
        }
    }

    /// The grid, if the members are in one.
    #[inline]
    pub fn grid(&self) -> Option<&Grid> {
        if let Structure::Grid(grid) = &self.structure { Some(grid) } else { None }
    }

    /// The roster, if the members are in one, for moving them.
    #[inline]
    pub(super) fn roster_mut(&mut self) -> Option<&mut Roster> {
        if let Structure::Roster(roster) = &mut self.structure { Some(roster) } else { None }
    }

    /// Has the members be in a grid from now on.
    pub fn keep_in_grid(&mut self) -> Result<(), Shortage> {
        if self.grid().is_none() {
            self.fill_grid(&self.members()?)?;
        }
        self.needs_grid = true;
        Ok(())
    }

    /// A copy of the members.
    fn members(&self) -> Result<Vec<Member>, Shortage> {
        room::ask(self.len() * size_of::<Member>())?;
        let mut members = Vec::with_capacity(self.len());
        match &self.structure {
            Structure::Lattice(lattice) => members.extend(lattice.members()),
            Structure::Roster(roster) => members.extend(roster.members()),
            Structure::Grid(grid) => members.extend(grid.members()),
        }
        Ok(members)
    }

    /// Replaces all the members. Their positions are reduced. If this fails, nothing has changed.
    pub fn rebuild(&mut self, members: &[Member]) -> Result<(), Shortage> {
        let suits_lattice =
            self.is_whole && self.metric.keeps_whole() && self.width <= WIDEST_FOR_LATTICE;
        if self.needs_grid {
            self.fill_grid(members)?;
        } else {
            self.fill(
                suits_lattice.then(|| Extent::around(&self.metric, members)).flatten(),
                members,
            )?;
        }
        let ids = members.iter().map(|member| member.entity);
        self.id_bits = ids.fold(IdBits::default(), IdBits::with);
        Ok(())
    }

    /// Puts the members in a lattice with this extent, or with `None` in another structure, which
    /// has room for one more.
    fn fill(&mut self, extent: Option<Extent>, members: &[Member]) -> Result<(), Shortage> {
        let are_few = members.len() < roster::MOST_MEMBERS;
        match (extent, &mut self.structure) {
            (Some(extent), Structure::Lattice(lattice)) => lattice.rebuild(extent, members)?,
            (Some(extent), _) => {
                let mut lattice = Lattice::new(self.metric);
                lattice.rebuild(extent, members)?;
                self.structure = Structure::Lattice(lattice);
            }
            (None, Structure::Roster(roster)) if are_few => roster.rebuild(members)?,
            (None, _) => match Roster::new(self.metric, self.width).filter(|_| are_few) {
                Some(mut roster) => {
                    roster.rebuild(members)?;
                    self.structure = Structure::Roster(roster);
                }
                None => self.fill_grid(members)?,
            },
        }
        Ok(())
    }

    fn fill_grid(&mut self, members: &[Member]) -> Result<(), Shortage> {
        if let Structure::Grid(grid) = &mut self.structure {
            return grid.rebuild(members);
        }
        let mut grid = Grid::new(self.metric, self.width, self.is_whole);
        grid.rebuild(members)?;
        self.structure = Structure::Grid(grid);
        Ok(())
    }

    /// Files the members afresh, as [`Self::fill`] does.
    #[cold]
    fn refile(&mut self, extent: Option<Extent>) -> Result<(), Shortage> {
        self.fill(extent, &self.members()?)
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
        self.id_bits = self.id_bits.with(entity);
        loop {
            let extent = match &mut self.structure {
                Structure::Lattice(lattice) => match lattice.put(entity, position)? {
                    Some(has_moved) => return Ok(has_moved),
                    None => lattice.extent_with(&position),
                },
                Structure::Roster(roster) => match roster.put(entity, position)? {
                    Some(has_moved) => return Ok(has_moved),
                    None => None,
                },
                Structure::Grid(grid) => return grid.put(entity, position),
            };
            self.refile(extent)?;
        }
    }

    /// Takes an entity out, and says whether it was a member.
    pub fn remove(&mut self, entity: Entity) -> bool {
        match &mut self.structure {
            Structure::Lattice(lattice) => {
                let was_member = lattice.remove(entity);
                if lattice.is_oversized() {
                    // The lattice is right as it stands, so without the memory it stays.
                    let _ = self.refile(None);
                }
                was_member
            }
            Structure::Roster(roster) => roster.remove(entity),
            Structure::Grid(grid) => grid.remove(entity),
        }
    }

    /// How far to look first, when the distance is not known.
    pub(super) fn first_reach(&self) -> f64 {
        match &self.structure {
            Structure::Lattice(_) => 1.0,
            Structure::Roster(_) => self.width,
            Structure::Grid(grid) => grid.layout().width,
        }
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
        match &self.structure {
            Structure::Lattice(lattice) => lattice.for_each_around(centre, distance, visit),
            Structure::Roster(roster) => roster.for_each_around(centre, distance, visit),
            Structure::Grid(grid) => grid.for_each_around(centre, distance, visit),
        }
    }

    #[inline(always)]
    fn sort(&self, found: &mut Found) {
        if !matches!(&self.structure, Structure::Roster(roster) if roster.is_ascending()) {
            found.sort(self.id_bits);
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
        let Some(centre) = self.metric.reduce(centre) else { return Ok(()) };
        match &self.structure {
            Structure::Lattice(lattice) => lattice.near(&centre, radius, except, found),
            Structure::Roster(roster) => roster.near(&centre, radius, except, found),
            Structure::Grid(grid) => grid.near(&centre, radius, except, found),
        }
        self.sort(found);
        Ok(())
    }

    /// Finds the members of a box, edges included, ascending.
    pub fn within(&self, low: &Point, high: &Point, found: &mut Found) -> Result<(), Shortage> {
        found.prepare(self.len())?;
        match &self.structure {
            Structure::Lattice(lattice) => lattice.within(low, high, found),
            Structure::Roster(roster) => roster.within(low, high, found),
            Structure::Grid(grid) => grid.within(low, high, found),
        }
        self.sort(found);
        Ok(())
    }

    /// [`Self::within`] for corners that are integers. It is quicker.
    #[inline]
    pub fn within_whole(
        &self,
        low: &[i64; 3],
        high: &[i64; 3],
        found: &mut Found,
    ) -> Result<(), Shortage> {
        if let Structure::Lattice(lattice) = &self.structure {
            found.prepare(lattice.len())?;
            if lattice.read_inner_box(low, high, found) {
                found.sort(self.id_bits);
                return Ok(());
            }
        }
        self.within(&low.map(|at| at as f64), &high.map(|at| at as f64), found)
    }
}
