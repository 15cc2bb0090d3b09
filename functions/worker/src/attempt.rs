//! One attempt at a delivery that has been claimed: send it, and record how that went.

use sennight_aws::ledger::{Key, Known, Stored};
use sennight_aws::report::Metric;
use sennight_aws::{Error, Result};
use sennight_rules::Row;
use sennight_rules::delivery::Outcome;
use sennight_rules::destination::Destination;
use sennight_rules::sending::{self, LEASE_MARGIN_MS};
use sennight_wire::moment::SECOND_MS;
use sennight_wire::{DeliveryState, Moment, Profile, Verdict};

use crate::batch::Batch;

/// A send ends at least this long before its lease does, whatever the claim took.
pub const SEND_BEFORE_LEASE_MS: i64 = LEASE_MARGIN_MS / 2;

/// Returns whether the outcome is known. If it is not, the receiver may yet see the attempt.
pub async fn make(
    batch: &Batch<'_>,
    claimed: &Stored<Row>,
    destination: &Destination,
    profile: Option<&Profile>,
) -> Result<bool> {
    let services = batch.services;
    let started = services.clock.now();
    let lease_end = claimed.delivery().act_at().unwrap_or(started);
    let timeout_ms = destination.timeout.ms().min(lease_end - SEND_BEFORE_LEASE_MS - started);
    let Some(notification) = claimed.notification().filter(|_| timeout_ms > 0) else { return Err(Error::OutOfTime) };
    batch.report.count(Metric::ProviderCalls);
    let sending = services.send(destination, profile, &notification, timeout_ms);
    let outcome = batch.outcomes.after(&*services.clock, sending).await;
    let (recorded, ()) = futures::join!(
        record(batch, claimed, destination, &outcome, lease_end),
        share_lesson(batch, claimed, destination, &outcome, started),
    );
    recorded.map(|()| outcome.verdict != Verdict::Unknown)
}

/// Keeps trying for as long as the lease lasts: an acceptance that goes unrecorded is sent again.
async fn record(
    batch: &Batch<'_>,
    claimed: &Stored<Row>,
    destination: &Destination,
    outcome: &Outcome,
    lease_end: Moment,
) -> Result<()> {
    let (services, delivery) = (batch.services, claimed.delivery());
    let number = delivery.attempts.count;
    let record = |row: &mut Row| sending::record(row, number, outcome, destination.max_attempts, services.context());
    let changed = loop {
        match batch.writer.change_delivery(claimed.clone(), record).await {
            Err(_) if services.clock.now() + SECOND_MS < lease_end => services.clock.sleep(SECOND_MS).await,
            changed => break changed?,
        }
    };
    let Some(changed) = changed else { return Ok(()) };
    if let Some(state) = changed.result {
        batch.note_state(delivery.key, state);
        if state == DeliveryState::Delivered {
            batch.report.observe(Metric::AcceptanceLateMs, outcome.at - delivery.due);
        }
    }
    batch.dispatch(changed.into_rows().collect()).await
}

/// Tells the other workers that the destination is slow, has recovered, or has asked for a break.
async fn share_lesson(batch: &Batch<'_>, row: &Row, destination: &Destination, outcome: &Outcome, started: Moment) {
    let learn = |destination: &mut Destination| {
        destination.learn(outcome.at - started, sending::throttled_until(outcome), outcome.at)
    };
    let mut learnt = destination.clone();
    learn(&mut learnt);
    if learnt == *destination {
        return;
    }
    let key = Key::destination(&row.timer_id().account, row.destination());
    let shared = batch.services.ledger.change(&key, Known::Unread, |stored| stored.as_mut().map(learn));
    if let Err(error) = shared.await {
        batch.report.fault("marking a destination", Some(row.delivery_key()), &error);
    }
}
