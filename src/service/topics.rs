//! Which outputs a reader gets.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The longest topic, in bytes.
pub const MAX_TOPIC: usize = 255;

/// How many prefixes one reader may ask for.
pub const MAX_PREFIXES: usize = 1024;

/// The topics that begin with any of some prefixes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Topics(
    /// In order, and none begins with another, so only one can match and a search finds it.
    Arc<[String]>,
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("ask for at most {MAX_PREFIXES} prefixes of topics, each of at most {MAX_TOPIC} bytes")]
pub struct TooManyTopics;

impl Topics {
    /// With no prefix, it has no topic. The empty prefix takes in every output.
    pub fn new(prefixes: impl IntoIterator<Item: Into<String>>) -> Result<Self, TooManyTopics> {
        let topics = Self::of(prefixes.into_iter().map(Into::into).collect());
        let fits =
            topics.0.len() <= MAX_PREFIXES && topics.0.iter().all(|it| it.len() <= MAX_TOPIC);
        if fits { Ok(topics) } else { Err(TooManyTopics) }
    }

    fn of(mut prefixes: Vec<String>) -> Self {
        prefixes.sort_unstable();
        prefixes.dedup_by(|later, kept| later.starts_with(kept.as_str()));
        Self(prefixes.into())
    }

    pub fn prefixes(&self) -> &[String] {
        &self.0
    }

    pub fn has(&self, topic: impl AsRef<[u8]>) -> bool {
        let topic = topic.as_ref();
        let before = self.0.partition_point(|prefix| prefix.as_bytes() <= topic);
        self.0[..before].last().is_some_and(|prefix| topic.starts_with(prefix.as_bytes()))
    }

    /// The topics that are in both.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        let both = self.0.iter().chain(&*other.0).filter(|it| self.has(it) && other.has(it));
        Self::of(both.cloned().collect())
    }
}

impl TryFrom<Vec<String>> for Topics {
    type Error = TooManyTopics;

    fn try_from(prefixes: Vec<String>) -> Result<Self, Self::Error> {
        Self::new(prefixes)
    }
}

/// What one stream carries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    /// None is every output. Only such a stream tells who sent the messages.
    pub topics: Option<Topics>,
    /// A reader of release 0.1.0 cannot read them.
    pub has_labels: bool,
}

impl Selection {
    /// A stream whose number has this bit carries labels. A node of release 0.1.0 serves it without,
    /// so a reader need not know which kind it has reached.
    pub const LABELLED: u64 = 1 << 40;

    /// A stream whose number has this bit is refused, where another would be narrowed to the
    /// reader's topics. A stage must not pass over any output.
    pub const WHOLE: u64 = 1 << 41;

    pub fn of_stream(stream: u64, topics: Option<Topics>) -> Self {
        Self { topics, has_labels: stream & Self::LABELLED != 0 }
    }

    /// No more than the reader may see.
    #[must_use]
    pub fn limited_to(self, allowed: &Topics) -> Self {
        let topics = self.topics.map_or_else(|| allowed.clone(), |it| it.intersection(allowed));
        Self { topics: Some(topics), ..self }
    }
}
