//! Finds the longest datagram that a path carries, and notices when it no longer does.

use std::time::Duration;

use super::options::{MAX_PACKET, PACKET_OVERHEAD, SAFE_DATAGRAM};

/// The IP packets to try, in turn: those of tunnels, Ethernet, and jumbo frames.
const SIZES: [usize; 6] = [1400, 1450, 1500, 4000, 8500, MAX_PACKET];

/// The wait after a lost probe doubles from this, up to about ten minutes.
const RETRY: Duration = Duration::from_secs(1);

/// Random loss of a fifth of all packets gives this many in a row once in 400,000 tries.
const PROOF: u32 = 8;

pub struct Mtu {
    datagram: usize,
    most: usize,
    /// The empty segment that went padded, and its datagram's length.
    probe: Option<(u64, usize)>,
    probe_at: Duration,
    lost_probes: u32,
    /// The length of the oldest segment, if that is a large one and has had to be repeated.
    suspected: Option<usize>,
    /// How often it was lost while a later packet came, since one as large last got through.
    losses: u32,
}

impl Mtu {
    pub fn new(most: usize) -> Self {
        Self {
            datagram: SAFE_DATAGRAM,
            most,
            probe: None,
            probe_at: Duration::ZERO,
            lost_probes: 0,
            suspected: None,
            losses: 0,
        }
    }

    /// The longest that is known to arrive.
    pub fn datagram(&self) -> usize {
        self.datagram
    }

    /// If a probe is due, it is segment `number`, and this is the length to pad its datagram to.
    pub fn start_probe(&mut self, now: Duration, number: u64) -> Option<usize> {
        if self.probe.is_some() || now < self.probe_at {
            return None;
        }
        let sizes = SIZES.iter().map(|size| (size - PACKET_OVERHEAD).min(self.most));
        let length = sizes.filter(|&length| length > self.datagram).min()?;
        self.probe = Some((number, length));
        Some(length)
    }

    /// Segment `number` will go again, with no padding. Returns whether it was the probe.
    pub fn end_probe(&mut self, now: Duration, number: u64) -> bool {
        let was_probe = self.probe.take_if(|probe| probe.0 == number).is_some();
        if was_probe {
            self.probe_at = now + RETRY * (1 << self.lost_probes);
            self.lost_probes = (self.lost_probes + 1).min(9);
        }
        was_probe
    }

    pub fn on_received(&mut self, number: u64, datagram: usize) {
        if let Some((_, length)) = self.probe.take_if(|probe| probe.0 == number) {
            (self.datagram, self.lost_probes) = (length, 0);
        }
        if self.suspected.take_if(|length| *length <= datagram).is_some() {
            self.losses = 0;
        }
    }

    /// The oldest segment is to be repeated. Returns whether it is large, in which case a small
    /// packet should follow it, to show whether those arrive.
    pub fn on_repeat(&mut self, datagram: usize, was_overtaken: bool) -> bool {
        let is_large = datagram > SAFE_DATAGRAM;
        self.suspected = is_large.then_some(datagram).or(self.suspected);
        self.losses += u32::from(is_large && was_overtaken);
        is_large
    }

    pub fn is_suspected(&self) -> bool {
        self.suspected.is_some()
    }

    /// A segment cannot be cut again once it has a number, so the link must then open anew.
    pub fn has_shrunk(&self) -> bool {
        self.losses >= PROOF
    }
}
