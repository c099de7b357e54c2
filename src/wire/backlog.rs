//! Watches replication that has to wait for its path.

#[derive(Default)]
pub struct Backlog {
    /// The bytes that the peer must still take before all that had to wait has arrived.
    remaining: usize,
    /// Those that it has taken since the last poll.
    taken: usize,
    /// How many polls it has lasted through.
    polls: u8,
}

impl Backlog {
    pub fn exists(&self) -> bool {
        self.remaining > 0
    }

    /// Nothing more can be sent now. A burst is over once it has left, but a long backlog only
    /// once it has arrived, since its end may sit in the path's queue.
    pub fn update(&mut self, unsent: usize, on_the_way: usize) {
        if unsent > 0 {
            self.remaining = unsent + on_the_way;
        } else if self.polls < 2 || self.remaining == 0 {
            *self = Self::default();
        }
    }

    pub fn on_received(&mut self, bytes: usize) {
        self.remaining = self.remaining.saturating_sub(bytes);
        self.taken += bytes;
    }

    /// The bytes taken since the last poll, or 0 if the backlog has begun since then.
    pub fn poll(&mut self) -> Option<usize> {
        self.exists().then(|| {
            self.polls = self.polls.saturating_add(1);
            let taken = std::mem::take(&mut self.taken);
            if self.polls > 1 { taken } else { 0 }
        })
    }
}
