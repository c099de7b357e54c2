//! Makes one recording of the records of real nodes, and confirms that the core agrees with them.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use super::outcome::Digester;
use crate::models::{Happening, Moment, Recording};
use crate::protocol::{Effect, Envelope, Input, Message, Node, NodeId, Time};
use crate::server::{Head, RecordError, RecordFile, fingerprint, record_files};

pub struct Merged {
    pub recording: Recording,
    /// In the order of their numbers.
    pub nodes: Vec<Coverage>,
}

/// How much of one node's run the records hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Coverage {
    pub name: String,
    pub steps: u64,
    /// The unbroken stretches: a restart or a gap begins another.
    pub stretches: u64,
    /// The bytes that a crash or damage has left unreadable.
    pub unreadable: u64,
    /// Where the core first disagrees with the record. The steps from there on are left out.
    pub divergence: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error(transparent)]
    Record(#[from] RecordError),
    #[error("there is no record in {0}; run the nodes with `diarchy node --record`")]
    NoRecord(PathBuf),
    #[error("{0} and {1} are records of different clusters; replay one cluster at a time")]
    TwoClusters(PathBuf, PathBuf),
    #[error("{0} and {1} are both records of node {2}; name only one of them")]
    TwoCopies(PathBuf, PathBuf, String),
}

/// One node's moments, on its own wall clock.
#[derive(Default)]
struct Stream {
    folder: PathBuf,
    coverage: Coverage,
    moments: VecDeque<(Time, Happening)>,
    /// The first moment at which it sent each message to each node.
    sent: HashMap<(NodeId, u64), usize>,
    /// The moments that end its stretches.
    ends: Vec<usize>,
    /// Its state, and the number of the file that led there.
    state: Option<(Node, u64)>,
}

/// Each path is a node's record folder, a folder of those, or a cluster folder that has one.
pub fn merge(paths: &[PathBuf]) -> Result<Merged, MergeError> {
    let mut streams = BTreeMap::<NodeId, Stream>::new();
    let mut first: Option<(PathBuf, Head)> = None;
    for path in paths {
        let mut is_empty = true;
        for (number, path) in files_under(path)? {
            let Some(file) = RecordFile::read(&path)? else { continue };
            is_empty = false;
            let (other, head) = first.get_or_insert_with(|| (path.clone(), file.head.clone()));
            if head.cluster != file.head.cluster {
                return Err(MergeError::TwoClusters(other.clone(), path));
            }
            let folder = path.parent().unwrap_or(&path).to_owned();
            let stream = streams.entry(file.head.node.id()).or_default();
            let is_again = stream.state.as_ref().is_some_and(|&(_, last)| last >= number);
            if is_again || (!stream.moments.is_empty() && stream.folder != folder) {
                return Err(MergeError::TwoCopies(stream.folder.clone(), folder, file.head.name));
            }
            stream.folder = folder;
            stream.take(number, &path, file);
        }
        if is_empty {
            return Err(MergeError::NoRecord(path.clone()));
        }
    }
    let (_, Head { founding, settings, .. }) = first.ok_or(MergeError::NoRecord(".".into()))?;
    streams.values_mut().for_each(Stream::end_stretch);
    let nodes: Vec<_> = streams.values().map(|stream| stream.coverage.clone()).collect();
    let (title, moments) = ("a recorded run".into(), interleave(streams));
    let mut recording =
        Recording { title, notes: Vec::new(), failure: None, founding, settings, moments };
    for node in nodes.iter().filter(|node| node.divergence.is_some()) {
        recording.note_divergence(&node.name, node.steps);
    }
    Ok(Merged { recording, nodes })
}

fn files_under(path: &Path) -> Result<Vec<(u64, PathBuf)>, RecordError> {
    let path = Some(path.join("record")).filter(|it| it.is_dir()).unwrap_or(path.into());
    let list = || {
        let mut folders = vec![path.clone()];
        for entry in path.read_dir()? {
            folders.extend(Some(entry?.path()).filter(|inner| inner.is_dir()));
        }
        folders.sort();
        folders.iter().map(|folder| record_files(folder)).collect::<std::io::Result<Vec<_>>>()
    };
    Ok(list().map_err(|cause| RecordError::Unreadable(path.clone(), cause))?.concat())
}

