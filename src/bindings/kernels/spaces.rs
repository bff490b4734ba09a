//! The spaces of a run: keeping them in step with its loop, and the lookups of compiled code.
//!
//! Compiled code finds where a place is, and checks that the numbers it gives are good. For one
//! that may not be, it calls a function here that fails in the words of Python's own call.

use super::Function;
use super::run::{Failure, Run};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::lock::Guard;
use crate::bindings::runtime::object::Obj;
use crate::bindings::watchers::collector::closed;
use crate::bindings::watchers::space::{Space, coordinate_of, count_of, inexact, radius_of};
use crate::storage::room::Shortage;
use crate::storage::{Entity, Place};
use crate::views::{self, Filing, Found, Point, Radius, exact_float, position_at};
use crate::world::{Data, Refusal};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use smallvec::SmallVec;

/// The spaces that a kernel was given, in the order of its arguments.
#[derive(Default)]
pub struct Spaces<'a> {
    list: SmallVec<[&'a Space; 2]>,
    /// The size at which each axis of each space wraps. Compiled code reads these.
    sizes: Vec<Point>,
    found: Found,
    /// The last distance asked for, which takes a while to prepare.
    radius: Option<Radius>,
    /// Why a write could not be filed. After that no lookup can be trusted.
    shortage: Option<Shortage>,
}

/// The core of a space, for changing it. Only a loop that has the GIL does.
#[inline(always)]
fn core_of<'a>(py: Python<'_>, space: &'a Space) -> Guard<'a, Option<views::Space>> {
    space.core(py).expect("compiled code runs with no lock held")
}

impl Spaces<'_> {
    /// The same spaces for another thread, whose context points to this one's sizes.
    pub fn reader(&self) -> Self {
        Self { list: self.list.clone(), shortage: self.shortage, ..Self::default() }
    }

    /// Files the component at `place` again, in each space that has an axis in it.
    #[inline]
    fn refile(&mut self, py: Python<'_>, data: &Data<Obj>, entity: Entity, place: Place) {
        for space in self.list.iter().filter(|space| space.has_axis_in(place.ty)) {
            if let Some(core) = core_of(py, space).as_mut()
                && let Err(shortage) = core.file_ahead(&data.storage, &data.tracking, entity)
            {
                self.shortage = Some(shortage);
            }
        }
    }
}

impl<'a> Run<'a, '_> {
    /// Takes up the spaces, and brings each up to date. This must come before the session shows any
    /// queued value, by which their members would otherwise be judged.
    pub fn begin_spaces(&mut self, arguments: &'a [Any<'_>]) -> PyResult<()> {
        let py = self.data.world.py();
        for argument in arguments {
            let space = argument.cast::<Space>()?.get();
            if !space.following.world.is(self.data.world) {
                bail!(EcsValueError, "this space is of another world than the query");
            }
            space.read(py, &mut self.data.lock(), |_| ())?;
            space.core(py)?.iter_mut().for_each(views::Space::forget_deaths);
            self.spaces.found.keep_larger(&mut *space.found.lock(py)?);
            self.spaces.sizes.push(space.metric.sizes());
            self.spaces.list.push(space);
        }
        self.session.context.wrap_sizes = self.spaces.sizes.as_ptr().cast();
        Ok(())
    }

    /// Has the spaces show the queued values that the session does.
    pub fn file_queued(&mut self) {
        for (entity, place) in self.session.shown_queued() {
            self.spaces.refile(self.data.world.py(), &self.data, entity, place);
        }
    }

    /// Lets go of the spaces. Each reads what was filed ahead again at its next lookup.
    pub fn end_spaces(&mut self) -> PyResult<()> {
        let py = self.data.world.py();
        for space in &self.spaces.list {
            if let Some(core) = space.core(py)?.as_mut() {
                core.forget_deaths();
                space.found.lock(py)?.keep_larger(&mut self.spaces.found);
            }
        }
        Ok(())
    }

    /// One of the spaces, with all that the loop has done so far. Writes are filed first, as none
    /// can follow a death. If there are neither, as in a parallel loop, this only reads.
    #[inline(always)]
    fn space(&mut self, index: usize) -> Result<&'a views::Space, Failure> {
        if self.session.has_fresh_writes() {
            self.file_writes();
        }
        if self.session.has_dead() {
            self.file_deaths(index);
        }
        if let Some(shortage) = self.spaces.shortage {
            return Err(shortage.into());
        }
        // SAFETY: the run's caller keeps the space alive, and compiled code runs with no lock held.
        // Each function that it calls ends this borrow before it changes a space or returns.
        let core = unsafe { &*self.spaces.list[index].core_address() };
        core.as_ref().ok_or_else(|| closed("space").into())
    }

    #[inline(never)]
    fn file_writes(&mut self) {
        let (py, spaces, data) = (self.data.world.py(), &mut self.spaces, &*self.data);
        self.session.take_fresh_writes(|entity, place| spaces.refile(py, data, entity, place));
    }

    #[inline(never)]
    fn file_deaths(&mut self, index: usize) {
        if let Some(core) = core_of(self.data.world.py(), self.spaces.list[index]).as_mut() {
            core.withdraw(&self.data.tracking, self.session.dead());
        }
    }

    /// The members of a space, if its lookups can be trusted.
    #[inline(always)]
    fn filing(&mut self, index: usize) -> Result<&'a Filing, Failure> {
        let space = self.space(index)?;
        space.inexact_member().map_or(Ok(space.filing()), |entity| Err(inexact(entity).into()))
    }

    /// Gives how many `search` finds, and stores where their ids are.
    #[inline(always)]
    fn look_up(
        &mut self,
        index: usize,
        ids: &mut *const Entity,
        search: impl FnOnce(&Filing, &mut Spaces<'_>) -> Result<(), Shortage>,
    ) -> i64 {
        self.answer(|run| {
            search(run.filing(index)?, &mut run.spaces)?;
            *ids = run.spaces.found.ids().as_ptr();
            Ok(run.spaces.found.ids().len() as i64)
        })
    }
}

