//! Clears the DLQ of messages that no longer stand for a dead letter, so that its alarm clears too.
//!
//! SQS cannot delete a message by its content. So the whole queue is received, and what still counts is put back.

use std::collections::BTreeMap;

use futures::future::join_all;
use sennight_aws::Result;
use sennight_aws::ledger::{Key, LastTidy, Reader};
use sennight_aws::queues::{LineTicket, Queue, Received, Ticket};
use sennight_wire::Moment;
use sennight_wire::moment::{DAY_MS, MINUTE_MS, SECOND_MS};

use crate::Sweep;

const PARALLEL_RECEIVES: usize = 10;
/// Longer than a sweep, so each message is seen once. If the promoter dies, they come back by themselves.
const HIDE_S: i32 = 60;
/// Bounds the receipts that are held in memory, and the time to put their messages back.
const MOST_KEPT: usize = 10_000;
/// A tidy reads a row for each message, so routine ones rest this long for each that the last one kept, up to a day.
const REST_PER_KEPT_MS: i64 = 20 * SECOND_MS;

/// Every quarter of an hour at most, for what nobody asked about: tickets that SQS dead-lettered unseen, and rows that expired.
/// This is the first such minute that has not ended by `now`.
pub fn next_routine_tidy(now: Moment) -> Moment {
    (now - MINUTE_MS).next_multiple_of(15 * MINUTE_MS)
}

pub(crate) async fn run_if_due(sweep: &mut Sweep<'_>) -> Result<()> {
    let services = sweep.services;
    if services.queues.depth(Queue::Dead).await?.visible == 0 {
        return Ok(());
    }
    let last = services.ledger.get::<LastTidy>(&Key::last_tidy()).await?;
    let is_resting = |last: &LastTidy| {
        (0..(last.kept as i64 * REST_PER_KEPT_MS).min(DAY_MS)).contains(&(services.clock.now() - last.at))
    };
    if !last.is_some_and(|last| is_resting(&last)) {
        run(sweep).await?;
    }
    Ok(())
}

/// Returns whether it removed anything.
pub(crate) async fn run(sweep: &mut Sweep<'_>) -> Result<bool> {
    let queues = &sweep.services.queues;
    let visible = queues.depth(Queue::Dead).await?.visible;
    if visible == 0 {
        return Ok(false);
    }
    let mut kept = BTreeMap::new();
    let removed = sift(sweep, visible as usize, &mut kept).await;
    let receipts: Vec<_> = kept.into_values().map(|receipt| (receipt, 0)).collect();
    let shares = receipts.chunks(receipts.len().div_ceil(PARALLEL_RECEIVES).max(10));
    join_all(shares.map(|share| queues.return_after(Queue::Dead, share))).await.into_iter().collect::<Result<()>>()?;
    sweep.services.ledger.note_tidy(LastTidy { at: sweep.services.clock.now(), kept: receipts.len() }).await?;
    removed
}

/// Stops once it has seen as many as were there, with no last empty poll: what it hides, a console redrive would miss.
async fn sift(sweep: &mut Sweep<'_>, mut unseen: usize, kept: &mut BTreeMap<String, String>) -> Result<bool> {
    let (queues, reader) = (&sweep.services.queues, sweep.services.ledger.reader());
    let mut removed = false;
    while unseen > 0 && kept.len() < MOST_KEPT && !sweep.is_out_of_time() {
        let parallel = unseen.div_ceil(10).min(PARALLEL_RECEIVES);
        let batches = join_all((0..parallel).map(|_| queues.receive(Queue::Dead, 1, HIDE_S))).await;
        let messages: Vec<Received> = batches.into_iter().collect::<Result<Vec<_>>>()?.concat();
        if messages.is_empty() {
            break;
        }
        unseen = unseen.saturating_sub(messages.len());
        let verdicts = join_all(messages.iter().map(|message| is_spent(&reader, message))).await;
        let mut spent = Vec::new();
        for (message, is_spent) in messages.into_iter().zip(verdicts) {
            match is_spent {
                true => spent.push(message.receipt),
                false => drop(kept.insert(message.id, message.receipt)),
            }
        }
        removed |= !spent.is_empty();
        join_all(spent.chunks(10).map(|share| queues.delete(Queue::Dead, share)))
            .await
            .into_iter()
            .collect::<Result<()>>()?;
    }
    Ok(removed)
}

/// What cannot be read or checked is kept for a person to look at.
async fn is_spent(reader: &Reader<'_>, message: &Received) -> bool {
    // A line that loses its ticket is always rescued.
    let Some(ticket) = Ticket::parse(&message.body) else { return LineTicket::parse(&message.body).is_some() };
    match reader.delivery(&ticket.timer(), ticket.key).await {
        // A plain ticket that SQS gave up on counts until rescue has moved its delivery along.
        Ok(Some((row, _))) if ticket.dead.is_none() => row.delivery().act_at() != Some(ticket.at.0),
        Ok(Some((row, _))) => !ticket.is_letter_for(&row.delivery()),
        Ok(None) => true,
        Err(_) => false,
    }
}
