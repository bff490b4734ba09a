//! `Query`, and its builders.

use crate::bindings::calls::block::Block;
use crate::bindings::calls::choice::Choice;
use crate::bindings::calls::rows::RowIterator;
use crate::bindings::convert::arrays::id_array;
use crate::bindings::convert::ids::id_if_integer;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::errors::{bail, shown};
use crate::bindings::runtime::gil::unsafe_shared_under_gil;
use crate::bindings::runtime::macros::{docstring, generic};
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::{Any, upcalls};
use crate::query::{self, ABSTRACT, Condition, DISABLED, Filter, Test};
use crate::stack;
use crate::storage::{Ids, TypeId, Types};
use crate::world::Host;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit};
use smallvec::SmallVec;

/// One item of a row, after the entity.
#[derive(Clone, Copy)]
pub struct Item {
    pub ty: TypeId,
    pub optional: bool,
}

#[doc = docstring!("Query")]
#[pyclass(frozen, module = "ecsreact")]
pub struct Query {
    pub world: Py<WorldBase>,
    /// Which entities match. The fields below keep the terms as the program wrote them.
    pub core: query::Query<Obj>,
    pub items: SmallVec<[Item; 4]>,
    /// The types of its `having` terms.
    pub having: Types,
    /// The relations of its `related` terms.
    pub related: Types,
    /// The conditions that were given to `where`.
    pub conditions: Vec<Obj>,
}

unsafe_shared_under_gil!(Query);

generic!(Query);

impl Query {
    /// What an error adds to its message, if one of the types asked for has been defined twice.
    fn namesake_note(&self, py: Python<'_>) -> String {
        let world = self.world.get();
        let types = self.items.iter().map(|item| item.ty).chain(self.having.iter().copied());
        let mut notes =
            types.map(|ty| world.mistakes.namesake_note(ty, &world.schema(py, ty).get().name));
        notes.find(|note| !note.is_empty()).unwrap_or_default()
    }

    /// The query with no terms, which matches every visible entity.
    pub fn everything(world: &World<'_>) -> Self {
        Self {
            world: world.clone().unbind(),
            core: query::Query::default(),
            items: SmallVec::new(),
            having: Types::new(),
            related: Types::new(),
            conditions: Vec::new(),
        }
    }

    pub fn copy(&self, py: Python<'_>) -> Self {
        let Self { world, core, items, having, related, conditions } = self;
        Self {
            world: world.clone_ref(py),
            core: core.clone(),
            items: items.clone(),
            having: having.clone(),
            related: related.clone(),
            conditions: conditions.clone(),
        }
    }

    /// Adds components to the rows.
    pub fn select(mut self, classes: &[Any<'_>], optional: bool) -> PyResult<Self> {
        for class in classes {
            let known = self.world.get().know(class)?;
            let schema = known.schema.get();
            schema.expect_component("a row has no item for it, so filter with having()")?;
            if self.items.iter().any(|item| item.ty == known.ty) {
                bail!(EcsValueError, "{} is selected twice; name it once", schema.name);
            }
            self.items.push(Item { ty: known.ty, optional });
            if !optional {
                self.core.filter.require(known.ty);
            }
        }
        Ok(self)
    }

    fn types(&self, classes: &Bound<'_, PyTuple>) -> PyResult<Types> {
        classes.iter().map(|class| Ok(self.world.get().know(&class)?.ty)).collect()
    }

    /// A copy of the query, with `apply` done to its filter for each of the classes.
    fn filtered(
        &self,
        classes: &Bound<'_, PyTuple>,
        apply: fn(&mut Filter, TypeId),
    ) -> PyResult<Self> {
        let mut query = self.copy(classes.py());
        for ty in self.types(classes)? {
            apply(&mut query.core.filter, ty);
        }
        Ok(query)
    }

    /// The entities that match now, in row order.
    pub fn ids(&self, py: Python<'_>) -> PyResult<Ids> {
        Choice::All.ids(py, self)
    }

    /// Converts a node of a `Condition`, whose depth the Python half has limited. A node is a tuple:
    /// `("all" | "any", nodes)`, `("not", node)`, or a test's name, class, field and two operands.
    fn condition(&self, node: &Any<'_>) -> PyResult<Condition<Obj>> {
        let item = |at: usize| node.get_item(at);
        let read = |part: &Any<'_>| stack::with_room(|| self.condition(part));
        let parts = || item(1)?.try_iter()?.map(|part| read(&part?)).collect::<PyResult<_>>();
        let test = match &*item(0)?.extract::<String>()? {
            "all" => return Ok(Condition::All(parts()?)),
            "any" => return Ok(Condition::Any(parts()?)),
            "not" => return Ok(Condition::Not(Box::new(read(&item(1)?)?))),
            "integer" => Test::Integer(item(3)?.extract()?, item(4)?.extract()?),
            "float" => Test::Float(item(3)?.extract()?, item(4)?.extract()?),
            _ => {
                let signs: Vec<i8> = item(4)?.extract()?;
                Test::Object(Obj::held(&item(3)?), signs.iter().map(|sign| sign.cmp(&0)).collect())
            }
        };
        Ok(Condition::Field {
            ty: self.world.get().know(&item(1)?)?.ty,
            field: item(2)?.extract()?,
            test,
        })
    }
}

#[pymethods]
impl WorldBase {
    #[doc = docstring!("WorldBase.query")]
    #[pyo3(signature = (*types))]
    fn query(slf: &World<'_>, types: &Bound<'_, PyTuple>) -> PyResult<Query> {
        Query::everything(slf).select(types.as_slice(), false)
    }
}

#[pymethods]
impl Query {
    #[doc = docstring!("Query.having")]
    #[pyo3(signature = (*types))]
    pub fn having(&self, types: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let mut query = self.filtered(types, Filter::require)?;
        query.having.extend(self.types(types)?);
        Ok(query)
    }

