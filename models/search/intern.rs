//! Numbers for large values, so that a state is a few integers and equal values are stored once.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Index;
use std::sync::Arc;

use ahash::{AHashMap, RandomState};
use dashmap::DashMap;

pub struct Id<T>(u32, PhantomData<fn() -> T>);

pub struct Interner<T> {
    values: Vec<Arc<T>>,
    ids: AHashMap<Arc<T>, Id<T>>,
}

impl<T: Eq + Hash> Interner<T> {
    pub fn id(&mut self, value: T) -> Id<T> {
        if let Some(&id) = self.ids.get(&value) {
            return id;
        }
        let number = self.values.len().try_into().expect("memory runs out before the numbers do");
        let (id, value) = (Id(number, PhantomData), Arc::new(value));
        self.values.push(value.clone());
        self.ids.insert(value, id);
        id
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.values.iter().map(Arc::as_ref)
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }
}

/// Remembers a pure function, for all threads.
pub struct Memo<K, V>(DashMap<K, V, RandomState>);

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// No lock is held while `work` runs, so it may use other memos.
    pub fn get(&self, key: K, work: impl FnOnce() -> V) -> V {
        if let Some(known) = self.0.get(&key) {
            return known.clone();
        }
        let value = work();
        self.0.insert(key, value.clone());
        value
    }
}

impl<K: Eq + Hash, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(DashMap::default())
    }
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), ids: AHashMap::new() }
    }
}

impl<T> Index<Id<T>> for Interner<T> {
    type Output = Arc<T>;

    fn index(&self, id: Id<T>) -> &Arc<T> {
        &self.values[id.index()]
    }
}

impl<T> Id<T> {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

// Deriving these would ask the same of `T`.
impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

/// The first value that was interned. It also fills the unused places of a state.
impl<T> Default for Id<T> {
    fn default() -> Self {
        Self(0, PhantomData)
    }
}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Id<T> {}

impl<T> PartialOrd for Id<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Id<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<T> Hash for Id<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}
