//! Which of the types that a query names fire an observer of it.

use super::Event;
use crate::storage::Types;

/// The types that a query requires, sorted by how it names them.
#[derive(Default)]
pub struct RequiredTypes {
    /// The components in its rows, without the optional ones.
    pub selected: Types,
    /// The components that it only filters by.
    pub components: Types,
    pub tags: Types,
    pub relations: Types,
    /// Those of `relations` that have fields.
    pub valued_relations: Types,
}

/// What a query would have to require, for an event that nothing in it can fire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needed {
    ComponentOrTag,
    Component,
    Relation,
}

impl RequiredTypes {
    /// The types that fire `event`, in ascending order. A query that selects components is about
    /// those, and its filters fire nothing. One that selects none is about what it filters by.
    ///
    /// The list is empty for an event that is not about one of the query's types.
    pub fn triggers(&self, event: Event) -> Result<Types, Needed> {
        let needed = match event {
            Event::Add | Event::Remove => Needed::ComponentOrTag,
            Event::Set | Event::Changed => Needed::Component,
            Event::RelationSet | Event::RelationRemove => Needed::Relation,
            Event::Triggered | Event::Enter | Event::Exit | Event::Structural | Event::Ticked => {
                return Ok(Types::new());
            }
        };
        let mut types = match needed {
            Needed::Relation => self.relations.clone(),
            _ if !self.selected.is_empty() => self.selected.clone(),
            _ if event == Event::Changed => {
                self.components.iter().chain(&self.valued_relations).copied().collect()
            }
            Needed::Component => self.components.clone(),
            Needed::ComponentOrTag => self.components.iter().chain(&self.tags).copied().collect(),
        };
        if types.is_empty() {
            return Err(needed);
        }
        types.sort_unstable();
        types.dedup();
        Ok(types)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::TypeId;

    fn types(numbers: &[usize]) -> Types {
        numbers.iter().map(|number| TypeId::from_index(*number)).collect()
    }

    #[test]
    fn filters_fire_only_when_nothing_is_selected() {
        let mut required = RequiredTypes {
            selected: Types::new(),
            components: types(&[5, 5]),
            tags: types(&[4]),
            relations: types(&[6]),
            valued_relations: types(&[6]),
        };
        assert_eq!(required.triggers(Event::Add), Ok(types(&[4, 5])));
        assert_eq!(required.triggers(Event::Set), Ok(types(&[5])));
        assert_eq!(required.triggers(Event::Changed), Ok(types(&[5, 6])));
        required.selected = types(&[8, 7]);
        assert_eq!(required.triggers(Event::Add), Ok(types(&[7, 8])));
        assert_eq!(required.triggers(Event::RelationSet), Ok(types(&[6])));
    }

    #[test]
    fn an_event_that_nothing_can_fire_says_what_it_needs() {
        let only_a_tag = RequiredTypes { tags: types(&[4]), ..RequiredTypes::default() };
        assert_eq!(only_a_tag.triggers(Event::Changed), Err(Needed::Component));
        assert_eq!(only_a_tag.triggers(Event::RelationRemove), Err(Needed::Relation));
        assert_eq!(RequiredTypes::default().triggers(Event::Remove), Err(Needed::ComponentOrTag));
        assert_eq!(RequiredTypes::default().triggers(Event::Enter), Ok(Types::new()));
    }
}
