//! `Space`: refreshes the core's space before each lookup, and hands out what that finds.

mod arguments;

pub use arguments::{coordinate_of, count_of, radius_of};

use super::collector::{Following, closed};
use crate::bindings::calls::query::Query;
use crate::bindings::convert::ids::{id_if_integer, list_of};
use crate::bindings::model::world::WorldBase;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::EcsOverflowError;
use crate::bindings::runtime::lock::{Guard, Lock};
use crate::bindings::runtime::macros::{closes_on_exit, docstring};
use crate::bindings::runtime::object::Obj;
use crate::bindings::vector::{self, VectorClass};
use crate::storage::{Entity, TypeId, Types, room};
use crate::views::{self, Axis, Filing, Found, Metric, Point, Unreadable, position_at};
use crate::world::{Data, Host, Refusal};
use arguments::Place;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use smallvec::SmallVec;

#[doc = docstring!("Space")]
#[pyclass(frozen, weakref, module = "ecsreact")]
pub struct Space {
    pub following: Following,
    pub metric: Metric,
    pub axes: Vec<Axis>,
    cell: f64,
    /// The arguments that made the space, for its repr.
    description: String,
    /// It is `None` once the space is closed.
    core: Lock<Option<views::Space>>,
    /// The list that lookups fill, kept so that they need not allocate.
    pub found: Lock<Found>,
}

closes_on_exit!(Space);

#[pymethods]
impl Query {
    /// Files this query by two or three fields of numbers. The arguments have been checked.
    fn _space(
        &self,
        py: Python<'_>,
        fields: Vec<(Any<'_>, usize)>,
        cell: f64,
        wrap: Option<Vec<f64>>,
        description: String,
    ) -> PyResult<Space> {
        let world = self.world.bind(py);
        let mut query = self.copy(py);
        let mut axes = Vec::new();
        for (class, field) in fields {
            let ty = world.get().know(&class)?.ty;
            query.core.filter.require(ty);
            axes.push(Axis { ty, field, kind: world.lock()?.storage.kinds(ty)[field] });
        }
        let metric = Metric::new(axes.len(), wrap.as_deref());
        Space::start(py, &query, axes, metric, cell, description)
    }
}

#[cold]
pub fn inexact(entity: Entity) -> PyErr {
    EcsOverflowError::new_err(format!(
        "a space measures in floats, and entity {entity} has a coordinate that no float equals; \
         keep integer positions within 2**53 of zero"
    ))
}

impl Space {
    /// `query` requires the type of each axis.
    fn start(
        py: Python<'_>,
        query: &Query,
        axes: Vec<Axis>,
        metric: Metric,
        cell: f64,
        description: String,
    ) -> PyResult<Self> {
        let types: Types = axes.iter().map(|axis| axis.ty).collect();
        let following = Following::start(py, query, &types)?;
        let core = Lock::new(Some(views::Space::new(following.id, &axes, metric, cell)));
        Ok(Self { following, metric, axes, cell, description, core, found: Lock::default() })
    }

