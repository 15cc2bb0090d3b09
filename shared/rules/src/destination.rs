//! Where notifications go, and what an account may use.

use std::collections::{BTreeMap, BTreeSet};

use sennight_wire::moment::{DAY_MS, SECOND_MS};
use sennight_wire::{Duration, Moment, OnUnknown, Payload, Profile, Refusal};

use crate::idempotency::RequestDigest;

pub const DEFAULT_MAX_ATTEMPTS: u32 = 12;
pub const DEFAULT_TIMEOUT_S: i64 = 10;
pub const MAX_TIMEOUT_MS: i64 = 20 * SECOND_MS;
pub const SECRET_OVERLAP_MS: i64 = DAY_MS;

/// An attempt that takes this long marks its destination slow, which moves its work to the slow queue's own workers.
const SLOW_ATTEMPT_MS: i64 = 2 * SECOND_MS;
/// The mark stays this long at least, so that a receiver with mixed speeds does not cost a write per delivery.
const SLOW_MARK_MS: i64 = 30 * SECOND_MS;

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Webhook {
        url: String,
        headers: BTreeMap<String, String>,
    },
    /// Without a URL, the stack's outbox.
    Sqs {
        queue_url: Option<String>,
    },
    Email {
        from: String,
    },
    Sms,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    /// Counts the owner's changes, and not what the worker learns.
    pub version: u32,
    pub target: Target,
    pub rate_per_second: Option<f64>,
    pub max_attempts: u32,
    pub timeout: Duration,
    pub on_unknown: OnUnknown,
    pub paused: bool,
    pub secret: String,
    /// The secret before the last rotation, and when it stops signing.
    pub old_secret: Option<(String, Moment)>,
    /// The `Idempotency-Key` of the last rotation. Repeating one would retire the secret that receivers still use.
    pub last_rotation: Option<RequestDigest>,
    pub slow_since: Option<Moment>,
    /// Set by a 429: other deliveries keep away until then.
    pub throttled_until: Option<Moment>,
}

impl Destination {
    pub fn new(target: Target, secret: String) -> Self {
        Self {
            version: 1,
            target,
            rate_per_second: None,
            max_attempts: DEFAULT_MAX_ATTEMPTS,
            timeout: Duration::seconds(DEFAULT_TIMEOUT_S),
            on_unknown: OnUnknown::default(),
            paused: false,
            secret,
            old_secret: None,
            last_rotation: None,
            slow_since: None,
            throttled_until: None,
        }
    }

    /// The gap between two sends at the configured rate.
    pub fn interval_us(&self) -> Option<i64> {
        self.rate_per_second.map(|rate| (1e6 / rate).ceil() as i64)
    }

    /// Email and SMS have no idempotency key, so a repeat would reach a person.
    pub fn repeats_are_unsafe(&self) -> bool {
        self.target.needs_profile() && self.on_unknown == OnUnknown::Dead
    }

    pub fn signing_secrets(&self, now: Moment) -> impl Iterator<Item = &str> {
        let old = self.old_secret.iter().filter(move |(_, until)| now < *until).map(|(secret, _)| secret.as_str());
        std::iter::once(self.secret.as_str()).chain(old)
    }

    /// When the secret before the last rotation stops signing, if it still signs.
    pub fn old_secret_until(&self, now: Moment) -> Option<Moment> {
        self.old_secret.as_ref().map(|(_, until)| *until).filter(|until| now < *until)
    }

    /// Remembers what an attempt showed about the receiver as a whole.
    pub fn learn(&mut self, took_ms: i64, throttled_until: Option<Moment>, now: Moment) {
        if took_ms >= SLOW_ATTEMPT_MS {
            self.slow_since.get_or_insert(now);
        } else if self.slow_since.is_some_and(|since| now - since >= SLOW_MARK_MS) {
            self.slow_since = None;
        }
        // Whole seconds, so that a batch of 429s comes to one write.
        self.throttled_until =
            self.throttled_until.max(throttled_until.map(|until| (until - 1).next_multiple_of(SECOND_MS)));
    }
}

impl Target {
    pub fn needs_profile(&self) -> bool {
        matches!(self, Self::Email { .. } | Self::Sms)
    }

    pub fn needs_grant(&self) -> bool {
        !matches!(self, Self::Webhook { .. })
    }

    /// Refuses a notification that this target could not send for want of an address or text.
    pub fn check_content(&self, payload: Option<&Payload>, profile: Option<&Profile>) -> Result<(), Refusal> {
        let has = |member| payload.and_then(|payload| payload.text_member(member)).is_some();
        let (field, fix) = match self {
            Self::Email { .. } if profile.is_none_or(|profile| profile.email.is_none()) => {
                ("email", "the user's profile has no email; set it with PUT /v1/users/{user}")
            }
            Self::Email { .. } if !has("subject") => ("payload.subject", "an email needs a subject"),
            Self::Email { .. } if !has("text") && !has("html") => ("payload.text", "an email needs text or html"),
            Self::Sms if profile.is_none_or(|profile| profile.phone.is_none()) => {
                ("phone", "the user's profile has no phone; set it with PUT /v1/users/{user}")
            }
            Self::Sms if !has("text") => ("payload.text", "an SMS needs text"),
            _ => return Ok(()),
        };
        Err(Refusal::invalid(field, fix))
    }
}

/// What the operator lets one account use. Webhooks need no grant.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grants {
    /// Every queue, sender and SMS. Only dev mode sets it.
    pub everything: bool,
    pub queues: BTreeSet<String>,
    /// Addresses, or whole domains, in lower case.
    pub senders: BTreeSet<String>,
    pub sms: bool,
    /// Read from the stack's single record of who owns the outbox.
    pub outbox: bool,
}

impl Grants {
    pub fn check(&self, target: &Target) -> Result<(), Refusal> {
        let (granted, field, flag) = match target {
            Target::Webhook { .. } => return Ok(()),
            Target::Sqs { queue_url: None } => (self.outbox, "type", "--outbox"),
            Target::Sqs { queue_url: Some(url) } => {
                (self.everything || self.queues.contains(url), "queue_url", "--queue URL")
            }
            Target::Email { from } => (self.everything || self.covers_sender(from), "from", "--sender ADDRESS"),
            Target::Sms => (self.everything || self.sms, "type", "--sms"),
        };
        let detail =
            || format!("{field}: this account has not been granted it; the operator runs `sennight grant {flag}`");
        granted.then_some(()).ok_or_else(|| Refusal::NotGranted(detail()))
    }

    fn covers_sender(&self, from: &str) -> bool {
        let address = sender_address(from).to_ascii_lowercase();
        self.senders.contains(&address)
            || address.split_once('@').is_some_and(|(_, domain)| self.senders.contains(domain))
    }
}

/// The address in `Name <address>`, or the whole of `from` if it is not of that form.
pub fn sender_address(from: &str) -> &str {
    let plain_name =
        |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" !#$%&'*+-/=?^_~".contains(&byte));
    let named = from.strip_suffix('>').and_then(|rest| rest.split_once('<')).filter(|(name, _)| plain_name(name));
    named.map_or(from, |(_, address)| address)
}
