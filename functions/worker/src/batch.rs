//! What the deliveries of one invocation share. Calls that they make at the same moment go out as one.

use std::collections::BTreeMap;

use sennight_aws::Result;
use sennight_aws::coalesce::Coalescer;
use sennight_aws::dispatch::dispatch;
use sennight_aws::ledger::{Reader, Stored, Writer};
use sennight_aws::queues::{Message, Queue, Ticket};
use sennight_aws::report::{Metric, Report};
use sennight_channels::SendingServices;
use sennight_rules::Row;
use sennight_wire::{DeliveryKey, DeliveryState, Moment, Name};

use crate::outcome_batcher::OutcomeBatcher;

/// An account, its destination, and that destination's interval in microseconds.
type RateLimit = (Name, Name, i64);

pub struct Batch<'a> {
    pub services: &'a SendingServices,
    pub report: Report,
    pub reader: Reader<'a>,
    pub writer: Writer<'a>,
    pub outcomes: OutcomeBatcher,
    pub queue: Queue,
    pub deadline: Moment,
    dispatches: Coalescer<Vec<Stored<Row>>, ()>,
    returns: Coalescer<Ticket, Result<()>>,
    forwards: Coalescer<Message, Result<()>>,
    reservations: Coalescer<RateLimit, Moment>,
}

impl<'a> Batch<'a> {
    pub fn new(services: &'a SendingServices, queue: Queue, deadline: Moment) -> Self {
        Self {
            services,
            report: services.report("worker"),
            reader: services.ledger.reader(),
            writer: services.ledger.writer(),
            outcomes: OutcomeBatcher::default(),
            queue,
            deadline,
            dispatches: Coalescer::default(),
            returns: Coalescer::default(),
            forwards: Coalescer::default(),
            reservations: Coalescer::default(),
        }
    }

    pub fn note(&self, metric: Metric, event: &'static str, key: DeliveryKey) {
        self.report.count(metric);
        self.report.trace(event, key);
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

    pub async fn reserve_slot(&self, row: &Row, interval_us: i64) -> Result<Moment> {
        let limit = (row.timer_id().account.clone(), row.destination().clone(), interval_us);
        self.reservations.ask(limit, |limits| self.reserve_all(limits)).await
    }

    async fn reserve_all(&self, limits: Vec<RateLimit>) -> Result<Vec<Moment>> {
        let mut askers: BTreeMap<&RateLimit, Vec<usize>> = BTreeMap::new();
        for (index, limit) in limits.iter().enumerate() {
            askers.entry(limit).or_default().push(index);
        }
        let mut slots = vec![Moment::default(); limits.len()];
        for ((account, destination, interval_us), indexes) in askers {
            let reserved =
                self.services.ledger.reserve_slots(account, destination, *interval_us, indexes.len()).await?;
            for (index, slot) in indexes.into_iter().zip(reserved) {
                slots[index] = slot;
            }
        }
        Ok(slots)
    }
}
