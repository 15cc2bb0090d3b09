//! When a user's quiet hours fall.

use jiff::{SignedDuration, ToSpan};

use crate::observed::{Observed, QuietHours};
use crate::time::{DAY_MS, Period, Time};

/// The quiet periods of the timer's user that meet `from..=until`.
pub fn periods(observed: &Observed, timer: &str, from: Time, until: Time) -> Vec<Period> {
    let Some((_, quiet)) = observed.quiet_hours.iter().find(|(user, _)| timer.starts_with(*user)) else {
        return Vec::new();
    };
    let QuietHours { zone, length_ms, .. } = *quiet;
    let mut periods = Vec::new();
    let mut begins = (from - DAY_MS).local(zone).date().to_datetime(quiet.from);
    while Time::from_local(begins, zone) <= until + DAY_MS {
        let ends = begins + SignedDuration::from_millis(length_ms);
        periods.push(Period { from: Time::from_local(begins, zone), until: Time::from_local(ends, zone) });
        begins += 1.day();
    }
    periods.retain(|period| period.meets(from, until));
    periods
}
