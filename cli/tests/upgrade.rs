//! Opens a data folder that the release of format 1 left with work in every state, and requires what that release did
//! with it. The fixture's README says what each file holds.

mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use jiff::Timestamp;
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use support::receiving::Receiver;
use support::{Dev, Home, fixture};

const FOLDER: &str = "format-1-every-state";
/// A worker may use its rate slot this late, which brings that send closer to the next.
const SLOT_LIFETIME_MS: f64 = 1_000.0;

#[derive(Deserialize)]
struct Script {
    api_key: String,
    clock: String,
    secret_before_rotation: Value,
    steps: Vec<Step>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Step {
    Advance {
        advance: String,
    },
    Call {
        call: String,
        #[serde(default)]
        body: Value,
        idempotency_key: Option<String>,
    },
}

/// A notification, and the step during which it came.
#[derive(Deserialize)]
struct Arrival {
    step: usize,
    notification: Value,
}

fn recorded<T: DeserializeOwned>(file: &str) -> T {
    serde_json::from_str(&fs::read_to_string(fixture(&format!("{FOLDER}/{file}"))).unwrap()).unwrap()
}

/// A dev server on a copy of the fixture.
struct Opened {
    // Before `_folder`, so that it has ended when its files go.
    dev: Dev,
    _folder: Home,
    http: reqwest::Client,
    runtime: tokio::runtime::Runtime,
}

impl Opened {
    fn new(script: &Script) -> Self {
        let folder = Home::new();
        for file in ["dynamodb.sqlite", "sqs.sqlite"] {
            fs::copy(fixture(&format!("{FOLDER}/{file}")), folder.path(file)).unwrap();
        }
        let mut dev = Dev::with(&["--data", folder.path("").to_str().unwrap(), "--clock", &script.clock]);
        // Not by `--api-key`, which would hide a stored key that no longer works.
        dev.api_key.clone_from(&script.api_key);
        // The first sweep does the pending chores, and would otherwise race with the first reads.
        dev.advance("0s");
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0).build().unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Self { dev, _folder: folder, http, runtime }
    }

    fn exchange(&self, request: RequestBuilder) -> Value {
        self.runtime.block_on(async {
            let response = request.send().await.unwrap();
            let status = response.status().as_u16();
            let replayed = response.headers().get("idempotent-replayed").is_some_and(|value| value == "true");
            json!({"status": status, "replayed": replayed, "body": response.json::<Value>().await.unwrap()})
        })
    }

    fn call(&self, call: &str, body: &Value, idempotency_key: Option<&str>) -> Value {
        let (method, path) = call.split_once(' ').unwrap();
        let mut request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.dev.url));
        if !body.is_null() {
            request = request.json(body);
        }
        if let Some(key) = idempotency_key {
            request = request.header("idempotency-key", key);
        }
        let mut reply = self.exchange(request.bearer_auth(&self.dev.api_key));
        // Neither where a list's pages break nor the order of a redrive's keys is promised.
        if method == "GET" && reply["body"]["next_cursor"].is_string() {
            reply["body"]["items"] = self.list(path).into();
        }
        if let Some(keys) = reply["body"].get_mut("keys").and_then(Value::as_array_mut) {
            keys.sort_by_key(Value::to_string);
        }
        reply
    }

    fn list(&self, path: &str) -> Vec<Value> {
        let joiner = if path.contains('?') { '&' } else { '?' };
        let next =
            |page: &Value| Some(self.dev.get(&format!("{path}{joiner}cursor={}", page["next_cursor"].as_str()?)));
        let pages = std::iter::successors(Some(self.dev.get(path)), next);
        pages.flat_map(|page| page["items"].as_array().unwrap().clone()).collect()
    }

    /// Each profile, reminder and hold by its path, as exported and with its history.
    fn contents(&self) -> BTreeMap<String, Value> {
        let mut contents = BTreeMap::new();
        for item in self.list("/v1/export") {
            let mut path = format!("/v1/users/{}", text(&item["user"]));
            let mut content = json!({"exported": item});
            if item["type"] != "profile" {
                path = format!("{path}/{}s/{}", text(&item["type"]), text(&item["id"]));
                content["history"] = self.list(&format!("{path}/deliveries")).into();
            }
            assert!(contents.insert(path, content).is_none(), "exported twice: {item}");
        }
        contents
    }

    fn sqs(&self, operation: &str, body: Value) -> Value {
        let request = self.http.post(&self.dev.aws_url).header("x-amz-target", format!("AmazonSQS.{operation}"));
        let reply = self.exchange(request.header("content-type", "application/x-amz-json-1.0").body(body.to_string()));
        assert_eq!(reply["status"], 200, "{operation}: {reply}");
        reply["body"].clone()
    }

    /// Empties the outbox, and gives its messages the form of the inbox's items.
    fn take_outbox(&self) -> Vec<Value> {
        let url = &self.sqs("GetQueueUrl", json!({"QueueName": "sennight-outbox"}))["QueueUrl"];
        let take = || {
            let receive = json!({"QueueUrl": url, "MessageSystemAttributeNames": ["SentTimestamp"]});
            let received = self.sqs("ReceiveMessage", receive);
            let message = received["Messages"].get(0)?;
            self.sqs("DeleteMessage", json!({"QueueUrl": url, "ReceiptHandle": message["ReceiptHandle"]}));
            let sent = Timestamp::from_millisecond(text(&message["Attributes"]["SentTimestamp"]).parse().unwrap());
            let mut item: Value = serde_json::from_str(text(&message["Body"])).unwrap();
            item["channel"] = "outbox".into();
            item["received_at"] = format!("{:.3}", sent.unwrap()).into();
            Some(item)
        };
        std::iter::from_fn(take).collect()
    }
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("expected a string, not {value}"))
}

