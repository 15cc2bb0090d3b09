use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Rfc3339;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DestinationType {
    Webhook,
    Sqs,
    Email,
    Sms,
}

/// What to do when an email or SMS may or may not have been accepted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnUnknown {
    #[default]
    Dead,
    Retry,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HealthState {
    Ok,
    Slow,
    Failing,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = DestinationHealth)]
pub struct Health {
    pub state: HealthState,
    /// A failing destination can be slow too. Replies say that beside `health`.
    #[serde(skip)]
    pub is_slow: bool,
    pub failing_since: Option<Rfc3339>,
    /// Of the failures since the last success.
    pub last_error: Option<String>,
    /// Deliveries in its line.
    pub waiting: usize,
    /// Its dead letters.
    pub dead: usize,
    /// If false, there were too many to count, and there are at least this many.
    pub complete: bool,
}
