//! The bytes of a [`State`], which lead every snapshot's image. `docs/formats.md` describes them.

use std::collections::BTreeMap;
use std::io::Read;

use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};

use super::state::State;
use super::{Consumers, Coordination, Failure, Processing};

/// An image is of the oldest format that can hold it, so that a peer which is yet to be upgraded
/// can restore it.
const NEWEST_FORMAT: u32 = 3;

/// The parts that format 3 adds, by name. One that is empty is left out.
#[derive(Default)]
struct Sections(BTreeMap<String, Bytes>);

impl Sections {
    fn put<T: Serialize + Default + PartialEq>(&mut self, name: &str, part: &T) {
        if *part != T::default() {
            self.0.insert(name.into(), postcard::to_stdvec(part).expect("a Vec has room").into());
        }
    }

    fn take<T: DeserializeOwned + Default>(&mut self, name: &str) -> postcard::Result<T> {
        self.0.remove(name).map_or_else(|| Ok(T::default()), |bytes| postcard::from_bytes(&bytes))
    }
}

impl State {
    pub(super) fn encode(&self) -> postcard::Result<Vec<u8>> {
        let Self { coordination, sessions, processing, keys, timers, named_keys } = self;
        let Coordination { clock, born, leases, history, abandoned, intake, .. } = coordination;
        let Processing { settings, checksum, consumers, time } = processing;
        let processing = (born, settings, checksum, intake, consumers);
        let first = (clock, sessions, leases, abandoned, processing, keys, history);
        let mut sections = Sections::default();
        sections.put("sealed keys", &keys.sealed);
        sections.put("key values", &coordination.keys);
        sections.put("skips", &coordination.skips);
        sections.put("time", time);
        sections.put("timers", timers);
        sections.put("access", &coordination.access);
        sections.put("session senders", &sessions.senders());
        sections.put("lease senders", &leases.senders());
        sections.put("named keys", named_keys);
        sections.put("sealed named keys", &named_keys.sealed);
        match (&sessions.spent_names.recent, sections.0.is_empty()) {
            (None, true) => postcard::to_stdvec(&(1u32, first)),
            (Some(recent), true) => postcard::to_stdvec(&(2u32, first, recent)),
            (recent, false) => postcard::to_stdvec(&(3u32, first, recent, sections.0)),
        }
    }

    /// Also gives the application's bytes, which follow.
    pub(super) fn decode(image: &[u8]) -> Result<(Self, &[u8]), Failure> {
        let (format, rest) = postcard::take_from_bytes::<u32>(image)?;
        if !(1..=NEWEST_FORMAT).contains(&format) {
            return Err(format!("the snapshot is of format {format}; upgrade this node").into());
        }
        let ((clock, sessions, leases, abandoned, processing, keys, history), rest) =
            postcard::take_from_bytes(rest)?;
        let (born, settings, checksum, intake, consumers): (_, _, _, _, Consumers) = processing;
        let ((recent, sections), rest) = match format {
            1 => (Default::default(), rest),
            2 => postcard::take_from_bytes(rest).map(|(it, rest)| ((Some(it), [].into()), rest))?,
            _ => postcard::take_from_bytes(rest)?,
        };
        let mut sections = Sections(sections);
        let mut coordination = Coordination {
            clock,
            born,
            leases,
            history,
            abandoned,
            intake,
            subscriptions: consumers.clone(),
            keys: sections.take("key values")?,
            skips: sections.take("skips")?,
            access: sections.take("access")?,
        };
        coordination.leases.restore_senders(sections.take("lease senders")?);
        let (senders, named_keys) =
            (sections.take("session senders")?, sections.take("named keys")?);
        let processing = Processing { settings, checksum, consumers, time: sections.take("time")? };
        let timers = sections.take("timers")?;
        let sealed_keys = (sections.take("sealed keys")?, sections.take("sealed named keys")?);
        if let Some(name) = sections.0.keys().next() {
            return Err(format!("the snapshot has a section {name:?}; upgrade this node").into());
        }
        let mut state = Self { coordination, sessions, processing, keys, timers, named_keys };
        state.sessions.restore_senders(senders);
        state.sessions.spent_names.recent = recent;
        (state.keys.sealed, state.named_keys.sealed) = sealed_keys;
        Ok((state, rest))
    }

    /// Reads little more than the state, and also gives what it has read beyond it.
    pub(super) fn read(image: &mut dyn Read) -> Result<(Self, usize, Vec<u8>), Failure> {
        let mut bytes = Vec::new();
        loop {
            let more = bytes.len().max(64 << 10) as u64;
            let has_ended = image.take(more).read_to_end(&mut bytes)? == 0;
            match Self::decode(&bytes) {
                Ok((state, rest)) => return Ok((state, bytes.len() - rest.len(), rest.into())),
                Err(error) if !has_ended && is_cut_short(&error) => {}
                Err(error) => return Err(error),
            }
        }
    }
}

fn is_cut_short(error: &Failure) -> bool {
    error.downcast_ref() == Some(&postcard::Error::DeserializeUnexpectedEnd)
}
