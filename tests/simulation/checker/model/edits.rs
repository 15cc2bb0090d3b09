//! What each call does to the model.

use super::{Model, Schedule, Turn};
use crate::checker::life::Life;
use crate::checker::series::Series;
use crate::observed::{Call, Verb};
use crate::time::{Time, duration_ms};

impl Model {
    /// Each thing that the life's call number `index` can have made of it, if it took effect at `now`.
    pub fn apply(&self, life: &Life, index: usize, now: Time) -> Vec<Self> {
        let call = life.calls[index];
        match call.verb {
            Verb::Read => vec![self.clone()],
            Verb::Cancel | Verb::Confirm | Verb::Release => self.cancel(call),
            Verb::BulkCancel => self.cancel_if_selected(life, call),
            Verb::Put => self.put(life, index, now),
            _ if self.cancelled => Vec::new(),
            _ => self.patch(life, call, now),
        }
    }

    fn cancel(&self, call: &Call) -> Vec<Self> {
        let mut earlier_only = self.clone();
        earlier_only.unexplained.clear();
        let whole = Self { cancelled: true, ..earlier_only.clone() };
        // A reminder that has finished stays as it is.
        match (call.succeeded(), self.begun) {
            (true, true) => vec![whole, earlier_only],
            (true, false) => vec![whole],
            (false, _) => vec![earlier_only],
        }
    }

    fn cancel_if_selected(&self, life: &Life, call: &Call) -> Vec<Self> {
        let selected = |turn: &Turn| call.selects(&life.calls[turn.put].request["tags"]);
        let mut outcomes = if selected(&self.current) { self.cancel(call) } else { Vec::new() };
        let mut earlier_only = self.clone();
        earlier_only.unexplained.retain(|place| !selected(&self.earlier[*place]));
        outcomes.push(earlier_only);
        outcomes
    }

    fn put(&self, life: &Life, index: usize, now: Time) -> Vec<Self> {
        let call = life.calls[index];
        let request = &call.request;
        let mut wanted = Schedule::asked_for(request, now);
        let mut outcomes = Vec::new();
        let mut keeps_its_time = wanted == self.schedule;
        if let (Schedule::Series(old), Schedule::Series(new)) = (&self.schedule, &mut wanted) {
            keeps_its_time = old.at.is_some() && old.at == new.at;
            match keeps_its_time {
                true => new.resume(old, now),
                false => new.take_over_from(old, now),
            }
        }
        if keeps_its_time && !self.cancelled {
            outcomes.extend(self.replan(now, |series| {
                series.change_zone(request["time_zone"].as_str().unwrap(), now);
                series.change_rule(&request["repeat"], now);
            }));
        }
        if !keeps_its_time || self.cancelled || self.delivery(life).was_discarded() {
            // A delivery that was being sent keeps its retries, and the reply shows that.
            let may_stop = call.was_repeated() || call.reply["previous"]["state"] == "cancelled";
            outcomes.extend(self.reschedule(life, wanted, may_stop));
        }
        // A hold that is placed again with the same `in` keeps its deadline.
        let placed_alike =
            life.calls.iter().filter(|other| other.verb == Verb::Put && other.request["in"] == request["in"]);
        if life.is_hold() && request["in"].is_string() && placed_alike.count() > 1 {
            outcomes.push(self.clone());
        }
        for model in &mut outcomes {
            model.current.put = index;
        }
        outcomes
    }

    fn patch(&self, life: &Life, call: &Call, now: Time) -> Vec<Self> {
        let request = &call.request;
        let moved = |schedule| self.reschedule(life, schedule, true).into_iter().collect();
        match (call.verb, &self.schedule) {
            (Verb::MoveOccurrence, _) if request["occurrence"] != self.delivery(life).key => Vec::new(),
            (Verb::Move, _) | (Verb::Snooze | Verb::MoveOccurrence, Schedule::Once(_)) => {
                let wanted = Schedule::asked_for(request, now);
                if wanted == self.schedule { vec![self.clone()] } else { moved(wanted) }
            }
            (Verb::Snooze | Verb::MoveOccurrence, Schedule::Series(series)) => {
                let mut series = series.clone();
                let time = now + duration_ms(&request["in"]).unwrap();
                match call.verb {
                    Verb::Snooze => series.snooze_until(time),
                    _ => series.move_delivery(time, self.begun),
                }
                moved(Schedule::Series(series))
            }
            (Verb::StopRepeating, Schedule::Series(series)) => {
                let dues = match self.begun {
                    true => vec![self.delivery(life).due],
                    false => series.take_by(now).iter().map(|taken| taken.due).collect(),
                };
                dues.into_iter().map(|due| Self { schedule: Schedule::Once(due), ..self.clone() }).collect()
            }
            (Verb::Unsnooze, _) => {
                let outcomes = self.replan(now, Series::take_snooze_back);
                // It was an extra after the last occurrence, so nothing is left.
                let ended = |due| Self { schedule: Schedule::Once(due), cancelled: true, ..self.clone() };
                if outcomes.is_empty() { self.schedule.due().map(ended).into_iter().collect() } else { outcomes }
            }
            (Verb::NewRule, _) => self.replan(now, |series| series.change_rule(&request["repeat"], now)),
            (Verb::NewZone, _) => {
                self.replan(now, |series| series.change_zone(request["time_zone"].as_str().unwrap(), now))
            }
            _ => vec![self.clone()],
        }
    }

    /// Changes a series in a way that stops no delivery.
    fn replan(&self, now: Time, change: impl Fn(&mut Series)) -> Vec<Self> {
        let Schedule::Series(series) = &self.schedule else { return vec![self.clone()] };
        let mut outcomes = Vec::new();
        for mut series in if self.begun { vec![series.clone()] } else { series.while_waiting(now) } {
            change(&mut series);
            series.absorb_an_overtaken_extra();
            outcomes.extend(Self { schedule: Schedule::Series(series), ..self.clone() }.with_owed_time());
        }
        outcomes
    }

    /// An unsent delivery keeps its key, and any other is left behind.
    fn reschedule(&self, life: &Life, schedule: Schedule, may_stop: bool) -> Option<Self> {
        let model = Self { schedule, ..self.clone() };
        if self.begun || self.cancelled { model.move_on(life, may_stop) } else { model.with_owed_time() }
    }

    fn with_owed_time(mut self) -> Option<Self> {
        if !self.begun {
            self.current.owed_from = self.schedule.due()?;
        }
        Some(self)
    }
}
