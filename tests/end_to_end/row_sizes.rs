//! The largest row has room to spare, and the usual ones stay within the kilobyte that a write unit pays for.

use sennight_tests::{Answer, run};
use serde_json::json;

use crate::table::{self, units};

const UUID: &str = "67e55044-10b1-426f-9247-bb680e5fe0c8";

#[test]
fn a_row_with_the_most_of_everything_takes_a_quarter_of_dynamodbs_limit() {
    run(async |world| {
        let name = |number: usize| format!("{number:x>128}");
        world.webhook(&name(0), json!({"max_attempts": 30})).await;
        world.receiver.always(Answer::status(500).saying(&"😀".repeat(4_000)));
        let path = format!("/v1/users/{}/reminders/{}", name(1), name(2));
        let body = json!({
            "in": format!("{:>100}", "1m"),
            "drop_after": format!("{:>100}", "9d"),
            "repeat": {"cron": format!("{:>500}", "1 * * * *"), "count": 1},
            "destination": name(0),
            "tags": (0..32).map(name).collect::<Vec<_>>(),
            "payload": "\"".repeat(32 * 1024 - 1),
        });
        world.put(&path, body).await.expect(201);
        world.advance("3d").await;

        let delivery = &world.list(&format!("{path}/deliveries")).await[0];
        let attempts = delivery["attempts"].as_array().unwrap();
        assert_eq!((&delivery["state"], &delivery["attempt_count"], attempts.len()), (&json!("dead"), &json!(30), 25));
        assert_eq!(attempts[24]["error"], format!("HTTP 500: {}", "😀".repeat(200)));
        let bytes = table::items(world, "u#").await[0]["doc"]["S"].as_str().unwrap().len();
        assert!((64 * 1024..100 * 1024).contains(&bytes), "{bytes}");
        world.delete(&path).await.expect(200);
    });
}

#[test]
fn a_reminder_with_uuids_for_names_and_a_small_payload_takes_five_write_units() {
    run(async |world| {
        world.webhook(UUID, json!({})).await;
        let body = json!({"in": "1d", "destination": UUID, "tags": [UUID], "payload": "x".repeat(98)});
        let life = async {
            world.put(&format!("/v1/users/{UUID}/reminders/{UUID}"), body).await.expect(201);
            world.advance("2d").await;
        };
        assert_eq!(units(world, life).await.write, 5.0);
        world.once_each(1);
    });
}

#[test]
fn each_occurrence_of_a_daily_series_takes_seven_write_units() {
    run(async |world| {
        let mut series = crate::series_edits::daily(100);
        series["payload"] = "x".repeat(98).into();
        world.put(&format!("/v1/users/{UUID}/reminders/{UUID}"), series).await.expect(201);
        world.advance("2d").await;
        assert_eq!(units(world, world.advance("10d")).await.write, 70.0);
        world.once_each(12);
    });
}
