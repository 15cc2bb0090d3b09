//! How long to wait after a failed attempt.

use std::time::UNIX_EPOCH;

use sennight_wire::Moment;
use sennight_wire::moment::{DAY_MS, HOUR_MS, SECOND_MS};

use crate::Random;

const LONGEST_BACKOFF_MS: i64 = HOUR_MS;
/// A receiver that asks for more than this is treated as having refused.
pub const LONGEST_RETRY_AFTER_MS: i64 = DAY_MS;

/// When a delivery that keeps failing becomes a dead letter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    Attempts(u32),
    Time { ms: i64 },
}

/// 2ⁿ seconds after attempt n, an hour at most, plus up to a fifth so that failures do not return together.
pub fn backoff_ms(attempt: u32, random: &Random) -> i64 {
    let wait_ms = (SECOND_MS << attempt.min(20)).min(LONGEST_BACKOFF_MS);
    wait_ms + random.up_to(wait_ms / 5)
}

/// Reads a `Retry-After` of seconds or an HTTP date. Anything else, or a time that has passed, asks for nothing.
pub fn retry_after(header: &str, now: Moment) -> Option<Moment> {
    let header = header.trim();
    let moment = if header.starts_with(|c: char| c.is_ascii_digit()) {
        now + (header.parse::<f64>().ok()? * 1_000.0).ceil() as i64
    } else {
        Moment(httpdate::parse_http_date(header).ok()?.duration_since(UNIX_EPOCH).ok()?.as_millis() as i64)
    };
    (moment > now).then_some(moment)
}
