//! One state of a deep object: a snapshot, and while it is the current state the object itself.

use crate::bindings::runtime::Any;
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::object::Obj;
use crate::bindings::snapshot::{self, Snapshot, name_in_error};
use crate::storage::{Column, Entity};
use crate::world::Finding;
use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{PyTraverseError, PyVisit, ffi};
use std::cell::{Cell, RefCell};

/// Where a version is in its life.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// It is on its way from the program to the storage.
    Given,
    /// It is on its way from a look to the storage.
    Found,
    Stored,
    /// Only watchers and checkpoints hold it. A restore may store it again.
    Superseded,
}

/// A version always has a live object or a snapshot. It is stored in one place at most.
#[pyclass(frozen, module = "ecsreact._core")]
pub struct Version {
    /// The program's own object. It is borrowed only for steps that run no Python code.
    live: RefCell<Option<Obj>>,
    /// None is taken while nothing watches the type. Once stored, a version never replaces it.
    snapshot: RefCell<Option<Snapshot>>,
    stage: Cell<Stage>,
    /// Whether the object is a whole component, which is looked into whatever its class.
    is_whole: bool,
    /// If the object's class derives from `str`, its text, for conditions to compare.
    text: Option<Obj>,
}

unsafe_shared_under_gil!(Version);

impl Version {
    /// The version that `object` is, if it is one.
    #[inline(always)]
    pub fn of(object: &Obj) -> Option<&Self> {
        // SAFETY: only `wrap` makes wrappers, and it makes them of versions.
        object.as_wrapper().map(|wrapper| unsafe { wrapper.cast_unchecked::<Self>() }.get())
    }

    /// A version that keeps the very object given, and if `is_watched` a snapshot of it.
    pub fn keeping(object: &Any<'_>, is_whole: bool, is_watched: bool) -> PyResult<Obj> {
        let snapshot = is_watched.then(|| take(object, is_whole)).transpose()?;
        let version = Self {
            live: Some(Obj::held(object)).into(),
            snapshot: snapshot.into(),
            stage: Stage::Given.into(),
            is_whole,
            text: text_of(object)?,
        };
        version.wrap(object.py())
    }

    /// `count` versions, each of which makes its own copy of the object when it is first read.
    pub fn copying(object: &Any<'_>, is_whole: bool, count: usize) -> PyResult<Vec<Obj>> {
        let (snapshot, text) = (take(object, is_whole)?, text_of(object)?);
        let copy = |_| {
            let version = Self {
                live: None.into(),
                snapshot: Some(snapshot.clone()).into(),
                stage: Stage::Given.into(),
                is_whole,
                text: text.clone(),
            };
            version.wrap(object.py())
        };
        (0..count).map(copy).collect()
    }

    /// Another version of the same object, or without `live` of a copy.
    fn successor(&self, live: Option<&Any<'_>>, snapshot: Snapshot, stage: Stage) -> Self {
        Self {
            live: live.map(Obj::held).into(),
            snapshot: Some(snapshot).into(),
            stage: stage.into(),
            is_whole: self.is_whole,
            text: self.text.clone(),
        }
    }

    fn wrap(self, py: Python<'_>) -> PyResult<Obj> {
        Ok(Obj::wrapper(Bound::new(py, self)?.as_any()))
    }

