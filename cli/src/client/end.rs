//! `sennight confirm`, `release` and `cancel`.

use anyhow::Context;
use reqwest::Method;
use sennight_wire::{Kind, Name, TimerReply};
use serde::Serialize;
use serde_json::json;

use super::api::{Api, Json};
use super::connection::Connection;
use super::paths::timer_path;
use super::replies::read_all;
use super::wording::{counted, print_change, warn_of_deliveries_in_flight};
use crate::output;

#[derive(clap::Args)]
pub struct EndHold {
    /// Whose hold it is
    user: Name,
    /// The hold's id
    id: Name,
    #[command(flatten)]
    connection: Connection,
}

impl EndHold {
    pub async fn run(self, verb: &str) -> anyhow::Result<()> {
        let (Self { user, id, connection }, api) = (&self, self.connection.open()?);
        let reply = end_hold(&api, user, id, verb).await?.with_context(|| format!("{user} has no hold {id}"))?;
        print_change(&api, &reply, connection.json).await
    }
}

async fn end_hold(api: &Api, user: &Name, id: &Name, verb: &str) -> anyhow::Result<Option<Json>> {
    api.call(Method::POST, &[timer_path(Kind::Hold, user, id), vec![verb]].concat()).find().await
}

/// Cancel one of a user's reminders, those with a tag, or all of them
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("which").args(["id", "tag", "all"]).required(true),
    override_usage = "sennight cancel [OPTIONS] <USER> <ID|--tag <TAG>|--all>",
    after_help = "Examples:
  sennight cancel ada pay-invoice
  sennight cancel ada --tag booking-9"
)]
pub struct Cancel {
    /// Whose reminders they are
    user: Name,
    /// The reminder's id. If only a hold has it, that is released
    id: Option<Name>,
    /// Every reminder of the user's that has this tag
    #[arg(long)]
    tag: Option<Name>,
    /// Every reminder of the user's
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Cancel {
    pub async fn run(self) -> anyhow::Result<()> {
        let (user, api) = (&self.user, self.connection.open()?);
        let Some(id) = &self.id else { return self.cancel_many(&api).await };
        let reply = match api.call(Method::DELETE, &timer_path(Kind::Reminder, user, id)).find().await? {
            None => end_hold(&api, user, id, "release").await?,
            cancelled => cancelled,
        };
        let reply = reply.with_context(|| format!("{user} has no reminder or hold {id}"))?;
        print_change(&api, &reply, self.connection.json).await
    }

    async fn cancel_many(&self, api: &Api) -> anyhow::Result<()> {
        #[derive(Serialize)]
        struct Cancelled {
            cancelled: usize,
            items: Vec<Json>,
        }
        let selection = self.tag.as_ref().map_or(json!({"all": self.all}), |tag| json!({"tag": tag}));
        let call = api.call(Method::DELETE, &["v1", "users", self.user.as_str(), "reminders"]).query(&selection);
        let items: Vec<Json> = call.pages().all().await?;
        if self.connection.json {
            return output::json(&Cancelled { cancelled: items.len(), items });
        }
        read_all::<TimerReply>(&items)?.iter().for_each(warn_of_deliveries_in_flight);
        output::text(format_args!("Cancelled {} for {}.", counted(items.len(), "reminder"), self.user))
    }
}