    #[doc = docstring!("Query.without")]
    #[pyo3(signature = (*types))]
    fn without(&self, types: &Bound<'_, PyTuple>) -> PyResult<Self> {
        self.filtered(types, Filter::exclude)
    }

    #[doc = docstring!("Query.any_of")]
    #[pyo3(signature = (*types))]
    fn any_of(&self, types: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let mut query = self.copy(types.py());
        query.core.filter.require_any(self.types(types)?);
        Ok(query)
    }

    #[doc = docstring!("Query.including")]
    #[pyo3(signature = (*types))]
    fn including(&self, types: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let hides = |ty: &TypeId| [DISABLED, ABSTRACT].contains(ty);
        if let Some(other) = self.types(types)?.into_iter().find(|ty| !hides(ty)) {
            let schema = self.world.get().schema(types.py(), other);
            let name = &schema.get().name;
            bail!(EcsTypeError, "{name} hides nothing; including() takes Disabled and Abstract");
        }
        self.filtered(types, Filter::show)
    }

    #[doc = docstring!("Query.optional")]
    #[pyo3(signature = (*types))]
    fn optional(&self, types: &Bound<'_, PyTuple>) -> PyResult<Self> {
        self.copy(types.py()).select(types.as_slice(), true)
    }

    #[doc = docstring!("Query.where")]
    #[pyo3(signature = (*conditions))]
    fn r#where(&self, conditions: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let py = conditions.py();
        let mut query = self.copy(py);
        for condition in conditions {
            if !condition.get_type().is(upcalls::condition_class(py)?) {
                bail!(
                    EcsTypeError,
                    "where() takes conditions such as col(Health).current <= 0, not {}",
                    shown(&condition)
                );
            }
            query.core.add_condition(self.condition(&upcalls::condition::_node(&condition)?)?);
            query.conditions.push(Obj::held(&condition));
        }
        Ok(query)
    }

    #[doc = docstring!("Query.columns")]
    #[pyo3(signature = (*, write=None))]
    fn columns(slf: &Bound<'_, Self>, write: Option<&Any<'_>>) -> PyResult<Block> {
        Block::new(slf, Choice::All, write)
    }

    #[doc = docstring!("Query.entities")]
    fn entities<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        id_array(py, self.ids(py)?, true)
    }

    #[doc = docstring!("Query.single")]
    fn single<'py>(slf: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        let ids = slf.get().ids(slf.py())?;
        let count = ids.len();
        match RowIterator::over(slf, ids)?.try_iter()?.next() {
            Some(row) if count == 1 => row,
            _ => bail!(
                EcsLookupError,
                "single() needs exactly one match, and found {count}; loop over the query if that may vary{}",
                slf.get().namesake_note(slf.py())
            ),
        }
    }

    #[doc = docstring!("Query.to_dict")]
    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        Choice::All.to_dict(py, self)
    }

    fn __iter__<'py>(slf: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        RowIterator::over_all(slf)
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.world.bind(py).lock()?.find(&self.core).count())
    }

    fn __contains__(&self, entity: &Any<'_>) -> PyResult<bool> {
        let Some(id) = id_if_integer(entity)? else { return Ok(false) };
        Ok(self.core.matches(&self.world.bind(entity.py()).lock()?.storage, id))
    }

    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        upcalls::reduce_query(slf.py())?.call1((slf,))
    }

    /// Pickles name this method and the next, as private modules may move. They keep their names.
    #[classmethod]
    #[pyo3(signature = (*parts))]
    fn _rebuilt<'py>(
        class: &Bound<'py, PyType>,
        parts: &Bound<'py, PyTuple>,
    ) -> PyResult<Any<'py>> {
        upcalls::rebuilt_query(class.py())?.call1(parts)
    }

    #[classmethod]
    #[pyo3(signature = (*parts))]
    fn _rebuilt_condition<'py>(
        class: &Bound<'py, PyType>,
        parts: &Bound<'py, PyTuple>,
    ) -> PyResult<Any<'py>> {
        upcalls::rebuilt_condition(class.py())?.call1(parts)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        for object in self.core.objects().into_iter().chain(&self.conditions) {
            object.visit(&visit)?;
        }
        visit.call(&self.world)
    }
}
