//! The waits that the checker does not judge: behind a rate limit, and behind a 429.

use super::WORKER_LIFETIME_MS;
use crate::faults::Fault;
use crate::observed::Observed;
use crate::time::{Period, SECOND_MS};

/// Whether a delivery that waited `during` this period may have been held back by either.
pub fn may_have_held_back(observed: &Observed, account: &str, destination: &str, during: Period) -> bool {
    // A slow worker tells the others late.
    let from = during.from - WORKER_LIFETIME_MS;
    match destination {
        "limited" => true,
        "default" => observed.sightings.iter().any(|sighting| {
            let break_asked = Period { from: sighting.at, until: sighting.at + sighting.retry_after_ms };
            let same_destination = sighting.owner == account && sighting.destination == destination;
            same_destination && sighting.status == Some(429) && break_asked.meets(from, during.until)
        }),
        // Being throttled by SQS, SES or SNS counts as a 429 that asks for a second.
        _ => observed.strikes.iter().any(|strike| {
            strike.fault == Fault::Throttled && strike.on_send && strike.during.meets(from - SECOND_MS, during.until)
        }),
    }
}
