//! `Space.pairs`, and the `Contacts` that follow them.

use super::space::{Space, radius_of};
use crate::bindings::convert::arrays::id_array;
use crate::bindings::model::world::WorldBase;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::{ClosedError, bail, shown};
use crate::bindings::runtime::lock::Lock;
use crate::bindings::runtime::macros::{closes_on_exit, docstring};
use crate::storage::room;
use crate::views::{self, Metric, PairList, Report};
use crate::world::Host;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

/// The space, or the two spaces, whose members are paired.
struct Sides {
    space: Py<Space>,
    other: Option<Py<Space>>,
}

fn wrap_text(metric: &Metric) -> String {
    let Some(sizes) = metric.wrap() else { return "no wrap".into() };
    let sizes: Vec<String> = sizes.iter().map(|size| format!("{size:?}")).collect();
    format!("wrap=({})", sizes.join(", "))
}

/// Reads the `other` of a call, which must be a space that `space` can be measured against.
fn other_space(space: &Space, other: &Any<'_>) -> PyResult<Py<Space>> {
    let Ok(other) = other.cast::<Space>() else {
        bail!(EcsTypeError, "other is {}; give a Space from world.space(), or None", shown(other));
    };
    let (ours, theirs) = (&space.metric, &other.get().metric);
    if !space.following.world.is(&other.get().following.world) {
        bail!(EcsValueError, "these spaces are of different worlds; make both from one world");
    }
    if ours.dimensions() != theirs.dimensions() {
        bail!(
            EcsValueError,
            "this space has {} dimensions and the other has {}; give both as many fields",
            ours.dimensions(),
            theirs.dimensions()
        );
    }
    if ours.wrap() != theirs.wrap() {
        bail!(
            EcsValueError,
            "this space has {} and the other has {}; give both the same wrap=",
            wrap_text(ours),
            wrap_text(theirs)
        );
    }
    Ok(other.clone().unbind())
}

impl Sides {
    fn new(space: &Bound<'_, Space>, other: Option<&Any<'_>>) -> PyResult<Self> {
        let other = other.map(|other| other_space(space.get(), other)).transpose()?;
        Ok(Self { space: space.clone().unbind(), other })
    }

    fn clone_ref(&self, py: Python<'_>) -> Self {
        Self {
            space: self.space.clone_ref(py),
            other: self.other.as_ref().map(|it| it.clone_ref(py)),
        }
    }

    fn iter(&self) -> impl Iterator<Item = &Py<Space>> {
        std::iter::once(&self.space).chain(&self.other)
    }

    /// Brings the spaces up to date, and reads them under the world's lock.
    fn read<R>(
        &self,
        py: Python<'_>,
        read: impl FnOnce(&[&views::Space]) -> PyResult<R>,
    ) -> PyResult<R> {
        let mut data = self.space.get().following.world.bind(py).lock()?;
        for space in self.iter() {
            space.get().refresh(py, &mut data)?;
            let mut core = space.get().core(py)?;
            core.as_mut().expect("it has just been refreshed").keep_in_grid()?;
        }
        let guard = self.space.get().core(py)?;
        let core = guard.as_ref().expect("it has just been refreshed");
        match &self.other {
            None => read(&[core]),
            Some(other) if other.is(&self.space) => read(&[core, core]),
            Some(other) => {
                let guard = other.get().core(py)?;
                read(&[core, guard.as_ref().expect("it has just been refreshed")])
            }
        }
    }
}

fn pair_array(py: Python<'_>, pairs: PairList, writable: bool) -> PyResult<Any<'_>> {
    let shape = (pairs.len(), 2);
    id_array(py, pairs.into_ids(), writable)?.call_method1(pyo3::intern!(py, "reshape"), shape)
}

#[pymethods]
impl Space {
    #[doc = docstring!("Space.pairs")]
    #[pyo3(signature = (r, other=None))]
    fn pairs<'py>(
        slf: &Bound<'py, Self>,
        r: &Any<'py>,
        other: Option<&Any<'py>>,
    ) -> PyResult<Any<'py>> {
        let radius = radius_of(r)?;
        let pairs = Sides::new(slf, other)?.read(slf.py(), |spaces| {
            Ok(views::pairs(spaces[0].grid(), spaces.get(1).map(|other| other.grid()), &radius)?)
        })?;
        pair_array(slf.py(), pairs, true)
    }

    #[doc = docstring!("Space.contacts")]
    #[pyo3(signature = (r, other=None))]
    fn contacts(slf: &Bound<'_, Self>, r: &Any<'_>, other: Option<&Any<'_>>) -> PyResult<Contacts> {
        let radius = radius_of(r)?;
        let sides = Sides::new(slf, other)?;
        for space in sides.iter() {
            if space.get().core(slf.py())?.is_none() {
                return Err(super::collector::closed("space"));
            }
        }
        let state = State { sides, core: views::Contacts::new(radius), drains: 0 };
        Ok(Contacts { distance: radius.length(), state: Lock::new(Some(state)) })
    }
}