    /// The program's own object, if this version has one.
    pub fn live<'py>(&self, py: Python<'py>) -> Option<Any<'py>> {
        self.live.borrow().as_ref().map(|live| live.bind(py).clone())
    }

    fn snapshot(&self) -> Option<Snapshot> {
        self.snapshot.borrow().clone()
    }

    /// Takes the snapshot anew, if this version is still on its way to the storage.
    pub fn catch_up(&self, py: Python<'_>) -> PyResult<()> {
        let snapshot = self.current(py)?;
        if self.awaits_storing() {
            drop(self.snapshot.replace(Some(snapshot)));
        }
        Ok(())
    }

    pub fn is_superseded(&self) -> bool {
        self.stage.get() == Stage::Superseded
    }

    /// Makes a live object from the snapshot.
    pub fn revive(&self, py: Python<'_>) -> PyResult<()> {
        let copy = self.recorded(py)?;
        // Copying ran Python code, which may have revived or superseded this version.
        if !self.is_superseded() {
            self.live.borrow_mut().get_or_insert_with(|| Obj::held(&copy));
        }
        Ok(())
    }

    /// A copy of the object as it was when this version was made.
    pub fn recorded<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        match self.snapshot() {
            Some(snapshot) => snapshot.thaw(py),
            None => self.current(py)?.thaw(py),
        }
    }

    /// A snapshot that has the edits made since the last look.
    fn current(&self, py: Python<'_>) -> PyResult<Snapshot> {
        match (self.live(py), self.snapshot()) {
            (Some(live), _) => take(&live, self.is_whole),
            (None, Some(snapshot)) => Ok(snapshot),
            // Only the garbage collector leaves a version so.
            (None, None) => take(py.None().bind(py), false),
        }
    }

    /// Compares the live object with the snapshot, which is taken now if there is none.
    pub fn inspect(&self, py: Python<'_>) -> PyResult<Finding<Obj>> {
        let Some(live) = self.live(py) else { return Ok(Finding::default()) };
        // This comes first: while objects are compared, another thread may edit one and let it go.
        // The two references are the version's and this function's.
        let is_held = is_held(&live, self.is_whole, 2);
        let edited = match self.snapshot() {
            Some(snapshot) if snapshot.matches(&live)? => None,
            Some(_) => {
                let snapshot = take(&live, self.is_whole)?;
                Some(self.successor(Some(&live), snapshot, Stage::Found).wrap(py)?)
            }
            None => {
                drop(self.snapshot.replace(Some(take(&live, self.is_whole)?)));
                None
            }
        };
        Ok(Finding { is_held, edited })
    }

    pub(super) fn same(&self, other: &Self) -> bool {
        match (&*self.snapshot.borrow(), &*other.snapshot.borrow()) {
            (Some(ours), Some(theirs)) => ours.same(theirs),
            _ => false,
        }
    }

    #[inline]
    pub(super) fn prefetch(&self, steps: usize) {
        if let Some(snapshot) = &*self.snapshot.borrow() {
            snapshot.prefetch(steps);
        }
    }

    pub(super) fn text(&self) -> Option<&Obj> {
        self.text.as_ref()
    }

    pub(super) fn awaits_storing(&self) -> bool {
        matches!(self.stage.get(), Stage::Given | Stage::Found)
    }

    pub(super) fn enter_storage(&self) -> bool {
        self.stage.replace(Stage::Stored) == Stage::Given && self.live.borrow().is_some()
    }

    /// Gives up the live object, so that watchers and checkpoints neither keep it alive, nor make
    /// it seem held.
    pub(super) fn leave_storage(&self) {
        self.stage.set(Stage::Superseded);
        if self.snapshot.borrow().is_some() {
            drop(self.live.take());
        }
    }
}

#[pymethods]
impl Version {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Some(live) = &*self.live.borrow() {
            live.visit(&visit)?;
        }
        self.snapshot.borrow().as_ref().map_or(Ok(()), |snapshot| snapshot.traverse(&visit))
    }

    fn __clear__(&self) {
        drop(self.live.take());
    }
}

fn take(object: &Any<'_>, is_whole: bool) -> PyResult<Snapshot> {
    if is_whole { Snapshot::take_own(object) } else { Snapshot::take(object) }
}

/// The text of a string of any class, as an exact `str`.
fn text_of(object: &Any<'_>) -> PyResult<Option<Obj>> {
    if !object.is_instance_of::<PyString>() {
        return Ok(None);
    }
    // SAFETY: the object is live, and the result is a new reference.
    let text = unsafe {
        Bound::from_owned_ptr_or_err(object.py(), ffi::PyUnicode_FromObject(object.as_ptr()))?
    };
    Ok(Some(Obj::held(&text)))
}

fn is_held(object: &Any<'_>, is_whole: bool, own_references: isize) -> bool {
    if is_whole {
        snapshot::is_own_held(object, own_references)
    } else {
        snapshot::is_held(object, own_references)
    }
}

/// What a detached value shows for a stored object: the object, or for a version a copy.
#[inline(always)]
pub fn unwrapped<'py>(py: Python<'py>, object: &Obj) -> PyResult<Any<'py>> {
    match Version::of(object) {
        Some(version) => version.recorded(py),
        None => Ok(object.bind(py).clone()),
    }
}

/// A version of its own for the object of `version` as it is now, with edits that no look has found.
pub fn copy_of(py: Python<'_>, version: &Version) -> PyResult<Obj> {
    version.successor(None, version.current(py)?, Stage::Given).wrap(py)
}

/// A column whose deep objects are as they are now, and not as the last look found them.
/// It holds the field `label` of `ids`.
pub fn current_column(
    py: Python<'_>,
    mut column: Column<Obj>,
    label: &str,
    ids: &[Entity],
) -> PyResult<Column<Obj>> {
    if let Column::Objects(objects) = &mut column {
        for (object, entity) in objects.iter_mut().zip(ids) {
            if let Some(version) = Version::of(object) {
                *object = copy_of(py, version)
                    .map_err(|error| name_in_error(py, error, label, Some(*entity)))?;
            }
        }
    }
    Ok(column)
}
