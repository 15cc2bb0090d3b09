//! The parts of a row that both formats lay out the same way.

use sennight_rules::delivery::{Attempt, Outcome};
use sennight_rules::{Content, Spec, Status, Timing};
use sennight_wire::{CronRule, Duration, Every, Moment, Name, Payload, Repeat, Time, Verdict, When, Zone};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::is_default;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredStatus {
    #[default]
    Active,
    Cancelled,
    Held,
    Confirmed,
    Released,
    Expired,
}

impl StoredStatus {
    /// With a hold's `placed_for_ms`.
    pub fn of(status: Status) -> (Self, Option<i64>) {
        match status {
            Status::Active => (Self::Active, None),
            Status::Cancelled => (Self::Cancelled, None),
            Status::Held { placed_for_ms } => (Self::Held, placed_for_ms),
            Status::Confirmed => (Self::Confirmed, None),
            Status::Released => (Self::Released, None),
            Status::Expired => (Self::Expired, None),
        }
    }

    pub fn into_status(self, placed_for_ms: Option<i64>) -> Status {
        match self {
            Self::Active => Status::Active,
            Self::Cancelled => Status::Cancelled,
            Self::Held => Status::Held { placed_for_ms },
            Self::Confirmed => Status::Confirmed,
            Self::Released => Status::Released,
            Self::Expired => Status::Expired,
        }
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum StoredDuration {
    WithLength(Value, i64),
    /// As format 1 has it.
    Spelling(Value),
}

impl StoredDuration {
    fn of(duration: &Duration) -> Self {
        Self::WithLength(duration.spelling().clone(), duration.ms())
    }

    fn into_duration(self) -> Option<Duration> {
        match self {
            Self::WithLength(spelling, ms) => Some(Duration::unchecked(spelling, ms)),
            Self::Spelling(spelling) => Duration::from_stored_spelling(spelling),
        }
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredWhen {
    At(String),
    In(StoredDuration),
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct StoredRepeat {
    #[serde(skip_serializing_if = "is_default")]
    every: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    cron: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    count: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    until: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    from: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredSpec {
    #[serde(skip_serializing_if = "is_default")]
    when: Option<StoredWhen>,
    #[serde(skip_serializing_if = "is_default")]
    zone: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    repeat: Option<StoredRepeat>,
    destination: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<Payload>,
    #[serde(skip_serializing_if = "is_default")]
    tags: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    drop_after: Option<StoredDuration>,
    #[serde(skip_serializing_if = "is_default")]
    ignore_quiet_hours: bool,
}

impl StoredSpec {
    pub fn of(timing: &Timing, content: &Content) -> Self {
        let spelling = |time: &Time| time.spelling().to_owned();
        let when = timing.when.as_ref().map(|when| match when {
            When::At(time) => StoredWhen::At(spelling(time)),
            When::In(delay) => StoredWhen::In(StoredDuration::of(delay)),
        });
        let repeat = timing.repeat.as_ref().map(|repeat| StoredRepeat {
            every: repeat.every.as_ref().map(|every| every.spelling().to_owned()),
            cron: repeat.cron.as_ref().map(|cron| cron.spelling().to_owned()),
            count: repeat.count,
            until: repeat.until.as_ref().map(spelling),
            from: repeat.from.as_ref().map(spelling),
        });
        Self {
            when,
            zone: timing.zone.clone().map(String::from),
            repeat,
            destination: content.destination.to_string(),
            payload: content.payload.clone(),
            tags: content.tags.iter().map(Name::to_string).collect(),
            drop_after: content.drop_after.as_ref().map(StoredDuration::of),
            ignore_quiet_hours: content.ignore_quiet_hours,
        }
    }

    /// An `in` that cannot be read was only there to be shown, and such a `drop_after` drops nothing.
    pub fn into_spec(self) -> Spec {
        let when = self.when.and_then(|when| match when {
            StoredWhen::At(time) => Some(When::At(Time::unchecked(&time))),
            StoredWhen::In(delay) => delay.into_duration().map(When::In),
        });
        let repeat = self.repeat.map(|repeat| Repeat {
            every: repeat.every.as_deref().map(Every::unchecked),
            cron: repeat.cron.as_deref().map(CronRule::unchecked),
            count: repeat.count,
            until: repeat.until.as_deref().map(Time::unchecked),
            from: repeat.from.as_deref().map(Time::unchecked),
        });
        let content = Content {
            destination: Name::unchecked(&self.destination),
            payload: self.payload,
            tags: self.tags.iter().map(|tag| Name::unchecked(tag)).collect(),
            drop_after: self.drop_after.and_then(StoredDuration::into_duration),
            ignore_quiet_hours: self.ignore_quiet_hours,
        };
        let zone = self.zone.as_deref().map(Zone::unchecked);
        Spec { timing: Timing { when, zone, repeat: repeat.map(Box::new) }, content }
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct StoredAttempt {
    number: u32,
    at: Moment,
    lease: Moment,
    #[serde(default, skip_serializing_if = "is_default")]
    unrepeatable: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    outcome: Option<StoredOutcome>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct StoredOutcome {
    at: Moment,
    verdict: Verdict,
    #[serde(default, skip_serializing_if = "is_default")]
    status: Option<u16>,
    #[serde(default, skip_serializing_if = "is_default")]
    error: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    reply: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    retry_after: Option<Moment>,
}

impl From<Attempt> for StoredAttempt {
    fn from(Attempt { number, at, lease_end, unrepeatable, outcome }: Attempt) -> Self {
        let outcome = outcome.map(|Outcome { at, verdict, status, error, reply, retry_after }| StoredOutcome {
            at,
            verdict,
            status,
            error,
            reply,
            retry_after,
        });
        Self { number, at, lease: lease_end, unrepeatable, outcome }
    }
}

impl From<StoredAttempt> for Attempt {
    fn from(StoredAttempt { number, at, lease, unrepeatable, outcome }: StoredAttempt) -> Self {
        let outcome = outcome.map(|StoredOutcome { at, verdict, status, error, reply, retry_after }| Outcome {
            at,
            verdict,
            status,
            error,
            reply,
            retry_after,
        });
        Self { number, at, lease_end: lease, unrepeatable, outcome }
    }
}
