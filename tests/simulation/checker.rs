//! The promises, stated over what was [`Observed`]. It shares no code with the product and never sees a row or a ticket.

use std::collections::{BTreeMap, BTreeSet};

use sennight_tests::moment;
use sennight_wire::Moment;
use serde_json::Value;

use crate::observed::{Call, Observed, Sighting, Verb};
use crate::workload::{EVERY_MS, MAX_ATTEMPTS, PRIVATE};

/// An attempt that has been claimed reaches its receiver within this: the default timeout and its margin.
const IN_FLIGHT_MS: i64 = 20_000;
/// An answer is recorded within a worker's lifetime, or never.
const WORKER_LIFETIME_MS: i64 = 45_000;

pub fn broken_promises(observed: &Observed) -> Vec<String> {
    let mut checker = Checker { observed, broken: Vec::new() };
    let mut by_key: BTreeMap<String, Vec<&Sighting>> = BTreeMap::new();
    for sighting in &observed.sightings {
        let Some(write) = observed.calls.iter().find(|call| call.serial == sighting.serial && call.succeeded()) else {
            checker.broken.push(format!("a refused request was sent: {sighting:?}"));
            continue;
        };
        let key = sighting.key.clone().unwrap_or_else(|| write.key().to_owned());
        checker.never_early(sighting, write);
        checker.changes_are_true(sighting, &key, write);
        checker.require(write.timer.starts_with(&format!("{}/", sighting.owner)), || {
            format!("another account got {sighting:?}")
        });
        by_key.entry(key).or_default().push(sighting);
    }
    for (key, sightings) in &by_key {
        checker.one_notification(key, sightings);
        checker.retries_end(key, sightings);
    }
    let timers: BTreeSet<_> =
        observed.calls.iter().filter(|call| call.verb != Verb::Erase).map(|call| &call.timer).collect();
    for timer in timers {
        checker.never_lost(timer, &by_key);
        checker.one_outcome(timer, &by_key);
    }
    checker.one_key_each();
    checker.all_is_quiet();
    checker.broken
}

impl Call {
    fn succeeded(&self) -> bool {
        matches!(self.status, 200 | 201)
    }

    fn key(&self) -> &str {
        self.reply["delivery"]["key"].as_str().unwrap_or_default()
    }

    fn sets_time(&self) -> bool {
        self.succeeded() && matches!(self.verb, Verb::Put | Verb::Move)
    }

    fn stops_everything(&self) -> bool {
        self.succeeded() && matches!(self.verb, Verb::Cancel | Verb::Confirm | Verb::Release | Verb::Erase)
    }
}

fn number_of(key: &str) -> u32 {
    key.rsplit('_').next().unwrap().parse().unwrap()
}

struct Checker<'a> {
    observed: &'a Observed,
    broken: Vec<String>,
}

impl<'a> Checker<'a> {
    fn require(&mut self, holds: bool, complaint: impl FnOnce() -> String) {
        self.broken.extend((!holds).then(complaint));
    }

    /// The calls on one timer and the erasures of its user, in the order that they were made.
    fn calls_on(&self, timer: &'a str) -> impl DoubleEndedIterator<Item = &'a Call> + use<'a> {
        self.observed
            .calls
            .iter()
            .filter(move |call| call.timer == timer || (call.verb == Verb::Erase && timer.starts_with(&call.timer)))
    }

