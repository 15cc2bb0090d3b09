//! An edit of a series neither repeats an occurrence nor loses one.

use sennight_tests::{Answer, World, run};
use serde_json::{Value, json};

use crate::{HISTORY, REMINDER};

/// From 14:00Z on 1 March.
pub fn daily(count: u32) -> Value {
    json!({"at": "2027-03-01T09:00", "time_zone": "America/New_York", "repeat": {"every": "1 day", "count": count}})
}

/// The due time of each request, as a day of March and a time in UTC.
pub fn sent(world: &World) -> Vec<String> {
    world.arrivals().iter().map(|arrival| arrival.json["data"]["due_at"].as_str().unwrap()[8..16].to_owned()).collect()
}

/// One field of each delivery, oldest first.
pub async fn history(world: &World, field: &str) -> Vec<Value> {
    world.list(HISTORY).await.iter().rev().map(|item| item[field].clone()).collect()
}

fn by_interval_and_by_cron(count: u32) -> [Value; 2] {
    [daily(count), json!({"time_zone": "America/New_York", "repeat": {"cron": "0 9 * * *", "count": count}})]
}

#[test]
fn a_move_west_does_not_send_the_days_occurrence_again() {
    for (series, method) in by_interval_and_by_cron(3).iter().flat_map(|series| [(series, "PATCH"), (series, "PUT")]) {
        run(async |world| {
            world.put(REMINDER, series.clone()).await.expect(201);
            world.advance("15h").await;
            let mut change = if method == "PUT" { series.clone() } else { json!({}) };
            change["time_zone"] = "America/Los_Angeles".into();
            let reply = world.send(method, REMINDER, change).await.expect(200);
            assert_eq!((&reply["due_at"], &reply["remaining"]), (&json!("2027-03-02T17:00:00.000Z"), &json!(2)));
            world.advance("9d").await;
            assert_eq!(sent(world), ["01T14:00", "02T17:00", "03T17:00"], "{method} {series}");
        });
    }
}

#[test]
fn a_move_east_sends_at_once_the_occurrence_that_it_passes_even_the_last() {
    for count in [2, 3] {
        for series in by_interval_and_by_cron(count) {
            run(async |world| {
                world.put(REMINDER, series).await.expect(201);
                world.advance("36h").await;
                world.patch(REMINDER, json!({"time_zone": "Europe/Paris"})).await.expect(200);
                let patched = world.now();
                world.advance("9d").await;
                assert_eq!(sent(world), ["01T14:00", "02T08:00", "03T08:00"][..count as usize]);
                assert_eq!(world.arrivals()[1].at, patched);
                assert_eq!(history(world, "missed").await, vec![0; count as usize]);
            });
        }
    }
}

#[test]
fn an_occurrence_that_a_move_east_takes_past_its_drop_after_is_recorded_as_skipped() {
    run(async |world| {
        world.put(REMINDER, daily(3)).await.expect(201);
        world.advance("36h").await;
        world.patch(REMINDER, json!({"time_zone": "Europe/Paris", "drop_after": "1h"})).await.expect(200);
        world.advance("9d").await;
        assert_eq!(sent(world), ["01T14:00", "03T08:00"]);
        assert_eq!(history(world, "state").await, ["delivered", "skipped", "delivered"]);
    });
}

#[test]
fn a_series_that_is_stopped_from_the_handler_ends_with_that_delivery_and_keeps_its_retries() {
    for (status, requests) in [(200, 1), (500, 2)] {
        run(async |world| {
            world.webhook("default", json!({"max_attempts": 3})).await;
            world.receiver.answer_first([Answer::status(status).after(1_000)]);
            let key = world.put(REMINDER, daily(5)).await.expect(201)["delivery"]["key"].clone();
            world.advance("14h").await;
            let reply = world.patch(REMINDER, json!({"repeat": null})).await.expect(200);
            assert_eq!((&reply["state"], &reply["in_flight"]), (&json!("sending"), &json!([key])));
            world.advance("9d").await;
            assert_eq!(sent(world), vec!["01T14:00"; requests]);
            assert_eq!(history(world, "key").await, [key]);
            assert_eq!(world.state(REMINDER).await, "delivered");
        });
    }
}

