//! How many segments may be in flight.
//!
//! Halving on every loss would starve a link that loses packets at random. Here each lost segment
//! takes one from the window, and each round trip adds [`GROWTH`]. A queue that overflows thus
//! holds the window just above its own size, and random loss at rate p holds it at `GROWTH / p`.

const LEAST: usize = 32;
const INITIAL: usize = 128;
const GROWTH: usize = 24;

/// The most bytes in flight: 150 MB a second over a round trip of 20 ms.
const MOST_BYTES: usize = 3_000_000;

/// After this many rounds with no loss, the path has room to spare.
const CLEAN_ROUNDS: u32 = 4;

pub struct Window {
    size: usize,
    most: usize,
    /// The window doubles each round, until one loses over a sixteenth of its segments.
    doubling: bool,
    clean_rounds: u32,
    /// Growth that has not yet come to a whole segment, times `size`.
    credit: usize,
    round_acked: usize,
    round_lost: usize,
}

impl Window {
    pub fn new(segment_bytes: usize) -> Self {
        Self {
            size: INITIAL,
            most: MOST_BYTES / segment_bytes,
            doubling: true,
            clean_rounds: 0,
            credit: 0,
            round_acked: 0,
            round_lost: 0,
        }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// `in_flight` is the count before these segments left it.
    pub fn update(&mut self, in_flight: usize, acked: usize, lost: usize) {
        self.round_acked += acked;
        self.round_lost += lost;
        self.doubling &= self.round_lost * 16 <= self.size;
        if self.round_acked + self.round_lost >= self.size {
            self.end_round();
        }
        // A window that is not being used has not been shown to be too small.
        let growth = if in_flight * 2 < self.size {
            0
        } else if self.doubling {
            acked
        } else {
            self.credit += acked * GROWTH;
            let whole = self.credit / self.size;
            self.credit %= self.size;
            whole
        };
        self.size = (self.size + growth).saturating_sub(lost).clamp(LEAST, self.most);
    }

    fn end_round(&mut self) {
        self.clean_rounds = match self.round_lost {
            0 => self.clean_rounds.saturating_add(1),
            _ => 0,
        };
        self.doubling |= self.clean_rounds >= CLEAN_ROUNDS;
        (self.round_acked, self.round_lost) = (0, 0);
    }
}
