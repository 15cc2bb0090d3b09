//! A clock that can be moved. Moving it runs every timer on the way at its own instant.
//!
//! It knows that an instant's work is done when the runtime has nothing to poll, so it needs the single-threaded
//! runtime from [`MovableClock::runtime`]. Work that waits on the real world says so with [`MovableClock::busy`].

use std::collections::BTreeMap;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures::channel::oneshot;
use futures::future::{BoxFuture, Either, select};
use parking_lot::Mutex;
use sennight_aws::clock::{Clock, SystemClock};
use sennight_wire::Moment;
use sennight_wire::moment::SECOND_MS;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;

#[derive(Clone, Copy)]
enum Reading {
    Held(Moment),
    Running { ahead_ms: i64 },
}

struct State {
    reading: Reading,
    timers: BTreeMap<(Moment, u64), Waker>,
    timers_made: u64,
    busy: usize,
    awaiting_idle: Vec<oneshot::Sender<()>>,
    /// When a running clock will next look at its timers.
    next_look: Moment,
}

impl State {
    fn now(&self) -> Moment {
        match self.reading {
            Reading::Held(now) => now,
            Reading::Running { ahead_ms } => SystemClock.now() + ahead_ms,
        }
    }

    fn first_timer(&self) -> Option<Moment> {
        self.timers.first_key_value().map(|((at, _), _)| *at)
    }

    fn take_due(&mut self) -> Vec<Waker> {
        let later = self.timers.split_off(&(self.now() + 1, 0));
        std::mem::replace(&mut self.timers, later).into_values().collect()
    }
}

struct Shared {
    state: Mutex<State>,
    look_sooner: Notify,
    moving: tokio::sync::Mutex<()>,
    runs: bool,
}

#[derive(Clone)]
pub struct MovableClock(Arc<Shared>);

impl MovableClock {
    /// Stands still until it is moved.
    pub fn held_at(start: Moment) -> Self {
        Self::new(Reading::Held(start))
    }

    /// Keeps the real time, plus whatever it has been moved by.
    pub fn running() -> Self {
        Self::new(Reading::Running { ahead_ms: 0 })
    }

    fn new(reading: Reading) -> Self {
        let state = State {
            reading,
            timers: BTreeMap::new(),
            timers_made: 0,
            busy: 0,
            awaiting_idle: Vec::new(),
            next_look: Moment(0),
        };
        let runs = matches!(reading, Reading::Running { .. });
        Self(Arc::new(Shared {
            state: Mutex::new(state),
            look_sooner: Notify::new(),
            moving: tokio::sync::Mutex::new(()),
            runs,
        }))
    }

    pub fn runs(&self) -> bool {
        self.0.runs
    }

    /// Time is not passing by itself: the clock is held, or is being moved.
    pub(crate) fn is_held(&self) -> bool {
        matches!(self.0.state.lock().reading, Reading::Held(_))
    }

    pub fn runtime(&self) -> std::io::Result<Runtime> {
        let clock = self.clone();
        let on_idle = move || {
            let mut state = clock.0.state.lock();
            if state.busy == 0 {
                state.awaiting_idle.drain(..).for_each(|waiter| _ = waiter.send(()));
            }
        };
        let runtime = Builder::new_current_thread().enable_all().on_thread_park(on_idle).build()?;
        if self.runs() {
            runtime.spawn(self.clone().fire_timers_in_real_time());
        }
        Ok(runtime)
    }

    async fn fire_timers_in_real_time(self) {
        loop {
            let (due, real_next_look) = {
                let mut state = self.0.state.lock();
                let (due, now) = (state.take_due(), state.now());
                state.next_look = state.first_timer().unwrap_or(Moment(i64::MAX)).min(now + SECOND_MS);
                let ahead_ms = match state.reading {
                    Reading::Running { ahead_ms } => ahead_ms,
                    Reading::Held(now) => now - SystemClock.now(),
                };
                (due, state.next_look - ahead_ms)
            };
            due.into_iter().for_each(Waker::wake);
            select(pin!(sleep_exactly_until(real_next_look)), pin!(self.0.look_sooner.notified())).await;
        }
    }

