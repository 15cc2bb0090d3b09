//! The worker: for each ticket, read, claim, send, record, and only then acknowledge.

mod admission;
mod attempt;
mod batch;
mod delivery;
mod line;
mod outcome_batcher;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use futures::StreamExt;
use futures::stream::FuturesOrdered;
use sennight_aws::Error;
use sennight_aws::queues::{LineTicket, Queue, Ticket};
use sennight_channels::SendingServices;
use sennight_wire::Moment;

use crate::batch::Batch;
use crate::delivery::Ending;

/// Five receives this far apart take a letter to the DLQ well over a minute after it was sent, which is how a
/// redriven letter is told from a new one.
const LETTER_RETURN_S: i32 = 20;

/// Delivers the batch concurrently, and reports the messages that SQS must keep.
pub async fn handle(services: &SendingServices, event: SqsEvent, deadline: Moment) -> SqsBatchResponse {
    let source = event.records.first().and_then(|message| message.event_source_arn.as_deref()).unwrap_or_default();
    let queue = if source.ends_with(Queue::Slow.suffix()) { Queue::Slow } else { Queue::Due };
    let batch = Batch::new(services, queue, deadline);
    // Unlike `join_all`, this polls only the delivery that a reply has come for.
    let deliveries: FuturesOrdered<_> = event.records.iter().map(|message| return_after_s(&batch, message)).collect();
    let waits: Vec<_> = deliveries.collect().await;

    let mut response = SqsBatchResponse::default();
    let mut receipts = Vec::new();
    for (message, wait_s) in event.records.into_iter().zip(waits) {
        if let Some(wait_s) = wait_s {
            response.add_failure(message.message_id.unwrap_or_default());
            receipts.extend(message.receipt_handle.map(|receipt| (receipt, wait_s)));
        }
    }
    // Otherwise they come back only after the queue's visibility timeout, which is minutes.
    if let Err(error) = services.queues.return_after(queue, &receipts).await {
        batch.report.fault("returning messages early", None, &error);
    }
    response
}

/// `None` acknowledges the message.
async fn return_after_s(batch: &Batch<'_>, message: &SqsMessage) -> Option<i32> {
    let body = message.body.as_deref().unwrap_or_default();
    let attribute = |name| message.attributes.get(name).and_then(|value| value.parse().ok()).unwrap_or(0);
    let backoff_s = 2 << attribute("ApproximateReceiveCount").clamp(1, 6);
    if let Some(ticket) = Ticket::parse(body) {
        return match delivery::attend(batch, &ticket, Moment(attribute("SentTimestamp"))).await {
            Ok(Ending::Acknowledge) => None,
            Ok(Ending::FailTowardsDlq) => Some(LETTER_RETURN_S),
            Err(error) => {
                batch.report.fault("handling a ticket", Some(ticket.key), &error);
                Some(if ticket.dead.is_some() { LETTER_RETURN_S } else { backoff_s })
            }
        };
    }
    let Some(ticket) = LineTicket::parse(body) else {
        batch.report.fault("reading a message", None, &Error::Unreadable("it is not a ticket".to_owned()));
        return Some(LETTER_RETURN_S);
    };
    let error = line::attend(batch, &ticket).await.err()?;
    batch.report.fault("handling a line's ticket", None, &error);
    Some(backoff_s)
}