#[test]
fn stopping_a_series_makes_a_one_off_of_the_delivery_in_due_at_and_sends_no_other() {
    for (count, state) in [(2, "scheduled"), (1, "delivered")] {
        run(async |world| {
            world.put(REMINDER, daily(count)).await.expect(201);
            world.advance("14h 1s").await;
            let before = world.get(REMINDER).await.expect(200);
            let after = world.patch(REMINDER, json!({"repeat": null})).await.expect(200);
            assert_eq!((&after["due_at"], &after["delivery"]), (&before["due_at"], &before["delivery"]));
            assert_eq!((&after["state"], &after["repeat"]), (&json!(state), &Value::Null));
            world.advance("9d").await;
            assert_eq!(sent(world), ["01T14:00", "02T14:00"][..count as usize]);
        });
    }
}

#[test]
fn a_series_can_be_stopped_while_quiet_hours_hold_its_occurrence() {
    run(async |world| {
        let profile = json!({"time_zone": "America/New_York", "quiet_hours": {"from": "08:00", "to": "12:00"}});
        world.put("/v1/users/ada", profile).await.expect(201);
        world.put(REMINDER, daily(5)).await.expect(201);
        world.advance("15h").await;
        world.patch(REMINDER, json!({"repeat": null})).await.expect(200);
        world.advance("9d").await;
        assert_eq!(sent(world), ["01T14:00"]);
        assert_eq!(world.arrivals()[0].at, "2027-03-01T17:00:00Z".parse().unwrap());
    });
}

#[test]
fn extending_a_series_keeps_the_retries_of_what_was_its_last_occurrence() {
    for repeat in [json!({"every": "1 day", "count": 3}), json!({"every": "1 day", "until": "2027-03-03T09:00"})] {
        run(async |world| {
            world.webhook("default", json!({"max_attempts": 3})).await;
            world.receiver.answer_first([200, 500].map(Answer::status));
            world.put(REMINDER, daily(2)).await.expect(201);
            world.advance("38h").await;
            let reply = world.patch(REMINDER, json!({"repeat": repeat})).await.expect(200);
            assert_eq!(reply["previous"]["state"], "retrying");
            world.advance("9d").await;
            assert_eq!(sent(world), ["01T14:00", "02T14:00", "02T14:00", "03T14:00"]);
            assert_eq!(history(world, "state").await, ["delivered"; 3]);
        });
    }
}

#[test]
fn count_covers_the_whole_life_of_a_series_whatever_becomes_of_its_rule() {
    let changes = [
        (json!({"every": "1 day", "count": 10, "from": "2027-03-06T00:00"}), "06T14:00"),
        (json!({"every": "2 days", "count": 10}), "05T14:00"),
        (json!({"cron": "0 7 * * *", "count": 10}), "04T12:00"),
    ];
    for (repeat, fourth) in changes {
        run(async |world| {
            world.put(REMINDER, daily(10)).await.expect(201);
            world.advance("3d").await;
            assert_eq!(world.patch(REMINDER, json!({"repeat": repeat})).await.expect(200)["remaining"], 7);
            world.advance("40d").await;
            world.once_each(10);
            assert_eq!(sent(world)[3], fourth);
        });
    }
}

#[test]
fn a_notification_counts_the_occurrences_that_were_missed_while_its_destination_was_paused() {
    for repeat in [json!({"every": "1h"}), json!({"cron": "0 * * * *"})] {
        run(async |world| {
            world.put(REMINDER, json!({"in": "1h", "repeat": repeat})).await.expect(201);
            world.act("/v1/destinations/default/pause").await.expect(200);
            world.advance("7h 10m").await;
            world.act("/v1/destinations/default/resume").await.expect(200);
            world.advance("1h").await;
            assert_eq!(sent(world), ["01T07:00", "01T08:00"]);
            assert_eq!(world.arrivals().iter().map(|one| &one.json["data"]["missed"]).collect::<Vec<_>>(), [6, 0]);
        });
    }
}
