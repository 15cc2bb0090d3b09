//! Sorts what was observed by delivery and by timer, and complains of whatever belongs to none.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Verdict;
use crate::observed::{Call, Observed, Record, Sighting, Verb};
use crate::time::Time;

/// A sighting, with the write whose payload it carried.
#[derive(Clone, Copy)]
pub struct Notice<'a> {
    pub sighting: &'a Sighting,
    pub write: &'a Call,
}

/// By key, in order of time.
pub type Notices<'a> = BTreeMap<&'a str, Vec<Notice<'a>>>;

/// An id from its creation until it is erased or expires.
pub struct Life<'a> {
    pub timer: &'a str,
    pub record: &'a Record,
    pub calls: Vec<&'a Call>,
    /// Oldest first.
    pub deliveries: Vec<Delivery<'a>>,
}

/// An entry of the history, and what receivers saw of it by the time that it was read.
pub struct Delivery<'a> {
    pub key: &'a str,
    pub state: &'a str,
    pub due: Time,
    pub missed: u64,
    pub attempts: usize,
    /// In an outage it can do so with no attempt.
    pub has_died: bool,
    pub shown: &'a Value,
    pub sightings: Vec<&'a Sighting>,
}

impl Delivery<'_> {
    pub fn had_its_turn(&self) -> bool {
        self.attempts > 0 || self.state == "skipped" || self.has_died || self.was_discarded()
    }

    pub fn was_discarded(&self) -> bool {
        self.state == "cancelled" && self.shown["reason"] == "discarded"
    }

    /// By a cancel, the end of a hold, or a new time.
    pub fn was_stopped(&self) -> bool {
        self.state == "cancelled" && !self.was_discarded()
    }

    pub fn destination(&self) -> &str {
        self.shown["destination"].as_str().unwrap()
    }
}

impl Life<'_> {
    pub fn is_hold(&self) -> bool {
        self.timer.contains("/holds/")
    }

    pub fn account(&self) -> &str {
        self.timer.split('/').next().unwrap()
    }

    /// Where the current delivery of the call's reply stands in the history.
    pub fn place_shown_by(&self, call: &Call) -> Option<usize> {
        self.deliveries.iter().position(|delivery| Some(delivery.key) == call.key())
    }
}

pub fn notices<'a>(observed: &'a Observed, verdict: &mut Verdict) -> Notices<'a> {
    let mut notices = Notices::new();
    for sighting in &observed.sightings {
        let Some(write) = observed.calls.iter().find(|call| call.serial == sighting.serial && call.succeeded()) else {
            verdict.broken.push(format!("a refused request was sent: {sighting:?}"));
            continue;
        };
        verdict.require(write.timer.starts_with(&format!("{}/", sighting.owner)), || {
            format!("another account got {sighting:?}")
        });
        let key = sighting.key.as_deref().or(write.key()).unwrap();
        notices.entry(key).or_default().push(Notice { sighting, write });
    }
    notices
}

pub fn lives<'a>(observed: &'a Observed, notices: &Notices<'a>, verdict: &mut Verdict) -> Vec<Life<'a>> {
    let mut lives = BTreeMap::new();
    let deaths = deaths(observed);
    for ((timer, created), record) in &observed.records {
        let deliveries = record.history.iter().map(|shown| delivery(shown, record, notices, &deaths)).collect();
        lives.insert((timer.as_str(), *created), Life { timer, record, calls: Vec::new(), deliveries });
    }
    for call in observed.calls.iter().filter(|call| call.verb != Verb::Erase) {
        // A refusal does not say which life it met, so it goes with the latest that had begun.
        let begun =
            |(timer, created): &&(&str, Time)| *timer == call.timer && *created <= call.answered + observed.skew_ms;
        let Some(created) = call.created().or(lives.keys().rfind(begun).map(|(_, created)| *created)) else { continue };
        match lives.get_mut(&(call.timer.as_str(), created)) {
            Some(life) => life.calls.push(call),
            None => verdict.broken.push(format!("lost: {} was there for #{}, and then gone", call.timer, call.serial)),
        }
    }

    for life in &observed.exported {
        let stands = observed.records.get(life).is_some_and(|record| record.cut_short.is_none());
        verdict.require(stands, || format!("{life:?} exists though it was erased or never accepted"));
    }
    for (life, record) in observed.records.iter().filter(|(_, record)| record.cut_short.is_none()) {
        let accounted_for = observed.exported.contains(life) || (record.expired && observed.rows_expire);
        verdict.require(accounted_for, || format!("lost: {life:?} is gone"));
    }
    let lives: Vec<_> = lives.into_values().collect();
    for (key, notices) in notices {
        let in_history = lives.iter().flat_map(|life| &life.deliveries).any(|delivery| delivery.key == *key);
        // A series can move on between the last look at it and its erasure.
        let first = notices[0];
        let mut own_lives = lives.iter().filter(|life| life.calls.iter().any(|call| call.serial == first.write.serial));
        let unseen = own_lives.any(|life| life.record.cut_short.is_some_and(|read| read <= first.sighting.at));
        verdict.require(in_history || unseen, || format!("{key} is in no history: {:?}", first.sighting));
    }
    lives
}

/// The logs have those that were cancelled before anyone listed them.
fn deaths(observed: &Observed) -> BTreeSet<String> {
    let lines = observed.logs.iter().filter(|line| line.contains(r#""dead":["#));
    let keys_in = |line: &String| {
        serde_json::from_value::<Vec<String>>(serde_json::from_str::<Value>(line).unwrap()["dead"].take()).unwrap()
    };
    lines.flat_map(keys_in).chain(observed.dead_letters.keys().map(|(key, _)| key.clone())).collect()
}

fn delivery<'a>(shown: &'a Value, record: &Record, notices: &Notices<'a>, deaths: &BTreeSet<String>) -> Delivery<'a> {
    let key = shown["key"].as_str().unwrap();
    let attempts = shown["attempt_count"].as_u64().unwrap() as usize;
    let read = record.cut_short.unwrap_or(Time::END);
    let mut sightings = Vec::new();
    for Notice { sighting, .. } in notices.get(key).into_iter().flatten() {
        // One that came in the very millisecond of the reading counts if the history had it.
        if sighting.at < read || (sighting.at == read && sightings.len() < attempts) {
            sightings.push(*sighting);
        }
    }
    Delivery {
        key,
        state: shown["state"].as_str().unwrap(),
        due: Time::of(&shown["due_at"]),
        missed: shown["missed"].as_u64().unwrap(),
        attempts,
        has_died: deaths.contains(key),
        shown,
        sightings,
    }
}
