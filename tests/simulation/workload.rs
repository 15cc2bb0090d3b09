//! What users and the operator do over thirty days. Changes cluster around due times, where the races are.

use std::cell::{Cell, RefCell};

use sennight_aws::clock::Clock;
use sennight_aws::queues::Queue;
use sennight_local::Stack;
use sennight_local::sqs::queue_name;
use sennight_tests::{Client, Reply};
use sennight_wire::Moment;
use sennight_wire::moment::{DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS};
use serde_json::{Value, json};

use crate::dice::Dice;
use crate::faults::{Fault, Faults};
use crate::observed::{Call, Observed, Verb};

pub const MAX_ATTEMPTS: usize = 3;
pub const EVERY_MS: i64 = 2 * MINUTE_MS;
/// In every payload and address. It must reach no log.
pub const PRIVATE: &str = "private";
pub const DESTINATIONS: [&str; 6] = ["default", "limited", "outbox", "queue", "email", "sms"];
const OFFSETS_MS: [i64; 14] =
    [-HOUR_MS, -MINUTE_MS, -2_000, -30, -20, -10, -5, 0, 20, 500, 4_000, 25_000, 3 * MINUTE_MS, 20 * MINUTE_MS];

pub struct Step {
    pub at: Moment,
    pub verb: Verb,
    /// `reminders/id`. The id starts with its destination.
    pub path: String,
    pub request: Value,
}

/// One user's steps in order, around each of the `occasions`.
pub fn plan(dice: &Dice, occasions: &[Moment], horizon_ms: i64, destinations: &[&str]) -> Vec<Step> {
    let mut steps = Vec::new();
    for occasion in occasions.iter().flat_map(|occasion| [occasion; 2]).filter(|_| dice.percent(50)) {
        let (is_hold, destination) =
            (dice.percent(30), if dice.percent(50) { "default" } else { dice.pick(destinations) });
        let path = format!(
            "{}/{destination}-{}",
            if is_hold { "holds" } else { "reminders" },
            dice.up_to(if is_hold { 9 } else { 1 })
        );
        let mut due = *occasion + dice.pick(&[0, 0, 1, 700, 3_000]);
        let lead_ms = dice.pick(&[
            0,
            2_000,
            30_000,
            14 * MINUTE_MS,
            16 * MINUTE_MS,
            horizon_ms - 1_000,
            horizon_ms + 1_000,
            horizon_ms + 2 * DAY_MS,
        ]);
        let put = |due: Moment| {
            let mut request = json!({"at": due.to_string(), "destination": destination});
            match dice.up_to(9) {
                _ if is_hold || destination == "sms" => {}
                0 | 1 => request["repeat"] = json!({"every": format!("{EVERY_MS}ms"), "count": 2 + dice.up_to(2)}),
                2 => request["drop_after"] = "30s".into(),
                _ => {}
            }
            request
        };
        steps.push(Step { at: due - lead_ms, verb: Verb::Put, path: path.clone(), request: put(due) });
        for _ in 0..dice.up_to(3) {
            let at = due + dice.pick(&OFFSETS_MS).max(-lead_ms);
            let verbs = match is_hold {
                true => [Verb::Confirm, Verb::Confirm, Verb::Release, Verb::Move, Verb::Edit, Verb::Read],
                false => [Verb::Cancel, Verb::Cancel, Verb::Put, Verb::Move, Verb::Edit, Verb::Read],
            };
            let verb = if dice.percent(4) { Verb::Erase } else { dice.pick(&verbs) };
            if matches!(verb, Verb::Put | Verb::Move) {
                due = at + dice.pick(&[1_500, 20_000, 17 * MINUTE_MS]);
            }
            let request = match verb {
                Verb::Put => put(due),
                Verb::Move => json!({"at": due.to_string(), "repeat": null}),
                _ => json!({}),
            };
            steps.push(Step { at, verb, path: path.clone(), request });
        }
    }
    steps.sort_by_key(|step| step.at);
    steps
}

fn wants_repeating(reply: &Reply) -> bool {
    reply.status == 503 || reply.json["reminders"].as_array().into_iter().flatten().any(|item| item["status"] == 503)
}

pub struct Actors<'a> {
    pub stack: &'a Stack,
    pub faults: &'a Faults,
    /// One for each instance of the api function.
    pub clients: Vec<Client>,
    pub dice: Dice,
    pub serials: Cell<u64>,
    pub observed: RefCell<Observed>,
}

