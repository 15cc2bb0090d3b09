//! Random edits in every state. After each move, every delivery and the times to come must be as the oracle has them.
//! The oracle gives each occurrence one fate and stops at `count`, so one that is lost, doubled or over the count shows
//! as a difference.

mod edits;
mod oracle;
mod plan;
mod request;

use std::collections::BTreeSet;

use oracle::{MAX_ATTEMPTS, Oracle};
use request::{Chooser, EDITS, Edit};
use sennight_rules::sending::Step;
use sennight_rules::{Action, Random};
use sennight_wire::DeliveryState::{Dead, Retrying, Scheduled, Sending};
use sennight_wire::moment::{DAY_MS, HOUR_MS, MINUTE_MS};
use sennight_wire::{DeliveryKey, Verdict};
use serde_json::json;

use crate::harness::{RETENTION_MS, World, moment, pick, profile, seeds};
use crate::naive::ZONES;

const USUAL_SEEDS: u64 = 200;
const MOVES: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Scheduled,
    Overdue,
    HeldBack,
    Moved,
    Extra,
    Sending,
    Retrying,
    Dead,
    Finished,
    Cancelled,
}

const STANDINGS: &[Standing] = {
    use Standing::*;
    &[Scheduled, Overdue, HeldBack, Moved, Extra, Sending, Retrying, Dead, Finished, Cancelled]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Move {
    Alone(Edit),
    Several,
    Cancel,
    Redrive,
}

struct Run<'a> {
    seed: u64,
    random: Random,
    world: World,
    oracle: Oracle,
    /// The numbers of a delivery and of its attempt.
    unanswered: Vec<(u32, u32)>,
    story: Vec<String>,
    met: &'a mut BTreeSet<(Move, Standing)>,
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("SENNIGHT_SEEDS={}\n{}", self.seed, self.story.join("\n"));
        }
    }
}

