//! What the deliveries of one invocation share. Calls that they make at the same moment go out as one.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use sennight_aws::Result;
use sennight_aws::coalesce::Coalescer;
use sennight_aws::dispatch::dispatch;
use sennight_aws::ledger::{LineId, Reader, Stored, Writer};
use sennight_aws::queues::{LineTicket, Message, Queue, Ticket};
use sennight_aws::report::{Metric, Report};
use sennight_channels::SendingServices;
use sennight_rules::Row;
use sennight_rules::destination::MAX_TIMEOUT_MS;
use sennight_wire::{DeliveryKey, DeliveryState, Moment};

use crate::admission::Admission;
use crate::attempt::SEND_BEFORE_LEASE_MS;
use crate::outcome_batcher::OutcomeBatcher;

pub struct Batch<'a> {
    pub services: &'a SendingServices,
    pub report: Report,
    pub reader: Reader<'a>,
    pub writer: Writer<'a>,
    pub outcomes: OutcomeBatcher,
    pub admission: Admission,
    pub queue: Queue,
    pub deadline: Moment,
    failing: Mutex<BTreeSet<LineId>>,
    dispatches: Coalescer<Vec<Stored<Row>>, ()>,
    returns: Coalescer<Ticket, Result<()>>,
    forwards: Coalescer<Message, Result<()>>,
}

impl<'a> Batch<'a> {
    pub fn new(services: &'a SendingServices, queue: Queue, deadline: Moment) -> Self {
        Self {
            services,
            report: services.report("worker"),
            reader: services.ledger.reader(),
            writer: services.ledger.writer(),
            outcomes: OutcomeBatcher::default(),
            admission: Admission::default(),
            queue,
            deadline,
            failing: Mutex::default(),
            dispatches: Coalescer::default(),
            returns: Coalescer::default(),
            forwards: Coalescer::default(),
        }
    }

    /// Whether an attempt that starts `at` can end before the invocation does.
    pub fn has_time_to_send(&self, at: Moment) -> bool {
        at + MAX_TIMEOUT_MS + SEND_BEFORE_LEASE_MS <= self.deadline
    }

    pub fn note(&self, metric: Metric, event: &'static str, key: DeliveryKey) {
        self.report.count(metric);
        self.report.trace(event, key);
    }

    pub fn note_outage(&self, id: LineId, error: Option<&str>) {
        self.report.count(Metric::OutageAttempts);
        if self.failing.lock().insert(id.clone()) {
            self.report.outage(&id, error);
        }
    }

    pub fn note_state(&self, key: DeliveryKey, state: DeliveryState) {
        match state {
            DeliveryState::Retrying => self.note(Metric::Retries, "retrying", key),
            DeliveryState::Dead => self.note(Metric::DeadLetters, "dead", key),
            DeliveryState::Skipped => self.report.trace("skipped", key),
            DeliveryState::Delivered => self.report.trace("delivered", key),
            DeliveryState::Scheduled | DeliveryState::Sending | DeliveryState::Cancelled => {}
        }
    }

    /// Sends the next ticket of each row that needs one. What cannot be sent is left to the promoter.
    pub async fn dispatch(&self, mut rows: Vec<Stored<Row>>) -> Result<()> {
        let now = self.services.clock.now();
        rows.retain(|row| row.delivery().needs_ticket(now));
        if rows.is_empty() {
            return Ok(());
        }
        let dispatch_all = |lists: Vec<Vec<_>>| async move {
            let answers = vec![(); lists.len()];
            dispatch(self.services, &self.report, lists.concat()).await;
            Ok(answers)
        };
        self.dispatches.ask(rows, dispatch_all).await
    }

    /// Puts a ticket back in the queue until its time.
    pub async fn send_back(&self, ticket: Ticket) -> Result<()> {
        let publish = |tickets: Vec<_>| async move { Ok(self.services.queues.publish(&tickets).await) };
        self.returns.ask(ticket, publish).await?
    }

    pub async fn forward_to_slow_queue(&self, ticket: &Ticket) -> Result<()> {
        let send = |messages| async move { Ok(self.services.queues.send(Queue::Slow, messages).await) };
        self.forwards.ask(Message::ticket(ticket), send).await?
    }

    /// One that cannot be sent is left to the promoter.
    pub async fn publish_line(&self, ticket: Option<LineTicket>) {
        if let Some(ticket) = ticket
            && let Err(error) = self.services.queues.publish_line(&ticket).await
        {
            self.report.fault("publishing a line's ticket", None, &error);
        }
    }
}

pub fn line_of(row: &Row) -> LineId {
    LineId { account: row.timer_id().account.clone(), destination: row.destination().clone() }
}
