//! A cancel reaches the deliveries that a reminder has moved on from, at a cost that does not grow with its past.

use std::collections::BTreeSet;

use sennight_tests::{Answer, World, run};
use serde_json::{Value, json};

use crate::REMINDER;
use crate::series_edits::{daily, history};
use crate::table::{Units, units};

const CANCEL_OLD: &str = "/v1/users/ada/reminders?tag=old";

async fn cancel(world: &World) -> Units {
    units(world, async { world.delete(REMINDER).await.expect(200) }).await
}

#[test]
fn a_finished_series_is_kept_for_as_long_as_it_has_a_dead_letter_to_cancel() {
    for wait in ["35d", "85d"] {
        run(async |world| {
            world.receiver.answer_first([Answer::status(410)]);
            world.put(REMINDER, daily(2)).await.expect(201);
            world.advance(wait).await;
            assert_eq!(world.list("/v1/dead-letters").await.len(), 1);
            world.delete(REMINDER).await.expect(200);
            assert_eq!(world.post("/v1/dead-letters/redrive", json!({"all": true})).await.expect(200)["redriven"], 0);
            world.advance("35d").await;
            world.once_each(2);
            assert_eq!(world.user_items().await, [Value::Null; 0]);
        });
    }
}

#[test]
fn a_finished_series_expires_once_its_dead_letter_has() {
    run(async |world| {
        world.receiver.answer_first([Answer::status(410)]);
        world.put(REMINDER, daily(2)).await.expect(201);
        world.advance("95d").await;
        assert_eq!(world.user_items().await, [Value::Null; 0]);
    });
}

#[test]
fn a_cancel_by_the_old_tag_stops_the_old_delivery_and_leaves_the_reminder() {
    for (wait, is_in_flight) in [("0s", true), ("1001ms", false)] {
        run(async |world| {
            world.webhook("default", json!({"max_attempts": 3})).await;
            world.receiver.answer_first([Answer::status(500).after(1_000)]);
            let old = world.put(REMINDER, json!({"in": "1m", "tags": ["old"]})).await.expect(201);
            let key = &old["delivery"]["key"];
            world.advance("1m").await;
            world.put(REMINDER, json!({"in": "1h", "tags": ["new"]})).await.expect(200);
            world.advance(wait).await;

            let reply = world.delete(CANCEL_OLD).await.expect(200);
            let item = &reply["items"][0];
            assert_eq!((&reply["cancelled"], &item["state"]), (&json!(1), &json!("scheduled")));
            assert_eq!((&item["previous"]["key"], &item["previous"]["state"]), (key, &json!("cancelled")));
            assert_eq!(item["in_flight"], json!(Vec::from_iter(is_in_flight.then_some(key))));
            assert_eq!(world.delete(CANCEL_OLD).await.expect(200)["cancelled"], 0);
            world.advance("1d").await;
            assert_eq!(world.once_each(2)[1].json["data"]["tags"], json!(["new"]));
        });
    }
}

#[test]
fn a_cancel_by_an_old_tag_goes_on_by_its_cursor_and_lists_a_reminder_once_in_a_reply() {
    run(async |world| {
        world.receiver.always(Answer::status(410));
        let series = json!({"in": "1m", "repeat": {"every": "1m"}, "tags": ["old"], "payload": "x".repeat(60_000)});
        // The first has more than one call searches, and the second must not be passed over for that.
        for (id, wait) in [("a", "100m"), ("b", "3m")] {
            world.put(&format!("{REMINDER}{id}"), series.clone()).await.expect(201);
            world.advance(wait).await;
        }
        for id in ["a", "b"] {
            world.patch(&format!("{REMINDER}{id}"), json!({"tags": ["new"]})).await.expect(200);
        }
        world.put(&format!("{REMINDER}c"), json!({"in": "1d", "tags": ["old"]})).await.expect(201);
        world.advance("2m").await;

        let pages = world.pages("DELETE", CANCEL_OLD, "").await;
        assert!(pages.len() > 1);
        let mut listed = BTreeSet::new();
        for page in &pages {
            let told = |item: &Value| format!("{} {}", item["id"].as_str().unwrap(), item["state"].as_str().unwrap());
            let items: BTreeSet<_> = page["items"].as_array().unwrap().iter().map(told).collect();
            assert_eq!(page["cancelled"], items.len());
            listed.extend(items);
        }
        assert_eq!(Vec::from_iter(listed), ["ra scheduled", "rb scheduled", "rc cancelled"]);
        let left = world.list("/v1/dead-letters").await;
        assert_eq!(left.iter().filter(|letter| letter["due_at"].as_str() > Some("2027-03-01T01:44")).count(), 4);
        assert_eq!(left.len(), 4, "only those with the new tag");
    });
}

#[test]
fn cancelling_a_long_series_whose_first_occurrence_failed_takes_a_few_units() {
    for first in [500, 410] {
        let costs = ["1h", "12h"].map(|age| {
            let mut costs = None;
            run(async |world| {
                world.webhook("default", json!({"max_attempts": 3})).await;
                world.receiver.answer_first([Answer::status(first)]);
                world.put(REMINDER, json!({"in": "1m", "repeat": {"every": "1m"}})).await.expect(201);
                world.advance(age).await;
                costs = Some([cancel(world).await, cancel(world).await]);
            });
            costs.unwrap()
        });
        assert_eq!(costs[0], costs[1]);
        let [cancel, repeat] = costs[1];
        assert!(cancel.read <= 4.0 && cancel.write <= 6.0 && repeat.read <= 4.0 && repeat.write == 0.0, "{costs:?}");
    }
}

#[test]
fn cancelling_a_failing_series_with_a_large_payload_rewrites_one_page_however_long_it_has_failed() {
    for age in ["30m", "3h"] {
        run(async |world| {
            world.webhook("default", json!({"max_attempts": 1})).await;
            world.receiver.always(Answer::status(410));
            let series = json!({"in": "1m", "repeat": {"every": "1m"}, "payload": "x".repeat(60_000)});
            world.put(REMINDER, series).await.expect(201);
            world.advance(age).await;
            let cost = cancel(world).await;
            assert!(cost.read < 300.0 && cost.write < 1_250.0, "{age}: {cost:?}");
        });
    }
}

#[test]
fn an_id_costs_the_same_however_often_it_has_been_used() {
    for first in [200, 410] {
        run(async |world| {
            world.receiver.answer_first([Answer::status(first).after(500)]);
            world.put(REMINDER, json!({"in": "1s"})).await.expect(201);
            let mut costs = Vec::new();
            for _ in 0..500 {
                world.advance("1s").await;
                costs.push(units(world, async { world.put(REMINDER, json!({"in": "1s"})).await.expect(200) }).await);
            }
            let cancel = cancel(world).await;
            assert_eq!(costs[1..].iter().find(|cost| cost.read > costs[1].read || cost.write > costs[1].write), None);
            assert!(costs[1].read <= 6.0 && cancel.read <= 4.0 && cancel.write <= 6.0, "{:?} {cancel:?}", costs[1]);
            assert_eq!(history(world, "state").await[0], if first == 200 { "delivered" } else { "cancelled" });
            world.once_each(500);
        });
    }
}
