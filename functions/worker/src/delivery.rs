//! One ticket, from reading its row to acknowledging it. [`decide`] chooses each step and this file takes it.

use sennight_aws::ledger::{Changed, Key, Stored};
use sennight_aws::queues::{Queue, Ticket};
use sennight_aws::report::Metric;
use sennight_aws::{Error, Result};
use sennight_rules::destination::MAX_TIMEOUT_MS;
use sennight_rules::sending::{Conditions, Step, Visit, decide};
use sennight_rules::{Row, Status};
use sennight_wire::{DeliveryKey, Moment};

use crate::attempt::{self, SEND_BEFORE_LEASE_MS};
use crate::batch::Batch;

pub enum Ending {
    Acknowledge,
    /// Only SQS's redrive policy can put a message in the DLQ in a way that the console will redrive.
    FailTowardsDlq,
}

pub async fn attend(batch: &Batch<'_>, ticket: &Ticket, enqueued: Moment) -> Result<Ending> {
    let Some((mut row, fence)) = batch.reader.delivery(&ticket.timer(), ticket.key).await? else {
        return Ok(no_op(batch, ticket.key));
    };
    if ticket.is_letter_for(&row.delivery()) {
        if !ticket.was_redriven(enqueued) {
            return Ok(Ending::FailTowardsDlq);
        }
        let Some(revived) = revive(batch, ticket, row).await? else { return Ok(no_op(batch, ticket.key)) };
        row = revived;
    }
    let on_slow_queue = batch.queue == Queue::Slow;
    let visit = Visit { ticket_at: ticket.at.0, on_slow_queue, fence: Some(fence), ..Visit::default() };
    let mut announcements = Vec::new();
    let ending = take_steps(batch, row, visit, &mut announcements).await;
    for announcement in announcements {
        // One that stays only makes a cancel list its key until it ends.
        if let Err(error) = batch.services.ledger.remove(&announcement).await {
            batch.report.fault("withdrawing an announcement", Some(ticket.key), &error);
        }
    }
    ending
}

/// Leaves in `announcements` those that are no longer needed.
async fn take_steps(
    batch: &Batch<'_>,
    mut row: Stored<Row>,
    mut visit: Visit,
    announcements: &mut Vec<Key>,
) -> Result<Ending> {
    let (services, key) = (batch.services, row.delivery_key());
    loop {
        if services.clock.now() + MAX_TIMEOUT_MS + SEND_BEFORE_LEASE_MS > batch.deadline {
            return Err(Error::OutOfTime);
        }
        let decided = batch.writer.change_delivery(row, |row| decide(row, &visit, services.context())).await?;
        let Some(changed) = decided else { return Ok(no_op(batch, key)) };
        report_transition(batch, &changed);
        let step = changed.result;
        let (own, mut others): (Vec<_>, Vec<_>) = changed.into_rows().partition(|row| row.delivery_key() == key);
        let Some(own) = own.into_iter().next() else { return Ok(no_op(batch, key)) };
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
            Step::Announce { until } => {
                announcements.push(services.ledger.announce(row.timer_id(), key, until).await?);
                visit.fence = Some(batch.reader.fence(row.timer_id()).await?);
                visit.announced_until = Some(until);
            }
            Step::Stale => return Ok(no_op(batch, key)),
            Step::Duplicate | Step::Leased | Step::Early => {
                if step != Step::Early {
                    batch.note(Metric::DuplicateTickets, "duplicate", key);
                }
                if step != Step::Duplicate {
                    batch.send_back(Ticket::for_row(&row, services.clock.now())).await?;
                }
                break;
            }
            Step::ForwardToSlowQueue => {
                batch.report.trace("forwarded", key);
                batch.forward_to_slow_queue(&Ticket::for_row(&row, services.clock.now())).await?;
                break;
            }
            Step::Deferred | Step::Skipped | Step::Dead | Step::Abandoned => {
                match step {
                    Step::Deferred => batch.note(Metric::Deferrals, "deferred", key),
                    _ => batch.note_state(key, row.delivery().state()),
                }
                others.push(row);
                batch.dispatch(others).await?;
                break;
            }
            Step::Send => {
                let Some(Conditions { destination: Some(destination), profile, .. }) = &visit.conditions else { break };
                let covering = announcements.pop();
                let is_answered = attempt::make(batch, &row, destination, profile.as_ref()).await?;
                announcements.extend(covering.filter(|_| is_answered));
                break;
            }
        }
    }
    Ok(Ending::Acknowledge)
}

async fn read_conditions(batch: &Batch<'_>, row: &Row) -> Result<Conditions> {
    let timer = row.timer_id();
    batch.reader.conditions(&timer.account, &timer.user, row.destination()).await
}

async fn revive(batch: &Batch<'_>, letter: &Ticket, dead: Stored<Row>) -> Result<Option<Stored<Row>>> {
    let revive = |row: &mut Row| {
        if letter.is_letter_for(&row.delivery()) {
            row.revive(batch.services.context());
        }
        ().into()
    };
    let Some(changed) = batch.writer.change_delivery(dead, revive).await? else { return Ok(None) };
    if changed.written {
        batch.note(Metric::Redrives, "redriven", letter.key);
    }
    Ok(changed.after)
}

fn report_transition(batch: &Batch<'_>, changed: &Changed<Row, Step>) {
    let Some(before) = changed.before.as_ref().filter(|_| changed.written) else { return };
    let delivery = before.delivery();
    // This is Sennight's own lateness, so a delivery that a rule had put off is left out.
    let is_first_claim =
        changed.result == Step::Send && delivery.attempts.count == 0 && delivery.act_at() == Some(delivery.due);
    let timer = before.as_timer();
    if is_first_claim || timer.is_some_and(|timer| matches!(timer.status, Status::Held { .. })) {
        batch.report.observe(Metric::TransitionLateMs, batch.services.clock.now() - delivery.due);
    }
    if timer.is_some_and(|timer| !timer.schedule.calendar.is_readable()) {
        let error =
            Error::Unreadable("its repeat rule, so the series stops here until a PATCH gives it one".to_owned());
        batch.report.fault("continuing a series", Some(delivery.key), &error);
    }
}

fn no_op(batch: &Batch<'_>, key: DeliveryKey) -> Ending {
    batch.note(Metric::NoOps, "no_op", key);
    Ending::Acknowledge
}
