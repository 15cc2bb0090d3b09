//! Reads a destination's line in order, and wakes what sleeps while the destination is paused.

use futures::StreamExt;
use futures::future::try_join_all;
use sennight_rules::Row;
use sennight_rules::gate::Gate;
use sennight_wire::{Kind, Moment};

use crate::dispatch::dispatch;
use crate::ledger::{
    Changed, Item, Key, Known, LINE_SHARDS, LineId, Position, Range, Stored, WRITE_CONCURRENCY, WakeList,
};
use crate::report::Report;
use crate::{Result, Services};

const PAUSED_PAGE: usize = 100;

/// Merges the shards of a line, from its head on.
pub struct LineReader<'a> {
    services: &'a Services,
    id: &'a LineId,
    shards: Vec<Shard>,
}

struct Shard {
    range: Range,
    /// Last in line first, so that the next is popped.
    read: Vec<Position>,
    after: Option<Position>,
    has_ended: bool,
}

impl<'a> LineReader<'a> {
    /// Holds come before reminders. With a `kind`, only that part of the line is read.
    pub fn new(services: &'a Services, id: &'a LineId, kind: Option<Kind>) -> Self {
        let shard =
            |number| Shard { range: Range::line(id, number, kind), read: Vec::new(), after: None, has_ended: false };
        Self { services, id, shards: (0..LINE_SHARDS).map(shard).collect() }
    }

    pub fn has_ended(&self) -> bool {
        self.shards.iter().all(|shard| shard.has_ended && shard.read.is_empty())
    }

    /// The next `count` in the index, or fewer at its end.
    pub async fn positions(&mut self, count: usize) -> Result<Vec<Position>> {
        let ledger = &self.services.ledger;
        let mut positions = Vec::new();
        while positions.len() < count && !self.has_ended() {
            // Reading keys is billed in steps of 4 KB, so a few more than are needed cost nothing.
            let limit = (count - positions.len()).max(20);
            let spent = self.shards.iter_mut().filter(|shard| shard.read.is_empty() && !shard.has_ended);
            let refills: Vec<_> = spent
                .map(async |shard| {
                    let page = ledger.page(&shard.range, shard.after.as_ref(), limit).await?;
                    shard.read = page.items.iter().rev().map(Item::position).collect();
                    shard.has_ended = page.next.is_none();
                    shard.after = page.next;
                    Result::<()>::Ok(())
                })
                .collect();
            try_join_all(refills).await?;
            while positions.len() < count
                && self.shards.iter().all(|shard| shard.has_ended || !shard.read.is_empty())
                && let Some(first) = self.first_shard()
            {
                positions.extend(first.read.pop());
            }
        }
        Ok(positions)
    }

    /// The last in each shard.
    pub async fn newest(&self) -> Result<Vec<Position>> {
        let ranges: Vec<_> = self.shards.iter().map(|shard| shard.range.clone().backwards()).collect();
        let pages = try_join_all(ranges.iter().map(|range| self.services.ledger.page(range, None, 1))).await?;
        Ok(pages.iter().flat_map(|page| &page.items).map(Item::position).collect())
    }

    fn first_shard(&mut self) -> Option<&mut Shard> {
        let waiting = self.shards.iter_mut().filter(|shard| !shard.read.is_empty());
        waiting.min_by_key(|shard| shard.read.last().map(|position| position.wake))
    }

    /// The index lags, so the rows have the last word on who is still in the line. Each may prove unreadable.
    pub async fn rows(&self, positions: Vec<Position>) -> Result<Vec<Result<Stored<Row>>>> {
        let items = self.services.ledger.get_all(positions.into_iter().map(|position| position.key).collect()).await?;
        let is_here = |row: &Stored<Row>| row.delivery().is_in_line() && *row.destination() == self.id.destination;
        Ok(items.iter().flatten().map(Item::decode).filter(|row| row.as_ref().map_or(true, is_here)).collect())
    }
}

/// Takes rows out of their line and gives them tickets. Returns how many.
pub async fn release(services: &Services, report: &Report, gate: &Gate, rows: Vec<Stored<Row>>) -> Result<usize> {
    let writer = services.ledger.writer();
    let release = |row: &mut Row| row.release(gate, services.context());
    let jobs: Vec<_> = rows.into_iter().map(|row| writer.change_delivery(row, release)).collect();
    let results: Vec<_> = futures::stream::iter(jobs).buffered(WRITE_CONCURRENCY).collect().await;
    let failure = results.iter().find_map(|result| result.as_ref().err().cloned());
    let released = results.into_iter().flatten().flatten().filter(|changed| changed.written);
    let rows: Vec<_> = released.flat_map(Changed::into_rows).collect();
    let count = rows.len();
    dispatch(services, report, rows).await;
    failure.map_or(Ok(count), Err)
}

/// Changes a gate by itself, and sends its line the ticket that this calls for.
pub async fn change_gate_and_publish(
    services: &Services,
    id: &LineId,
    change: impl FnMut(&mut Gate, Moment),
) -> Result<()> {
    let entrance = services.ledger.reader().entrance(id).await?;
    let known = Known::Read(entrance.stored);
    match services.ledger.change_gate(id, entrance.destination.as_ref(), known, change).await?.ticket {
        Some(ticket) => services.queues.publish_line(&ticket).await,
        None => Ok(()),
    }
}

/// Wakes one page of what sleeps for a destination's pause: its gate, and rows that format 1 put there. Returns how
/// many, and where the page ended.
pub async fn resume_page(
    services: &Services,
    report: &Report,
    id: &LineId,
    after: Option<&Position>,
) -> Result<(usize, Option<Position>)> {
    let ledger = &services.ledger;
    let list = WakeList::Paused { account: &id.account, destination: &id.destination };
    let page = ledger.page(&list.whole(), after, PAUSED_PAGE).await?;
    let (gates, keys): (Vec<Key>, Vec<Key>) = page.items.into_iter().map(|item| item.key).partition(Key::is_gate);
    // An edit moves a row of format 1 from that list to the line, and tells no gate.
    if after.is_none() || !gates.is_empty() {
        change_gate_and_publish(services, id, Gate::wake).await?;
    }
    let rows = ledger.get_all(keys).await?.iter().flatten().map(Item::decode).collect::<Result<_>>()?;
    Ok((gates.len() + release(services, report, &Gate::default(), rows).await?, page.next))
}
