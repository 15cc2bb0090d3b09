//! Sends batches, creating only what does not exist yet.

use anyhow::{bail, ensure};
use futures::{StreamExt, TryStreamExt};
use reqwest::Method;
use sennight_wire::{Kind, Name, Profile, TimerRequest};
use serde::{Deserialize, Serialize};

use super::batches::Batch;
use super::in_flight::PROFILES_IN_FLIGHT;
use super::item::{Item, Outcome, Work};
use super::rehearsal::Rehearsal;
use crate::client::api::{Api, MAX_TRIES, Problem, is_passing};

#[derive(Serialize)]
struct BatchItem<'a> {
    user: &'a Name,
    id: &'a Name,
    #[serde(flatten)]
    precondition: Precondition,
    #[serde(flatten)]
    body: TimerRequest,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Precondition {
    IfNoneMatch(&'static str),
    IfMatch(u32),
}

#[derive(Serialize, Deserialize)]
struct Lists<T> {
    reminders: Vec<T>,
    holds: Vec<T>,
}

#[derive(Deserialize)]
struct Answer {
    status: u16,
    #[serde(default)]
    detail: String,
    /// Of the row that is there.
    version: Option<u32>,
}

pub struct Uploader<'a> {
    api: &'a Api,
    rehearsal: Option<Rehearsal<'a>>,
}

impl<'a> Uploader<'a> {
    pub async fn new(api: &'a Api, dry_run: bool) -> anyhow::Result<Self> {
        Ok(Self { api, rehearsal: if dry_run { Some(Rehearsal::new(api).await?) } else { None } })
    }

    pub async fn send_profiles(&self, mut batch: Batch) -> anyhow::Result<Batch> {
        let send = async |item: &mut Item| {
            if let Work::Profile(profile) = &item.work {
                item.work = Work::Done(self.send_profile(&item.user, profile).await?);
            }
            anyhow::Ok(())
        };
        futures::stream::iter(&mut batch).map(Ok).try_for_each_concurrent(PROFILES_IN_FLIGHT, send).await?;
        Ok(batch)
    }

    async fn send_profile(&self, user: &Name, profile: &Profile) -> anyhow::Result<Outcome> {
        if let Some(rehearsal) = &self.rehearsal {
            return rehearsal.profile(user, profile).await;
        }
        let call = self.api.call(Method::PUT, &["v1", "users", user.as_str()]).header("if-none-match", "*");
        let Err(error) = call.body(profile).send::<serde::de::IgnoredAny>().await else { return Ok(Outcome::Created) };
        match Problem::of(&error) {
            Some(Problem { status: 412, .. }) => Ok(Outcome::AlreadyThere),
            Some(Problem { status: 422, detail, .. }) => Ok(Outcome::Rejected(detail.clone())),
            _ => Err(error),
        }
    }

    /// Afterwards every item is done.
    pub async fn send_timers(&self, mut batch: Batch) -> anyhow::Result<Batch> {
        let mut tried = 0;
        loop {
            let mut unsent: Vec<_> = batch.iter_mut().filter(|item| item.timer().is_some()).collect();
            if unsent.is_empty() {
                return Ok(batch);
            }
            // In the order of the answers.
            unsent.sort_by_key(|item| item.timer().map(|timer| timer.kind));
            let answers = self.post(&unsent).await?;
            let (now, mut unavailable, mut absent) = (self.api.now().await, None, Vec::new());
            for (item, Answer { status, detail, version }) in unsent.into_iter().zip(answers) {
                let Work::Timer(timer) = &mut item.work else { continue };
                item.work = Work::Done(match status {
                    200 | 201 => Outcome::Created,
                    412 if self.rehearsal.is_some() && version.is_none() => {
                        absent.push(item);
                        continue;
                    }
                    412 => Outcome::AlreadyThere,
                    // Only once it is refused, so that what is barely late arrives exactly as it was.
                    422 if timer.admit_overdue(now) => continue,
                    _ if is_passing(status) => {
                        unavailable = Some(detail);
                        continue;
                    }
                    _ => Outcome::Rejected(detail),
                });
            }
            if let Some(rehearsal) = &self.rehearsal {
                rehearsal.timers(absent, now).await?;
            }
            if let Some(detail) = unavailable {
                tried += 1;
                if tried == MAX_TRIES {
                    bail!(detail);
                }
                self.api.back_off(tried, None).await;
            }
        }
    }

    async fn post(&self, items: &[&mut Item]) -> anyhow::Result<Vec<Answer>> {
        let precondition = match self.rehearsal {
            // No row ever has version 0, so nothing is written, and each refusal tells whether the row exists.
            Some(_) => Precondition::IfMatch(0),
            None => Precondition::IfNoneMatch("*"),
        };
        let of_kind = |kind| {
            let timers = items.iter().filter_map(|item| Some((item, item.timer().filter(|timer| timer.kind == kind)?)));
            timers
                .map(|(item, timer)| BatchItem {
                    user: &item.user,
                    id: &item.id,
                    precondition,
                    body: timer.spec.to_request(),
                })
                .collect()
        };
        let lists = Lists { reminders: of_kind(Kind::Reminder), holds: of_kind(Kind::Hold) };
        let call = self.api.call(Method::POST, &["v1", "batch"]).body(&lists);
        let Lists { mut reminders, holds } = call.send::<Lists<Answer>>().await?;
        reminders.extend(holds);
        ensure!(reminders.len() == items.len(), "the server answered {} of {} items", reminders.len(), items.len());
        Ok(reminders)
    }
}
