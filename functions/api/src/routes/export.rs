use axum::Json;
use sennight_aws::ledger::{Item, Range, Stored, UserProfile};
use sennight_rules::Row;
use sennight_wire::TimerReply;
use serde::Serialize;

use super::timers::{Filter, Listing};
use super::users::User;
use crate::extract::{Call, Query};
use crate::paging::{List, Pager};
use crate::problem::Reply;

#[derive(Serialize, utoipa::ToSchema)]
#[serde(untagged)]
pub enum Exported {
    Profile(User),
    Timer(Box<TimerReply>),
}

enum Found {
    Profile(UserProfile),
    Row(Box<Stored<Row>>),
}

/// List all of the account's profiles, reminders and holds
///
/// This scans the table, so a page can be empty and still have a cursor. With a filter, profiles are left out.
#[utoipa::path(get, path = "/v1/export", tag = "users", params(Listing), responses((status = 200, description = "Each page has its profiles first.", body = List<Exported>)))]
pub async fn export(call: Call, Query(listing): Query<Listing>) -> Reply<Json<List<Exported>>> {
    let (filter, paging) = listing.split();
    let (mut pager, now) = (Pager::new(&call, format!("export {filter:?}"), paging)?, call.services.clock.now());
    let pick = |item: &Item| {
        Ok(match &item.key {
            key if key.is_timer() => filter.pick(item, now)?.map(Box::new).map(Found::Row),
            key if key.is_profile() && filter == Filter::default() => Some(Found::Profile(item.decode()?.value)),
            _ => None,
        })
    };
    let List { items: found, next_cursor } = pager.collect(&Range::users(&call.account), pick).await?;
    let (mut items, mut rows) = (Vec::new(), Vec::new());
    for found in found {
        match found {
            Found::Profile(profile) => items.push(Exported::Profile(profile.into())),
            Found::Row(row) => rows.push(*row),
        }
    }
    items.extend(filter.show(&call, rows).await?.into_iter().map(Box::new).map(Exported::Timer));
    Ok(Json(List { items, next_cursor }))
}
