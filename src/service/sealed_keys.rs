//! The idempotency keys that have overflowed their table, packed into sorted runs that never change.
//!
//! A key takes about 30 bytes here besides its reply.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{KeyedOutcome, KeyedRequest};
use crate::protocol::Index;

/// Once the runs hold this many bytes, no more is made.
pub const SEALED_KEYS_BUDGET: usize = 256 << 20;

/// Among ten million keys, a new one is taken for an old one once in 10^21 times.
const KEY: usize = 12;
/// The start of a key's digest, then where its record is.
const SLOT: usize = KEY + size_of::<u32>();

/// The oldest run first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SealedKeys(VecDeque<Run>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Run {
    /// When its last key expires.
    ends: Duration,
    slots: Bytes,
    records: Bytes,
}

#[derive(Serialize, Deserialize)]
struct Record<'a> {
    /// The start of the message's digest. It catches a key that is used again by mistake.
    message: [u8; 4],
    index: Index,
    /// How many milliseconds before the run it expires, rounded down.
    lead: u64,
    reply: &'a [u8],
}

pub(super) struct Commit<'a> {
    pub(super) request: KeyedRequest,
    pub(super) index: Index,
    pub(super) reply: &'a [u8],
    pub(super) ends: Duration,
}

fn start<const N: usize>(digest: &[u8; 16]) -> [u8; N] {
    std::array::from_fn(|place| digest[place])
}

impl SealedKeys {
    pub(super) fn has_room(&self) -> bool {
        self.0.iter().map(|run| run.slots.len() + run.records.len()).sum::<usize>()
            < SEALED_KEYS_BUDGET
    }

    pub(super) fn seal(&mut self, mut commits: Vec<Commit>) {
        let ends = commits.iter().map(|commit| commit.ends).max().unwrap_or_default();
        commits.sort_unstable_by_key(|commit| commit.request.key);
        let (mut slots, mut records) = (Vec::with_capacity(commits.len() * SLOT), Vec::new());
        for Commit { request, index, reply, ends: own_end } in commits {
            slots.extend(start::<KEY>(&request.key));
            slots.extend((records.len() as u32).to_le_bytes());
            let (message, lead) = (start(&request.message), (ends - own_end).as_millis() as u64);
            let record = Record { message, index, lead, reply };
            postcard::to_io(&record, &mut records).expect("a Vec has room");
        }
        records.shrink_to_fit();
        self.0.push_back(Run { ends, slots: slots.into(), records: records.into() });
    }

    pub(super) fn advance_to(&mut self, now: Duration) {
        while self.0.pop_front_if(|run| run.ends < now).is_some() {}
    }

    /// What a retry is told, if the key is here and has not expired.
    pub(super) fn find(&self, now: Duration, request: KeyedRequest) -> Option<KeyedOutcome> {
        let record = self.0.iter().find_map(|run| {
            let record = run.find(request.key)?;
            (now + Duration::from_millis(record.lead) <= run.ends).then_some(record)
        })?;
        Some(match record.message == start(&request.message) {
            true => {
                KeyedOutcome::Committed { index: record.index, reply: record.reply.to_vec().into() }
            }
            false => KeyedOutcome::OtherMessage,
        })
    }
}

impl Run {
    fn find(&self, key: [u8; 16]) -> Option<Record<'_>> {
        let (slots, wanted) = (self.slots.as_chunks().0, number(key));
        let near = neighbourhood(slots, wanted).unwrap_or(slots);
        let slot = near[near.binary_search_by_key(&wanted, |&slot| number(slot)).ok()?];
        let offset = u32::from_le_bytes(*slot.last_chunk()?) as usize;
        postcard::from_bytes(self.records.get(offset..)?).ok()
    }
}

/// The key with which a slot or a digest starts.
fn number(bytes: [u8; SLOT]) -> i128 {
    (u128::from_be_bytes(bytes) >> (8 * (SLOT - KEY))) as i128
}

/// The few slots among which the key must be. Digests are spread evenly, so a guess and two
/// corrections nearly always find them, with far fewer cache misses than a binary search.
fn neighbourhood(slots: &[[u8; SLOT]], wanted: i128) -> Option<&[[u8; SLOT]]> {
    const REACH: usize = 16;
    let places = |difference: i128| ((difference * slots.len() as i128) >> (8 * KEY)) as isize;
    let mut guess = places(wanted) as usize;
    for _ in 0..2 {
        guess = guess.checked_add_signed(places(wanted - number(*slots.get(guess)?)))?;
    }
    let near = slots.get(guess.checked_sub(REACH)?..guess + REACH)?;
    (number(*near.first()?)..=number(*near.last()?)).contains(&wanted).then_some(near)
}