    /// The core's space, which is `None` once this is closed.
    #[inline]
    pub fn core(&self, py: Python<'_>) -> PyResult<Guard<'_, Option<views::Space>>> {
        self.core.lock(py)
    }

    /// Whether a type holds any coordinate.
    #[inline]
    pub fn has_axis_in(&self, ty: TypeId) -> bool {
        self.axes.iter().any(|axis| axis.ty == ty)
    }

    /// Where the core's space is, for compiled code, which reads it with no lock.
    #[inline(always)]
    pub fn core_address(&self) -> *const Option<views::Space> {
        self.core.as_ptr()
    }

    /// Brings the space up to date with its world, and reads it.
    #[inline]
    pub fn read<R>(
        &self,
        py: Python<'_>,
        data: &mut Data<Obj>,
        read: impl FnOnce(&views::Space) -> R,
    ) -> PyResult<R> {
        let mut guard = self.core(py)?;
        let core = guard.as_mut().ok_or_else(|| closed("space"))?;
        core.refresh(&data.storage, &mut data.tracking)?;
        Ok(read(core))
    }

    /// Brings the space up to date with its world, and raises unless its lookups can be trusted.
    #[inline]
    pub fn refresh(&self, py: Python<'_>, data: &mut Data<Obj>) -> PyResult<()> {
        match self.read(py, data, views::Space::inexact_member)? {
            Some(entity) => Err(inexact(entity)),
            None => Ok(()),
        }
    }

    /// Where a place is. An entity need not be a member.
    #[inline]
    fn position_of(&self, py: Python<'_>, data: &Data<Obj>, place: Place) -> PyResult<Point> {
        let entity = match place {
            Place::Point(point) => return Ok(point.position),
            Place::Entity(entity) => entity,
        };
        let refuse = |refusal| self.following.world.bind(py).refuse(data, refusal);
        let location = data.locate(entity).map_err(refuse)?;
        position_at(&self.axes, &data.storage, location).map_err(|reason| match reason {
            Unreadable::Lacks(ty) => refuse(Refusal::Missing(entity, ty)),
            Unreadable::Inexact => inexact(entity),
        })
    }

    /// Lists what `search` finds among the current members, given where `place` is.
    #[inline]
    fn look_up<'py>(
        &self,
        py: Python<'py>,
        place: Place,
        search: impl FnOnce(&Filing, &Point, &mut Found) -> Result<(), room::Shortage>,
    ) -> PyResult<Bound<'py, PyList>> {
        let mut data = self.following.world.bind(py).lock()?;
        self.refresh(py, &mut data)?;
        let position = self.position_of(py, &data, place)?;
        let ids: SmallVec<[Entity; 32]> = {
            let core = self.core(py)?;
            let filing = core.as_ref().expect("it has just been refreshed").filing();
            let mut found = self.found.lock(py)?;
            search(filing, &position, &mut found)?;
            room::ask(size_of_val(found.ids()))?;
            SmallVec::from_slice(found.ids())
        };
        drop(data);
        list_of(py, &ids)
    }

    /// Whether the offset between two whole points is whole.
    fn has_whole_offsets(&self) -> bool {
        self.axes.iter().all(Axis::holds_integers) && self.metric.keeps_whole()
    }
}

/// The integer vector from one whole point to another, where a float might round it.
fn whole_difference<'py>(py: Python<'py>, from: &[f64], to: &[f64]) -> PyResult<Any<'py>> {
    let integer = |float: &f64| py.get_type::<PyInt>().call1((float,));
    let items = from.iter().zip(to).map(|(from, to)| integer(to)?.sub(integer(from)?));
    let class = if from.len() == 2 { VectorClass::IVec2 } else { VectorClass::IVec3 };
    class.type_object(py).call1(PyTuple::new(py, items.collect::<PyResult<Vec<_>>>()?)?)
}

#[pymethods]
impl Space {
    #[doc = docstring!("Space.near")]
    fn near<'py>(&self, place: &Any<'py>, r: &Any<'py>) -> PyResult<Bound<'py, PyList>> {
        let (py, place, radius) = (place.py(), self.place_of(place)?, radius_of(r)?);
        self.look_up(py, place, |filing, centre, found| {
            filing.near(centre, &radius, place.entity(), found)
        })
    }

    #[doc = docstring!("Space.within")]
    fn within<'py>(&self, low: &Any<'py>, high: &Any<'py>) -> PyResult<Bound<'py, PyList>> {
        let (py, low, high) = (low.py(), self.point_of(low)?, self.point_of(high)?);
        self.look_up(py, Place::Point(low), |filing, low, found| {
            filing.within(low, &high.position, found)
        })
    }

