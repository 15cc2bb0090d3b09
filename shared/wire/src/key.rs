use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Names one occurrence of a reminder or hold, in every attempt to deliver it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct DeliveryKey {
    /// Random for each arming: a key made from the id and a time or version would repeat after an erasure.
    pub arming: [u8; 12],
    /// Counts the id's occurrences from 1, across armings, which orders its history.
    pub number: u32,
}

crate::schema::text_schema!(
    DeliveryKey,
    "Names one occurrence, in every attempt to deliver it.",
    "dk_5f0c1a9e7b3d42c8a16e90f4_1"
);

#[derive(Debug, thiserror::Error)]
#[error("expected a delivery key such as \"dk_5f0c1a9e7b3d42c8a16e90f4_1\"")]
pub struct BadDeliveryKey;

impl DeliveryKey {
    pub fn next_occurrence(self) -> Self {
        Self { number: self.number + 1, ..self }
    }

    /// An evenly spread number below `buckets`, the same for the whole arming.
    pub fn bucket(self, buckets: u32) -> u32 {
        let [a, b, c, d, ..] = self.arming;
        u32::from_be_bytes([a, b, c, d]) % buckets
    }
}

impl FromStr for DeliveryKey {
    type Err = BadDeliveryKey;
    fn from_str(text: &str) -> Result<Self, BadDeliveryKey> {
        let (digits, number) = text.strip_prefix("dk_").and_then(|rest| rest.split_once('_')).ok_or(BadDeliveryKey)?;
        let arming = hex::FromHex::from_hex(digits).map_err(|_| BadDeliveryKey)?;
        Ok(Self { arming, number: number.parse().map_err(|_| BadDeliveryKey)? })
    }
}

impl TryFrom<String> for DeliveryKey {
    type Error = BadDeliveryKey;
    fn try_from(text: String) -> Result<Self, BadDeliveryKey> {
        text.parse()
    }
}

impl From<DeliveryKey> for String {
    fn from(key: DeliveryKey) -> Self {
        key.to_string()
    }
}

impl fmt::Display for DeliveryKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "dk_{}_{}", hex::encode(self.arming), self.number)
    }
}

impl fmt::Debug for DeliveryKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