    pub(crate) fn timer(&self, at: Moment) -> impl Future<Output = ()> + Send + Sync + 'static {
        Timer { clock: self.clone(), at, number: None }
    }

    /// The clock is not moved while this is held.
    pub fn busy(&self) -> Busy {
        self.0.state.lock().busy += 1;
        Busy(self.clone())
    }

    /// Waits until nothing more can happen at this instant.
    pub async fn settle(&self) {
        let (sender, receiver) = oneshot::channel();
        self.0.state.lock().awaiting_idle.push(sender);
        let _ = receiver.await;
    }

    /// Runs everything up to and including `ms` from now, and returns that moment.
    pub async fn advance(&self, ms: i64) -> Moment {
        let _alone = self.0.moving.lock().await;
        let mut now = self.now();
        let target = now + ms;
        self.0.state.lock().reading = Reading::Held(now);
        loop {
            self.settle().await;
            let mut state = self.0.state.lock();
            let next = state.first_timer().filter(|at| *at <= target);
            now = next.unwrap_or(target).max(now);
            state.reading = Reading::Held(now);
            if next.is_none() {
                if self.runs() {
                    state.reading = Reading::Running { ahead_ms: target - SystemClock.now() };
                    self.0.look_sooner.notify_one();
                }
                return target;
            }
            let due = state.take_due();
            drop(state);
            due.into_iter().for_each(Waker::wake);
        }
    }

    /// Moves a held clock as far as `work` needs it to go.
    pub async fn advance_through<T>(&self, work: impl Future<Output = T>) -> T {
        const LONGEST_MS: i64 = 400 * sennight_wire::moment::DAY_MS;
        match select(pin!(work), pin!(self.advance(LONGEST_MS))).await {
            Either::Left((result, _)) => result,
            Either::Right(_) => panic!("the work waits for something that time will not bring"),
        }
    }
}

/// The runtime's timers are up to 2 ms late, so a thread sleeps the last of the way.
async fn sleep_exactly_until(moment: Moment) {
    const LAST_STRETCH_MS: i64 = 3;
    SystemClock.sleep_until(moment - LAST_STRETCH_MS).await;
    let _ = tokio::task::spawn_blocking(move || SystemClock.time_until(moment).map(std::thread::sleep)).await;
}

impl Clock for MovableClock {
    fn now(&self) -> Moment {
        self.0.state.lock().now()
    }

    fn sleep_until(&self, at: Moment) -> BoxFuture<'static, ()> {
        Box::pin(self.timer(at))
    }
}

pub struct Busy(MovableClock);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.0.state.lock().busy -= 1;
    }
}

struct Timer {
    clock: MovableClock,
    at: Moment,
    number: Option<u64>,
}

impl Future for Timer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        let Self { clock, at, number } = self.get_mut();
        let mut state = clock.0.state.lock();
        if state.now() >= *at {
            return Poll::Ready(());
        }
        state.timers_made += 1;
        let number = *number.get_or_insert(state.timers_made);
        state.timers.insert((*at, number), context.waker().clone());
        if *at < state.next_look {
            state.next_look = *at;
            clock.0.look_sooner.notify_one();
        }
        Poll::Pending
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let waker = self.number.and_then(|number| self.clock.0.state.lock().timers.remove(&(self.at, number)));
        drop(waker);
    }
}

/// Another clock, put forward or back.
pub struct Skewed<C> {
    pub clock: C,
    pub ahead_ms: i64,
}

impl<C: Clock> Clock for Skewed<C> {
    fn now(&self) -> Moment {
        self.clock.now() + self.ahead_ms
    }

    fn sleep_until(&self, moment: Moment) -> BoxFuture<'static, ()> {
        self.clock.sleep_until(moment - self.ahead_ms)
    }
}
