//! Notices a path that carries small datagrams, and silently drops large ones.

/// Random loss of a fifth of all packets gives this many in a row once in 400,000 tries.
const PROOF: u32 = 8;

pub struct BlackHole {
    /// The longest segment that every path carries.
    safe_length: usize,
    /// The oldest segment is a large one, and has had to be repeated.
    is_suspected: bool,
    /// How often it was lost while a later packet came, since a large one last got through.
    losses: u32,
}

impl BlackHole {
    pub fn new(safe_length: usize) -> Self {
        Self { safe_length, is_suspected: false, losses: 0 }
    }

    pub fn is_suspected(&self) -> bool {
        self.is_suspected
    }

    pub fn is_proven(&self) -> bool {
        self.losses >= PROOF
    }

    pub fn on_received(&mut self, length: usize) {
        if length > self.safe_length {
            (self.is_suspected, self.losses) = (false, 0);
        }
    }

    /// The oldest segment is to be repeated. Returns whether it is large, in which case a small
    /// packet should follow it, to show whether those arrive.
    pub fn on_repeat(&mut self, length: usize, was_overtaken: bool) -> bool {
        let is_large = length > self.safe_length;
        self.is_suspected |= is_large;
        self.losses += u32::from(is_large && was_overtaken);
        is_large
    }
}
