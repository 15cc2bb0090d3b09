//! What a reminder or hold owes, and how workers change that. Each step must agree with the history.

mod edits;

use std::collections::BTreeSet;

use serde_json::Value;

use super::life::{Delivery, Life};
use super::series::Series;
use crate::time::{Time, duration_ms};

/// What the model made of one delivery of the history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    /// The time of the first occurrence that it stands for.
    pub owed_from: Time,
    /// Which of the life's calls gave it its settings.
    pub put: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Schedule {
    Once(Time),
    Series(Series),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Model {
    schedule: Schedule,
    /// Of the deliveries before the current one.
    earlier: Vec<Turn>,
    current: Turn,
    /// A worker has taken the current delivery up.
    begun: bool,
    cancelled: bool,
    /// Earlier deliveries that the history shows as cancelled, and that no call has stopped so far.
    unexplained: BTreeSet<usize>,
}

impl Model {
    pub fn create(life: &Life, put: usize, now: Time) -> Self {
        let schedule = Schedule::asked_for(&life.calls[put].request, now);
        let current = Turn { owed_from: schedule.due().unwrap(), put };
        Self { schedule, earlier: Vec::new(), current, begun: false, cancelled: false, unexplained: BTreeSet::new() }
    }

    /// Where the current delivery stands in the history.
    pub fn place(&self) -> usize {
        self.earlier.len()
    }

    fn delivery<'a>(&self, life: &'a Life) -> &'a Delivery<'a> {
        &life.deliveries[self.place()]
    }

    /// Whether an unsent delivery can show this due time at `now`.
    fn may_show(&self, due: Time, now: Time) -> bool {
        match &self.schedule {
            Schedule::Once(once) => *once == due,
            Schedule::Series(series) => series.take_by(now).iter().any(|taken| taken.due == due),
        }
    }

    /// What a worker can do next, by `now`: take the current delivery up, or move a series on.
    pub fn worker_step(&self, life: &Life, now: Time) -> Option<Self> {
        let delivery = self.delivery(life);
        let mut next = self.clone();
        if self.cancelled {
            return None;
        }
        if self.begun {
            let Schedule::Series(series) = &self.schedule else { return None };
            series.due()?;
            return next.move_on(life, false);
        }
        if !delivery.had_its_turn() || delivery.due > now {
            return None;
        }
        next.begun = true;
        match &mut next.schedule {
            Schedule::Once(due) => (*due == delivery.due).then_some(())?,
            Schedule::Series(series) => {
                let mut possible = series.take_by(now).into_iter();
                *series = possible.find(|taken| taken.due == delivery.due && taken.missed == delivery.missed)?.after;
            }
        }
        Some(next)
    }

    /// Leaves the current delivery behind for the next in the history. `None` if the history has no such thing.
    fn move_on(mut self, life: &Life, may_stop_it: bool) -> Option<Self> {
        let delivery = self.delivery(life);
        if self.place() + 1 == life.deliveries.len() || delivery.had_its_turn() != self.begun {
            return None;
        }
        if delivery.was_stopped() && !may_stop_it && !self.cancelled {
            self.unexplained.insert(self.place());
        }
        self.earlier.push(self.current);
        self.current.owed_from = self.schedule.due()?;
        self.begun = false;
        self.cancelled = false;
        Some(self)
    }

    pub fn agrees_with(&self, life: &Life, reply: &Value, now: Time) -> bool {
        let delivery = self.delivery(life);
        let due = Time::of(&reply["due_at"]);
        let shown = &reply["delivery"];
        let same_due = if self.begun { due == delivery.due } else { self.may_show(due, now) };
        let same_state = match reply["state"].as_str().unwrap() {
            "confirmed" | "released" => self.cancelled,
            "cancelled" => self.cancelled || delivery.was_discarded(),
            _ => !self.cancelled && self.begun == (shown["state"] != "scheduled"),
        };
        shown["key"] == delivery.key && same_due && same_state
    }

    /// If the history ends here, with nothing owed and nothing unexplained: what it made of each delivery.
    pub fn ending(&self, life: &Life) -> Option<Vec<Turn>> {
        let delivery = self.delivery(life);
        let at_the_last = self.place() + 1 == life.deliveries.len();
        let agrees = delivery.had_its_turn() == self.begun && (self.begun || self.may_show(delivery.due, Time::END));
        let explained = self.unexplained.is_empty() && (self.cancelled || !delivery.was_stopped());
        let goes_on = matches!(&self.schedule, Schedule::Series(series) if series.due().is_some());
        let settled = self.cancelled || life.record.cut_short.is_some() || (self.begun && !goes_on);
        (at_the_last && agrees && explained && settled).then(|| [&self.earlier[..], &[self.current]].concat())
    }
}

impl Schedule {
    fn asked_for(request: &Value, now: Time) -> Self {
        let instant = match request["at"].as_str() {
            Some(at) => at.ends_with('Z').then(|| Time::of(&request["at"])),
            None => duration_ms(&request["in"]).map(|ms| now + ms),
        };
        match request["repeat"].is_object() {
            true => Self::Series(Series::begin(request, instant)),
            false => Self::Once(instant.unwrap()),
        }
    }

    fn due(&self) -> Option<Time> {
        match self {
            Self::Once(due) => Some(*due),
            Self::Series(series) => series.due(),
        }
    }
}