fn epoch_ms(time: &Value) -> i64 {
    text(time).parse::<Timestamp>().unwrap().as_millisecond()
}

/// Notes each place where `found` departs from `expected`. A later release may add fields, and do nothing else,
/// except that the first release's default for `max_attempts` now reads as unset.
fn compare(place: &str, expected: &Value, found: &Value, faults: &mut Vec<String>) {
    match (expected, found) {
        (_, Value::Null) if place.ends_with(".max_attempts") && expected == 12 => {}
        // A payload is the user's, so nothing may be added to it.
        (Value::Object(expected), Value::Object(found)) if !place.ends_with(".payload") => {
            for (name, expected) in expected {
                match found.get(name) {
                    Some(found) => compare(&format!("{place}.{name}"), expected, found, faults),
                    None => faults.push(format!("{place}.{name}: expected {expected}, but it is missing")),
                }
            }
        }
        (Value::Array(expected), Value::Array(found)) if expected.len() == found.len() => {
            for (index, (expected, found)) in expected.iter().zip(found).enumerate() {
                compare(&format!("{place}[{index}]"), expected, found, faults);
            }
        }
        _ if expected == found => {}
        _ => faults.push(format!("{place}: expected {expected}, found {found}")),
    }
}

/// Both must have the same names.
fn compare_all(expected: &BTreeMap<String, Value>, found: &BTreeMap<String, Value>, faults: &mut Vec<String>) {
    for name in expected.keys().chain(found.keys()).collect::<BTreeSet<_>>() {
        match (expected.get(name), found.get(name)) {
            (Some(expected), Some(found)) => compare(name, expected, found, faults),
            (Some(expected), None) => faults.push(format!("{name} is lost: {expected}")),
            (None, _) => faults.push(format!("{name} is extra: {}", found[name])),
        }
    }
}

/// By delivery key, or by its text for an SMS, which carries no key.
fn by_key(arrivals: &[Arrival], faults: &mut Vec<String>) -> BTreeMap<String, Value> {
    let mut by_key = BTreeMap::new();
    for Arrival { step, notification } in arrivals {
        let name = match text(&notification["channel"]) {
            "sms" => format!("SMS {}", notification["text"]),
            "email" => format!("email {}", text(&notification["key"])),
            _ => ["user", "id", "key"].map(|field| text(&notification["data"][field])).join(" "),
        };
        if by_key.insert(name, json!({"step": step, "notification": notification})).is_some() {
            faults.push(format!("arrived twice: {notification}"));
        }
    }
    by_key
}

/// Sends from before the opening count too, so the pace must carry over from the stored slots and counters.
fn check_rates(destinations: &[Value], opening: &BTreeMap<String, Value>, came: &[Arrival], faults: &mut Vec<String>) {
    let limited: Vec<_> =
        destinations.iter().filter_map(|item| Some((&item["name"], item["rate_per_second"].as_f64()?))).collect();
    assert!(!limited.is_empty());
    for (name, rate) in limited {
        let deliveries = opening.values().filter_map(|content| content["history"].as_array()).flatten();
        let mut sends = Vec::new();
        for delivery in deliveries.filter(|delivery| delivery["destination"] == *name) {
            let before = delivery["attempts"].as_array().unwrap().iter().map(|attempt| &attempt["started_at"]);
            let after = came.iter().map(|arrival| &arrival.notification);
            let after = after.filter(|item| item["data"]["key"] == delivery["key"]).map(|item| &item["received_at"]);
            sends.extend(before.chain(after).map(epoch_ms));
        }
        sends.sort_unstable();
        let too_close = |first: usize, last: usize| {
            (sends[last] - sends[first]) as f64 + SLOT_LIFETIME_MS < (last - first) as f64 * 1_000.0 / rate
        };
        if (0..sends.len()).any(|last| (0..last).any(|first| too_close(first, last))) {
            faults.push(format!("{name} went over {rate} a second: {sends:?}"));
        }
    }
}

