//! The script of a series: its rule, and the changes that are made around its occurrences.

use serde_json::{Value, json};

use super::plan::{OFFSETS_MS, Planner, Script};
use crate::observed::Verb;
use crate::time::{DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, Time};

/// The clocks change in all but the last during a run.
pub const ZONES: [&str; 4] = ["America/Los_Angeles", "America/New_York", "Europe/Paris", "Asia/Tokyo"];

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Minutes(i64),
    Daily,
    /// Twice a day, two minutes apart.
    DailyCron,
    EveryHourCron,
}

const EXACT_RULES: [Rule; 2] = [Rule::Minutes(2), Rule::Minutes(3)];
const RULES: [Rule; 6] =
    [Rule::Minutes(2), Rule::Minutes(3), Rule::Daily, Rule::Daily, Rule::DailyCron, Rule::EveryHourCron];

impl Rule {
    fn repeat(self, start: Time, zone: &str, count: i64) -> Value {
        let local = start.local(zone);
        match self {
            Self::Minutes(minutes) => json!({"every": format!("{minutes}m"), "count": count}),
            Self::Daily => json!({"every": "1 day", "count": count}),
            Self::DailyCron => {
                let cron = format!("{},{} {} * * *", local.minute(), (local.minute() + 2) % 60, local.hour());
                json!({"cron": cron, "count": count})
            }
            Self::EveryHourCron => json!({"cron": "*/2 * * * *", "count": count}),
        }
    }

    /// Near enough to aim changes by.
    fn occurrence(self, start: Time, nth: i64) -> Time {
        match self {
            Self::Minutes(minutes) => start + nth * minutes * MINUTE_MS,
            Self::Daily => start + nth * DAY_MS,
            Self::DailyCron => start + nth / 2 * DAY_MS + nth % 2 * 2 * MINUTE_MS,
            Self::EveryHourCron => start + nth * 2 * MINUTE_MS,
        }
    }
}

impl Planner<'_> {
    pub(super) fn add_series(&mut self, script: Script) {
        let dice = self.dice;
        // Without a local `at` only exact intervals are used, since a change of zone is defined for no other.
        let is_local = dice.percent(75);
        let rules: &[Rule] = if is_local { &RULES } else { &EXACT_RULES };
        let mut rule = dice.pick(rules);
        let zone = dice.pick(&ZONES);
        let count = 2 + dice.up_to(2);
        let start = match rule {
            Rule::DailyCron | Rule::EveryHourCron => script.due.rounded_down(2 * MINUTE_MS),
            _ => script.due.rounded_down(SECOND_MS),
        };

        let mut put = self.content(&script);
        put["time_zone"] = zone.into();
        put["repeat"] = rule.repeat(start, zone, count);
        let timed = |start: Time, now: Time| {
            let mut put = put.clone();
            if is_local {
                put["at"] = start.local(zone).to_string().into();
            } else if dice.percent(50) {
                put["at"] = start.to_string().into();
            } else {
                put["in"] = format!("{}ms", (start - now).max(0)).into();
            }
            put
        };
        let first_put = timed(start, script.begins);
        self.add(&script, script.begins, Verb::Put, first_put.clone());

        for (number, at) in self.times_of_changes(&script, rule, start, count).into_iter().enumerate() {
            let later_ms = dice.pick(&[1_500, 20_000, 3 * MINUTE_MS, 5 * MINUTE_MS, 26 * HOUR_MS]);
            let lapse = json!({"in": format!("{later_ms}ms")});
            let new_count = count + dice.pick(&[-1, 1, 1, 2]);
            let (verb, request) = match dice.up_to(19) {
                0..=3 => (Verb::Snooze, lapse),
                4 => {
                    self.add(&script, at, Verb::Snooze, lapse);
                    (Verb::Unsnooze, json!({"in": null}))
                }
                5 => (Verb::MoveOccurrence, lapse),
                6..=8 => (Verb::NewZone, json!({"time_zone": dice.pick(&ZONES)})),
                9..=11 => (Verb::NewRule, json!({"repeat": rule.repeat(start, zone, new_count)})),
                12..=13 => {
                    rule = dice.pick(rules);
                    (Verb::NewRule, json!({"repeat": rule.repeat(start, zone, dice.pick(&[count, new_count]))}))
                }
                14 if number == 0 => {
                    let mut again = first_put.clone();
                    again["repeat"]["count"] = dice.pick(&[count, new_count]).into();
                    (Verb::Put, again)
                }
                14..=15 => (Verb::Put, timed((at + 20_000).rounded_down(SECOND_MS), at)),
                16 => (Verb::Cancel, json!({})),
                17 => (Verb::Edit, json!({})),
                _ => (Verb::StopRepeating, json!({"repeat": null})),
            };
            self.add_change(&script, at, verb, request);
            if verb == Verb::StopRepeating {
                break;
            }
        }
        self.perhaps_cancel_late(&script);
    }

    fn times_of_changes(&self, script: &Script, rule: Rule, start: Time, count: i64) -> Vec<Time> {
        let dice = self.dice;
        let mut times = Vec::new();
        for _ in 0..dice.up_to(4) {
            // The last occurrence stays on the reminder while it is retried, which no other does.
            let nth = if dice.percent(30) { count - 1 } else { dice.up_to(count - 1) };
            let offset_ms = if dice.percent(30) { dice.pick(&[20, 500, 1_500]) } else { dice.pick(&OFFSETS_MS) };
            times.push(script.begins.max(rule.occurrence(start, nth) + offset_ms));
        }
        times.sort();
        times
    }
}
