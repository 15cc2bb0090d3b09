//! The occurrences of a rule, worked out the plain way. It reads only the forms that the workload writes.

use jiff::ToSpan;
use jiff::civil::DateTime;
use serde_json::Value;

use crate::time::{MINUTE_MS, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Occurrence {
    pub instant: Time,
    /// As the rule names it, even if the clocks skipped that time.
    pub local: DateTime,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    Exact {
        every_ms: i64,
    },
    Daily,
    DailyCron {
        hour: i8,
        minutes: Vec<i8>,
    },
    /// Every zone in use is a whole number of hours from UTC, so these fall on the same instants in all of them.
    EveryHourCron {
        every_ms: i64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Calendar {
    pub rule: Rule,
    pub zone: String,
    pub start: Occurrence,
}

impl Occurrence {
    pub fn at_instant(instant: Time, zone: &str) -> Self {
        Self { instant, local: instant.local(zone) }
    }

    pub fn at_local(local: DateTime, zone: &str) -> Self {
        Self { instant: Time::from_local(local, zone), local }
    }
}

impl Rule {
    pub fn of(repeat: &Value) -> Self {
        let minutes_ms = |text: &str| text.parse::<i64>().unwrap() * MINUTE_MS;
        if let Some(every) = repeat["every"].as_str() {
            return match every {
                "1 day" => Self::Daily,
                _ => Self::Exact { every_ms: minutes_ms(every.strip_suffix('m').unwrap()) },
            };
        }
        let cron = repeat["cron"].as_str().unwrap();
        let (minutes, hour) = cron.strip_suffix(" * * *").unwrap().split_once(' ').unwrap();
        if hour == "*" {
            return Self::EveryHourCron { every_ms: minutes_ms(minutes.strip_prefix("*/").unwrap()) };
        }
        let mut minutes: Vec<_> = minutes.split(',').map(|minute| minute.parse().unwrap()).collect();
        minutes.sort();
        Self::DailyCron { hour: hour.parse().unwrap(), minutes }
    }

    /// The others follow the instant.
    pub fn follows_local_time(&self) -> bool {
        matches!(self, Self::Daily | Self::DailyCron { .. })
    }
}

impl Calendar {
    /// The first occurrence that comes after `last`, and later than `time`.
    pub fn next(&self, last: Option<Occurrence>, time: Time) -> Occurrence {
        let start = self.start;
        let after = last.map_or(time, |last| last.instant.max(time)).max(start.instant - 1);
        let on_grid = |origin: Time, every_ms: i64| {
            let steps = (after - origin).div_euclid(every_ms) + 1;
            Occurrence::at_instant(origin + steps * every_ms, &self.zone)
        };
        let times_of_day = match &self.rule {
            Rule::Exact { every_ms } => return on_grid(start.instant, *every_ms),
            Rule::EveryHourCron { every_ms } => return on_grid(Time(0), *every_ms),
            Rule::Daily => vec![start.local.time()],
            Rule::DailyCron { hour, minutes } => {
                minutes.iter().map(|minute| jiff::civil::time(*hour, *minute, 0, 0)).collect()
            }
        };
        let mut date = start.local.date();
        loop {
            for time_of_day in &times_of_day {
                let next = Occurrence::at_local(date.to_datetime(*time_of_day), &self.zone);
                let is_new = last.is_none_or(|last| next.local > last.local);
                if is_new && next.instant >= start.instant && next.instant > time {
                    return next;
                }
            }
            date += 1.day();
        }
    }
}
