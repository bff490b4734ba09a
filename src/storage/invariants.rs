//! What must hold of a whole storage between operations, for tests to check.

use super::{End, Location, Object, Storage, TableId};

impl<O: Object> Storage<O> {
    /// Panics unless tables, slots and edges agree with each other.
    pub fn check_invariants(&self) {
        self.entities.check_invariants();
        self.edges.check_invariants();
        for index in 0..self.tables.len() {
            self.check_table(TableId::from_index(index));
        }
        let rows: usize = self.tables.iter().map(|table| table.ids.len()).sum();
        assert_eq!(rows, self.entities.alive(), "every live slot has a row");
        self.check_relations();
    }

    fn check_table(&self, id: TableId) {
        let table = self.table(id);
        assert!(table.types.is_sorted_by(|a, b| a < b), "a table's types ascend");
        assert_eq!(self.find_table(&table.types), Some(id), "a table is found by its types");
        for place in table.places(0) {
            let store = &self.stores(place.ty)[place.store as usize];
            assert_eq!(store.table, id, "a table and its stores point at each other");
            assert_eq!(store.columns.len(), self.kinds(place.ty).len(), "a field has a column");
            for column in store.columns.iter() {
                assert_eq!(column.len(), table.ids.len(), "columns and ids have one length");
            }
        }
        for (entity, row) in table.ids.iter().zip(0..) {
            let location = Some(Location { table: id, row });
            assert_eq!(self.entities.locate(*entity), location, "a slot points at its row");
        }
    }

    /// A source's table has the relation exactly while the source has an edge.
    fn check_relations(&self) {
        for relation in &self.edges.relations {
            for column in self.edge_columns(relation.ty) {
                assert_eq!(column.len(), relation.slot_count(), "each slot has a value");
            }
            for link in relation.links() {
                let is_linked = |link| self.edge_slot(link).is_some();
                assert!(relation.reverse(link).is_none_or(is_linked), "a reverse is linked too");
                assert!(self.place(link.source, link.ty).is_some(), "a source has its relation");
                assert!(self.entities.locate(link.target).is_some(), "a target is alive");
            }
            for store in self.stores(relation.ty) {
                for source in self.table(store.table).ids.iter() {
                    let target = relation.first_other(End::Source, *source);
                    assert!(target.is_some(), "an entity that has a relation has an edge");
                }
            }
        }
    }
}
