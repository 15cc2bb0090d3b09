//! The client commands, run as a user runs them.

mod support;

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::Query;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{any, get};
use axum::{Json, Router};
use serde_json::{Value, json};
use support::{Dev, Home, Ran, Stub};

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

fn ids(list: &Value) -> Vec<&str> {
    list["items"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap()).collect()
}

/// The destination `shop`, which gives up after two attempts and answers with `status`.
struct Receiver {
    status: Arc<AtomicU16>,
    _stub: Stub,
}

impl Receiver {
    fn failing(dev: &Dev) -> Self {
        let status = Arc::new(AtomicU16::new(500));
        let current = status.clone();
        let answer = async move || (StatusCode::from_u16(current.load(Ordering::SeqCst)).unwrap(), "no\u{1b}[2Jpe");
        let stub = Stub::serve(Router::new().fallback(answer));
        dev.run(&["destinations", "put", "shop", "--webhook", &stub.url, "--max-attempts", "2"]).ok();
        Self { status, _stub: stub }
    }

    fn recover(&self) {
        self.status.store(204, Ordering::SeqCst);
    }
}

#[test]
fn a_reminder_needs_no_flags_and_arrives_on_the_dev_clock() {
    let dev = Dev::start();
    let said = dev.run(&words("remind ada hello --in 15m --text Hi --tag a,b --tag c")).ok();
    assert_eq!(said, "Reminder hello for ada is scheduled for 2027-03-01 00:15:00 UTC (in 15m).\n");
    dev.advance("15m");
    let data = &dev.inbox()[0]["data"];
    assert_eq!((&data["payload"], &data["tags"]), (&json!({"text": "Hi"}), &json!(["a", "b", "c"])));
}

#[test]
fn a_series_is_typed_in_local_time() {
    let dev = Dev::start();
    let typed = ["remind", "ada", "rent", "--at", "2027-03-14 9am", "--tz", "Europe/Paris", "--every", "1 month"];
    let reply = dev.run(&[&typed[..], &["--count", "2", "--json"]].concat()).json();
    assert_eq!(reply["next_occurrences"], json!(["2027-03-14T08:00:00.000Z", "2027-04-14T07:00:00.000Z"]));
    let cron = dev.run(&["remind", "ada", "--cron", "0 9 * * MON-FRI", "--json"]).json();
    assert_eq!(cron["due_at"], "2027-03-01T09:00:00.000Z");
}

#[test]
fn every_spelling_that_leaves_no_doubt_is_the_same_instant() {
    let dev = Dev::start();
    let spellings = [
        "2027-03-14 09:00:00+00",
        "2027/3/14 18:00",
        "2027.03.14 6:00:00 PM",
        "2027. 3. 14. 18:00",
        "2027年3月14日 18:00",
        "2027-03-14 9:00 UTC",
        "2027-03-14 10:00:00 +0100",
        "2027-03-14 09:00:00 +0000 UTC",
        "2027-03-14 10:00 GMT+1",
        "14/03/2027 18:00",
        "3/14/2027 6:00\u{202f}p.m.",
        "14-Mar-2027 18:00",
        "Sunday, March 14th, 2027 at 6:00 PM",
        "Sun, 14 Mar 2027 09:00:00 GMT",
        "Sun Mar 14 2027 10:00:00 GMT+0100 (Central European Standard Time)",
    ];
    let due =
        |flag, text| dev.run(&["remind", "ada", flag, text, "--tz", "Asia/Tokyo", "--json"]).json()["due_at"].take();
    for text in spellings {
        assert_eq!(due("--at", text), "2027-03-14T09:00:00.000Z", "{text}");
    }
    for text in ["01:30:00", "1:30:00", "@ 1 hour 30 mins", "0 days 01:30:00", "0 days, 1:30:00", "5400"] {
        assert_eq!(due("--in", text), "2027-03-01T01:30:00.000Z", "{text}");
    }
}

