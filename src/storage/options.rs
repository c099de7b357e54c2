//! The sizes of files.

/// All in bytes. They may differ from one run to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// The journal's first segment. Each later one is twice as large, up to `largest_segment`.
    pub first_segment: u64,
    pub largest_segment: u64,
    /// An output segment is closed once it has reached this size.
    pub output_segment: u64,
    /// How far apart the indexed places of a segment are, and so how much a read may have to skip.
    pub index_stride: u64,
}

impl Options {
    /// So small that a few dozen entries fill several segments.
    pub const TINY: Self =
        Self { first_segment: 512, largest_segment: 2048, output_segment: 512, index_stride: 256 };
}

impl Default for Options {
    fn default() -> Self {
        Self {
            first_segment: 256 << 10,
            largest_segment: 16 << 20,
            output_segment: 16 << 20,
            index_stride: 128 << 10,
        }
    }
}
