use std::collections::BTreeSet;

use axum::Json;
use sennight_shared::ledger::{Item, Position, Range, Stored};
use sennight_shared::report::Metric;
use sennight_shared::rules::{DeliveryState, Row};
use sennight_shared::time::{MINUTE_MS, Rfc3339};
use sennight_shared::{DeliveryKey, Moment, Name};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::commands::{Work, concurrently};
use crate::extract::{Body, Call, Query};
use crate::paging::{List, MAX_LIMIT, Pager, Paging};
use crate::problem::{Problem, Reply};
use crate::views::DeadLetter;

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Listing {
    destination: Option<Name>,
    /// Only those that died at or after this.
    since: Option<Rfc3339>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
    cursor: Option<String>,
}

/// Exactly one of `keys`, `destination` and `all`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeadLetterSelection {
    #[schema(value_type = Option<Vec<DeliveryKey>>, min_items = 1, max_items = 1000)]
    keys: Option<BTreeSet<DeliveryKey>>,
    destination: Option<Name>,
    all: Option<bool>,
    /// It may be given here or in the query.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct DeadLettersChanged {
    #[serde(skip_serializing_if = "Option::is_none")]
    redriven: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    discarded: Option<usize>,
    /// Those that this call changed. A key that is not a dead letter is passed over.
    keys: Vec<DeliveryKey>,
    /// If not null, repeat the call with it.
    next_cursor: Option<String>,
}

/// The index lags, so the row has the last word.
fn dead_row(item: &Item, destination: Option<&Name>) -> sennight_shared::Result<Option<Stored<Row>>> {
    let wanted = |row: &Row| {
        row.entry.state == DeliveryState::Dead && destination.is_none_or(|name| *name == row.spec.destination)
    };
    Ok(Some(item.decode::<Row>()?).filter(|row| wanted(row)))
}

/// List dead letters
#[utoipa::path(get, path = "/v1/dead-letters", tag = "dead letters", params(Listing), responses((status = 200, description = "Oldest first.", body = List<DeadLetter>)))]
pub async fn list_dead_letters(call: Call, Query(listing): Query<Listing>) -> Reply<Json<List<DeadLetter>>> {
    let Listing { destination, since, limit, cursor } = listing;
    let pager = Pager::new(&call, format!("dead {destination:?} {since:?}"), Paging { limit, cursor })?;
    let range = Range::dead_letters(&call.account, since.map_or(Moment(0), |since| since.0), Moment(i64::MAX));
    Ok(Json(pager.collect(&range, |item| dead_row(item, destination.as_ref())).await?.map(|row| DeadLetter::of(&row))))
}

/// Send dead letters again, with a fresh budget of attempts
#[utoipa::path(post, path = "/v1/dead-letters/redrive", tag = "dead letters", params(Paging), request_body = DeadLetterSelection, responses((status = 200, description = "Redriven, under the same keys.", body = DeadLettersChanged)))]
pub async fn redrive_dead_letters(
    call: Call,
    Query(paging): Query<Paging>,
    Body(selection): Body<DeadLetterSelection>,
) -> Reply<Json<DeadLettersChanged>> {
    let List { items: keys, next_cursor } =
        change_dead(&call, "redrive", selection, paging, |row| row.revive(call.services.context())).await?;
    for key in &keys {
        call.report.count(Metric::Redrives);
        call.report.trace("redriven", *key);
    }
    Ok(Json(DeadLettersChanged { redriven: Some(keys.len()), discarded: None, keys, next_cursor }))
}

/// Give up on dead letters
#[utoipa::path(post, path = "/v1/dead-letters/discard", tag = "dead letters", params(Paging), request_body = DeadLetterSelection, responses((status = 200, description = "Discarded. They are now `cancelled`.", body = DeadLettersChanged)))]
pub async fn discard_dead_letters(
    call: Call,
    Query(paging): Query<Paging>,
    Body(selection): Body<DeadLetterSelection>,
) -> Reply<Json<DeadLettersChanged>> {
    let discard = |row: &mut Row| row.stop_entry("discarded", call.services.clock.now());
    let List { items: keys, next_cursor } = change_dead(&call, "discard", selection, paging, discard).await?;
    Ok(Json(DeadLettersChanged { redriven: None, discarded: Some(keys.len()), keys, next_cursor }))
}

async fn change_dead(
    call: &Call,
    verb: &str,
    selection: DeadLetterSelection,
    paging: Paging,
    change: impl Fn(&mut Row),
) -> Reply<List<DeliveryKey>> {
    let DeadLetterSelection { keys, destination, all, cursor } = selection;
    if [keys.is_some(), destination.is_some(), all == Some(true)].into_iter().filter(|given| *given).count() != 1 {
        return Err(Problem::invalid("keys", "give exactly one of keys, destination and \"all\": true"));
    }
    if keys.as_ref().is_some_and(|keys| !(1..=MAX_LIMIT).contains(&keys.len())) {
        return Err(Problem::invalid("keys", format!("give 1 to {MAX_LIMIT}")));
    }
    let pager = Pager::for_changes(
        call,
        format!("{verb} {keys:?} {destination:?}"),
        Paging { cursor: cursor.or(paging.cursor), ..paging },
    )?;
    // A letter that dies again joins the end of the list, so without a bound a client's loop might never finish.
    let range = Range::dead_letters(&call.account, Moment(0), pager.began + MINUTE_MS);
    let fingerprints: Option<BTreeSet<_>> =
        keys.as_ref().map(|keys| keys.iter().map(|key| Some(key.fingerprint())).collect());
    let may_match =
        |position: &Position| fingerprints.as_ref().is_none_or(|wanted| wanted.contains(&position.fingerprint()));
    let pick = |item: &Item| {
        Ok(dead_row(item, destination.as_ref())?
            .filter(|row| keys.as_ref().is_none_or(|keys| keys.contains(&row.entry.key))))
    };
    let List { items: rows, next_cursor } = pager.collect_among(&range, may_match, pick).await?;

    let work = Work::new(call);
    let if_dead = |row: &mut Row| {
        if row.entry.state == DeliveryState::Dead {
            change(row);
        }
    };
    let jobs: Vec<_> = rows.into_iter().map(|row| async { work.writer.change_entry(row, &if_dead).await }).collect();
    let (mut items, mut failure) = (Vec::new(), None);
    for result in concurrently(jobs).await {
        match result {
            Ok(Some(changed)) if changed.written => {
                work.note(&changed);
                for row in changed.into_rows() {
                    items.push(row.entry.key);
                    work.publish(row);
                }
            }
            Ok(_) => {}
            Err(error) => failure = Some(error),
        }
    }
    work.finish().await;
    let all_found = keys.is_some_and(|keys| keys.len() == items.len());
    failure.map_or(Ok(List { items, next_cursor: next_cursor.filter(|_| !all_found) }), |error| Err(error.into()))
}