/// What open contacts hold.
struct State {
    sides: Sides,
    core: views::Contacts,
    /// How often `core` has accepted a report or been rewound. A report is good while this stands.
    drains: u64,
}

#[doc = docstring!("Contacts")]
#[pyclass(frozen, weakref, module = "ecsreact")]
pub struct Contacts {
    distance: f64,
    state: Lock<Option<State>>,
}

closes_on_exit!(Contacts);

impl Contacts {
    /// Copies what they last reported, unless they are closed.
    pub(super) fn backlog(&self, py: Python<'_>) -> PyResult<Option<views::Contacts>> {
        let Some(state) = &*self.state.lock(py)? else { return Ok(None) };
        room::ask(state.core.clone_bytes())?;
        Ok(Some(state.core.clone()))
    }

    pub(super) fn rewind(&self, backlog: &views::Contacts) {
        let mut state = self.state.lock_if_free().expect("no lock is held around a restore");
        if let Some(state) = state.as_mut() {
            state.core = backlog.clone();
            state.drains += 1;
        }
    }

    fn with_state<R>(&self, py: Python<'_>, step: impl FnOnce(&mut State) -> R) -> PyResult<R> {
        self.state.lock(py)?.as_mut().map(step).ok_or_else(|| {
            ClosedError::new_err("these contacts are closed; make others with space.contacts()")
        })
    }
}

#[pymethods]
impl Contacts {
    #[doc = docstring!("Contacts.drain")]
    fn drain(&self, py: Python<'_>) -> PyResult<Py<ContactChanges>> {
        let sides = self.with_state(py, |state| state.sides.clone_ref(py))?;
        loop {
            let (report, drains) = sides.read(py, |spaces| {
                self.with_state(py, |state| (state.core.report(spaces), state.drains))
            })?;
            let Report { began, ended, progress } = report?;
            let changes = ContactChanges {
                began_count: began.len(),
                ended_count: ended.len(),
                began: pair_array(py, began, false)?.unbind(),
                ended: pair_array(py, ended, false)?.unbind(),
            };
            let changes = Py::new(py, changes)?;
            // A signal that is handled only after the return would make the caller drop the result.
            py.check_signals()?;
            // Python code may have run since the report was made, and have drained it already.
            let is_accepted = self.with_state(py, |state| {
                let is_undelivered = state.drains == drains;
                if is_undelivered {
                    state.core.accept(progress);
                    state.drains += 1;
                }
                is_undelivered
            })?;
            if is_accepted {
                return Ok(changes);
            }
        }
    }

    /// Their world, or `None` once they are closed.
    #[getter]
    fn _world(&self, py: Python<'_>) -> PyResult<Option<Py<WorldBase>>> {
        let state = self.state.lock(py)?;
        Ok(state.as_ref().map(|state| state.sides.space.get().following.world.clone_ref(py)))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let state = if self.state.lock(py)?.is_some() { "" } else { "closed " };
        Ok(format!("<{state}Contacts within {:?}>", self.distance))
    }

    #[doc = docstring!("Contacts.close")]
    fn close(&self, _py: Python<'_>) -> PyResult<()> {
        self.__clear__();
        Ok(())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Some(Some(state)) = self.state.lock_if_free().as_deref() {
            state.sides.iter().try_for_each(|space| visit.call(space))?;
        }
        Ok(())
    }

    fn __clear__(&self) {
        // Releasing a space can run Python code, so the lock is given up first.
        let state = self.state.lock_if_free().and_then(|mut state| state.take());
        drop(state);
    }
}

#[doc = docstring!("ContactChanges")]
#[pyclass(frozen, module = "ecsreact._core")]
pub struct ContactChanges {
    began: Py<PyAny>,
    ended: Py<PyAny>,
    began_count: usize,
    ended_count: usize,
}

#[pymethods]
impl ContactChanges {
    #[doc = docstring!("ContactChanges.began")]
    #[getter]
    fn began(&self, py: Python<'_>) -> Py<PyAny> {
        self.began.clone_ref(py)
    }

    #[doc = docstring!("ContactChanges.ended")]
    #[getter]
    fn ended(&self, py: Python<'_>) -> Py<PyAny> {
        self.ended.clone_ref(py)
    }

    fn __bool__(&self) -> bool {
        self.began_count + self.ended_count > 0
    }

    fn __repr__(&self) -> String {
        format!("<ContactChanges: {} began, {} ended>", self.began_count, self.ended_count)
    }
}
