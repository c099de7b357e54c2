//! The sizes of files.

/// All in bytes. They may differ from one run to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// What a failing write may garble, as a power of two up to 32 KiB. No two frames of the
    /// journal share one.
    pub block: u64,
    /// The journal's first segment. Each later one is twice as large, up to `largest_segment`.
    pub first_segment: u64,
    pub largest_segment: u64,
    /// An output segment is closed once it has reached this size.
    pub output_segment: u64,
    /// How far apart the indexed places of the journal are, and so how much a read may skip.
    pub journal_stride: u64,
    /// The same for outputs, whose index is mostly on disk and so can be finer.
    pub output_stride: u64,
}

impl Options {
    /// So small that a few dozen entries fill several segments.
    pub const TINY: Self = Self {
        block: 64,
        first_segment: 512,
        largest_segment: 2048,
        output_segment: 512,
        journal_stride: 256,
        output_stride: 128,
    };
}

impl Default for Options {
    fn default() -> Self {
        Self {
            block: 4096,
            first_segment: 256 << 10,
            largest_segment: 16 << 20,
            output_segment: 16 << 20,
            journal_stride: 128 << 10,
            output_stride: 16 << 10,
        }
    }
}
