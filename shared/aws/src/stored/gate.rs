//! A destination's gate. These give the stored layout of the rules' own types.

use sennight_rules::gate::{Draw, Failures, GateData, Health, Line, OutageClock};
use sennight_wire::Moment;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct StoredGate(#[serde(with = "Fields")] pub GateData);

#[derive(Serialize, Deserialize)]
#[serde(remote = "GateData")]
struct Fields {
    receiver: u64,
    #[serde(with = "StoredHealth")]
    health: Health,
    #[serde(with = "StoredLine")]
    line: Line,
    #[serde(with = "StoredClock")]
    outage_clock: OutageClock,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Health")]
struct StoredHealth {
    slow_since: Option<Moment>,
    throttled_until: Option<Moment>,
    #[serde(with = "StoredFailures")]
    failures: Failures,
    ramp: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Failures", rename_all = "snake_case")]
enum StoredFailures {
    None { last_success: Moment },
    Some { since: Moment, first_attempts: u32, is_reported: bool, error: String },
    Outage { since: Moment, error: String, probe_at: Moment },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Line")]
struct StoredLine {
    empty_since: Option<Moment>,
    #[serde(with = "StoredDraw")]
    draw: Draw,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Draw", rename_all = "snake_case")]
enum StoredDraw {
    Retired,
    At { at: Moment, wake: Moment },
    Leased { until: Moment, wake: Moment, called: bool },
    Asleep,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "OutageClock")]
struct StoredClock {
    total_ms: i64,
    running_since: Option<Moment>,
}
