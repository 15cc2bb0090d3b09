//! Where reminders and holds live: their keys, their place in the `wake` index, and the way to an entry by its key.

use super::{Changed, Document, Key, Known, Range, Reader, Stored, Writer};
use crate::rules::{Kind, Row, TimerId, Wake};
use crate::{DeliveryKey, Moment, Name, Result};

pub const WAKE_INDEX: &str = "wake";
/// An index key whose sort key only grows takes 1,000 writes a second, and each shard costs every sweep a query.
pub const SEND_SHARDS: u32 = 4;
pub const RESCUE_SHARDS: u32 = 8;
/// A dead entry's sort key ends in this much of its delivery key, so the keys-only index can find it by key.
const DEAD_FINGERPRINTS: u32 = 100_000;

/// A partition of the `wake` index.
#[derive(Clone, Copy, Debug)]
pub enum WakeLane<'a> {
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

impl WakeLane<'_> {
    pub fn name(self) -> String {
        match self {
            Self::Send(shard) => format!("send#{shard}"),
            Self::Rescue(shard) => format!("rescue#{shard}"),
            Self::Paused { account, destination } => format!("paused#{account}#{destination}"),
            Self::Dead { account } => format!("dead#{account}"),
        }
    }

    /// The lanes that every sweep reads.
    pub fn swept() -> impl Iterator<Item = Self> {
        (0..SEND_SHARDS).map(Self::Send).chain((0..RESCUE_SHARDS).map(Self::Rescue))
    }

    pub fn up_to(self, last: Moment) -> Range {
        Range::Index { lane: self.name(), wake: i64::MIN..=last.0 }
    }

    pub fn whole(self) -> Range {
        self.up_to(Moment(i64::MAX))
    }
}

pub(super) fn user_partition(account: &Name, user: &Name) -> String {
    format!("u#{account}#{user}")
}

fn letter(kind: Kind) -> char {
    match kind {
        Kind::Reminder => 'r',
        Kind::Hold => 'h',
    }
}

fn archive_prefix(timer: &TimerId) -> String {
    format!("x#{}#{}#", letter(timer.kind), timer.id)
}

impl Key {
    pub fn timer(timer: &TimerId) -> Self {
        Self::new(user_partition(&timer.account, &timer.user), format!("{}#{}", letter(timer.kind), timer.id))
    }

    /// Sorts after every main row, so that an erasure removes the rows that could make more of these first.
    pub fn archived(timer: &TimerId, key: DeliveryKey) -> Self {
        let sort = format!("{}{:010}#{}", archive_prefix(timer), key.number, hex::encode(key.arming));
        Self::new(user_partition(&timer.account, &timer.user), sort)
    }

    /// A reminder, a hold, or an earlier occurrence of one.
    pub fn is_row(&self) -> bool {
        self.partition.starts_with("u#") && self.sort.contains('#')
    }

    pub fn is_archived(&self) -> bool {
        self.sort.starts_with("x#")
    }
}

impl Range {
    pub fn timers(account: &Name, user: &Name, kind: Kind) -> Self {
        Self::prefixed(user_partition(account, user), &format!("{}#", letter(kind)))
    }

    pub fn user(account: &Name, user: &Name) -> Self {
        Self::prefixed(user_partition(account, user), "")
    }

    pub fn users(account: &Name) -> Self {
        Self::Scan { partition_prefix: format!("u#{account}#") }
    }

    /// Earlier occurrences with these numbers, newest first.
    pub fn archive(timer: &TimerId, numbers: std::ops::RangeInclusive<u32>) -> Self {
        let prefix = archive_prefix(timer);
        let sort = format!("{prefix}{:010}", numbers.start())..=format!("{prefix}{:010}~", numbers.end());
        Self::Partition { partition: user_partition(&timer.account, &timer.user), sort, descending: true }
    }

    /// Oldest first.
    pub fn dead_letters(account: &Name, since: Moment, until: Moment) -> Self {
        let [first, beyond] =
            [since, until.max(since) + 1].map(|moment| moment.0.saturating_mul(DEAD_FINGERPRINTS.into()));
        Self::Index { lane: WakeLane::Dead { account }.name(), wake: first..=first.max(beyond - 1) }
    }
}