pub fn functions() -> Vec<Function> {
    let lookups = functions![find_near, find_within, find_within_whole, find_nearest];
    let members = functions![count_members, has_member];
    let checks = functions![check_place, check_coordinate, refuse_distance, refuse_count];
    [lookups, members, checks].concat()
}

/// `distance` is zero or more.
extern "C" fn find_near(
    run: &mut Run<'_, '_>,
    index: usize,
    ids: &mut *const Entity,
    centre: &Point,
    except: Entity,
    distance: f64,
) -> i64 {
    run.look_up(index, ids, |filing, spaces| {
        spaces.radius.take_if(|radius| radius.length() != distance);
        let radius = spaces.radius.get_or_insert_with(|| Radius::new(distance));
        filing.near(centre, radius, except, &mut spaces.found)
    })
}

extern "C" fn find_within(
    run: &mut Run<'_, '_>,
    index: usize,
    ids: &mut *const Entity,
    low: &Point,
    high: &Point,
) -> i64 {
    run.look_up(index, ids, |filing, spaces| filing.within(low, high, &mut spaces.found))
}

extern "C" fn find_within_whole(
    run: &mut Run<'_, '_>,
    index: usize,
    ids: &mut *const Entity,
    low: &[i64; 3],
    high: &[i64; 3],
) -> i64 {
    run.look_up(index, ids, |filing, spaces| filing.within_whole(low, high, &mut spaces.found))
}

extern "C" fn find_nearest(
    run: &mut Run<'_, '_>,
    index: usize,
    ids: &mut *const Entity,
    centre: &Point,
    except: Entity,
    count: usize,
) -> i64 {
    run.look_up(index, ids, |filing, spaces| {
        filing.nearest(centre, count, except, &mut spaces.found)
    })
}

extern "C" fn count_members(run: &mut Run<'_, '_>, index: usize) -> i64 {
    run.answer(|run| Ok(run.space(index)?.len_ahead() as i64))
}

extern "C" fn has_member(run: &mut Run<'_, '_>, index: usize, entity: Entity) -> i64 {
    run.answer(|run| {
        let space = run.space(index)?;
        let is_alive = run.session.locate(&run.data, entity).is_ok();
        Ok((is_alive && space.had_member(&run.data.tracking, entity)).into())
    })
}

/// Fails unless an entity has a position. A lookup first fails for any member that has none.
extern "C" fn check_place(
    run: &mut Run<'_, '_>,
    index: usize,
    entity: Entity,
    is_lookup: usize,
) -> i64 {
    run.answer(|run| {
        if is_lookup != 0 {
            run.filing(index)?;
        }
        let (axes, location) =
            (&run.spaces.list[index].axes, run.session.locate(&run.data, entity)?);
        match position_at(axes, &run.data.storage, location) {
            Ok(_) => Ok(0),
            Err(views::Unreadable::Lacks(ty)) => Err(Refusal::Missing(entity, ty).into()),
            Err(views::Unreadable::Inexact) => Err(inexact(entity).into()),
        }
    })
}

/// The integer that compiled code has given as two words.
fn integer(low: u64, high: i64) -> i128 {
    i128::from(high) << u64::BITS | i128::from(low)
}

/// The failure that Python's own reading of an argument gives for a number that it refuses.
fn as_in_python<N, T>(
    number: N,
    read: impl FnOnce(&Any<'_>) -> PyResult<T> + Send + 'static,
) -> Result<i64, Failure>
where
    N: for<'py> IntoPyObject<'py> + Send + 'static,
{
    Err(Failure::Unworded(Box::new(|py| read(&number.into_bound_py_any(py)?).map(drop))))
}

/// Fails unless a float equals the coordinate for an axis that holds integers.
extern "C" fn check_coordinate(
    run: &mut Run<'_, '_>,
    index: usize,
    axis: usize,
    low: u64,
    high: i64,
) -> i64 {
    run.answer(|run| {
        let (axis, coordinate) = (run.spaces.list[index].axes[axis], integer(low, high));
        if exact_float(coordinate).is_some() {
            return Ok(0);
        }
        as_in_python(coordinate, move |value| coordinate_of(&axis, value))
    })
}

/// The distance is negative or NaN. It was given as the integer, unless that is 0.
extern "C" fn refuse_distance(run: &mut Run<'_, '_>, float: f64, low: u64, high: i64) -> i64 {
    run.answer(|_| match integer(low, high) {
        0 => as_in_python(float, radius_of),
        distance => as_in_python(distance, radius_of),
    })
}

/// The count is negative.
extern "C" fn refuse_count(run: &mut Run<'_, '_>, low: u64, high: i64) -> i64 {
    run.answer(|_| as_in_python(integer(low, high), count_of))
}