    #[doc = docstring!("Space.at")]
    fn at<'py>(&self, point: &Any<'py>) -> PyResult<Bound<'py, PyList>> {
        self.look_up(point.py(), Place::Point(self.point_of(point)?), |filing, point, found| {
            filing.within(point, point, found)
        })
    }

    #[doc = docstring!("Space.nearest")]
    #[pyo3(signature = (place, k=1))]
    fn nearest<'py>(
        &self,
        place: &Any<'py>,
        #[pyo3(from_py_with = count_of)] k: usize,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, place) = (place.py(), self.place_of(place)?);
        self.look_up(py, place, |filing, centre, found| {
            filing.nearest(centre, k, place.entity(), found)
        })
    }

    #[doc = docstring!("Space.offset")]
    fn offset<'py>(&self, a: &Any<'py>, b: &Any<'py>) -> PyResult<Any<'py>> {
        let (py, places) = (a.py(), [self.place_of(a)?, self.place_of(b)?]);
        let data = self.following.world.bind(py).lock()?;
        if self.core(py)?.is_none() {
            return Err(closed("space"));
        }
        let from = self.position_of(py, &data, places[0])?;
        let to = self.position_of(py, &data, places[1])?;
        drop(data);
        let count = self.axes.len();
        let offset = self.metric.offset(&from, &to);
        let is_fractional = |place: &Place| matches!(place, Place::Point(point) if !point.is_whole);
        if !self.has_whole_offsets() || places.iter().any(is_fractional) {
            vector::from_floats(py, &offset[..count])
        } else if offset.iter().all(|step| step.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64) {
            vector::from_ints(py, &offset.map(|step| step as i64)[..count])
        } else {
            // Only a space that does not wrap has offsets this long.
            whole_difference(py, &from[..count], &to[..count])
        }
    }

    fn _world(&self, py: Python<'_>) -> Py<WorldBase> {
        self.following.world.clone_ref(py)
    }

    /// The class and the field of each axis, whether the space wraps, and whether the offset
    /// between two whole points is whole.
    fn _geometry<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyTuple>, bool, bool)> {
        if self.core(py)?.is_none() {
            return Err(closed("space"));
        }
        let world = self.following.world.get();
        let axes = self.axes.iter().map(|axis| (world.class_of(py, axis.ty), axis.field));
        Ok((PyTuple::new(py, axes)?, self.metric.wrap().is_some(), self.has_whole_offsets()))
    }

    /// A space like this one whose query lacks the `where` conditions, if it has any.
    fn _without_conditions(&self, py: Python<'_>) -> PyResult<Option<Self>> {
        let world = self.following.world.bind(py);
        let mut query = Query::everything(world);
        let followed = world.lock()?.tracking.followed(self.following.id).cloned();
        query.core = followed.ok_or_else(|| closed("space"))?;
        if std::mem::take(&mut query.core.conditions).is_empty() {
            return Ok(None);
        }
        let (axes, description) = (self.axes.clone(), self.description.clone());
        Self::start(py, &query, axes, self.metric, self.cell, description).map(Some)
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        self.read(py, &mut *self.following.world.bind(py).lock()?, views::Space::len)
    }

    fn __contains__(&self, entity: &Any<'_>) -> PyResult<bool> {
        let (py, entity) = (entity.py(), id_if_integer(entity)?);
        let data = self.following.world.bind(py).lock()?;
        let Some(query) = data.tracking.followed(self.following.id) else {
            return Err(closed("space"));
        };
        Ok(entity.is_some_and(|entity| query.matches(&data.storage, entity)))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let state = if self.core(py)?.is_some() { "" } else { "closed " };
        Ok(format!("<{state}Space of {}>", self.description))
    }

    #[doc = docstring!("Space.close")]
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        *self.found.lock(py)? = Found::default();
        self.__clear__();
        Ok(())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.following.world)
    }

    fn __clear__(&self) {
        if let Some(mut core) = self.core.lock_if_free() {
            *core = None;
            self.following.close();
        }
    }
}