impl DeliveryKey {
    pub fn fingerprint(self) -> i64 {
        ((self.bucket(DEAD_FINGERPRINTS) + self.number % DEAD_FINGERPRINTS) % DEAD_FINGERPRINTS).into()
    }
}

impl super::Position {
    /// Of the delivery key of the dead letter at this position.
    pub fn fingerprint(&self) -> Option<i64> {
        self.wake.map(|wake| wake.rem_euclid(DEAD_FINGERPRINTS.into()))
    }
}

impl Document for Row {
    fn locate(&mut self, key: &Key) -> Option<()> {
        let (account, user) = key.partition.strip_prefix("u#")?.split_once('#')?;
        self.archived = key.is_archived();
        let mut parts = key.sort.split('#').skip(self.archived.into());
        let kind = if parts.next()? == "h" { Kind::Hold } else { Kind::Reminder };
        self.timer =
            TimerId { account: account.parse().ok()?, user: user.parse().ok()?, kind, id: parts.next()?.parse().ok()? };
        Some(())
    }

    fn index_entry(&self) -> Option<(String, i64)> {
        let (key, account) = (self.entry.key, &self.timer.account);
        let (lane, wake) = match self.wake? {
            Wake::Parked(at) | Wake::Unsent(at) => (WakeLane::Send(key.bucket(SEND_SHARDS)), at.0),
            Wake::Rescue(at) => (WakeLane::Rescue(key.bucket(RESCUE_SHARDS)), at.0),
            // In no order, so that DynamoDB can split the lane when a whole backlog enters it.
            Wake::Paused => {
                (WakeLane::Paused { account, destination: &self.spec.destination }, key.bucket(u32::MAX).into())
            }
            Wake::Dead => {
                let died = self.entry.next_at.0.saturating_mul(DEAD_FINGERPRINTS.into());
                (WakeLane::Dead { account }, died.saturating_add(key.fingerprint()))
            }
        };
        Some((lane.name(), wake))
    }

    fn expiry(&self, retention_ms: i64) -> Option<Moment> {
        self.expires_at(retention_ms)
    }

    fn take_companion(&mut self) -> Option<(Key, Self)> {
        self.leaving.take().map(|row| (Key::archived(&row.timer, row.entry.key), *row))
    }
}

impl Reader<'_> {
    /// The row that holds the entry `key` now.
    pub async fn entry(&self, timer: &TimerId, key: DeliveryKey) -> Result<Option<Stored<Row>>> {
        match self.get::<Row>(Key::timer(timer)).await? {
            Some(row) if row.entry.key == key => Ok(Some(row)),
            _ => self.get(Key::archived(timer, key)).await,
        }
    }
}

impl Writer<'_> {
    /// Changes the entry that `row` held when it was read, following it if it has since moved to a row of its own.
    /// `None` if it has been erased: this never creates a row.
    pub async fn change_entry<R>(
        &self,
        row: Stored<Row>,
        mut decide: impl FnMut(&mut Row) -> R,
    ) -> Result<Option<Changed<Row, R>>> {
        let (timer, key) = (row.timer.clone(), row.entry.key);
        let (mut place, mut known) = (row.key.clone(), Known::Read(Some(row)));
        loop {
            let on_entry = |slot: &mut Option<Row>| slot.as_mut().filter(|row| row.entry.key == key).map(&mut decide);
            let Changed { result, before, after, companion, written } = self.change(&place, known, on_entry).await?;
            if result.is_some() || place.is_archived() {
                return Ok(result.map(|result| Changed { result, before, after, companion, written }));
            }
            (place, known) = (Key::archived(&timer, key), Known::Unread);
        }
    }
}

impl<R> Changed<Row, R> {
    /// The row as it is now, and the one that was moved out of it.
    pub fn into_rows(self) -> impl Iterator<Item = Stored<Row>> {
        self.after.into_iter().chain(self.companion)
    }
}
