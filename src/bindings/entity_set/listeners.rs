//! The callbacks that are connected to a set.

use crate::bindings::runtime::object::Obj;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// What a callback is connected to.
#[derive(Clone, Copy)]
pub enum Topic {
    Added,
    Removed,
    Changed,
    /// The changes of one id's value.
    Watched(u64),
}

/// Numbers a set's callbacks in the order in which they were connected, from 1.
pub type Serial = u64;

type Callbacks = BTreeMap<Serial, Obj>;

/// A callback whose turn has come.
pub struct Turn {
    pub serial: Serial,
    pub callback: Obj,
    /// If so, there is no need to lock the set again to look for the next.
    pub is_only_callback: bool,
}

#[derive(Default)]
pub struct Listeners {
    added: Callbacks,
    removed: Callbacks,
    changed: Callbacks,
    /// An id is in here only while it has a callback.
    watched: FxHashMap<u64, Callbacks>,
    newest: Serial,
    count: usize,
}

impl Listeners {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline]
    pub fn is_watched(&self, id: u64) -> bool {
        self.watched.contains_key(&id)
    }

    /// The serial of the callback that was connected last.
    pub fn newest(&self) -> Serial {
        self.newest
    }

    fn callbacks_mut(&mut self, topic: Topic) -> &mut Callbacks {
        match topic {
            Topic::Added => &mut self.added,
            Topic::Removed => &mut self.removed,
            Topic::Changed => &mut self.changed,
            Topic::Watched(id) => self.watched.entry(id).or_default(),
        }
    }

    pub fn connect(&mut self, topic: Topic, callback: Obj) -> Serial {
        self.count += 1;
        self.newest += 1;
        let serial = self.newest;
        self.callbacks_mut(topic).insert(serial, callback);
        serial
    }

    pub fn disconnect(&mut self, topic: Topic, serial: Serial) {
        if self.callbacks_mut(topic).remove(&serial).is_some() {
            self.count -= 1;
        }
        if let Topic::Watched(id) = topic
            && self.callbacks_mut(topic).is_empty()
        {
            self.watched.remove(&id);
        }
    }

    pub fn all_callbacks(&self) -> impl Iterator<Item = &Obj> {
        let signals = [&self.added, &self.removed, &self.changed];
        signals.into_iter().chain(self.watched.values()).flat_map(BTreeMap::values)
    }

    /// The topic's first callback, or the one that follows `after`. Those connected later than
    /// `newest` get no turn.
    #[inline]
    pub fn next_turn(&self, topic: Topic, after: Option<Serial>, newest: Serial) -> Option<Turn> {
        let callbacks = match topic {
            Topic::Added => &self.added,
            Topic::Removed => &self.removed,
            Topic::Changed => &self.changed,
            Topic::Watched(id) => self.watched.get(&id)?,
        };
        let (&serial, callback) = match after {
            None => callbacks.first_key_value()?,
            Some(after) => callbacks.range(after + 1..).next()?,
        };
        if serial > newest {
            return None;
        }
        Some(Turn { serial, callback: callback.clone(), is_only_callback: callbacks.len() == 1 })
    }
}
