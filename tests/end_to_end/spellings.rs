//! Times and rules as other tools print them mean what they mean there, alone or in a batch.

use sennight_tests::{Reply, World, run, run_with};
use serde_json::{Value, json};

use crate::series_edits::sent;
use crate::{HOLD, REMINDER};

async fn in_a_batch(world: &World, list: &str, mut item: Value) -> Value {
    (item["user"], item["id"]) = ("ada".into(), "batched".into());
    world.post("/v1/batch", json!({list: [item]})).await.expect(200)[list][0].take()
}

/// Checks what `body` sends in the four days from `start`.
fn assert_sends(start: &str, body: &Value, expected: [&str; 3]) {
    for is_batched in [false, true] {
        run_with(
            start,
            |_| {},
            async |world| {
                // What the request says comes before what the profile does.
                world.put("/v1/users/ada", json!({"time_zone": "Asia/Tokyo"})).await.expect(201);
                match is_batched {
                    true => assert_eq!(in_a_batch(world, "reminders", body.clone()).await["status"], 201),
                    false => assert_eq!(world.put(REMINDER, body.clone()).await.status, 201),
                }
                world.advance("4d").await;
                assert_eq!(sent(world), expected, "{body}");
            },
        );
    }
}

#[test]
fn a_series_follows_the_zone_in_brackets_into_summer_time() {
    for at in
        ["2027-03-26T09:00+01:00[Europe/Paris]", "2027-03-26T09:00[Europe/Paris]", "2027-03-26T08:00Z[Europe/Paris]"]
    {
        for repeat in [json!({"every": "1 day", "count": 3}), json!({"cron": "0 9 * * *", "count": 3})] {
            let series = json!({"at": at, "repeat": repeat});
            assert_sends("2027-03-26T00:00:00Z", &series, ["26T08:00", "27T08:00", "28T07:00"]);
        }
    }
}

#[test]
fn an_hourly_rule_goes_through_the_repeated_hour_however_it_is_spelt() {
    for rule in ["0 * * * *", "0 */1 * * *", "0 0-23 * * *", "0 0-11,12-23 * * *", "@hourly", "@HOURLY"] {
        let series = json!({"time_zone": "US/Pacific", "repeat": {"cron": rule, "count": 3}});
        assert_sends("2027-11-07T07:30:00Z", &series, ["07T08:00", "07T09:00", "07T10:00"]);
    }
}

#[test]
fn an_epoch_in_place_of_a_duration_is_refused_with_a_pointer_to_at() {
    run(async |world| {
        let series = "/v1/users/ada/reminders/series";
        world.put(series, json!({"in": "1h", "repeat": {"every": "1 day"}})).await.expect(201);
        for epoch in [json!(1_811_851_200), json!("1811851200"), json!(1_811_851_200.5), json!(1_811_851_200_000_i64)] {
            let body = json!({"in": epoch});
            let alone: [Reply; 3] = [
                world.put(REMINDER, body.clone()).await,
                world.put(HOLD, body.clone()).await,
                world.patch(series, body.clone()).await,
            ];
            let batched = in_a_batch(world, "reminders", body).await;
            for problem in alone.map(|reply| reply.json).into_iter().chain([batched]) {
                assert_eq!(problem["status"], 422, "{epoch}");
                assert!(problem["detail"].as_str().unwrap().contains("looks like a time, not a duration; use at"));
            }
        }
        assert_eq!(world.user_items().await.len(), 1);
    });
}
