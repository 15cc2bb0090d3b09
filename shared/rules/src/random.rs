//! The only source of randomness, so that a simulation replays from its seed.

use std::sync::Arc;

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{Rng, RngExt, SeedableRng};
use sennight_wire::DeliveryKey;

/// A cryptographically strong generator. Clones share one stream.
#[derive(Clone)]
pub struct Random(Arc<Mutex<StdRng>>);

impl Random {
    pub fn from_os() -> Self {
        Self(Arc::new(Mutex::new(rand::make_rng())))
    }

    pub fn seeded(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(StdRng::seed_from_u64(seed))))
    }

    pub fn bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.0.lock().fill_bytes(&mut bytes);
        bytes
    }

    /// From 0 to `most`, both included.
    pub fn up_to(&self, most: i64) -> i64 {
        self.0.lock().random_range(0..=most.max(0))
    }

    pub fn delivery_key(&self, number: u32) -> DeliveryKey {
        DeliveryKey { arming: self.bytes(), number }
    }

    pub fn uuid(&self) -> uuid::Uuid {
        uuid::Builder::from_random_bytes(self.bytes()).into_uuid()
    }
}
