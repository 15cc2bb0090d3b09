use sennight_aws::queues::Queue;
use sennight_tests::run;
use serde_json::{Value, json};

fn statuses(list: &Value) -> Vec<u64> {
    list.as_array().unwrap().iter().map(|item| item["status"].as_u64().unwrap()).collect()
}

#[test]
fn one_bad_item_fails_alone_and_items_for_one_id_run_in_order() {
    run(async |world| {
        let batch = json!({
            "reminders": [
                {"user": "ada", "id": "a", "in": "1h"},
                {"user": "ada", "id": "b", "in": "soon"},
                "not an object",
                {"user": "ada", "id": "a", "op": "patch", "in": "2h", "if_match": 1},
                {"user": "ada", "id": "a", "in": "3h", "if_none_match": "*"},
                {"user": "ada", "id": "c", "op": "cancel"},
                {"user": "ada", "id": "d", "in": "1h", "colour": "red"},
                {"user": "ada", "in": "1h", "payload": "x".repeat(70_000)},
                {"user": "ada", "in": "1h"},
            ],
            "holds": [{"user": "ada", "id": "h", "in": "1h"}, {"user": "ada", "id": "h", "op": "cancel"}, {"user": "ada", "in": "1h"}],
        });
        let reply = world.post("/v1/batch", batch).await.expect(200);
        assert_eq!(statuses(&reply["reminders"]), [201, 422, 422, 200, 412, 404, 422, 413, 201]);
        assert_eq!(statuses(&reply["holds"]), [201, 200, 422]);
        assert_eq!((&reply["reminders"][1]["id"], &reply["holds"][1]["state"]), (&json!("b"), &json!("released")));
        world.advance("1d").await;
        assert_eq!(world.once_each(2)[1].id(), "a");
    });
}

#[test]
fn a_thousand_items_take_under_a_second_of_aws_calls_and_travel_in_full_batches_and_convoys() {
    run(async |world| {
        world.tap.set_latency(8);
        let (start, requests) = (world.now(), world.bill().usage.sqs_requests);
        world
            .clock
            .advance_through(world.create_many(
                "reminders",
                "r",
                1_000,
                |number| json!({"in": (["5m", "1d"][number % 2])}),
            ))
            .await;
        assert!(world.now() - start < 1_000, "{} ms", world.now() - start);
        assert_eq!((world.queued(Queue::Due), world.queued(Queue::Waiting)), (500, 1));
        assert_eq!(world.bill().usage.sqs_requests - requests, 51);
    });
}

#[test]
fn more_than_a_thousand_items_are_refused_whole() {
    run(async |world| {
        let items = vec![json!({"user": "ada", "in": "1h"}); 1_001];
        world.post("/v1/batch", json!({"reminders": items})).await.expect(413);
        assert!(world.user_items().await.is_empty());
    });
}

#[test]
fn a_batch_repeated_under_its_idempotency_key_creates_nothing_more() {
    run(async |world| {
        let batch = json!({"reminders": vec![json!({"user": "ada", "in": "1h"}); 3]});
        for status in [201, 200] {
            let reply = world.with("idempotency-key", "k").post("/v1/batch", batch.clone()).await.expect(200);
            assert_eq!(statuses(&reply["reminders"]), [status; 3]);
            world.advance("10m").await;
        }
        world.advance("40m").await;
        world.once_each(3);
    });
}
