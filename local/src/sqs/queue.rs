//! One queue: delays, visibility, retention, receive counts and fairness between groups.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use sennight_aws::queues::Depth;
use sennight_wire::Moment;
use sennight_wire::moment::{HOUR_MS, SECOND_MS};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

pub const MAX_VISIBILITY_MS: i64 = 12 * HOUR_MS;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub visibility_s: i64,
    pub retention_s: i64,
    /// The dead-letter queue's name, and `maxReceiveCount`.
    pub redrive: Option<(String, u32)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { visibility_s: 30, retention_s: 4 * 86_400, redrive: None }
    }
}

#[derive(Clone, Debug)]
pub struct Message {
    pub number: u64,
    pub body: Arc<str>,
    pub group: Option<String>,
    /// It keeps this when it moves to a DLQ, and retention counts from it.
    pub sent: Moment,
    pub visible: Moment,
    pub receives: u32,
    pub last_received: Option<Moment>,
    /// The queue whose redrive policy moved it here.
    pub source: Option<String>,
}

impl Message {
    pub(super) fn new(body: &str, group: Option<String>, sent: Moment, visible: Moment) -> Self {
        Self { number: 0, body: body.into(), group, sent, visible, receives: 0, last_received: None, source: None }
    }

    pub fn id(&self) -> String {
        format!("00000000-0000-4000-8000-{:012x}", self.number)
    }

    fn receipt(&self) -> String {
        format!("{}-{}", self.number, self.receives)
    }
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub message: Message,
    pub receipt: String,
}

pub struct Model {
    pub settings: Settings,
    pub changed: Arc<Notify>,
    messages: BTreeMap<u64, Message>,
    by_age: BTreeSet<(Moment, u64)>,
    hidden: BTreeSet<(Moment, u64)>,
    ready: BTreeSet<(Option<String>, Moment, u64)>,
    /// Groups take turns. SQS is looser: it favours quiet groups only once it has noticed a noisy one.
    last_served: Option<String>,
}

impl Model {
    pub fn new(settings: Settings) -> Self {
        let (by_age, hidden, ready) = Default::default();
        Self { settings, changed: Arc::default(), messages: BTreeMap::new(), by_age, hidden, ready, last_served: None }
    }

    pub fn messages(&self) -> impl ExactSizeIterator<Item = &Message> {
        self.messages.values()
    }

    pub fn add(&mut self, message: Message) {
        if self.next_visible().is_none_or(|next| message.visible < next) {
            self.changed.notify_waiters();
        }
        self.by_age.insert((message.sent, message.number));
        self.hidden.insert((message.visible, message.number));
        self.messages.insert(message.number, message);
    }

    fn remove(&mut self, number: u64) -> Option<Message> {
        let message = self.messages.remove(&number)?;
        self.by_age.remove(&(message.sent, number));
        if !self.hidden.remove(&(message.visible, number)) {
            self.ready.remove(&(message.group.clone(), message.visible, number));
        }
        Some(message)
    }

    pub fn next_visible(&self) -> Option<Moment> {
        self.ready.first().map(|(_, visible, _)| *visible).or(self.hidden.first().map(|(visible, _)| *visible))
    }

    fn reveal(&mut self, now: Moment) {
        while let Some(&(visible, number)) = self.hidden.first().filter(|(visible, _)| *visible <= now) {
            self.hidden.pop_first();
            self.ready.insert((self.messages[&number].group.clone(), visible, number));
        }
    }

    /// Drops what has outlived the retention period, and returns its numbers.
    pub fn expire(&mut self, now: Moment) -> Vec<u64> {
        let oldest_kept = (now - self.settings.retention_s * SECOND_MS, 0);
        let numbers: Vec<_> = self.by_age.range(..oldest_kept).map(|(_, number)| *number).collect();
        numbers.iter().for_each(|number| drop(self.remove(*number)));
        numbers
    }

    /// Returns the deliveries, and the messages that leave for the DLQ instead.
    pub fn receive(&mut self, now: Moment, most: usize, visibility_s: Option<i64>) -> (Vec<Delivery>, Vec<Message>) {
        self.reveal(now);
        let (mut deliveries, mut exhausted) = (Vec::new(), Vec::new());
        while deliveries.len() < most {
            let after_last_group = Bound::Excluded((self.last_served.clone(), Moment(i64::MAX), u64::MAX));
            let next = self.ready.range((after_last_group, Bound::Unbounded)).next().or(self.ready.first());
            let Some(mut message) = next.map(|(.., number)| *number).and_then(|number| self.remove(number)) else {
                break;
            };
            self.last_served.clone_from(&message.group);
            if self.settings.redrive.as_ref().is_some_and(|(_, most_receives)| message.receives >= *most_receives) {
                exhausted.push(message);
                continue;
            }
            (message.receives, message.last_received) = (message.receives + 1, Some(now));
            message.visible = now + visibility_s.unwrap_or(self.settings.visibility_s) * SECOND_MS;
            deliveries.push(Delivery { receipt: message.receipt(), message: message.clone() });
            self.add(message);
        }
        (deliveries, exhausted)
    }

    /// The message whose latest receipt this is.
    fn held_by(&self, receipt: &str) -> Option<&Message> {
        self.messages.get(&receipt.split_once('-')?.0.parse().ok()?).filter(|message| message.receipt() == receipt)
    }

    pub fn delete(&mut self, receipt: &str) -> Option<Message> {
        self.remove(self.held_by(receipt)?.number)
    }

    pub fn change_visibility(&mut self, receipt: &str, now: Moment, after_s: i64) -> Result<(), &'static str> {
        let message = self.held_by(receipt).ok_or("ReceiptHandleIsInvalid")?;
        let visible = now + after_s.saturating_mul(SECOND_MS);
        if message.visible <= now {
            return Err("MessageNotInflight");
        }
        if after_s < 0 || visible - message.last_received.unwrap_or(now) > MAX_VISIBILITY_MS {
            return Err("InvalidParameterValue");
        }
        if let Some(message) = self.remove(message.number) {
            self.add(Message { visible, ..message });
        }
        Ok(())
    }

    pub fn take_visible(&mut self, now: Moment, wanted: impl Fn(&Message) -> bool) -> Vec<Message> {
        let taken = self.messages().filter(|message| message.visible <= now && wanted(message));
        let numbers: Vec<_> = taken.map(|message| message.number).collect();
        numbers.into_iter().filter_map(|number| self.remove(number)).collect()
    }

    pub fn clear(&mut self) -> Vec<u64> {
        self.take_visible(Moment(i64::MAX), |_| true).iter().map(|message| message.number).collect()
    }

    pub fn depth(&mut self, now: Moment) -> Depth {
        self.reveal(now);
        let in_flight =
            self.hidden.iter().filter(|(_, number)| self.messages[number].last_received.is_some()).count() as u64;
        Depth { visible: self.ready.len() as u64, delayed: self.hidden.len() as u64 - in_flight, in_flight }
    }
}
