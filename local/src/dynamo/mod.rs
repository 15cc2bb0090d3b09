//! Embedded DynamoDB: dynoxide, with metering and with TTL on the movable clock.

mod definition;
mod direct;
mod engine;
mod floors;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::{Arc, mpsc};

use dynoxide::{AttributeValue, Item};
use futures::channel::oneshot;
use parking_lot::Mutex;
use sennight_shared::Moment;
use sennight_shared::ledger::attribute;
use tokio::sync::Notify;

pub use self::definition::table_definition;
use self::engine::Engine;
use self::floors::Floors;
use crate::bill::Meter;
use crate::clock::MovableClock;
use crate::exchange::{Request, Response};

type Job = Box<dyn FnOnce() + Send>;

pub struct Dynamo {
    engine: Arc<Mutex<Engine>>,
    floors: Arc<Floors>,
    thread: Option<mpsc::Sender<Job>>,
    clock: MovableClock,
}

impl Dynamo {
    pub(crate) fn open(
        file: Option<&Path>,
        clock: &MovableClock,
        meter: &Arc<Meter>,
        own_thread: bool,
    ) -> anyhow::Result<Self> {
        let floors = Arc::new(Floors::unknown());
        let engine = Arc::new(Mutex::new(Engine::open(file, meter, &floors)?));
        let thread = own_thread.then(|| {
            let (sender, jobs) = mpsc::channel::<Job>();
            std::thread::spawn(move || jobs.into_iter().for_each(|job| job()));
            sender
        });
        Ok(Self { engine, floors, thread, clock: clock.clone() })
    }

    async fn with_engine<T: Send + 'static>(&self, job: impl FnOnce(&mut Engine) -> T + Send + 'static) -> T {
        let Some(thread) = &self.thread else { return job(&mut self.engine.lock()) };
        let (_busy, engine, (sender, result)) = (self.clock.busy(), self.engine.clone(), oneshot::channel());
        let _ = thread.send(Box::new(move || {
            let done = job(&mut engine.lock());
            let _ = sender.send(done);
        }));
        result.await.expect("the database thread has stopped")
    }

    pub async fn call(&self, Request { operation, body, .. }: Request) -> Response {
        // One item takes less time than waking the database's thread and being woken by it.
        if matches!(operation.as_str(), "GetItem" | "PutItem")
            && let Some(mut engine) = self.engine.try_lock()
        {
            return engine.respond(&operation, &body);
        }
        self.with_engine(move |engine| engine.respond(&operation, &body)).await
    }

    /// No sweep would find anything before this.
    pub(crate) async fn next_wake(&self, now: Moment) -> Moment {
        if self.floors.next_wake() <= now {
            self.with_engine(move |engine| engine.raise_wake_floors(now)).await;
        }
        self.floors.next_wake()
    }

    pub(crate) fn wake_lowered(&self) -> &Notify {
        &self.floors.wake_lowered
    }

    /// The rows in these lanes of the index, counting `limit` at most in each, and whether that was all. It is not billed.
    pub(crate) async fn count_rows(&self, lanes: Vec<String>, limit: usize) -> (usize, bool) {
        let is_row = |item: &&Item| matches!(item.get(attribute::PARTITION), Some(AttributeValue::S(key)) if key.starts_with("u#"));
        self.with_engine(move |engine| {
            let pages: Vec<_> = lanes.iter().flat_map(|lane| engine.first_in_lane(lane, limit)).collect();
            (pages.iter().flatten().filter(is_row).count(), pages.iter().all(|page| page.len() < limit))
        })
        .await
    }

    /// Deletes the items whose TTL has passed, a page at a time so that deliveries go on meanwhile.
    pub(crate) async fn expire(&self, now: Moment) {
        {
            let mut floor_s = self.floors.expiry_s.lock();
            if *floor_s > now.epoch_s() {
                return;
            }
            *floor_s = i64::MAX;
        }
        let mut after = None;
        loop {
            match self.with_engine(move |engine| engine.expire_page(now, after)).await {
                Ok(None) => return,
                Ok(next) => after = next,
                Err(_) => return *self.floors.expiry_s.lock() = 0,
            }
        }
    }
}
