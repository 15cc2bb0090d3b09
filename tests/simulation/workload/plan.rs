//! Decides beforehand what one user's writers will ask for, and when.

use serde_json::{Value, json};

use crate::dice::Dice;
use crate::observed::Verb;
use crate::time::{DAY_MS, HOUR_MS, MINUTE_MS, Time};

/// From a due time to a change.
pub const OFFSETS_MS: [i64; 14] =
    [-HOUR_MS, -MINUTE_MS, -2_000, -30, -20, -10, -5, 0, 20, 500, 4_000, 25_000, 3 * MINUTE_MS, 20 * MINUTE_MS];
/// Where rows are kept for a day, one that finished on its occasion has been deleted by this long after it.
pub const PAST_RETENTION_MS: i64 = 2 * DAY_MS + 2 * HOUR_MS;
const TAGS: [&str; 2] = ["red", "blue"];

#[derive(Clone)]
pub struct Step {
    pub at: Time,
    pub verb: Verb,
    /// `reminders/id`. The id starts with its destination.
    pub path: String,
    pub request: Value,
    pub with_payload: bool,
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Those of a second writer to the same ids, each at nearly the same moment as one of the first's.
    pub rival_steps: Vec<Step>,
}

pub struct Planner<'a> {
    pub dice: &'a Dice,
    pub horizon_ms: i64,
    pub destinations: &'a [&'static str],
    /// A user has a second writer or is sometimes erased, never both: nothing is promised of a write during an erasure.
    pub has_rival: bool,
    pub rows_expire: bool,
    pub plan: Plan,
}

/// What is done to one id around one occasion.
pub struct Script {
    pub path: String,
    pub destination: &'static str,
    pub due: Time,
    pub begins: Time,
}

