//! The only place that reads the time.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures::future::BoxFuture;
use sennight_wire::Moment;

pub trait Clock: Send + Sync + 'static {
    fn now(&self) -> Moment;

    /// Resolves once `now()` has reached `moment`, and never before.
    fn sleep_until(&self, moment: Moment) -> BoxFuture<'static, ()>;

    fn sleep(&self, ms: i64) -> BoxFuture<'static, ()> {
        self.sleep_until(self.now() + ms)
    }
}

#[derive(Debug)]
pub struct SystemClock;

#[expect(clippy::disallowed_methods)]
fn since_epoch() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

impl SystemClock {
    /// To the nanosecond. `None` once it has come.
    pub fn time_until(&self, moment: Moment) -> Option<Duration> {
        Duration::from_millis(moment.0.max(0) as u64).checked_sub(since_epoch()).filter(|left| !left.is_zero())
    }
}

impl Clock for SystemClock {
    fn now(&self) -> Moment {
        Moment(since_epoch().as_millis() as i64)
    }

    fn sleep_until(&self, moment: Moment) -> BoxFuture<'static, ()> {
        // Timers run on the monotonic clock, which stops while a laptop sleeps and ignores corrections.
        const RECHECK: Duration = Duration::from_secs(1);
        Box::pin(async move {
            while let Some(left) = Self.time_until(moment) {
                tokio::time::sleep(left.min(RECHECK)).await;
            }
        })
    }
}
