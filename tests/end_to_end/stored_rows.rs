//! Rows that another release wrote: what it allowed is still served, and what only it can read is left alone.

use jiff::tz::Offset;
use sennight_local::function::Function;
use sennight_tests::{World, moment, run};
use sennight_wire::{Moment, TimerReply};
use serde_json::{Value, json};

use crate::series_edits::{daily, sent};
use crate::{HISTORY, REMINDER, table};

/// Schedules `body`, so that it has a ticket, and then stores it in `format` with `value` at `place` in its spec.
async fn plant(world: &World, format: u32, body: Value, place: &[&str], value: Value) {
    world.put(REMINDER, body).await.expect(201);
    let item = table::reminder(world).await;
    let mut timer = table::document(&item)["timer"].take();
    *place.iter().fold(&mut timer["spec"], |within, name| &mut within[name]) = value;
    if format == 2 {
        return table::rewrite(world, item, 2, &json!({"timer": timer})).await;
    }
    let Value::Object(delivery) = timer["delivery"].take() else { panic!("{item}") };
    let (due, wake) = (&delivery["due"], item["wake"]["N"].as_str().unwrap().parse::<i64>().unwrap());
    let entry = json!({"key": delivery["key"], "due": due, "state": "scheduled", "next_at": due});
    let mut row = json!({
        "version": 1, "created": timer["created"], "spec": timer["spec"], "entry": entry, "wake": {"rescue": wake},
    });
    if let Ok((instant, offset_s)) = serde_json::from_value::<(i64, i64)>(timer["series"]["start"].take()) {
        let local = Offset::UTC.to_datetime(Moment(instant + offset_s * 1_000).timestamp());
        row["series"] = json!({"start": instant, "local_start": local, "remaining": timer["spec"]["repeat"]["count"]});
    }
    table::rewrite(world, item, 1, &row).await;
}

/// Checks that such a row can be read, cancelled and erased, and that if it is left it sends `expected`.
fn assert_is_served(format: u32, body: &Value, place: &[&str], value: &Value, expected: &[&str]) {
    for fate in ["sent", "cancelled", "erased"] {
        run(async |world| {
            plant(world, format, body.clone(), place, value.clone()).await;
            let reminder = world.get(REMINDER).await.expect(200);
            assert_eq!(reminder["state"], "scheduled");
            serde_json::from_str::<TimerReply>(&reminder.to_string()).expect("the command line reads it");
            for list in ["/v1/users/ada/reminders", "/v1/export", HISTORY] {
                assert_eq!(world.list(list).await.len(), 1);
            }
            match fate {
                "cancelled" => assert_eq!(world.delete(REMINDER).await.expect(200)["state"], "cancelled"),
                "erased" => assert_eq!(world.delete("/v1/users/ada").await.expect(200)["erased"], 1),
                _ => {}
            }
            // Days of rescuing a row that cannot be claimed would take minutes to run, so that fails here.
            world.advance_to(moment(&reminder["due_at"])).await;
            assert_eq!(world.receiver.count(), usize::from(fate == "sent"), "{place:?} in format {format}");
            world.advance("4d").await;
            assert_eq!(sent(world), if fate == "sent" { expected } else { &[] }, "{place:?} in format {format}");
            world.assert_queues_are_empty();
        });
    }
}

#[test]
fn a_row_that_todays_checks_would_refuse_can_be_read_sent_cancelled_and_erased() {
    let cron = json!({"time_zone": "America/New_York", "repeat": {"cron": "0 9 * * *", "count": 2}});
    let (once, one, both) = (json!({"in": "14h"}), &["01T14:00"][..], &["01T14:00", "02T14:00"][..]);
    let cases: [(&Value, &[&str], &str, &[&str]); 9] = [
        (&cron, &["repeat", "cron"], "0 9 * * FUNDAY", one),
        (&cron, &["zone"], "America/Atlantis", both),
        (&daily(2), &["zone"], "America/Atlantis", both),
        (&daily(2), &["when", "at"], "the first of March", both),
        (&daily(2), &["repeat", "until"], "the end of March", both),
        (&daily(2), &["repeat", "every"], "1 fortnight", one),
        (&daily(2), &["repeat", "every"], "30s", &["01T14:00", "01T14:00"]),
        (&once, &["when", "in"], "a while", one),
        (&once, &["drop_after"], "1 month", one),
    ];
    for (body, place, value, expected) in cases {
        for format in [1, 2] {
            assert_is_served(format, body, place, &json!(value), expected);
        }
    }
}

#[test]
fn a_format_1_row_that_is_full_of_white_space_is_still_sent() {
    let padded = |before: &str, spaces, after: &str| json!(format!("{before}{}{after}", " ".repeat(spaces)));
    assert_is_served(1, &json!({"in": "1m"}), &["when", "in"], &padded("", 409_290, "1m"), &["01T00:01"]);
    for every in [padded("", 409_100, "1 day"), padded("1 day", 409_100, "")] {
        assert_is_served(1, &daily(2), &["repeat", "every"], &every, &["01T14:00", "02T14:00"]);
    }
}

#[test]
fn a_row_of_a_later_format_is_refused_untouched_and_is_sent_once_it_can_be_read() {
    for (lead, outage) in [("1m", "1h"), ("8d", "25d")] {
        run(async |world| {
            let key = world.put(REMINDER, json!({"in": lead})).await.expect(201)["delivery"]["key"].clone();
            let readable = table::reminder(world).await;
            table::rewrite(world, readable.clone(), 3, &table::document(&readable)).await;
            let later = table::reminder(world).await;
            world.put("/v1/users/bo/reminders/r", json!({"in": lead})).await.expect(201);

            let calls = [
                world.get(REMINDER).await,
                world.put(REMINDER, json!({"in": "1h"})).await,
                world.patch(REMINDER, json!({"in": "1h"})).await,
                world.delete(REMINDER).await,
                world.delete("/v1/users/ada/reminders?all=true").await,
                world.delete("/v1/users/ada").await,
                world.get("/v1/export").await,
            ];
            assert_eq!(calls.map(|reply| reply.status), [500; 7]);
            // A row that stays awake is read by every sweep, and weeks of those would take minutes to run.
            world.stack.set_running(Function::Promoter, false);
            world.advance(outage).await;
            world.stack.set_running(Function::Promoter, true);
            world.advance("40m").await;
            assert_eq!(world.once_each(1)[0].json["data"]["user"], "bo");
            assert_eq!(table::reminder(world).await, later);

            table::put(world, &readable).await;
            world.advance("20m").await;
            assert_eq!(world.once_each(2)[1].key(), key);
            world.assert_queues_are_empty();
        });
    }
}

#[test]
fn a_destination_that_was_stored_without_a_version_has_version_1() {
    run(async |world| {
        world.webhook("old", json!({})).await;
        world.webhook("old", json!({"max_attempts": 3})).await;
        let item = table::get(world, "a#dev", "d#old").await;
        let mut document = table::document(&item);
        assert_eq!(document.as_object_mut().unwrap().remove("version"), Some(json!(2)));
        table::rewrite(world, item, 1, &document).await;

        let (path, first) = ("/v1/destinations/old", world.with("if-match", "\"1\""));
        assert_eq!(world.get(path).await.expect(200)["version"], 1);
        assert_eq!(first.patch(path, json!({"max_attempts": 4})).await.expect(200)["version"], 2);
        first.patch(path, json!({"max_attempts": 5})).await.expect(412);
    });
}