    /// Those since the user was last erased.
    fn last_life(&self, timer: &'a str) -> Vec<&'a Call> {
        let mut calls: Vec<_> = self.calls_on(timer).rev().take_while(|call| call.verb != Verb::Erase).collect();
        calls.reverse();
        calls
    }

    fn redrives_between(&self, from: Moment, to: Moment) -> usize {
        // A redrive takes effect some time after it begins: a letter can wait in the queue, and a request can be repeated.
        self.observed.redrives.iter().filter(|at| from - 30 * 60_000 <= **at && **at <= to).count()
    }

    fn never_early(&mut self, sighting: &Sighting, write: &'a Call) {
        let timed = self.calls_on(&write.timer).rfind(|call| call.serial <= write.serial && call.sets_time()).unwrap();
        let asked = moment(&timed.request["at"]);
        let due = sighting.due.unwrap_or(asked);
        let occurrences = timed.request["repeat"]["count"].as_i64().unwrap_or(1);
        self.require((0..occurrences).any(|nth| due == asked + nth * EVERY_MS), || {
            format!("nobody asked for the time of {sighting:?}")
        });
        self.require(sighting.at + self.observed.skew_ms >= due, || format!("early: {sighting:?}"));
    }

    fn changes_are_true(&mut self, sighting: &Sighting, key: &str, write: &'a Call) {
        let outdates = |call: &&Call| {
            call.serial > write.serial && call.succeeded() && call.verb != Verb::Read && call.answered < sighting.at
        };
        for change in self.calls_on(&write.timer).filter(outdates) {
            // An erasure that had to be repeated no longer has the rows that would say what was in flight.
            let warned = change.reply["in_flight"].as_array().unwrap().contains(&Value::from(key))
                || (change.verb == Verb::Erase && change.tries > 1);
            let allowed = match change.stops_everything() {
                true => warned && sighting.at - change.answered <= IN_FLIGHT_MS,
                // An earlier occurrence that is dead is not in flight, and a person may still redrive it.
                false => {
                    warned
                        || (number_of(key) < number_of(change.key())
                            && self.redrives_between(change.sent, sighting.at) > 0
                            && self.outlives_edits(write, key))
                }
            };
            self.require(allowed, || format!("after {:?} #{} succeeded: {sighting:?}", change.verb, change.serial));
        }
    }

    /// Only an occurrence of a series, or one that was being sent when its id was used again, has a life of its own.
    fn outlives_edits(&self, write: &'a Call, key: &str) -> bool {
        let reused = |call: &Call| {
            call.verb == Verb::Put
                && call.succeeded()
                && (call.tries > 1 || call.reply["in_flight"].as_array().unwrap().contains(&key.into()))
        };
        write.reply["repeat"].is_object()
            || self.calls_on(&write.timer).any(|call| call.serial > write.serial && reused(call))
    }

    fn one_notification(&mut self, key: &str, sightings: &[&Sighting]) {
        let Observed { had_deaths, had_lost_replies, skew_ms, finals, .. } = self.observed;
        for pair in sightings.windows(2).filter(|pair| pair[0].accepted) {
            let may_repeat = match pair[0].destination.as_str() {
                "email" | "sms" => {
                    (*had_deaths || *had_lost_replies) && self.redrives_between(pair[0].at, pair[1].at) > 0
                }
                "outbox" | "queue" => *had_deaths || *had_lost_replies,
                _ => *had_deaths,
            };
            self.require(may_repeat && pair[1].at - pair[0].at >= 1_000, || {
                format!("{key} was accepted and sent again: {pair:?}")
            });
        }
        let Some(occurrence) =
            finals.values().flat_map(|(_, history)| history).find(|occurrence| occurrence["key"] == key)
        else {
            return;
        };
        self.require(occurrence["attempt_count"].as_u64().unwrap() >= sightings.len() as u64, || {
            format!("{key} has attempts that its history lacks")
        });
        if occurrence["delivered_at"].is_string() {
            let last_possible = moment(&occurrence["delivered_at"]) + WORKER_LIFETIME_MS + IN_FLIGHT_MS + *skew_ms;
            self.require(sightings.iter().all(|sighting| sighting.at <= last_possible), || {
                format!("{key} was sent after it was recorded as delivered")
            });
        }
    }

    fn one_key_each(&mut self) {
        let mut keys = BTreeMap::new();
        for sighting in self.observed.sightings.iter().filter(|sighting| sighting.due.is_some()) {
            let first = *keys.entry((sighting.serial, sighting.due)).or_insert(&sighting.key);
            self.require(*first == sighting.key, || format!("one occurrence has two keys: {first:?} and {sighting:?}"));
        }
    }

    fn retries_end(&mut self, key: &str, sightings: &[&Sighting]) {
        for run in sightings.windows(MAX_ATTEMPTS + 1) {
            self.require(self.redrives_between(run[0].at, run[MAX_ATTEMPTS].at) > 0, || {
                format!("{key} went past its attempts")
            });
        }
        for pair in sightings.windows(2).filter(|_| !self.observed.had_deaths) {
            let waited = pair[1].at - pair[0].at + 2 * self.observed.skew_ms >= pair[0].retry_after_ms;
            self.require(waited || self.redrives_between(pair[0].at, pair[1].at) > 0, || {
                format!("Retry-After was cut short: {pair:?}")
            });
        }
    }

    fn never_lost(&mut self, timer: &'a str, by_key: &BTreeMap<String, Vec<&Sighting>>) {
        let (calls, last_state) = (self.last_life(timer), self.observed.finals.get(timer));
        let Some(last_timed) = calls.iter().rfind(|call| call.sets_time()) else {
            return self
                .require(last_state.is_none(), || format!("{timer} exists though it was erased or never accepted"));
        };
        let history = last_state.map_or(&[][..], |(_, history)| history);
        for call in calls.iter().filter(|call| call.sets_time()) {
            self.require(history.iter().any(|occurrence| occurrence["key"] == call.key()), || {
                format!("#{} is not in the history of {timer}", call.serial)
            });
        }
        for occurrence in history {
            let key = occurrence["key"].as_str().unwrap();
            let stopped = |call: &&Call| {
                (call.stops_everything() && number_of(call.key()) >= number_of(key))
                    || (call.sets_time() && number_of(call.key()) > number_of(key))
            };
            let ended_well = match occurrence["state"].as_str().unwrap() {
                "delivered" => {
                    by_key.get(key).is_some_and(|sightings| sightings.iter().any(|sighting| sighting.accepted))
                }
                "skipped" => calls.iter().any(|call| call.request["drop_after"].is_string()),
                "cancelled" if occurrence["reason"] == "discarded" => self.observed.had_discards,
                "cancelled" => calls.iter().any(stopped),
                _ => false,
            };
            self.require(ended_well, || format!("lost: {timer} {occurrence}"));
        }
        let cancelled = calls.iter().any(|call| call.serial > last_timed.serial && call.stops_everything());
        // A PUT with the same start continues the series that is there.
        let changes = calls.iter().rev().filter(|call| call.sets_time() || call.stops_everything());
        let began =
            changes.take_while(|call| call.request["at"] == last_timed.request["at"]).last().unwrap_or(last_timed);
        // A repeated request's reply can show a later occurrence than the first.
        if let Some(count) = last_timed.request["repeat"]["count"].as_u64().filter(|_| !cancelled && began.tries == 1) {
            let of_series = history
                .iter()
                .filter(|occurrence| number_of(occurrence["key"].as_str().unwrap()) >= number_of(began.key()));
            let accounted_for: u64 = of_series.map(|occurrence| 1 + occurrence["missed"].as_u64().unwrap()).sum();
            self.require(accounted_for == count, || {
                format!("{timer} accounts for {accounted_for} of {count} occurrences")
            });
        }
    }

    fn one_outcome(&mut self, timer: &'a str, by_key: &BTreeMap<String, Vec<&Sighting>>) {
        let (calls, skew_ms) = (self.last_life(timer), self.observed.skew_ms);
        let Some((last_state, history)) = self.observed.finals.get(timer).filter(|_| timer.contains("/holds/")) else {
            return;
        };
        let deadline = moment(&history[0]["due_at"]);
        let notified = by_key.contains_key(history[0]["key"].as_str().unwrap());
        self.require(last_state != "held" && (last_state == "expired" || !notified), || {
            format!("{timer} is {last_state}, notified: {notified}")
        });
        let mut ended = false;
        for call in calls.iter().filter(|call| call.reply["state"].is_string()) {
            let state = &call.reply["state"];
            let in_order = match state.as_str().unwrap() {
                "held" => !ended && (call.sent - skew_ms < moment(&call.reply["due_at"]) || call.sets_time()),
                "expired" => call.answered + skew_ms >= deadline,
                _ => ended || (call.stops_everything() && call.sent - skew_ms < deadline),
            };
            ended |= state != "held";
            self.require(in_order && (!ended || state == last_state), || {
                format!("{timer} was {state} at #{} and {last_state} in the end", call.serial)
            });
        }
    }

    fn all_is_quiet(&mut self) {
        let Observed {
            messages_left,
            dead_letters_left,
            aws_calls,
            aws_call_budget,
            aws_calls_at_rest,
            logs,
            calls,
            ..
        } = self.observed;
        let left = [messages_left, dead_letters_left, aws_calls_at_rest];
        self.require(left == [&0; 3], || format!("messages, dead letters and requests at rest: {left:?}"));
        self.require(aws_calls <= aws_call_budget, || {
            format!("{aws_calls} requests, over the budget of {aws_call_budget}")
        });
        self.require(!logs.iter().any(|line| line.contains(PRIVATE) || line.contains("whsec_")), || {
            "a log line holds private text".to_owned()
        });
        self.require(calls.iter().all(|call| call.status < 500), || "the API answered 500".to_owned());
    }
}
