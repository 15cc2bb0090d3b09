//! How destinations are faring, from their gates and from the keys in the index. One request reads a bounded share.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::try_join_all;
use sennight_aws::Result;
use sennight_aws::ledger::{Entrance, Item, LINE_SHARDS, LineId, Range, WakeList, destination_tag};
use sennight_rules::Row;
use sennight_wire::{Health, HealthState, Moment, Name, Rfc3339};

use crate::extract::Call;

const KEYS_PER_QUERY: usize = 5_000;
/// For the lines, and as many again for the dead letters.
const COUNTED_KEYS: usize = 50_000;
/// The index does not say where the first release's dead letters were going, so their rows are read.
const OLD_LETTERS_READ: usize = 500;

struct Counter<'a> {
    call: &'a Call,
    counted: AtomicUsize,
}

impl Counter<'_> {
    /// The keys in a range, and whether that is all of them.
    async fn keys(&self, range: Range) -> Result<(Vec<Item>, bool)> {
        let mut keys = Vec::new();
        let mut after = None;
        while self.counted.load(Ordering::Relaxed) < COUNTED_KEYS {
            let page = self.call.services.ledger.page(&range, after.as_ref(), KEYS_PER_QUERY).await?;
            self.counted.fetch_add(page.items.len(), Ordering::Relaxed);
            keys.extend(page.items);
            after = page.next;
            if after.is_none() {
                return Ok((keys, true));
            }
        }
        Ok((keys, false))
    }

    async fn waiting(&self, id: &LineId, entrance: &Entrance) -> Result<(usize, bool)> {
        let is_paused = entrance.destination.as_ref().is_some_and(|destination| destination.paused);
        let shards = if is_paused || entrance.gate.line.is_occupied() { LINE_SHARDS } else { 0 };
        let mut ranges: Vec<_> = (0..shards).map(|shard| Range::line(id, shard, None)).collect();
        if is_paused {
            ranges.push(WakeList::Paused { account: &id.account, destination: &id.destination }.whole());
        }
        let found = try_join_all(ranges.into_iter().map(|range| self.keys(range))).await?;
        let count = found.iter().flat_map(|(keys, _)| keys).filter(|item| item.key.is_row()).count();
        Ok((count, found.iter().all(|(_, is_all)| *is_all)))
    }

    /// By the tags of their destinations.
    async fn dead(&self) -> Result<(BTreeMap<u32, usize>, bool)> {
        let (letters, is_all) = self.keys(Range::dead_letters(&self.call.account, Moment(0))).await?;
        let mut tags: Vec<_> = letters.iter().filter_map(|letter| letter.position().tag).collect();
        let old: Vec<_> =
            letters.into_iter().filter(|letter| letter.position().tag.is_none()).map(|old| old.key).collect();
        for keys in old[..old.len().min(OLD_LETTERS_READ)].chunks(100) {
            for item in self.call.services.ledger.get_all(keys.to_vec()).await?.into_iter().flatten() {
                tags.push(destination_tag(item.decode::<Row>()?.destination()));
            }
        }
        let mut counts = BTreeMap::new();
        tags.into_iter().for_each(|tag| *counts.entry(tag).or_default() += 1);
        Ok((counts, is_all && old.len() <= OLD_LETTERS_READ))
    }
}

/// In the order of `names`.
pub async fn of(call: &Call, names: Vec<Name>) -> Result<Vec<Health>> {
    let [lines, letters] = [(); 2].map(|()| Counter { call, counted: AtomicUsize::new(0) });
    let (dead, dead_is_all) = letters.dead().await?;
    let reader = call.services.ledger.reader();
    let ids: Vec<_> = names.into_iter().map(|name| call.line(name)).collect();
    let entrances = try_join_all(ids.iter().map(|id| reader.entrance(id))).await?;
    let mut all = Vec::new();
    // One line at a time, so that the bound on keys holds.
    for (id, entrance) in ids.iter().zip(entrances) {
        let (waiting, waiting_is_all) = lines.waiting(id, &entrance).await?;
        let health = &entrance.gate.health;
        let state = match (health.failing_since(), health.slow_since) {
            (Some(_), _) => HealthState::Failing,
            (None, Some(_)) => HealthState::Slow,
            (None, None) => HealthState::Ok,
        };
        all.push(Health {
            state,
            is_slow: health.slow_since.is_some(),
            failing_since: health.failing_since().map(Rfc3339),
            last_error: health.last_error().map(str::to_owned),
            waiting,
            dead: dead.get(&destination_tag(&id.destination)).copied().unwrap_or(0),
            complete: waiting_is_all && dead_is_all,
        });
    }
    Ok(all)
}
