//! Reads histories and dead letters through the API, before a redrive, an erasure or TTL takes them away.

use serde_json::Value;

use super::{ACCOUNTS, Actors};
use crate::time::{HOUR_MS, Time};

/// Less than the shortest retention, so that every delivery is seen after it has finished.
const AUDIT_EVERY_MS: i64 = 23 * HOUR_MS;

impl Actors<'_> {
    /// Never returns.
    pub async fn keep_auditing(&self) {
        loop {
            let since = self.now();
            self.sleep(AUDIT_EVERY_MS).await;
            for timer in self.timers_called("") {
                if self.may_have_changed(&timer, since) {
                    self.audit(&timer).await;
                }
            }
        }
    }

    fn may_have_changed(&self, timer: &str, since: Time) -> bool {
        let observed = self.observed.borrow();
        let unfinished =
            |delivery: &Value| !["delivered", "skipped", "cancelled"].iter().any(|end| delivery["state"] == *end);
        let mut records =
            observed.records.iter().filter(|((name, _), record)| name == timer && record.cut_short.is_none());
        records.any(|(_, record)| record.history.iter().any(unfinished))
            || observed.calls.iter().any(|call| call.timer == timer && call.answered >= since)
    }

    pub(super) async fn audit_before_erasure(&self, user: &str) {
        for timer in self.timers_called(user) {
            if let Some(life) = self.audit(&timer).await {
                self.observed.borrow_mut().records.get_mut(&life).unwrap().cut_short = Some(self.now());
            }
        }
    }

    pub async fn audit_in_the_end(&self) {
        for timer in self.timers_called("") {
            self.audit(&timer).await;
        }
        for account in ACCOUNTS {
            let dead_letters = self.audit_dead_letters(account).await;
            let items = self.clients[0].with_key(account).list("/v1/export").await;
            let mut observed = self.observed.borrow_mut();
            observed.dead_letters_left += dead_letters;
            for item in items.iter().filter(|item| item["type"] != "profile") {
                let [user, kind, id] = ["user", "type", "id"].map(|field| item[field].as_str().unwrap());
                observed.exported.push((format!("{account}/{user}/{kind}s/{id}"), Time::of(&item["created_at"])));
            }
        }
    }

    /// Returns the life that it found, if the timer exists.
    async fn audit(&self, timer: &str) -> Option<(String, Time)> {
        let (account, path) = timer.split_once('/').unwrap();
        let client = self.clients[0].with_key(account);
        let reply = client.get(&format!("/v1/users/{path}")).await;
        let shown = (reply.status != 404).then(|| reply.expect(200));
        let created = shown.as_ref().map(|shown| Time::of(&shown["created_at"]));
        for ((name, began), record) in &mut self.observed.borrow_mut().records {
            record.expired |= name == timer && Some(*began) != created && record.cut_short.is_none();
        }
        let life = (timer.to_owned(), created?);

        let newest_first = client.list(&format!("/v1/users/{path}/deliveries")).await;
        let records = &mut self.observed.borrow_mut().records;
        records.entry(life.clone()).or_default().state = shown?["state"].take();
        for delivery in newest_first.into_iter().rev() {
            let mut known = records.values_mut().flat_map(|record| &mut record.history);
            match known.find(|known| known["key"] == delivery["key"]) {
                Some(known) => *known = delivery,
                None => records.get_mut(&life).unwrap().history.push(delivery),
            }
        }
        Some(life)
    }

    /// Returns how many there are.
    pub(super) async fn audit_dead_letters(&self, account: &str) -> usize {
        let mut letters = self.clients[0].with_key(account).list("/v1/dead-letters").await;
        for letter in &mut letters {
            letter["account"] = account.into();
            let death = (letter["key"].as_str().unwrap().to_owned(), Time::of(&letter["died_at"]));
            self.observed.borrow_mut().dead_letters.insert(death, letter.clone());
        }
        letters.len()
    }
}
