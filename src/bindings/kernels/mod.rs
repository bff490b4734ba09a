//! Running compiled kernels, and the functions that their code calls.

/// Lists functions for compiled code, which finds each by its name.
macro_rules! functions {
    ($($function:ident),* $(,)?) => {
        vec![$((stringify!($function), $function as *const () as usize)),*]
    };
}

mod calls;
mod given;
mod keys;
mod parallel;
mod reads;
mod run;
mod spaces;

use crate::bindings::calls::choice::Choice;
use crate::bindings::calls::chosen::Rows;
use crate::bindings::calls::query::Query;
use crate::bindings::model::world::World;
use crate::bindings::runtime::Any;
use crate::storage::Types;
use crate::world::{Feed, run_kernel, run_reading, run_session};
use parallel::Team;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use run::Run;

/// The name and the address of a function that compiled code calls.
type Function = (&'static str, usize);

/// The name and the address of each function that compiled code calls.
#[pyfunction]
pub fn kernel_functions() -> Vec<Function> {
    let of_sessions =
        [run::functions(), reads::functions(), calls::functions(), spaces::functions()];
    [functions![next_stretches], parallel::functions(), of_sessions.concat()].concat()
}

/// The one function that is called while no thread holds the GIL for the loop.
extern "C" fn next_stretches(feed: &mut Feed<'_>) -> i64 {
    feed.advance().code()
}

/// The query of a `Query` or of `Rows`, and which of its rows are meant.
fn query_and_choice<'a>(rows: &'a Any<'_>) -> PyResult<(&'a Query, &'a Choice)> {
    match rows.cast::<Rows>() {
        Ok(rows) => Ok((rows.get().query.get(), &rows.get().choice)),
        Err(_) => Ok((rows.cast::<Query>()?.get(), &Choice::All)),
    }
}

fn types_of(world: &World<'_>, classes: &Bound<'_, PyTuple>) -> PyResult<Types> {
    classes.as_slice().iter().map(|class| Ok(world.get().know_any(class)?.ty)).collect()
}

/// Calls `work` with the address of the feed of a pass over these components, and `arguments`.
#[pyfunction]
pub fn run_pass(
    rows: &Any<'_>,
    classes: &Bound<'_, PyTuple>,
    work: &Any<'_>,
    arguments: &Any<'_>,
) -> PyResult<()> {
    let (query, choice) = query_and_choice(rows)?;
    let world = query.world.bind(rows.py());
    let types = types_of(world, classes)?;
    run_kernel(world, &query.core, choice.draw(rows.py())?, &types, |mut feed| {
        work.call1((&raw mut feed as usize, arguments)).map(drop)
    })
}

/// Calls `work` with the address of a run that sees these classes and spaces, and `arguments`.
/// `work` says whether the loop stopped because one of the run's functions failed.
#[pyfunction]
pub fn run_in_world(
    rows: &Any<'_>,
    classes: &Bound<'_, PyTuple>,
    spaces: Vec<Any<'_>>,
    work: &Any<'_>,
    arguments: &Any<'_>,
) -> PyResult<()> {
    let py = rows.py();
    let (query, choice) = query_and_choice(rows)?;
    let world = query.world.bind(py);
    let types = types_of(world, classes)?;
    let mut looped = Ok(());
    let ended = run_session(world, &query.core, choice.draw(py)?, &types, |session| {
        let mut run = Run::new(session, world);
        looped =
            run.drive(&spaces, |run| work.call1((&raw mut *run as usize, arguments))?.is_truthy());
        run.session
    });
    outcome(py, looped, ended)
}

/// Calls `work` with the address of a team of threads for a pass over `own`, and `arguments`.
/// A kernel that sees the world has `seen`: the classes and the spaces, as for [`run_in_world`].
#[pyfunction]
pub fn run_in_parallel<'py>(
    rows: &Any<'py>,
    own: &Bound<'py, PyTuple>,
    seen: Option<(Bound<'py, PyTuple>, Vec<Any<'py>>)>,
    threads: Option<usize>,
    work: &Any<'py>,
    arguments: &Any<'py>,
) -> PyResult<()> {
    let py = rows.py();
    let (query, choice) = query_and_choice(rows)?;
    let world = query.world.bind(py);
    let own = types_of(world, own)?;
    let work = |mut team: Team| work.call1((&raw mut team as usize, arguments))?.is_truthy();
    let Some((classes, spaces)) = seen else {
        return run_kernel(world, &query.core, choice.draw(py)?, &own, |feed| {
            work(Team::new(feed, threads, None)).map(drop)
        });
    };
    let types = types_of(world, &classes)?;
    let mut looped = Ok(());
    let ended = run_reading(world, &query.core, choice.draw(py)?, &own, &types, |feed, session| {
        let mut run = Run::new(session, world);
        looped = run.drive(&spaces, |run| work(Team::new(feed, threads, Some(run))));
        run.session
    });
    outcome(py, looped, ended)
}

/// An error from the end of a run comes out, with any from its loop as the context.
fn outcome(py: Python<'_>, looped: PyResult<()>, ended: PyResult<()>) -> PyResult<()> {
    match (looped, ended) {
        (Err(cause), Err(error)) if !error.value(py).is(cause.value(py)) => {
            error.set_context(py, Some(cause));
            Err(error)
        }
        (looped, ended) => ended.and(looped),
    }
}
