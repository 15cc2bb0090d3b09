//! Requests that could fill a row, the function's memory or its time. These check the answers, and not the speed.

use sennight_tests::run;
use serde_json::{Value, json};

use crate::REMINDER;

#[test]
fn a_spelling_that_is_padded_to_fill_a_row_is_refused_or_stored_without_the_padding() {
    run(async |world| {
        let padded = |text: &str| format!("{}{text}", " ".repeat(409_290));
        let bodies = [
            ("in", json!({"in": padded("1m")})),
            ("drop_after", json!({"in": "1m", "drop_after": padded("1m")})),
            ("repeat.every", json!({"in": "1m", "repeat": {"every": padded("1m")}})),
            ("repeat.cron", json!({"repeat": {"cron": padded("* * * * *")}})),
            ("at", json!({"at": format!("2027-03-02T00:00Z{}", "[a=b]".repeat(80_000))})),
        ];
        for (field, body) in bodies {
            let reply = world.put(REMINDER, body).await;
            assert_eq!(reply.status, 422, "{field}");
            assert!(reply.json["detail"].as_str().unwrap().starts_with(field), "{field}");
        }
        world.patch("/v1/destinations/default", json!({"timeout": padded("5s")})).await.expect(422);
        assert_eq!(world.user_items().await, [Value::Null; 0]);
        world.put(REMINDER, json!({"in": "1m", "time_zone": padded("Europe/Paris")})).await.expect(201);
        assert_eq!(world.get(REMINDER).await.expect(200)["time_zone"], "Europe/Paris");
    });
}

#[test]
fn megabytes_of_nested_objects_in_place_of_a_value_get_a_short_refusal() {
    run(async |world| {
        let nest = format!("{}0{}", r#"{"":"#.repeat(100), "}".repeat(100));
        let nests = format!("[{}]", vec![nest; 8_500].join(","));
        for field in ["in", "at", "drop_after", "tags"] {
            let reply = world.send("PUT", REMINDER, format!(r#"{{"{field}": {nests}}}"#)).await;
            assert!(reply.text.len() < 500 && reply.expect(422)["detail"].as_str().unwrap().starts_with(field));
        }
        let batch = format!(r#"{{"reminders": [{{"user": "ada", "in": {nests}}}]}}"#);
        assert_eq!(world.send("POST", "/v1/batch", batch).await.expect(200)["reminders"][0]["status"], 422);
    });
}

#[test]
fn each_of_a_thousand_rules_that_never_fire_is_refused() {
    run(async |world| {
        let items = vec![json!({"user": "ada", "repeat": {"cron": "0 0 30W 2 +5#5"}}); 1_000];
        let reply = world.post("/v1/batch", json!({"reminders": items})).await.expect(200);
        let is_refused = |item: &&Value| item["status"] == 422 && item.to_string().contains("never fires");
        assert_eq!(reply["reminders"].as_array().unwrap().iter().filter(is_refused).count(), 1_000);
    });
}

#[test]
fn a_thousand_series_that_are_a_month_behind_each_send_once_and_count_every_minute_missed() {
    run(async |world| {
        let rules = [json!({"every": "1m"}), json!({"cron": "* * * * *"})];
        let series =
            |number: usize| json!({"at": "2027-01-29T00:00Z", "drop_after": "1h", "repeat": rules[number % 2]});
        world.create_many("reminders", "r", 1_000, series).await;
        world.advance("1s").await;
        for arrival in world.once_each(1_000) {
            assert_eq!((arrival.late_ms(), &arrival.json["data"]["missed"]), (0, &json!(31 * 24 * 60)));
        }
    });
}

#[test]
fn a_snooze_of_99_years_counts_every_occurrence_that_it_passes() {
    const DAYS: i64 = 99 * 365;
    for (rule, a_day) in [("* * * * *", 24 * 60), ("30 2 * * *", 1)] {
        run(async |world| {
            world.put(REMINDER, json!({"time_zone": "Europe/Paris", "repeat": {"cron": rule}})).await.expect(201);
            let reply = world.patch(REMINDER, json!({"in": format!("{DAYS}d")})).await.expect(200);
            assert_eq!(reply["delivery"]["missed"], DAYS * a_day - 1, "{rule}");
        });
    }
}
