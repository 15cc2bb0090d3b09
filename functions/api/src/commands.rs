//! Carries out commands on reminders and holds: writes the rows, and then publishes their tickets together.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::http::header::ETAG;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use parking_lot::Mutex;
use sennight_shared::dispatch::dispatch;
use sennight_shared::ledger::{Changed, Chore, Key, Known, Range, Reader, Stored, WRITE_CONCURRENCY, Writer};
use sennight_shared::payload::canonical;
use sennight_shared::report::Metric;
use sennight_shared::rules::destination::Destination;
use sennight_shared::rules::edit::{Action, Applied, Command, Facts};
use sennight_shared::rules::replay::Mark;
use sennight_shared::rules::spec::Spec;
use sennight_shared::rules::{DeliveryState, Kind, Refusal, Row, Status, TimerId, Wake};
use sennight_shared::{DeliveryKey, Name, Result};
use tokio::sync::OnceCell;

use crate::extract::{Call, Guards};
use crate::problem::Reply;
use crate::views::{Delivery, Timer};

/// An edit looks this far back for earlier occurrences that are still being retried. A cancel looks at them all.
const ARCHIVE_PAGE: usize = 200;

pub struct Done {
    pub status: StatusCode,
    pub replayed: bool,
    pub timer: Timer,
}

impl IntoResponse for Done {
    fn into_response(self) -> Response {
        let mut response =
            (self.status, [(ETAG, format!("\"{}\"", self.timer.version))], Json(self.timer)).into_response();
        if self.replayed {
            response.headers_mut().insert("idempotent-replayed", HeaderValue::from_static("true"));
        }
        response
    }
}

impl Call {
    pub(crate) fn timer(&self, kind: Kind, user: Name, id: Name) -> TimerId {
        TimerId { account: self.account.clone(), user, kind, id }
    }

    /// Makes one command, runs it and finishes.
    pub(crate) async fn run(&self, timer: TimerId, action: Action, guards: Guards) -> Reply<Done> {
        let work = Work::new(self);
        let done = work.run(&command(timer, action, guards), None).await;
        work.finish().await;
        done
    }
}

pub fn command(timer: TimerId, action: Action, Guards { preconditions, idempotency_key }: Guards) -> Command {
    let request = || canonical(&serde_json::to_string(&action).expect("an action is plain data"));
    Command { mark: idempotency_key.map(|key| Mark::new(&key, &request())), timer, action, preconditions }
}

/// Runs up to [`WRITE_CONCURRENCY`] at a time, and keeps their order.
pub async fn concurrently<F: Future>(jobs: Vec<F>) -> Vec<F::Output> {
    futures::stream::iter(jobs).buffered(WRITE_CONCURRENCY).collect().await
}

#[derive(Default)]
struct Earlier {
    in_flight: Vec<DeliveryKey>,
    any_stopped: bool,
}

impl Done {
    fn new(row: &Row, applied: Applied, earlier: Earlier, moved_out: Option<&Row>) -> Self {
        let Applied { created, replayed, in_flight, .. } = applied;
        let mut in_flight: Vec<_> = in_flight.into_iter().chain(earlier.in_flight).collect();
        in_flight.sort_by_key(|key| key.number);
        in_flight.dedup();
        let mut timer = Timer::of(row);
        (timer.in_flight, timer.previous) = (Some(in_flight), moved_out.map(Delivery::of));
        Self { status: if created { StatusCode::CREATED } else { StatusCode::OK }, replayed, timer }
    }
}

/// The changes of one request, and what must follow them.
pub struct Work<'a> {
    pub call: &'a Call,
    reader: Reader<'a>,
    pub writer: Writer<'a>,
    destinations: Mutex<BTreeMap<Name, Arc<OnceCell<Option<Destination>>>>>,
    to_publish: Mutex<Vec<Stored<Row>>>,
    left_a_letter: Mutex<bool>,
}

impl<'a> Work<'a> {
    pub fn new(call: &'a Call) -> Self {
        Self {
            call,
            reader: call.services.ledger.reader(),
            writer: call.services.ledger.writer(),
            destinations: Mutex::default(),
            to_publish: Mutex::default(),
            left_a_letter: Mutex::default(),
        }
    }

    /// Call this whether or not the changes succeeded. It cannot fail: the promoter makes up for what it cannot do.
    pub async fn finish(self) {
        let Call { services, report, .. } = self.call;
        dispatch(services, report, self.to_publish.into_inner()).await;
        if self.left_a_letter.into_inner()
            && let Err(error) = services.ledger.ask_for(Chore::TidyDeadLetters).await
        {
            report.fault("asking for the DLQ to be tidied", None, &error);
        }
    }

    pub fn publish(&self, row: Stored<Row>) {
        self.to_publish.lock().push(row);
    }

    /// Notes a change that ended a dead letter, whose message is still in the DLQ.
    pub fn note<R>(&self, changed: &Changed<Row, R>) {
        let dead = |row: Option<&Row>| row.is_some_and(|row| row.entry.state == DeliveryState::Dead);
        *self.left_a_letter.lock() |= dead(changed.before.as_ref()) && !dead(changed.after.as_deref());
    }

