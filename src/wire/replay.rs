//! Refuses a packet number that has been seen.

const WORDS: u64 = 16;

/// Remembers the last 960 numbers or more. Anything older is taken for a repeat, which is safe:
/// its data is sent again under a new number.
#[derive(Default)]
pub struct ReplayWindow {
    newest: u64,
    seen: [u64; WORDS as usize],
}

impl ReplayWindow {
    pub fn newest(&self) -> u64 {
        self.newest
    }

    /// Whether `packet` is new. Call it only once the packet has proved authentic.
    pub fn admit(&mut self, packet: u64) -> bool {
        let (word, newest_word) = (packet / 64, self.newest / 64);
        if word + WORDS <= newest_word {
            return false;
        }
        for reused in (newest_word + 1..=word).take(WORDS as usize) {
            self.seen[(reused % WORDS) as usize] = 0;
        }
        self.newest = self.newest.max(packet);
        let (seen, bit) = (&mut self.seen[(word % WORDS) as usize], 1 << (packet % 64));
        let is_new = *seen & bit == 0;
        *seen |= bit;
        is_new
    }
}