impl Planner<'_> {
    pub fn plan(mut self, occasions: &[Time]) -> Plan {
        for occasion in occasions.iter().flat_map(|occasion| [*occasion; 2]) {
            if self.dice.percent(55) {
                self.add_script(occasion);
            }
        }
        self.plan.steps.sort_by_key(|step| step.at);
        self.plan.rival_steps.sort_by_key(|step| step.at);
        self.plan
    }

    fn add_script(&mut self, occasion: Time) {
        let dice = self.dice;
        let destination = if dice.percent(50) { "default" } else { dice.pick(self.destinations) };
        let due = occasion + dice.pick(&[0, 0, 1, 700, 3_000]);
        let near_horizon_ms = self.horizon_ms + dice.pick(&[-1_000, 1_000, 2 * DAY_MS]);
        let near_ms = dice.pick(&[0, 2_000, 30_000, 14 * MINUTE_MS, 16 * MINUTE_MS]);
        let begins = due - if dice.percent(37) { near_horizon_ms } else { near_ms };
        let script = |path| Script { path, destination, due, begins };
        match dice.up_to(9) {
            0..=1 => self.add_one_off(script(format!("holds/{destination}-{}", dice.up_to(9)))),
            // An SMS carries no key, so nothing would tell its occurrences apart.
            2..=5 if destination != "sms" => {
                self.add_series(script(format!("reminders/{destination}-series-{}", self.plan.steps.len())));
            }
            _ => self.add_one_off(script(format!("reminders/{destination}-{}", dice.up_to(1)))),
        }
    }

    fn add_one_off(&mut self, script: Script) {
        let dice = self.dice;
        let verbs = match script.is_hold() {
            true => [Verb::Confirm, Verb::Confirm, Verb::Release, Verb::Move, Verb::Snooze, Verb::Edit, Verb::Read],
            false => [Verb::Cancel, Verb::Put, Verb::Put, Verb::Move, Verb::Snooze, Verb::Edit, Verb::Read],
        };
        let mut due = script.due;
        self.add(&script, script.begins, Verb::Put, self.one_off(&script, script.begins, due));
        for _ in 0..dice.up_to(3) {
            let at = script.begins.max(due + dice.pick(&OFFSETS_MS));
            let verb = dice.pick(&verbs);
            if matches!(verb, Verb::Put | Verb::Move | Verb::Snooze) {
                due = at + dice.pick(&[1_500, 20_000, 17 * MINUTE_MS]);
            }
            let request = match verb {
                Verb::Put => self.one_off(&script, at, due),
                Verb::Move => json!({"at": due.to_string(), "repeat": null}),
                Verb::Snooze => json!({"in": format!("{}ms", due - at)}),
                _ => json!({}),
            };
            self.add_change(&script, at, verb, request);
        }
        self.perhaps_cancel_late(&script);
    }

    fn one_off(&self, script: &Script, now: Time, due: Time) -> Value {
        let mut request = self.content(script);
        match self.dice.percent(30) {
            true => request["in"] = format!("{}ms", due - now).into(),
            false => request["at"] = due.to_string().into(),
        }
        request
    }

    /// The fields of a `PUT` that say nothing of its time.
    pub(super) fn content(&self, script: &Script) -> Value {
        let mut request = json!({"destination": script.destination, "tags": [self.dice.pick(&TAGS)]});
        if !script.is_hold() && self.dice.percent(15) {
            request["drop_after"] = "30000ms".into();
        }
        if !script.is_hold() && self.dice.percent(15) {
            request["ignore_quiet_hours"] = true.into();
        }
        request
    }

    pub(super) fn add(&mut self, script: &Script, at: Time, verb: Verb, request: Value) {
        let step = self.step(script, at, verb, request);
        self.plan.steps.push(step);
    }

    /// Adds the change, and at times a wider one or the rival's beside it.
    pub(super) fn add_change(&mut self, script: &Script, at: Time, verb: Verb, request: Value) {
        let dice = self.dice;
        self.add(script, at, verb, request);
        if dice.percent(8) {
            let selection = if dice.percent(75) { json!({"tag": dice.pick(&TAGS)}) } else { json!({}) };
            self.add(script, at + dice.pick(&[0, 500, 4_000]), Verb::BulkCancel, selection);
        }
        if !self.has_rival && dice.percent(10) {
            self.add(script, at, Verb::Erase, json!({}));
        }
        // An SMS is known by its write's reply, which after a repeat may show the rival's delivery.
        if self.has_rival && script.destination != "sms" && dice.percent(35) {
            let at = at + dice.pick(&[-8, -3, 0, 0, 3, 8]);
            let later_ms = dice.pick(&[1_700, 21_000, 16 * MINUTE_MS]);
            let stop = if script.is_hold() { dice.pick(&[Verb::Confirm, Verb::Release]) } else { Verb::Cancel };
            let verb = dice.pick(&[Verb::Put, Verb::Snooze, Verb::Edit, Verb::Edit, stop]);
            let step = match verb {
                Verb::Put if !script.is_series() => {
                    self.step(script, at, verb, self.one_off(script, at, at + later_ms))
                }
                Verb::Put | Verb::Snooze => self.step(script, at, Verb::Snooze, json!({"in": format!("{later_ms}ms")})),
                _ => self.step(script, at, verb, json!({})),
            };
            self.plan.rival_steps.push(step);
        }
    }

    /// By then the reminder's row may have expired, while a dead letter of its id has not.
    pub(super) fn perhaps_cancel_late(&mut self, script: &Script) {
        if self.rows_expire && !script.is_hold() && self.dice.percent(60) {
            self.add(script, script.due + PAST_RETENTION_MS, Verb::Cancel, json!({}));
        }
    }

    fn step(&self, script: &Script, at: Time, verb: Verb, request: Value) -> Step {
        let with_payload = match verb {
            Verb::Put | Verb::Move | Verb::Edit => true,
            Verb::Snooze if script.destination == "sms" => true,
            Verb::Snooze | Verb::NewRule | Verb::NewZone | Verb::StopRepeating => self.dice.percent(30),
            _ => false,
        };
        Step { at, verb, path: script.path.clone(), request, with_payload }
    }
}

impl Script {
    fn is_hold(&self) -> bool {
        self.path.starts_with("holds/")
    }

    fn is_series(&self) -> bool {
        self.path.contains("-series-")
    }
}
