//! What the built-in destination, email and SMS have received. It is kept in memory only.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use sennight_wire::Moment;
use serde_json::value::RawValue;

/// Past this the oldest items go.
const MAX_BYTES: usize = 128 * 1024 * 1024;

pub type OnArrival = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
struct Kept {
    items: VecDeque<Arc<RawValue>>,
    bytes: usize,
    received: usize,
}

pub struct Inbox {
    kept: Mutex<Kept>,
    on_arrival: Option<OnArrival>,
}

impl Inbox {
    pub(crate) fn new(on_arrival: Option<OnArrival>) -> Self {
        Self { kept: Mutex::default(), on_arrival }
    }

    /// `object` is a JSON object, whose text is kept as it is. Returns the item's number.
    pub(crate) fn receive(&self, channel: &str, object: &str, now: Moment) -> usize {
        let mut kept = self.kept.lock();
        kept.received += 1;
        let members = object.strip_prefix('{').unwrap_or(object);
        let item = format!(r#"{{"number":{},"received_at":"{now}","channel":"{channel}",{members}"#, kept.received);
        self.on_arrival.iter().for_each(|tell| tell(&item));
        kept.bytes += item.len();
        kept.items.push_back(RawValue::from_string(item).unwrap_or_default().into());
        while kept.bytes > MAX_BYTES {
            kept.bytes -= kept.items.pop_front().map_or(MAX_BYTES, |oldest| oldest.get().len());
        }
        kept.received
    }

    pub fn received(&self) -> usize {
        self.kept.lock().received
    }

    /// Up to `limit` items after number `after`, oldest first, and the last one's number if there are more.
    pub fn page(&self, after: usize, limit: usize) -> (Vec<Arc<RawValue>>, Option<usize>) {
        let kept = self.kept.lock();
        let dropped = kept.received - kept.items.len();
        let after = after.clamp(dropped, kept.received);
        let items: Vec<_> = kept.items.range(after - dropped..).take(limit).cloned().collect();
        let last = after + items.len();
        (items, (last < kept.received).then_some(last))
    }
}
