//! Durations as people type them.

use std::time::Duration;

use jiff::fmt::friendly::{Designator, SpanParser, SpanPrinter};

/// Longer than any wait that makes sense, and short enough to add to a clock.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// Reads `100ms`, `2s`, `5m` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match SpanParser::new().parse_unsigned_duration(text.trim()) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err(format!("{text:?} is over 100 years: choose a shorter time")),
        Err(_) => Err(format!(
            "{text:?} is not a duration: write a number and a unit, as in 100ms, 2s, 5m or 24h"
        )),
    }
}

pub(super) fn format_duration(duration: Duration) -> String {
    SpanPrinter::new().designator(Designator::Compact).unsigned_duration_to_string(&duration)
}
