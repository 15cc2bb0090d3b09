//! The `wake` index: lists of items, each in the order in which they must next be looked at.

use sennight_rules::Row;
use sennight_rules::delivery::{Phase, TicketState};
use sennight_wire::{DeliveryKey, Moment, Name};

use super::{Position, Range};

pub const WAKE_INDEX: &str = "wake";
/// An index key whose sort key only grows takes 1,000 writes a second, and each shard costs every sweep a query.
pub const SEND_SHARDS: u32 = 4;
pub const RESCUE_SHARDS: u32 = 8;
/// A dead letter's sort key ends in this much of its delivery key, so the keys-only index can find it by key.
const DEAD_FINGERPRINTS: u32 = 100_000;

/// A partition of the index.
#[derive(Clone, Copy, Debug)]
pub enum WakeList<'a> {
    /// Rows that have no ticket out, and chores.
    Send(u32),
    /// Rows whose ticket may be lost. They are apart so that rescue can yield without reading them.
    Rescue(u32),
    Paused {
        account: &'a Name,
        destination: &'a Name,
    },
    Dead {
        account: &'a Name,
    },
}

impl WakeList<'_> {
    pub fn name(self) -> String {
        match self {
            Self::Send(shard) => format!("send#{shard}"),
            Self::Rescue(shard) => format!("rescue#{shard}"),
            Self::Paused { account, destination } => format!("paused#{account}#{destination}"),
            Self::Dead { account } => format!("dead#{account}"),
        }
    }

    /// The lists that every sweep reads.
    pub fn swept() -> impl Iterator<Item = Self> {
        (0..SEND_SHARDS).map(Self::Send).chain((0..RESCUE_SHARDS).map(Self::Rescue))
    }

    pub fn up_to(self, last: Moment) -> Range {
        Range::Index { list: self.name(), wake: i64::MIN..=last.0 }
    }

    pub fn whole(self) -> Range {
        self.up_to(Moment(i64::MAX))
    }
}

/// A row's list, and its sort key there.
pub(super) fn place_of(row: &Row) -> Option<(String, i64)> {
    let (delivery, account) = (row.delivery(), &row.timer_id().account);
    let key = delivery.key;
    let (list, wake) = match (delivery.ticket(), &delivery.phase) {
        (Some(TicketState::Out { rescue_at, .. }), _) => (WakeList::Rescue(key.bucket(RESCUE_SHARDS)), rescue_at.0),
        (Some(ticket), _) => (WakeList::Send(key.bucket(SEND_SHARDS)), ticket.wake().0),
        (None, Phase::Dead { since, .. }) => {
            (WakeList::Dead { account }, dead_position(*since).saturating_add(fingerprint(key)))
        }
        (None, Phase::Finished { .. }) => return None,
        // In no order, so that DynamoDB can split the list when a whole backlog enters it.
        (None, _) => (WakeList::Paused { account, destination: row.destination() }, key.bucket(u32::MAX).into()),
    };
    Some((list.name(), wake))
}

fn dead_position(died: Moment) -> i64 {
    died.0.saturating_mul(DEAD_FINGERPRINTS.into())
}

pub fn fingerprint(key: DeliveryKey) -> i64 {
    ((key.bucket(DEAD_FINGERPRINTS) + key.number % DEAD_FINGERPRINTS) % DEAD_FINGERPRINTS).into()
}

impl Range {
    /// Oldest first.
    pub fn dead_letters(account: &Name, since: Moment) -> Self {
        Self::Index { list: WakeList::Dead { account }.name(), wake: dead_position(since)..=i64::MAX }
    }
}

impl Position {
    /// Of a dead letter: when it died, and the [`fingerprint`] of its key.
    pub fn death(&self) -> Option<(Moment, i64)> {
        let (wake, fingerprints) = (self.wake?, DEAD_FINGERPRINTS.into());
        Some((Moment(wake.div_euclid(fingerprints)), wake.rem_euclid(fingerprints)))
    }
}
