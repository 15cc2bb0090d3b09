//! All that the checker is given: what clients sent and were told, and what receivers got. Times are true times.

use std::collections::BTreeMap;

use sennight_wire::Moment;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Put,
    /// A `PATCH` with a new time.
    Move,
    /// A `PATCH` of the payload alone.
    Edit,
    Cancel,
    Confirm,
    Release,
    Read,
    Erase,
}

/// One request, repeated under one `Idempotency-Key` until it got a definite answer.
#[derive(Clone, Debug)]
pub struct Call {
    /// Numbers the calls. Each write puts its own in the payload.
    pub serial: u64,
    /// `account/user/reminders/id`, or `account/user/` for an erasure.
    pub timer: String,
    pub verb: Verb,
    pub request: Value,
    pub sent: Moment,
    pub answered: Moment,
    pub tries: usize,
    pub status: u16,
    pub reply: Value,
}

/// A notification that reached a receiver.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub at: Moment,
    /// The account whose receiver it was.
    pub owner: String,
    pub destination: String,
    pub serial: u64,
    /// An SMS carries none.
    pub key: Option<String>,
    /// Email and SMS carry none.
    pub due: Option<Moment>,
    pub accepted: bool,
    pub retry_after_ms: i64,
}

#[derive(Default)]
pub struct Observed {
    /// How far any machine's clock may be from the truth.
    pub skew_ms: i64,
    /// Functions could die or stall, so an answer may have gone unrecorded.
    pub had_deaths: bool,
    /// A queue's or provider's acceptance may not have reached the worker.
    pub had_lost_replies: bool,
    pub calls: Vec<Call>,
    pub sightings: Vec<Sighting>,
    /// When each redrive began.
    pub redrives: Vec<Moment>,
    pub had_discards: bool,
    /// At the end: each timer's state and history.
    pub finals: BTreeMap<String, (Value, Vec<Value>)>,
    pub messages_left: usize,
    pub dead_letters_left: usize,
    pub aws_calls: usize,
    pub aws_call_budget: usize,
    /// In a day after everything had finished.
    pub aws_calls_at_rest: usize,
    pub logs: Vec<String>,
}

impl Observed {
    pub fn transcript(&self) -> String {
        let call = |call: &Call| {
            let Call { serial, timer, verb, request, answered, tries, status, reply, .. } = call;
            let (state, key, in_flight) = (&reply["state"], &reply["delivery"]["key"], &reply["in_flight"]);
            (
                call.sent,
                format!(
                    "#{serial} {verb:?} {timer} {request} -> {status} {state} {key} in flight {in_flight} at {answered}, try {tries}"
                ),
            )
        };
        let sighting = |sighting: &Sighting| (sighting.at, format!("  {sighting:?}"));
        let redrives = self.redrives.iter().map(|at| (*at, "redrive".to_owned()));
        let mut lines: Vec<_> =
            self.calls.iter().map(call).chain(self.sightings.iter().map(sighting)).chain(redrives).collect();
        lines.sort();
        let finals = self
            .finals
            .iter()
            .map(|(timer, (state, history))| format!("{timer} {state} {}\n", Value::from(history.clone())));
        lines
            .iter()
            .map(|(at, line)| format!("{at} {line}\n"))
            .chain(finals)
            .chain(self.logs.iter().map(|line| format!("{line}\n")))
            .collect()
    }
}
