//! One ticket, from reading its row to recording its outcome. [`decide`] chooses each step and this file takes it.

use sennight_shared::channels::Notification;
use sennight_shared::ledger::{Changed, Key, Known, Stored};
use sennight_shared::queues::{Queue, Ticket};
use sennight_shared::report::Metric;
use sennight_shared::rules::attempt::{self, Conditions, LEASE_MARGIN_MS, Step, Visit, decide};
use sennight_shared::rules::destination::{Destination, MAX_TIMEOUT_MS};
use sennight_shared::rules::entry::Outcome;
use sennight_shared::rules::profile::Profile;
use sennight_shared::rules::{DeliveryState, Row, Status};
use sennight_shared::time::SECOND_MS;
use sennight_shared::{DeliveryKey, Error, Moment, Result};

use crate::batch::Batch;

/// A send ends at least this long before its lease does, whatever the claim took.
const SEND_BEFORE_LEASE_MS: i64 = LEASE_MARGIN_MS / 2;

pub enum Ending {
    Acknowledge,
    /// Only SQS's redrive policy can put a message in the DLQ in a way that the console will redrive.
    FailTowardsDlq,
}

pub async fn attend(batch: &Batch<'_>, ticket: &Ticket, enqueued: Moment) -> Result<Ending> {
    let mut row = batch.reader.entry(&ticket.timer(), ticket.key).await?;
    if let Some(dead) = row.take_if(|row| ticket.is_letter_for(&row.entry)) {
        if !ticket.was_redriven(enqueued) {
            return Ok(Ending::FailTowardsDlq);
        }
        row = revive(batch, ticket, dead).await?;
    }
    let mut visit = Visit { ticket_at: ticket.at.0, on_slow_queue: batch.queue == Queue::Slow, ..Visit::default() };
    let Some(mut row) = row else { return Ok(no_op(batch, ticket.key)) };
    loop {
        let services = batch.services;
        if services.clock.now() + MAX_TIMEOUT_MS + SEND_BEFORE_LEASE_MS > batch.deadline {
            return Err(Error::OutOfTime);
        }
        let decided = batch.writer.change_entry(row, |row| decide(row, &visit, services.context())).await?;
        let Some(changed) = decided else { return Ok(no_op(batch, ticket.key)) };
        measure_transition(batch, &changed);
        let step = changed.result;
        let (own, mut others): (Vec<_>, Vec<_>) = changed.into_rows().partition(|row| row.entry.key == ticket.key);
        let Some(own) = own.into_iter().next() else { return Ok(no_op(batch, ticket.key)) };
        row = own;
        match step {
            Step::Wait(moment) => {
                if visit.conditions.is_none() && services.settings.read_ahead_ms > 0 {
                    services.clock.sleep_until(moment - services.settings.read_ahead_ms).await;
                    visit.conditions = Some(read_conditions(batch, &row).await?);
                }
                services.clock.sleep_until(moment).await;
            }
            Step::ReadConditions => visit.conditions = Some(read_conditions(batch, &row).await?),
            Step::ReserveSlot { interval_us } => visit.slot = Some(batch.reserve_slot(&row, interval_us).await?),
            Step::Stale => return Ok(no_op(batch, ticket.key)),
            Step::Duplicate | Step::Leased | Step::Early => {
                if step != Step::Early {
                    note(batch, Metric::DuplicateTickets, "duplicate", ticket.key);
                }
                if step != Step::Duplicate {
                    batch.send_back(Ticket::for_row(&row, services.clock.now())).await?;
                }
                break;
            }
            Step::ForwardToSlowQueue => {
                batch.report.trace("forwarded", ticket.key);
                batch.forward_to_slow_queue(&Ticket::for_row(&row, services.clock.now())).await?;
                break;
            }
            Step::Deferred | Step::Skipped | Step::Dead | Step::Abandoned => {
                match step {
                    Step::Deferred => note(batch, Metric::Deferrals, "deferred", ticket.key),
                    _ => note_state(batch, ticket.key, row.entry.state),
                }
                others.push(row);
                batch.dispatch(others).await?;
                break;
            }
            Step::Send => {
                if let Some(Conditions { destination: Some(destination), profile, .. }) = &visit.conditions {
                    send(batch, &row, destination, profile.as_ref()).await?;
                }
                break;
            }
        }
    }
    Ok(Ending::Acknowledge)
}

async fn read_conditions(batch: &Batch<'_>, row: &Row) -> Result<Conditions> {
    batch.reader.conditions(&row.timer.account, &row.timer.user, &row.spec.destination).await
}

