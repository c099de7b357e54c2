//! Hands the core's steps to a thread that writes them. If that falls behind, the record gets a
//! gap, and the node never waits.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use super::files::Files;
use super::{Head, Turn, fingerprint};
use crate::protocol::{Effect, Entry, Input, Message, Node, Time};

/// About how many bytes may wait for the thread.
const MOST_WAITING: usize = 32 << 20;
const STEP_WEIGHT: usize = 512;

/// The thread looks for work, so that the node never pays for waking it. A kill loses this much.
const POLL: Duration = Duration::from_millis(10);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(5);
const LAST_WRITES: Duration = Duration::from_secs(2);

enum Parcel {
    Head(Box<Head>),
    Turn {
        time: Time,
        steps: Vec<(Input, Vec<Effect>)>,
        weight: usize,
    },
    /// Its sender is dropped once all before it is written.
    End(Sender<()>),
}

#[derive(Default)]
struct Shared {
    waiting: AtomicUsize,
    wants_head: AtomicBool,
}

pub(in crate::server) struct Recorder {
    /// All that is the same in every head.
    head: Head,
    steps: Vec<(Input, Vec<Effect>)>,
    weight: usize,
    /// Steps have been dropped since the last head.
    has_gap: bool,
    parcels: Sender<Parcel>,
    shared: Arc<Shared>,
}

impl Recorder {
    pub fn start(folder: PathBuf, limit: u64, head: Head) -> io::Result<Self> {
        let files = Files::open(folder, limit)?;
        let (parcels, received) = mpsc::channel();
        let _ = parcels.send(Parcel::Head(head.clone().into()));
        let shared = Arc::new(Shared::default());
        let theirs = shared.clone();
        thread::Builder::new()
            .name("record".into())
            .spawn(move || write(files, &received, &theirs))?;
        Ok(Self { head, steps: Vec::new(), weight: 0, has_gap: false, parcels, shared })
    }

    pub fn is_listening(&self) -> bool {
        !self.has_gap
    }

    pub fn observe(&mut self, input: Input, effects: &[Effect]) {
        self.weight += weight(&input, effects);
        self.steps.push((input, effects.to_vec()));
        if self.shared.waiting.load(Relaxed) + self.weight > MOST_WAITING {
            tracing::warn!("the record cannot keep up, and will have a gap");
            (self.has_gap, self.steps, self.weight) = (true, Vec::new(), 0);
        }
    }

    /// A send fails only if the thread has died, which is no reason to stop the node.
    pub fn end_turn(&mut self, time: Time, node: &Node) {
        self.head.time = time;
        self.send_steps();
        let may_resume = self.has_gap && self.shared.waiting.load(Relaxed) == 0;
        if may_resume || (!self.has_gap && self.shared.wants_head.swap(false, Relaxed)) {
            let follows_on = !mem::take(&mut self.has_gap);
            let head = Head { follows_on, node: node.clone(), ..self.head.clone() };
            let _ = self.parcels.send(Parcel::Head(head.into()));
        }
    }

    fn send_steps(&mut self) {
        if !self.steps.is_empty() {
            let (steps, weight) = (mem::take(&mut self.steps), mem::take(&mut self.weight));
            self.shared.waiting.fetch_add(weight, Relaxed);
            let _ = self.parcels.send(Parcel::Turn { time: self.head.time, steps, weight });
        }
    }
}

/// The last steps before an error or a panic are those most worth having.
impl Drop for Recorder {
    fn drop(&mut self) {
        self.send_steps();
        let (written, awaited) = mpsc::channel();
        let _ = self.parcels.send(Parcel::End(written));
        let _ = awaited.recv_timeout(LAST_WRITES);
    }
}

/// What keeping a step holds in memory. Entries that are flushed or applied came in as inputs.
fn weight(input: &Input, effects: &[Effect]) -> usize {
    let of = |entries: &[Entry]| entries.iter().map(Entry::weight).sum::<usize>();
    let taken = match input {
        Input::Propose(command) => command.len(),
        Input::Loaded { entries, .. } => of(entries),
        Input::Message(envelope) => match &envelope.message {
            Message::Sync { slice, .. } | Message::Copy { slice, .. } => of(&slice.entries),
            _ => 0,
        },
        _ => 0,
    };
    STEP_WEIGHT + taken + size_of_val(effects)
}

fn write(mut files: Files, parcels: &Receiver<Parcel>, shared: &Shared) {
    let (mut has_asked, mut paused_until) = (true, Instant::now());
    loop {
        let written = match parcels.try_recv() {
            Ok(Parcel::Head(head)) => {
                has_asked = false;
                files.begin(*head)
            }
            Ok(Parcel::Turn { time, steps, weight }) => {
                let steps =
                    steps.into_iter().map(|(input, effects)| (input, fingerprint(&effects)));
                let written = files.append(&Turn { time, steps: steps.collect() });
                shared.waiting.fetch_sub(weight, Relaxed);
                written
            }
            Ok(Parcel::End(_written)) => return drop(files),
            Err(TryRecvError::Disconnected) => return,
            Err(TryRecvError::Empty) => {
                let flushed = files.flush();
                thread::sleep(POLL);
                flushed
            }
        };
        if let Err(error) = written {
            tracing::warn!(%error, "cannot write the record, which will have a gap");
            paused_until = Instant::now() + PAUSE_AFTER_ERROR;
        }
        if !has_asked && files.wants_head() && paused_until <= Instant::now() {
            has_asked = true;
            shared.wants_head.store(true, Relaxed);
        }
    }
}
