//! Puts rows' tickets in the queues, and then notes on each row how that went.
//!
//! The order matters: a death between the two steps makes a harmless duplicate, never a late reminder.

use futures::StreamExt;
use sennight_rules::Row;
use sennight_rules::delivery::TicketState;

use crate::ledger::{Stored, WRITE_CONCURRENCY, Writer};
use crate::queues::Ticket;
use crate::report::Report;
use crate::{Result, Services};

/// For rows that were just written or confirmed. Rows that need no ticket now are passed over.
pub async fn dispatch(services: &Services, report: &Report, mut rows: Vec<Stored<Row>>) {
    let now = services.clock.now();
    rows.retain(|row| row.delivery().needs_ticket(now));
    publish_and_note(services, report, rows, false).await;
}

/// For rows that the promoter found awake. Returns how many tickets went out.
pub async fn dispatch_woken(services: &Services, report: &Report, rows: Vec<Stored<Row>>) -> usize {
    publish_and_note(services, report, rows, true).await
}

async fn publish_and_note(services: &Services, report: &Report, rows: Vec<Stored<Row>>, woken: bool) -> usize {
    let now = services.clock.now();
    let tickets: Vec<_> = rows.iter().map(|row| Ticket::for_row(row, now)).collect();
    let results = services.queues.publish(&tickets).await;
    let published = results.iter().filter(|result| result.is_ok()).count();
    let writer = services.ledger.writer();
    let notes: Vec<_> = (rows.into_iter().zip(results))
        .filter(|(row, result)| {
            woken || result.is_err() || !matches!(row.delivery().ticket(), Some(TicketState::Out { .. }))
        })
        .map(|(row, result)| note(services, report, &writer, row, result))
        .collect();
    futures::stream::iter(notes).buffer_unordered(WRITE_CONCURRENCY).count().await;
    published
}

async fn note(services: &Services, report: &Report, writer: &Writer<'_>, published: Stored<Row>, result: Result<()>) {
    let key = published.delivery_key();
    if let Err(error) = &result {
        report.fault("publishing a ticket", Some(key), error);
    }
    let phase = published.delivery().phase.clone();
    let note = |row: &mut Row| match &result {
        // Whoever changed the row meanwhile has seen to its next ticket.
        _ if row.delivery().phase != phase => {}
        Ok(()) => row.note_ticket_sent(services.clock.now()),
        Err(_) => row.note_ticket_unsent(services.clock.now()),
    };
    let noted = writer.change_delivery(published, note);
    if let Err(error) = noted.await {
        report.fault("moving a wake time", Some(key), &error);
    }
}
