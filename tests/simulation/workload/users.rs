//! Carries out users' plans, and notes each call with its reply.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::plan::Step;
use super::{Actors, Answered, PRIVATE};
use crate::observed::{Call, Verb};
use crate::time::{HOUR_MS, MINUTE_MS, Time};

fn payload(serial: u64) -> Value {
    json!({"subject": PRIVATE, "text": serial.to_string()})
}

impl Actors<'_> {
    pub async fn set_profile(&self, account: &str, user: &str) {
        let mut profile = json!({"email": format!("{PRIVATE}@example.com"), "phone": "+15005550006"});
        if let Some(quiet) = self.observed.borrow().quiet_hours.get(&format!("{account}/{user}/")) {
            let to = quiet.from.wrapping_add(jiff::SignedDuration::from_millis(quiet.length_ms));
            let clock_time = |time: jiff::civil::Time| format!("{:02}:{:02}", time.hour(), time.minute());
            profile["time_zone"] = quiet.zone.into();
            profile["quiet_hours"] = json!({"from": clock_time(quiet.from), "to": clock_time(to)});
        }
        let answered = self.insist(account, "PUT", &format!("/v1/users/{user}"), &profile).await;
        assert!(answered.reply.status < 300, "{}", answered.reply.text);
    }

    pub async fn act_as_user(&self, account: &str, user: &str, steps: Vec<Step>) {
        for step in steps {
            self.sleep_until(step.at).await;
            match step.verb {
                Verb::Erase => self.erase(account, user).await,
                Verb::BulkCancel => self.cancel_many(account, user, step.request).await,
                _ => self.call_on_one(account, user, step).await,
            }
        }
    }

    async fn call_on_one(&self, account: &str, user: &str, step: Step) {
        let Step { verb, path, mut request, with_payload, .. } = step;
        let timer = format!("{account}/{user}/{path}");
        let serial = self.next_serial();
        if with_payload {
            request["payload"] = payload(serial);
        }
        let url = format!("/v1/users/{user}/{path}");
        if verb == Verb::MoveOccurrence {
            let mut shown = self.clients[0].with_key(account).get(&url).await;
            if shown.status != 200 {
                return;
            }
            request["occurrence"] = shown.json["delivery"]["key"].take();
        }
        let (method, url) = match verb {
            Verb::Put => ("PUT", url),
            Verb::Cancel => ("DELETE", url),
            Verb::Confirm => ("POST", format!("{url}/confirm")),
            Verb::Release => ("POST", format!("{url}/release")),
            Verb::Read => ("GET", url),
            _ => ("PATCH", url),
        };
        let sent = self.now();
        let about = [timer.clone()];
        let Answered { reply, tries } = self.insist_about(&about, account, method, &url, &request).await;
        let (status, answered) = (reply.status, self.now());
        self.note(Call { serial, timer, verb, request, sent, answered, tries, status, reply: reply.json });
    }

    async fn cancel_many(&self, account: &str, user: &str, request: Value) {
        let query = request["tag"].as_str().map_or("all=true".to_owned(), |tag| format!("tag={tag}"));
        let url = format!("/v1/users/{user}/reminders?{query}");
        let prefix = format!("{account}/{user}/reminders/");
        let about = Vec::from_iter(self.timers_called(&prefix));
        let serial = self.next_serial();
        let sent = self.now();
        let Answered { reply, tries } = self.insist_about(&about, account, "DELETE", &url, &Value::Null).await;
        let page = reply.expect(200);
        assert!(page["next_cursor"].is_null(), "one page holds all of a user's reminders");

        let items = page["items"].as_array().unwrap();
        let timer_of = |item: &Value| format!("{prefix}{}", item["id"].as_str().unwrap());
        let mut timers = self.timers_called(&prefix);
        timers.extend(items.iter().map(timer_of));
        for timer in timers {
            let reply = items.iter().find(|item| timer_of(item) == timer).cloned().unwrap_or_default();
            let (verb, request, answered) = (Verb::BulkCancel, request.clone(), self.now());
            self.note(Call { serial, timer, verb, request, sent, answered, tries, status: 200, reply });
        }
    }

    async fn erase(&self, account: &str, user: &str) {
        let timer = format!("{account}/{user}/");
        self.audit_before_erasure(&timer).await;
        let serial = self.next_serial();
        let sent = self.now();
        let Answered { reply, tries } =
            self.insist(account, "DELETE", &format!("/v1/users/{user}"), &Value::Null).await;
        let (verb, request, answered) = (Verb::Erase, Value::Null, self.now());
        self.note(Call { serial, timer, verb, request, sent, answered, tries, status: 200, reply: reply.expect(200) });
        self.set_profile(account, user).await;
    }

    /// Makes a few reminders in one request for each occasion, so that their writes share calls all the way.
    pub async fn act_as_importer(&self, occasions: &[Time], horizon_ms: i64) {
        for (number, occasion) in occasions.iter().enumerate().filter(|_| self.dice.percent(40)) {
            self.sleep_until(*occasion - self.dice.pick(&[2_000, 16 * MINUTE_MS, horizon_ms + HOUR_MS])).await;
            self.import("default", (0..3).map(|nth| (format!("default-{number}-{nth}"), *occasion)).collect()).await;
        }
    }

    /// Each reminder is an id and a due time.
    pub(super) async fn import(&self, destination: &str, reminders: Vec<(String, Time)>) {
        let serials = Vec::from_iter(reminders.iter().map(|_| self.next_serial()));
        let timers = Vec::from_iter(reminders.iter().map(|(id, _)| format!("dev/imported/reminders/{id}")));
        let item = |nth: usize| {
            let (id, at, payload) = (&reminders[nth].0, reminders[nth].1.to_string(), payload(serials[nth]));
            json!({"user": "imported", "id": id, "at": at, "destination": destination, "payload": payload})
        };
        let batch = json!({"reminders": Vec::from_iter((0..reminders.len()).map(item))});
        let sent = self.now();
        let Answered { reply, tries } = self.insist_about(&timers, "dev", "POST", "/v1/batch", &batch).await;
        for (nth, timer) in timers.into_iter().enumerate() {
            let reply = reply.json["reminders"][nth].clone();
            let status = reply["status"].as_u64().unwrap() as u16;
            let (serial, verb, answered) = (serials[nth], Verb::Put, self.now());
            self.note(Call { serial, timer, verb, request: item(nth), sent, answered, tries, status, reply });
        }
    }

    fn note(&self, call: Call) {
        self.observed.borrow_mut().calls.push(call);
    }

    /// Those whose names start with `prefix`.
    pub(super) fn timers_called(&self, prefix: &str) -> BTreeSet<String> {
        let observed = self.observed.borrow();
        let calls = observed.calls.iter().filter(|call| call.verb != Verb::Erase && call.timer.starts_with(prefix));
        calls.map(|call| call.timer.clone()).collect()
    }
}