fn name_of(message: &Message) -> u64 {
    let mut digest = Digester::default();
    message.hash(&mut digest);
    digest.finish()
}

impl Stream {
    fn take(
        &mut self,
        number: u64,
        path: &Path,
        RecordFile { head, turns, unreadable }: RecordFile,
    ) {
        if self.coverage.divergence.is_some() {
            return;
        }
        let Head { name, settings, time, follows_on, mut node, .. } = head;
        let is_open = self.ends.last().map_or(0, |end| end + 1) < self.moments.len();
        self.coverage.name = name;
        self.coverage.unreadable += unreadable as u64;
        // A power cut may have taken whole frames from the end of the file before.
        let follows =
            |(state, last): &(Node, u64)| follows_on && last + 1 == number && *state == node;
        if !(is_open && self.state.as_ref().is_some_and(follows)) {
            self.end_stretch();
            self.coverage.stretches += 1;
            self.moments
                .push_back((time, Happening::Resume(node.clone().into(), settings.clone().into())));
        }
        let mut effects = Vec::new();
        let steps = turns
            .into_iter()
            .flat_map(|turn| turn.steps.into_iter().map(move |it| (turn.time, it)));
        for (step, (time, (input, recorded))) in (1..).zip(steps) {
            effects.clear();
            let stepped = catch_unwind(AssertUnwindSafe(|| {
                node.step(&settings, input.clone(), &mut effects)
            }));
            if stepped.is_err() || fingerprint(&effects) != recorded {
                self.coverage.divergence = Some(format!("step {step} of {}", path.display()));
                return;
            }
            for effect in &effects {
                if let Effect::Send { to, message } = effect {
                    let name = name_of(message);
                    for to in to.iter() {
                        self.sent.entry((to, name)).or_insert(self.moments.len());
                    }
                }
            }
            self.coverage.steps += 1;
            self.moments.push_back((time, Happening::Input(input)));
        }
        self.state = Some((node, number));
    }

    fn end_stretch(&mut self) {
        if let Some(&(time, Happening::Input(_) | Happening::Resume(..))) = self.moments.back() {
            self.ends.push(self.moments.len());
            self.moments.push_back((time, Happening::Unrecorded));
        }
    }
}

/// For each moment of `to`, the sender and how many of its moments must come first.
fn causes(to: NodeId, streams: &BTreeMap<NodeId, Stream>) -> VecDeque<Option<(NodeId, usize)>> {
    let mut latest = BTreeMap::new();
    let cause = |(_, happening): &(Time, Happening)| {
        let Happening::Input(Input::Message(Envelope { from, message, .. })) = happening else {
            return None;
        };
        let sender = streams.get(from)?;
        let moment = match sender.sent.get(&(to, name_of(message))) {
            Some(&moment) => {
                latest.insert(*from, moment.max(latest.get(from).copied().unwrap_or(0)));
                moment
            }
            // Links keep their order, so it was sent in the gap after the last one that was not.
            None => *sender.ends.iter().find(|&end| latest.get(from).is_some_and(|it| it < end))?,
        };
        Some((*from, moment + 1))
    };
    streams[&to].moments.iter().map(cause).collect()
}

/// By the nodes' clocks, except that no message arrives before it is sent.
fn interleave(mut streams: BTreeMap<NodeId, Stream>) -> Vec<Moment> {
    let mut causes: BTreeMap<_, _> = streams.keys().map(|&id| (id, causes(id, &streams))).collect();
    let mut taken = [0; NodeId::COUNT as usize];
    let (mut moments, mut origin, mut micros) = (Vec::new(), None, 0);
    loop {
        let next = streams.iter().filter_map(|(&id, stream)| {
            let cause = *causes[&id].front()?;
            let waits =
                cause.is_some_and(|(from, count)| taken[usize::from(from.number())] < count);
            Some((waits, stream.moments.front()?.0, id))
        });
        // All may wait, if a message from a gap was taken for an equal one that was sent later.
        let Some((_, time, node)) = next.min() else { return moments };
        causes.entry(node).or_default().pop_front();
        taken[usize::from(node.number())] += 1;
        micros = time.since(*origin.get_or_insert(time)).max(micros);
        let what = streams.entry(node).or_default().moments.pop_front().map(|(_, what)| what);
        moments.extend(what.map(|what| Moment { micros, node, what }));
    }
}
