//! CRC-32C, as every stored frame has it.

/// Of the parts, one after another.
pub fn of(parts: &[&[u8]]) -> u32 {
    parts.iter().fold(0, |sum, part| crc32c::crc32c_append(sum, part))
}

/// It covers the place too, so that a frame that is written elsewhere is no frame.
pub fn at(segment: u64, offset: u64, bytes: &[u8]) -> u32 {
    of(&[[segment.to_le_bytes(), offset.to_le_bytes()].as_flattened(), bytes])
}