#[test]
fn work_stored_in_format_1_goes_on_as_it_did_in_that_release() {
    let script: Script = recorded("steps.json");
    let opened = Opened::new(&script);
    let mut faults = Vec::new();

    let opening = recorded("opening.json");
    compare_all(&opening, &opened.contents(), &mut faults);
    let destinations = opened.list("/v1/destinations");

    let mut replies = recorded::<Vec<Value>>("replies.json").into_iter();
    let (mut came, mut seen) = (Vec::new(), 0);
    for (number, step) in script.steps.iter().enumerate() {
        match step {
            Step::Advance { advance } => {
                opened.dev.advance(advance);
                let new = opened.dev.inbox().split_off(seen);
                seen += new.len();
                let new = new.into_iter().chain(opened.take_outbox());
                came.extend(new.map(|notification| Arrival { step: number, notification }));
            }
            Step::Call { call, body, idempotency_key } => {
                let mut reply = opened.call(call, body, idempotency_key.as_deref());
                reply["step"] = number.into();
                compare(&format!("step {number}, {call}: reply"), &replies.next().unwrap(), &reply, &mut faults);
                // The stored URLs name a port that may now be anyone's, so the clock must not move while one is left.
                let is_refused = call.starts_with("PUT /v1/destinations/") && reply["status"].as_u64() >= Some(300);
                assert!(!is_refused, "{call}: {reply}");
            }
        }
    }
    assert_eq!(replies.next(), None);

    let expected = by_key(&recorded::<Vec<Arrival>>("notifications.json"), &mut faults);
    compare_all(&expected, &by_key(&came, &mut faults), &mut faults);
    check_rates(&destinations, &opening, &came, &mut faults);
    for item in came.iter().map(|arrival| &arrival.notification).filter(|item| item["data"].is_object()) {
        // These are the same throughout, so the recording leaves them out.
        let constants = json!({"timestamp": item["data"]["due_at"], "data": {"account": "dev"}});
        compare(text(&item["data"]["key"]), &constants, item, &mut faults);
        if epoch_ms(&item["received_at"]) < epoch_ms(&item["data"]["due_at"]) {
            faults.push(format!("arrived early: {item}"));
        }
    }
    assert!(faults.is_empty(), "{} differences:\n{}", faults.len(), faults.join("\n"));
}

#[test]
fn a_secret_rotated_in_format_1_still_signs_beside_its_successor() {
    let script: Script = recorded("steps.json");
    let (opened, receiver) = (Opened::new(&script), Receiver::start());
    let moved = opened.dev.send("PUT", "/v1/destinations/rotated", json!({"type": "webhook", "url": receiver.url()}));
    assert_ne!(moved["secret"], script.secret_before_rotation);

    for secret in [&script.secret_before_rotation, &moved["secret"]] {
        opened.dev.send("POST", "/v1/destinations/rotated/test", Value::Null);
        receiver.next_verified(secret);
    }
}

#[test]
fn what_format_1_left_paused_is_sent_after_an_edit_too() {
    let opened = Opened::new(&recorded("steps.json"));
    let (dev, path) = (&opened.dev, "/v1/users/ada/reminders/paused");
    dev.send("PUT", "/v1/destinations/paused", json!({"type": "webhook", "url": "https://inbox.sennight.invalid/"}));
    dev.send("PATCH", path, json!({"payload": "edited"}));
    dev.send("POST", "/v1/destinations/paused/resume", Value::Null);
    dev.advance("0s");
    assert_eq!(dev.get(path)["delivery"]["state"], "delivered");
}

#[test]
fn only_an_added_field_passes_for_the_same() {
    let expected = json!({"reason": null, "tags": ["a"], "payload": {"n": 1}});
    let differs = |found: Value| {
        let mut faults = Vec::new();
        compare("reply", &expected, &found, &mut faults);
        !faults.is_empty()
    };

    assert!(!differs(json!({"reason": null, "tags": ["a"], "payload": {"n": 1}, "added": true})));
    assert!(differs(json!({"tags": ["a"], "payload": {"n": 1}})));
    assert!(differs(json!({"reason": "other", "tags": ["a"], "payload": {"n": 1}})));
    assert!(differs(json!({"reason": null, "tags": ["a", "b"], "payload": {"n": 1}})));
    assert!(differs(json!({"reason": null, "tags": ["a"], "payload": {"n": 1, "added": true}})));
}