#[test]
fn what_is_not_one_instant_is_refused() {
    let times =
        "14-Mar-27 09:00|2027-02-30 09:00|2027-03-14 25:00|2027-03-14 9:00 IST|2027-03-14 13:00 PM|09:00|pm|é:é";
    for (flag, text) in times.split('|').map(|text| ("--at", text)).chain([("--in", "1:30"), ("--in", "1 mon")]) {
        assert_eq!(Home::new().run(&["remind", "ada", flag, text]).code, Some(2), "{text}");
    }
}

#[test]
fn an_address_without_a_scheme_is_https_unless_it_is_loopback() {
    // With no key, the command stops before it connects.
    let read = |url| Home::new().run(&["list", "--url", url]);
    read("api.invalid/prod/v1/").fails_saying("for https://api.invalid/prod\n");
    read("localhost:0").fails_saying("for http://localhost:0/\n");
    read("ftp://api.invalid").fails_saying("--url: expected an address");
}

#[test]
fn a_payload_keeps_its_digits_in_every_output() {
    let (dev, payload) = (Dev::start(), r#"{"z":123456789012345678901234567890,"a":1.10}"#);
    dev.home.write("payload.json", format!("\u{feff}{payload}\r\n"));
    dev.home.run_with_input(&words("remind ada piped --in 1h --payload -"), payload).ok();
    let commands = ["remind ada r --in 1h --payload @payload.json --json", "show ada piped", "show ada r --json"];
    for command in commands.into_iter().chain(["list ada --json", "export", "cancel ada --all --json"]) {
        assert!(dev.run(&words(command)).ok().contains(payload), "{command}");
    }
}

#[test]
fn a_mistake_in_the_command_is_code_2_and_a_refusal_is_code_1() {
    let dev = Dev::start();
    let mistakes = ["remind ada", "remind ada --in soon", "remind ada --in 1h --count 2", "cancel ada", "dlq redrive"];
    for mistake in mistakes {
        assert_eq!(dev.run(&words(mistake)).code, Some(2), "{mistake}");
    }
    let ambiguous = dev.run(&["remind", "ada", "--at", "03/04/2027 09:00"]);
    assert!(ambiguous.code == Some(2) && ambiguous.stderr.contains("put the year first"), "{ambiguous:?}");
    dev.run(&words("remind ada --in 1h --payload {oops}")).fails_saying("--payload: expected JSON");
    dev.run(&words("remind ada --at 2027-03-14T09:00")).fails_saying("a local time needs time_zone");
    dev.run(&words("show ada nothing")).fails_saying("ada has no reminder or hold nothing");
    dev.run(&words("list ada --api-key wrong")).fails_saying("the key is wrong");
}

#[test]
fn confirming_succeeds_only_before_the_deadline() {
    let dev = Dev::start();
    for seat in ["a", "b", "c", "d"] {
        dev.run(&["hold", "ada", seat, "--for", "10m"]).ok();
    }
    assert_eq!(dev.run(&words("confirm ada a")).ok(), "Hold a for ada is confirmed.\n");
    assert_eq!(dev.run(&words("release ada b --json")).json()["state"], "released");
    assert_eq!(dev.run(&words("cancel ada c")).ok(), "Hold c for ada is released.\n");
    dev.advance("10m");
    dev.run(&words("confirm ada d")).fails_saying("(it is expired)");
    dev.run(&words("confirm ada e")).fails_saying("ada has no hold e");
    assert_eq!(dev.inbox().len(), 1);
}

#[test]
fn a_list_is_aligned_with_the_soonest_first() {
    let dev = Dev::start();
    dev.run(&words("remind ada later --in 76h --every weekly --tag bills")).ok();
    dev.run(&words("hold ada seat --in 90s")).ok();
    dev.run(&words("remind grace other --in 1h")).ok();
    dev.send("PUT", "/v1/users/ada", json!({"time_zone": "UTC"}));
    assert_eq!(
        dev.run(&words("list ada")).ok(),
        "\
USER  ID     TYPE      STATE      DUE        AT                       REPEATS       DESTINATION  TRIES  TAGS
ada   seat   hold      held       in 1m 30s  2027-03-01 00:01:30 UTC                default      0
ada   later  reminder  scheduled  in 3d 4h   2027-03-04 04:00:00 UTC  every 1 week  default      0      bills
"
    );
    assert_eq!(ids(&dev.run(&words("list --json")).json()).len(), 3);
    assert_eq!(ids(&dev.run(&words("list --holds --json")).json()), ["seat"]);
    assert_eq!(ids(&dev.run(&words("list --tag bills --json")).json()), ["later"]);
    let cut_short = dev.run(&words("list ada --limit 1 --json"));
    assert!(cut_short.stderr.contains("raise --limit"));
    assert_eq!(ids(&cut_short.json()), ["later"]);
}

#[test]
fn listing_and_cancelling_go_on_past_the_first_page() {
    let dev = Dev::start();
    let rows: String = (0..1_010).map(|number| format!("ada,r{number},30d,spring\n")).collect();
    dev.home.run_with_input(&["import", "-"], format!("user,id,in,tags\nada,kept,30d,\n{rows}")).ok();
    assert_eq!(ids(&dev.run(&words("list ada --json")).json()).len(), 1_011);
    assert_eq!(dev.run(&words("cancel ada --tag spring")).ok(), "Cancelled 1,010 reminders for ada.\n");
    assert_eq!(ids(&dev.run(&words("list --state scheduled --json")).json()), ["kept"]);
}

#[test]
fn an_empty_page_with_a_cursor_is_not_the_end() {
    let page = async |Query(query): Query<Value>| match query.get("cursor") {
        None => Json(json!({"items": [], "next_cursor": "more"})),
        Some(_) => Json(json!({"items": [{"type": "reminder", "id": "found"}], "next_cursor": null})),
    };
    let stub = Stub::serve(Router::new().route("/v1/export", get(page)));
    assert_eq!(ids(&Home::new().run(&["list", "--json", "--url", &stub.url, "--api-key", "k"]).json()), ["found"]);
}

#[test]
fn show_tells_each_attempt_and_keeps_a_receivers_escapes_off_the_terminal() {
    let dev = Dev::start();
    let receiver = Receiver::failing(&dev);
    dev.run(&words("remind ada bill --in 1m --to shop")).ok();
    dev.advance("1m");
    let waiting = dev.run(&words("show ada bill")).ok();
    assert!(waiting.contains("00:01:00 UTC  attempt 1 failed in 0ms: HTTP 500: no"), "{waiting}");
    assert!(waiting.contains("next attempt (in 2s)") && !waiting.contains('\u{1b}'), "{waiting}");
    receiver.recover();
    dev.advance("1m");
    let delivered = dev.run(&words("show ada bill")).ok();
    assert!(delivered.contains("attempt 2 accepted in 0ms: HTTP 204\n  delivered 2s after its time"), "{delivered}");
    assert_eq!(dev.run(&words("show ada bill --json")).json()["deliveries"][0]["attempt_count"], 2);
}

#[test]
fn a_payload_cannot_reorder_the_terminal() {
    let dev = Dev::start();
    dev.run(&["remind", "ada", "r", "--in", "1h", "--text", "a\u{202e}b\u{9b}c"]).ok();
    for command in ["show ada r", "show ada r --json", "list --json", "export"] {
        assert!(dev.run(&words(command)).ok().contains(r"a\u202eb\u009bc"), "{command}");
    }
}

#[test]
fn show_says_when_a_hold_shares_the_id_and_when_history_is_cut_short() {
    let dev = Dev::start();
    dev.run(&words("remind ada x --in 1m --every 1m")).ok();
    dev.run(&words("hold ada x --in 1h")).ok();
    dev.advance("3m");
    let shown = dev.run(&words("show ada x --last 2"));
    assert!(shown.stderr.contains("--holds shows it") && shown.stderr.contains("raise --last"), "{shown:?}");
    assert_eq!(shown.ok().matches("Delivery dk_").count(), 2);
    assert_eq!(dev.run(&words("show ada x --holds --json")).json()["state"], "held");
}

#[test]
fn a_destination_is_put_tested_paused_rotated_and_deleted() {
    let dev = Dev::start();
    let receiver = Receiver::failing(&dev);
    dev.run(&words("destinations test shop")).fails_saying("HTTP 500");
    receiver.recover();
    assert!(dev.run(&words("destinations test shop")).ok().contains("accepted"));

    dev.run(&words("destinations pause shop")).ok();
    dev.run(&words("remind ada r --in 1s --to shop")).ok();
    dev.advance("1m");
    assert!(dev.run(&words("show ada r")).ok().contains("waiting for its destination to be resumed"));
    let list = dev.run(&["destinations"]).ok();
    assert!(list.contains("shop     webhook  paused") && !list.contains("whsec_"), "{list}");
    dev.run(&words("destinations resume shop")).ok();
    dev.advance("1m");
    assert_eq!(dev.get("/v1/users/ada/reminders/r")["state"], "delivered");

    let secret = dev.run(&words("destinations show shop --json")).json()["secret"].clone();
    let rotated = dev.run(&words("destinations rotate-secret shop")).ok();
    assert!(rotated.contains("whsec_") && !rotated.contains(secret.as_str().unwrap()));
    assert_eq!(dev.run(&words("destinations delete shop")).ok(), "Destination shop is deleted.\n");
    dev.run(&words("destinations show shop")).fails_saying("no such destination");
}

#[test]
fn every_type_of_destination_can_be_put() {
    let dev = Dev::start();
    let put = |flags: &str| dev.run(&words(&format!("destinations put d --json {flags}"))).json();
    assert_eq!(put("--outbox --rate 0.5")["rate_per_second"], 0.5);
    assert_eq!(put("--email-from hi@example.com --on-unknown retry")["on_unknown"], "retry");
    assert_eq!(put("--sms --timeout 3s")["type"], "sms");
    assert_eq!(put(&format!("--webhook {} -H X-Token:abc", dev.url))["headers"], json!({"X-Token": "abc"}));
    assert!(!dev.run(&words("destinations show d")).ok().contains("X-Token: abc"));
}

#[test]
fn dead_letters_change_only_with_consent() {
    let dev = Dev::start();
    let receiver = Receiver::failing(&dev);
    for id in ["a", "b", "c"] {
        dev.run(&["remind", "ada", id, "--in", "1s", "--to", "shop"]).ok();
        dev.advance("1h");
    }
    let letters = dev.run(&words("dlq list --json")).json();
    assert_eq!(ids(&letters), ["a", "b", "c"]);
    assert_eq!(ids(&dev.run(&words("dlq list --since 90m --json")).json()), ["c"]);
    let key = letters["items"][0]["key"].as_str().unwrap();

    let piped = dev.home.run_with_input(&words("dlq discard --all"), "y\n");
    assert!(piped.fails_saying("this would discard 3 dead letters").stderr.contains(key));
    assert_eq!(dev.run(&["dlq", "discard", key, "--yes"]).ok(), "1 dead letter discarded.\n");
    dev.run(&["dlq", "redrive", key, "--yes"]).fails_saying("not among the dead letters");

    receiver.recover();
    assert_eq!(dev.run(&words("dlq redrive --destination shop -y --json")).json()["redriven"], 2);
    dev.advance("1m");
    assert_eq!(ids(&dev.run(&words("list ada --state delivered --json")).json()), ["b", "c"]);
    assert_eq!(dev.run(&words("dlq redrive --all")).ok(), "0 dead letters redriven.\n");
}

/// Answers 503 with this `Retry-After` so many times and then 200, and keeps each request's headers.
fn unavailable(times: usize, retry_after: &'static str) -> (Stub, Arc<Mutex<Vec<HeaderMap>>>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let answer = async move |headers: HeaderMap| {
        let mut seen = seen.lock().unwrap();
        seen.push(headers);
        let status = if seen.len() <= times { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
        (status, [("retry-after", retry_after)], Json(json!({"status": 503, "code": "unavailable", "detail": "busy"})))
    };
    (Stub::serve(Router::new().route("/v1/{*rest}", any(answer))), requests)
}

fn run_against(stub: &Stub, command: &str) -> Ran {
    Ran::of(Home::new().command(&words(command)).env("SENNIGHT_URL", &stub.url).env("SENNIGHT_API_KEY", "k"))
}

#[test]
fn a_503_is_tried_again_under_the_same_idempotency_key() {
    let (stub, requests) = unavailable(2, "0");
    run_against(&stub, "remind ada --in 1h --json").ok();
    let keys: Vec<_> = requests.lock().unwrap().iter().map(|headers| headers["idempotency-key"].clone()).collect();
    assert_eq!(keys, vec![keys[0].clone(); 3]);
}

#[test]
fn trying_again_has_limits() {
    let cases = [("remind ada --in 1h", "0", 5), ("remind ada --in 1h", "3600", 1), ("destinations test shop", "0", 1)];
    for (command, retry_after, tries) in cases {
        let (stub, requests) = unavailable(usize::MAX, retry_after);
        run_against(&stub, command).fails_saying("busy");
        assert_eq!(requests.lock().unwrap().len(), tries, "{command} with Retry-After {retry_after}");
    }
}

#[test]
fn the_dev_key_goes_to_the_dev_server_alone() {
    let (dev, (stub, requests)) = (Dev::start(), unavailable(0, "0"));
    dev.run(&["list", "--url", &stub.url]).fails_saying("give --api-key");
    assert!(requests.lock().unwrap().is_empty());
    dev.run(&["list", "--url", &format!("{}/v1/", dev.url)]).ok();
}

#[test]
fn a_redirect_is_not_followed() {
    let (elsewhere, requests) = unavailable(0, "0");
    let target = format!("{}/v1/export", elsewhere.url);
    let stub = Stub::serve(Router::new().fallback(async move || axum::response::Redirect::temporary(&target)));
    run_against(&stub, "list").fails_saying("check --url");
    assert!(requests.lock().unwrap().is_empty());
}

#[test]
fn without_a_server_the_message_says_how_to_get_one() {
    Home::new().run(&["list"]).fails_saying("start `sennight dev`");
    let Dev { server, home, .. } = Dev::start();
    drop(server);
    home.run(&["list"]).fails_saying("is `sennight dev` running?");
}

#[test]
fn help_does_not_show_the_key_in_the_environment() {
    let help = Ran::of(Home::new().command(&["list", "--help"]).env("SENNIGHT_API_KEY", "hush-hush")).ok();
    assert!(help.contains("SENNIGHT_API_KEY") && !help.contains("hush-hush"));
}

#[test]
fn completions_know_the_subcommands() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(Home::new().run(&["completions", shell]).ok().contains("rotate-secret"), "{shell}");
    }
}

#[test]
fn editing_a_destination_changes_only_the_settings_that_are_given() {
    let dev = Dev::start();
    dev.run(&words("destinations put d --webhook http://127.0.0.1:9/a -H X-Team=billing --timeout 3s")).ok();
    let edit = |flags: &str| dev.run(&words(&format!("destinations edit d --json {flags}")));
    let edited = edit("--rate 5 --clear timeout").json();
    assert_eq!(edited["url"], "http://127.0.0.1:9/a");
    assert_eq!(edited["headers"], json!({"X-Team": "billing"}));
    assert_eq!(edited["rate_per_second"], 5.0);
    assert_eq!(edited["timeout"], "10s");
    edit("--queue http://127.0.0.1:9/1/jobs").ok();
    assert!(edit("--outbox").json()["queue_url"].is_null());
    edit("--rate 1 --clear rate").fails_saying("both set and cleared");
    dev.run(&words("destinations edit d")).fails_saying("nothing to change");
    dev.run(&words("destinations edit other --rate 1")).fails_saying("no such destination");
}