async fn send(
    batch: &Batch<'_>,
    claimed: &Stored<Row>,
    destination: &Destination,
    profile: Option<&Profile>,
) -> Result<()> {
    let (services, started) = (batch.services, batch.services.clock.now());
    let timeout_ms = destination.timeout.ms().min(claimed.entry.next_at - SEND_BEFORE_LEASE_MS - started);
    if timeout_ms <= 0 {
        return Err(Error::OutOfTime);
    }
    batch.report.count(Metric::ProviderCalls);
    let notification = Notification::of(claimed);
    let sending = services.channels.send(destination, profile, &notification, timeout_ms);
    let outcome = batch.muster.after(&*services.clock, sending).await;
    let (recorded, ()) = futures::join!(
        record(batch, claimed, destination, &outcome),
        share_lesson(batch, claimed, destination, &outcome, started),
    );
    recorded
}

async fn revive(batch: &Batch<'_>, letter: &Ticket, dead: Stored<Row>) -> Result<Option<Stored<Row>>> {
    let revive = |row: &mut Row| {
        if letter.is_letter_for(&row.entry) {
            row.revive(batch.services.context());
        }
    };
    let Some(changed) = batch.writer.change_entry(dead, revive).await? else { return Ok(None) };
    if changed.written {
        note(batch, Metric::Redrives, "redriven", letter.key);
    }
    Ok(changed.after)
}

/// Keeps trying for as long as the lease lasts: an acceptance that goes unrecorded is sent again.
async fn record(batch: &Batch<'_>, claimed: &Stored<Row>, destination: &Destination, outcome: &Outcome) -> Result<()> {
    let (services, entry) = (batch.services, &claimed.entry);
    let record =
        |row: &mut Row| attempt::record(row, entry.attempts, outcome, destination.max_attempts, services.context());
    let changed = loop {
        match batch.writer.change_entry(claimed.clone(), record).await {
            Err(_) if services.clock.now() + SECOND_MS < entry.next_at => services.clock.sleep(SECOND_MS).await,
            changed => break changed?,
        }
    };
    let Some(changed) = changed else { return Ok(()) };
    if let Some(state) = changed.result {
        note_state(batch, entry.key, state);
        if state == DeliveryState::Delivered {
            batch.report.observe(Metric::AcceptanceLateMs, outcome.at - entry.due);
        }
    }
    batch.dispatch(changed.into_rows().collect()).await
}

/// Tells the other workers that the destination is slow, has recovered, or has asked for a break.
async fn share_lesson(batch: &Batch<'_>, row: &Row, destination: &Destination, outcome: &Outcome, started: Moment) {
    let learn = |destination: &mut Destination| {
        destination.learn(outcome.at - started, attempt::throttled_until(outcome), outcome.at)
    };
    let mut learnt = destination.clone();
    learn(&mut learnt);
    if learnt == *destination {
        return;
    }
    let key = Key::destination(&row.timer.account, &row.spec.destination);
    let shared = batch.services.ledger.change(&key, Known::Unread, |slot| slot.as_mut().map(learn));
    if let Err(error) = shared.await {
        batch.report.fault("marking a destination", Some(row.entry.key), &error);
    }
}

/// Measures Sennight's own lateness, so an entry that a rule had put off is left out.
fn measure_transition(batch: &Batch<'_>, changed: &Changed<Row, Step>) {
    let Some(before) = changed.before.as_ref().filter(|_| changed.written) else { return };
    let entry = &before.entry;
    let first_claim = changed.result == Step::Send && entry.attempts == 0 && entry.next_at == entry.due;
    if first_claim || before.status == Status::Held {
        batch.report.observe(Metric::TransitionLateMs, batch.services.clock.now() - entry.due);
    }
}

fn note_state(batch: &Batch<'_>, key: DeliveryKey, state: DeliveryState) {
    match state {
        DeliveryState::Retrying => note(batch, Metric::Retries, "retrying", key),
        DeliveryState::Dead => note(batch, Metric::DeadLetters, "dead", key),
        DeliveryState::Skipped => batch.report.trace("skipped", key),
        DeliveryState::Delivered => batch.report.trace("delivered", key),
        DeliveryState::Scheduled | DeliveryState::Sending | DeliveryState::Cancelled => {}
    }
}

fn no_op(batch: &Batch<'_>, key: DeliveryKey) -> Ending {
    note(batch, Metric::NoOps, "no_op", key);
    Ending::Acknowledge
}

fn note(batch: &Batch<'_>, metric: Metric, event: &'static str, key: DeliveryKey) {
    batch.report.count(metric);
    batch.report.trace(event, key);
}