    /// `read` is the row, if the caller has just read it.
    pub async fn run(&self, command: &Command, read: Option<Stored<Row>>) -> Reply<Done> {
        let creating = matches!(command.action, Action::Put(_)) && command.preconditions.if_match.is_none();
        let changed = self.commit(command, read, creating).await?;
        self.note(&changed);

        let Some(row) = changed.after else {
            return Err(changed.result.err().unwrap_or(Refusal::NotFound("row")).into());
        };
        // A repeated request publishes again, in case the first one died between its write and its ticket.
        let repeat_of_create = creating && matches!(changed.result, Err(Refusal::Precondition { .. }));
        let wrote_spec = matches!(command.action, Action::Put(_) | Action::Patch(_)) && changed.result.is_ok();
        if wrote_spec || repeat_of_create || matches!(row.wake, Some(Wake::Parked(_))) {
            self.publish(row.clone());
        }
        let (applied, earlier) = match changed.result {
            // The reminder has finished, but a delivery from before its id was used again may not have.
            Err(refusal @ Refusal::TooLate { .. }) if matches!(command.action, Action::Cancel) => {
                let earlier = self.settle_earlier(&row, true).await?;
                (earlier.any_stopped.then(Applied::default).ok_or(refusal)?, earlier)
            }
            applied => (applied?, self.settle_earlier(&row, row.status == Status::Cancelled).await?),
        };
        if applied.scheduled {
            self.count_scheduled(&row);
        }
        Ok(Done::new(&row, applied, earlier, changed.companion.as_deref()))
    }

    /// Reads what the command needs, and commits what it does.
    async fn commit(
        &self,
        command: &Command,
        read: Option<Stored<Row>>,
        creating: bool,
    ) -> Result<Changed<Row, Result<Applied, Refusal>>> {
        let (services, key) = (&self.call.services, Key::timer(&command.timer));
        let read = if creating || read.is_some() { read } else { self.reader.get(key.clone()).await? };
        let facts = match command.wanted_spec(read.as_deref()) {
            Some(spec) => self.facts(&command.timer.user, &spec).await?,
            None => Facts::default(),
        };
        let known = if creating { Known::ProbablyAbsent } else { Known::Read(read) };
        self.writer.change(&key, known, |slot| command.apply(slot, &facts, services.context())).await
    }

    fn count_scheduled(&self, row: &Row) {
        let report = &self.call.report;
        report.count(Metric::Scheduled);
        report.trace("scheduled", row.entry.key);
        if matches!(row.wake, Some(Wake::Parked(_))) {
            report.count(Metric::Parked);
        }
    }

    async fn facts(&self, user: &Name, spec: &Spec) -> Result<Facts> {
        let account = &self.call.account;
        let cell = self.destinations.lock().entry(spec.destination.clone()).or_default().clone();
        let destination = cell.get_or_try_init(|| self.reader.destination(account, &spec.destination)).await?.clone();
        let needs_profile =
            spec.wants_profile_zone() || destination.as_ref().is_some_and(|found| found.target.needs_profile());
        let profile = if needs_profile { self.reader.profile(account, user).await? } else { None };
        Ok(Facts { destination, profile })
    }

    /// Looks at the occurrences that moved out of `main` before they had settled, and stops them if it is `cancelled`.
    async fn settle_earlier(&self, main: &Row, cancelled: bool) -> Result<Earlier> {
        let mut earlier = Earlier::default();
        let Some(oldest) = main.unsettled_from else { return Ok(earlier) };
        let (ledger, clock) = (&self.call.services.ledger, &self.call.services.clock);
        let range = Range::archive(&main.timer, oldest..=main.entry.key.number);
        let settle = |row: &mut Row| {
            let may_arrive = row.entry.may_still_arrive(clock.now()) || (row.entry.is_open() && !cancelled);
            if cancelled {
                row.stop_entry("cancelled", clock.now());
            }
            may_arrive.then_some(row.entry.key)
        };
        let mut after = None;
        loop {
            let page = ledger.page(&range, after.as_ref(), ARCHIVE_PAGE).await?;
            let rows = page.items.iter().map(|item| item.decode::<Row>()).collect::<Result<Vec<_>>>()?;
            let jobs: Vec<_> = rows.into_iter().map(|row| self.writer.change_entry(row, settle)).collect();
            for changed in concurrently(jobs).await.into_iter().filter_map(Result::transpose) {
                let changed = changed?;
                self.note(&changed);
                earlier.in_flight.extend(changed.result);
                earlier.any_stopped |= changed.written;
            }
            after = page.next.filter(|_| cancelled);
            if after.is_none() {
                return Ok(earlier);
            }
        }
    }

    /// The row as a reply may show it: a hold past its deadline is expired first, and that is committed.
    pub async fn up_to_date(&self, row: Stored<Row>) -> Result<Option<Stored<Row>>> {
        let services = &self.call.services;
        let changed = self.writer.change_entry(row, |row| row.expire_if_due(services.clock.now())).await?;
        let Some(Changed { after: Some(row), written, .. }) = changed else { return Ok(None) };
        if written {
            self.call.report.observe(Metric::TransitionLateMs, services.clock.now() - row.entry.due);
            if matches!(row.wake, Some(Wake::Parked(_))) {
                self.publish(row.clone());
            }
        }
        Ok(Some(row))
    }
}