impl Actors<'_> {
    fn now(&self) -> Moment {
        self.stack.aws.clock.now()
    }

    /// Repeats a request until it gets an answer other than 503. Returns that, and the number of tries.
    pub async fn insist(&self, account: &str, method: &str, path: &str, body: &Value) -> (Reply, usize) {
        self.serials.update(|serial| serial + 1);
        let idempotency_key = self.serials.get().to_string();
        for tries in 1..1_000 {
            let client = self.clients[self.dice.up_to(self.clients.len() as i64 - 1) as usize]
                .with_key(account)
                .with("idempotency-key", &idempotency_key);
            match self.faults.endanger(Box::pin(client.send(method, path, body.to_string()))).await {
                Some(reply) if !wants_repeating(&reply) => return (reply, tries),
                _ => self.stack.aws.clock.sleep(self.dice.up_to(SECOND_MS)).await,
            }
        }
        panic!("{method} {path} never got an answer");
    }

    pub async fn set_profile(&self, account: &str, user: &str) {
        let profile = json!({"email": format!("{PRIVATE}@example.com"), "phone": "+15005550006"});
        self.insist(account, "PUT", &format!("/v1/users/{user}"), &profile).await;
    }

    pub async fn act_as_user(&self, account: &str, user: &str, steps: Vec<Step>) {
        for Step { at, verb, path, mut request } in steps {
            self.stack.aws.clock.sleep_until(at).await;
            let serial = self.serials.get() + 1;
            if matches!(verb, Verb::Put | Verb::Move | Verb::Edit) {
                request["payload"] = json!({"subject": PRIVATE, "text": serial.to_string()});
            }
            let url = format!("/v1/users/{user}/{path}");
            let (method, url, path) = match verb {
                Verb::Put => ("PUT", url, path),
                Verb::Move | Verb::Edit => ("PATCH", url, path),
                Verb::Cancel => ("DELETE", url, path),
                Verb::Confirm => ("POST", format!("{url}/confirm"), path),
                Verb::Release => ("POST", format!("{url}/release"), path),
                Verb::Read => ("GET", url, path),
                Verb::Erase => ("DELETE", format!("/v1/users/{user}"), String::new()),
            };
            let sent = self.now();
            let (Reply { status, json: reply, .. }, tries) = self.insist(account, method, &url, &request).await;
            let timer = format!("{account}/{user}/{path}");
            self.observed.borrow_mut().calls.push(Call {
                serial,
                timer,
                verb,
                request,
                sent,
                answered: self.now(),
                tries,
                status,
                reply,
            });
            if verb == Verb::Erase {
                self.set_profile(account, user).await;
            }
        }
    }

    /// Makes a few reminders in one request for each occasion, so that their writes share calls all the way.
    pub async fn act_as_importer(&self, occasions: &[Moment], horizon_ms: i64) {
        for (number, occasion) in occasions.iter().enumerate().filter(|_| self.dice.percent(40)) {
            self.stack
                .aws
                .clock
                .sleep_until(*occasion - self.dice.pick(&[2_000, 16 * MINUTE_MS, horizon_ms + HOUR_MS]))
                .await;
            let item = |nth| {
                self.serials.update(|serial| serial + 1);
                let payload = json!({"subject": PRIVATE, "text": self.serials.get().to_string()});
                let (id, at) = (format!("default-{number}-{nth}"), occasion.to_string());
                (
                    self.serials.get(),
                    json!({"user": "imported", "id": id, "at": at, "destination": "default", "payload": payload}),
                )
            };
            let ((serials, requests), sent): ((Vec<_>, Vec<_>), _) = ((0..3).map(item).unzip(), self.now());
            let (batch, tries) = self.insist("dev", "POST", "/v1/batch", &json!({"reminders": requests})).await;
            for (nth, (serial, request)) in serials.into_iter().zip(requests).enumerate() {
                let reply = batch.json["reminders"][nth].clone();
                let timer = format!("dev/imported/reminders/{}", request["id"].as_str().unwrap());
                let (verb, answered, status) = (Verb::Put, self.now(), reply["status"].as_u64().unwrap() as u16);
                let call = Call { serial, timer, verb, request, sent, answered, tries, status, reply };
                self.observed.borrow_mut().calls.push(call);
            }
        }
    }

    pub async fn act_as_operator(&self, occasions: &[Moment]) {
        let (clock, nothing) = (&self.stack.aws.clock, Value::Null);
        for occasion in occasions {
            clock.sleep_until(*occasion - self.dice.pick(&[20 * MINUTE_MS, 5 * MINUTE_MS, 1_000])).await;
            for queue in [Queue::Waiting, Queue::Due, Queue::Slow]
                .into_iter()
                .filter(|_| self.faults.strikes(Fault::PurgedQueue))
            {
                self.stack.aws.sqs.purge(&queue_name(queue));
            }
            if self.dice.percent(15) {
                let name = self.dice.pick(&DESTINATIONS);
                self.insist("dev", "POST", &format!("/v1/destinations/{name}/pause"), &nothing).await;
                clock.sleep_until(*occasion + self.dice.pick(&OFFSETS_MS)).await;
                self.insist("dev", "POST", &format!("/v1/destinations/{name}/resume"), &nothing).await;
            }
            clock.sleep_until(*occasion + self.dice.pick(&[15_000, 2 * MINUTE_MS, 30 * MINUTE_MS])).await;
            if self.dice.percent(15) {
                self.observed.borrow_mut().had_discards = true;
                self.insist("dev", "POST", "/v1/dead-letters/discard", &json!({"destination": "default"})).await;
            }
            self.redrive(self.dice.percent(50)).await;
            for wait_ms in [40 * MINUTE_MS, 2 * HOUR_MS] {
                clock.sleep(wait_ms).await;
                self.redrive(false).await;
            }
        }
    }

    /// From the AWS console, or through the API.
    pub async fn redrive(&self, from_console: bool) {
        self.observed.borrow_mut().redrives.push(self.now());
        self.stack.aws.sqs.redrive(&queue_name(Queue::WaitingDead), None).unwrap();
        if from_console {
            self.stack.aws.sqs.redrive(&queue_name(Queue::Dead), None).unwrap();
            return;
        }
        for account in ["dev", "other"] {
            // Each try may have applied, and each gives a fresh budget.
            let (_, tries) = self.insist(account, "POST", "/v1/dead-letters/redrive", &json!({"all": true})).await;
            self.observed.borrow_mut().redrives.extend(vec![self.now(); tries - 1]);
        }
    }
}