impl Run<'_> {
    fn tell(&mut self, what: std::fmt::Arguments) {
        self.story.push(format!("{} {what}", self.world.now));
    }

    fn note(&mut self, made: Move) {
        let (oracle, Some(current)) = (&self.oracle, self.oracle.deliveries.last()) else { return };
        let standing = match current.state {
            _ if oracle.is_cancelled => Standing::Cancelled,
            Scheduled if oracle.plan.extra.is_some() => Standing::Extra,
            Scheduled if oracle.plan.moved_to.is_some() => Standing::Moved,
            Scheduled if current.is_held_back => Standing::HeldBack,
            Scheduled if current.due <= self.world.now => Standing::Overdue,
            Scheduled => Standing::Scheduled,
            Sending => Standing::Sending,
            Retrying => Standing::Retrying,
            Dead => Standing::Dead,
            _ => Standing::Finished,
        };
        self.met.insert((made, standing));
    }

    fn make_a_move(&mut self) {
        let random = self.random.clone();
        if self.oracle.deliveries.is_empty() {
            return self.edit(&[Edit::Put]);
        }
        match random.up_to(39) {
            0..=11 if self.oracle.is_cancelled => self.edit(&[pick(&random, &[Edit::Put, Edit::SamePut])]),
            12..=15 if self.oracle.is_cancelled => self.edit(&[Edit::SamePut, pick(&random, &EDITS[2..])]),
            0..=8 => self.work(),
            9..=11 => self.answer(),
            12..=15 => self.edit(&[pick(&random, EDITS), pick(&random, &EDITS[2..]), pick(&random, &EDITS[2..])]),
            16..=17 => self.edit(&[pick(&random, &[Edit::SamePut, Edit::Zone]), pick(&random, &EDITS[2..])]),
            18..=32 => self.edit(&[pick(&random, EDITS)]),
            33 => self.cancel(),
            34..=35 => self.redrive(),
            _ => self.let_time_pass(),
        }
    }

    fn edit(&mut self, edits: &[Edit]) {
        self.note(if let [edit] = edits { Move::Alone(*edit) } else { Move::Several });
        let key =
            self.world.timer_row.as_ref().map_or(DeliveryKey { arming: [0; 12], number: 0 }, |row| row.delivery_key());
        let (random, now, plan) = (&self.random, self.world.now, &self.oracle.plan);
        let request = Chooser { random, now, plan, content: self.oracle.content(), key }.request(edits);
        let (body, before) = (request.to_json(), self.world.timer_row.clone());
        self.tell(format_args!("{} {body}", if request.is_put { "PUT" } else { "PATCH" }));
        let reply = if request.is_put { self.world.put(body) } else { self.world.patch(body) };
        match (self.oracle.after(&request, now), reply) {
            (Some(oracle), Ok(_)) => self.oracle = oracle,
            (None, Err(refusal)) => {
                self.tell(format_args!("  refused: {refusal}"));
                assert_eq!(self.world.timer_row, before, "a refusal changed the row");
            }
            (_, reply) => panic!("the oracle expected otherwise than {reply:?}"),
        }
    }

    fn cancel(&mut self) {
        self.note(Move::Cancel);
        self.tell(format_args!("DELETE"));
        assert_eq!(self.world.act(Action::Cancel).is_ok(), self.oracle.cancel());
    }

    /// Even those behind the fence, which the worker must then refuse to send.
    fn redrive(&mut self) {
        self.note(Move::Redrive);
        self.tell(format_args!("redrive all"));
        for number in self.numbers() {
            self.world.redrive(number);
            self.oracle.redrive(number);
        }
    }

    fn numbers(&self) -> Vec<u32> {
        self.world.earlier.keys().copied().chain([self.world.current()]).collect()
    }

    fn work(&mut self) {
        let has_ticket = |(_, row): &(&u32, &sennight_rules::Row)| row.delivery().act_at().is_some();
        let mut numbers: Vec<_> = self.world.earlier.iter().filter(has_ticket).map(|(number, _)| *number).collect();
        numbers.extend(vec![self.world.current(); numbers.len() + 1]);
        let number = pick(&self.random, &numbers);
        self.world.now = self.world.now.max(self.world.delivery(number).act_at().unwrap_or_default());

        let (now, is_quiet) = (self.world.now, self.random.up_to(4) == 0);
        let [from, to] = [now, now + 3 * HOUR_MS].map(|time| time.to_string()[11..16].to_owned());
        self.world.profile =
            is_quiet.then(|| profile(json!({"time_zone": "UTC", "quiet_hours": {"from": from, "to": to}})));
        let step = self.world.visit(number);
        self.tell(format_args!("delivery {number}: {step:?}"));
        assert_eq!(step, self.oracle.visit(number, is_quiet, now));
        if step == Step::Send {
            self.unanswered.push((number, self.world.delivery(number).attempts.count));
            if self.random.up_to(3) > 0 {
                self.compare();
                self.answer();
            }
        }
    }

    fn answer(&mut self) {
        use Verdict::{Accepted, Failed, Refused, Unknown};
        let Some((number, attempt)) = self.unanswered.pop() else { return };
        let verdict = pick(&self.random, &[Accepted, Accepted, Failed, Unknown, Refused, Refused]);
        self.tell(format_args!("delivery {number}, attempt {attempt}: {verdict:?}"));
        self.world.record(number, attempt, &self.world.outcome(verdict));
        self.oracle.answer(number, attempt, verdict);
    }

    fn let_time_pass(&mut self) {
        let gap_ms = self.oracle.plan.usual_gap_ms();
        let most_ms = pick(&self.random, &[10 * MINUTE_MS, gap_ms, 4 * gap_ms]);
        let is_at_rest = !self.world.timer().delivery.state().is_open() && self.random.up_to(2) == 0;
        let pass_ms = if is_at_rest { RETENTION_MS + DAY_MS } else { self.random.up_to(most_ms / 1_000) * 1_000 };
        self.world.now = self.world.now + pass_ms;
        self.tell(format_args!("sweep"));
        self.world.sweep();
        self.unanswered.retain(|(number, _)| self.world.row(*number).is_some());
        for expected in self.oracle.deliveries.iter_mut().filter(|expected| self.world.row(expected.number).is_none()) {
            assert!(!expected.state.is_open(), "{expected:?} expired");
            expected.state = sennight_wire::DeliveryState::Cancelled;
        }
        if self.world.timer_row.is_none() {
            assert!(self.oracle.deliveries.iter().all(|left| left.is_finished()), "no cancel can reach what is left");
            self.world.earlier.clear();
            self.unanswered.clear();
            self.oracle = Oracle::new(self.oracle.plan.zone_name, self.world.now);
        }
    }

    fn compare(&self) {
        let Some(current) = self.oracle.deliveries.last() else { return assert!(self.world.timer_row.is_none()) };
        let timer = self.world.timer();
        assert_eq!(timer.delivery.key.number, current.number, "how many deliveries there have been");
        assert_eq!((timer.due_times().take(3).collect(), timer.remaining()), self.oracle.outlook(3), "what is to come");
        assert_eq!(timer.state() == sennight_wire::State::Cancelled, self.oracle.is_cancelled);
        for expected in &self.oracle.deliveries {
            let Some(row) = self.world.row(expected.number) else {
                assert!(expected.is_finished(), "{expected:?} has no row");
                continue;
            };
            let delivery = row.delivery();
            let found = (self.world.state(expected.number), delivery.due, delivery.missed, delivery.attempts.count);
            assert_eq!(found, (expected.state, expected.due, expected.missed, expected.attempts), "{expected:?}");
            if expected.state == Scheduled && !expected.is_held_back {
                assert_eq!(delivery.act_at(), Some(expected.due), "when the worker comes");
            }
            if !expected.is_finished() {
                let data = row.notification().unwrap().data;
                assert_eq!((data.payload.as_json(), data.missed), (&*expected.content.0.to_string(), expected.missed));
            }
        }
    }
}

#[test]
fn whatever_the_edits_each_occurrence_has_one_fate_and_the_count_holds() {
    let mut met = BTreeSet::new();
    let seeds = seeds(USUAL_SEEDS);
    for seed in seeds.clone() {
        let random = Random::seeded(seed);
        let (zone, change) = pick(&random, ZONES);
        let mut world = World::new();
        world.now = moment(&format!("{change}T12:00Z")) - random.up_to(72) * HOUR_MS;
        world.destination().max_attempts = Some(MAX_ATTEMPTS);
        let oracle = Oracle::new(zone, world.now);
        let mut run = Run { seed, random, world, oracle, unanswered: Vec::new(), story: Vec::new(), met: &mut met };
        for _ in 0..MOVES {
            run.make_a_move();
            run.compare();
        }
    }
    if seeds.end - seeds.start >= USUAL_SEEDS {
        let moves = EDITS.iter().copied().map(Move::Alone).chain([Move::Several, Move::Cancel, Move::Redrive]);
        let pairs = moves.flat_map(|made| STANDINGS.iter().map(move |standing| (made, *standing)));
        assert_eq!(pairs.filter(|pair| !met.contains(pair)).collect::<Vec<_>>(), [], "these were never met");
    }
}
