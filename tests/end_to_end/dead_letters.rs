use sennight_aws::queues::Queue;
use sennight_local::aws::Service;
use sennight_local::function::Function;
use sennight_local::sqs::queue_name;
use sennight_tests::{Answer, World, run};
use serde_json::{Value, json};

use crate::REMINDER;

/// One reminder that has failed twice and whose letter is in the DLQ. The receiver is then mended.
async fn one_dead(world: &World) -> Value {
    world.webhook("default", json!({"max_attempts": 2})).await;
    world.receiver.always(Answer::status(500));
    let key = world.put(REMINDER, json!({"in": "1s"})).await.expect(201)["delivery"]["key"].clone();
    world.advance("5m").await;
    assert_eq!((world.receiver.count(), world.queued(Queue::Dead)), (2, 1));
    world.receiver.always(Answer::status(200));
    key
}

#[test]
fn a_letter_reaches_the_dlq_through_the_redrive_policy_with_its_key_attempts_and_reason() {
    run(async |world| {
        let key = one_dead(world).await;
        let message = world.stack.aws.sqs.peek(Queue::Dead).remove(0);
        let letter: Value = serde_json::from_str(&message.body).unwrap();
        assert_eq!((&letter["key"], message.source), (&key, Some(queue_name(Queue::Due))));
        assert_eq!(letter["dead"], json!({"attempts": 2, "reason": "out of attempts: HTTP 500", "death": 1}));
        let listed = &world.list("/v1/dead-letters").await[0];
        assert_eq!((&listed["key"], &listed["attempts"]), (&key, &json!(2)));
    });
}

#[test]
fn redriving_to_source_twice_makes_one_more_request_under_the_same_key() {
    run(async |world| {
        let key = one_dead(world).await;
        let letter = world.stack.aws.sqs.peek(Queue::Dead).remove(0);
        world.stack.aws.sqs.resurrect(&queue_name(Queue::Dead), &letter, world.now());
        for _ in 0..2 {
            world.redrive_to_source().await;
            world.advance("5m").await;
        }
        assert_eq!(world.arrivals().iter().map(|arrival| json!(arrival.key())).collect::<Vec<_>>(), vec![key; 3]);
        assert_eq!(world.state(REMINDER).await, "delivered");
        world.assert_queues_are_empty();
    });
}

#[test]
fn a_redrive_gives_a_fresh_budget_and_an_old_letter_does_not_revive_a_new_death() {
    run(async |world| {
        one_dead(world).await;
        let first_letter = world.stack.aws.sqs.peek(Queue::Dead).remove(0);
        world.receiver.always(Answer::status(500));
        world.redrive_to_source().await;
        world.advance("5m").await;
        world.send_message(Queue::Due, &first_letter.body).await;
        world.advance("5m").await;
        assert_eq!(
            (world.receiver.count(), world.queued(Queue::Dead), world.state(REMINDER).await),
            (4, 1, json!("dead"))
        );
    });
}

#[test]
fn a_duplicate_ticket_or_a_stray_copy_of_the_letter_causes_no_attempt() {
    run(async |world| {
        one_dead(world).await;
        let letter = world.stack.aws.sqs.peek(Queue::Dead).remove(0);
        let mut ticket: Value = serde_json::from_str(&letter.body).unwrap();
        ticket["dead"] = Value::Null;
        world.send_message(Queue::Due, &ticket.to_string()).await;
        world.stack.aws.sqs.resurrect(
            &queue_name(Queue::Due),
            &sennight_local::sqs::Message { receives: 0, ..letter },
            world.now(),
        );
        world.advance("1h").await;
        assert_eq!((world.receiver.count(), world.state(REMINDER).await), (2, json!("dead")));
    });
}

#[test]
fn the_dlq_empties_by_whichever_route_the_letter_is_settled() {
    for route in ["key", "destination", "all", "discard", "cancel", "move", "erase"] {
        run(async |world| {
            let key = one_dead(world).await;
            let reply = match route {
                "key" => world.post("/v1/dead-letters/redrive", json!({"keys": [key]})).await,
                "destination" => world.post("/v1/dead-letters/redrive", json!({"destination": "default"})).await,
                "all" => world.post("/v1/dead-letters/redrive", json!({"all": true})).await,
                "discard" => world.post("/v1/dead-letters/discard", json!({"all": true})).await,
                "cancel" => world.delete(REMINDER).await,
                "move" => world.patch(REMINDER, json!({"in": "30d"})).await,
                _ => world.delete("/v1/users/ada").await,
            };
            let redriven = reply.expect(200)["redriven"].as_u64().unwrap_or(0) as usize;
            assert_eq!(redriven, usize::from(matches!(route, "key" | "destination" | "all")));
            world.advance("62s").await;
            assert_eq!(
                (world.receiver.count(), world.list("/v1/dead-letters").await.len()),
                (2 + redriven, 0),
                "{route}"
            );
            world.assert_queues_are_empty();
        });
    }
}

#[test]
fn settling_some_dead_letters_leaves_the_others_in_the_list_and_the_dlq() {
    run(async |world| {
        world.webhook("other", json!({})).await;
        world.receiver.always(Answer::status(410));
        let created = world
            .create_many(
                "reminders",
                "r",
                250,
                |number| json!({"in": number, "destination": (["default", "other"][number % 2])}),
            )
            .await;
        world.advance("10m").await;
        assert_eq!(world.list("/v1/dead-letters?destination=other&since=2027-03-01T00:03:20Z&limit=7").await.len(), 25);
        let keys = [&created[0], &created[248]].map(|item| &item["delivery"]["key"]);
        assert_eq!(
            world.post("/v1/dead-letters/discard", json!({"keys": keys})).await.expect(200)["keys"],
            json!(keys)
        );
        let pages = world.pages("POST", "/v1/dead-letters/discard?limit=50", json!({"destination": "other"})).await;
        assert_eq!(pages.iter().map(|page| &page["discarded"]).collect::<Vec<_>>(), [50, 50, 25]);
        world.advance("2m").await;
        assert_eq!((world.list("/v1/dead-letters").await.len(), world.queued(Queue::Dead)), (123, 123));
        for body in
            [json!({}), json!({"all": false}), json!({"keys": []}), json!({"all": true, "destination": "other"})]
        {
            world.post("/v1/dead-letters/discard", body).await.expect(422);
        }
    });
}

#[test]
fn a_cancelled_reminder_is_not_sent_by_its_retry_or_by_a_redrive() {
    run(async |world| {
        one_dead(world).await;
        world.receiver.answer_first([Answer::status(500)]);
        let retrying = format!("{REMINDER}2");
        world.put(&retrying, json!({"in": "0s"})).await.expect(201);
        world.advance("1s").await;
        for (path, state) in [(retrying.as_str(), "retrying"), (REMINDER, "dead")] {
            assert_eq!(world.state(path).await, state);
            assert_eq!(world.delete(path).await.expect(200)["state"], "cancelled");
        }
        world.redrive_to_source().await;
        assert_eq!(world.post("/v1/dead-letters/redrive", json!({"all": true})).await.expect(200)["redriven"], 0);
        world.advance("1d").await;
        assert_eq!(world.receiver.count(), 3);
    });
}

#[test]
fn a_ticket_that_sqs_dead_letters_unseen_is_rescued_and_then_cleared_from_the_dlq() {
    run(async |world| {
        world.stack.set_running(Function::Worker, false);
        world.put(REMINDER, json!({"in": "0s"})).await.expect(201);
        for _ in 0..6 {
            world
                .aws(
                    Service::Sqs,
                    "ReceiveMessage",
                    json!({"QueueUrl": queue_name(Queue::Due), "VisibilityTimeout": 0}),
                )
                .await;
        }
        assert_eq!((world.queued(Queue::Due), world.queued(Queue::Dead)), (0, 1));
        world.stack.set_running(Function::Worker, true);
        world.advance("16m").await;
        world.once_each(1);
        world.assert_queues_are_empty();
    });
}

#[test]
fn a_letter_that_the_worker_could_not_send_is_sent_by_the_promoter() {
    run(async |world| {
        world.tap.refuse(Function::Worker, "SendMessageBatch");
        world.receiver.always(Answer::status(410));
        world.put(REMINDER, json!({"in": "0s"})).await.expect(201);
        world.advance("6m").await;
        assert_eq!((world.queued(Queue::Dead), world.list("/v1/dead-letters").await.len()), (1, 1));
    });
}

#[test]
fn after_a_two_hour_outage_one_redrive_delivers_all_five_thousand_once() {
    run(async |world| {
        world.webhook("default", json!({"max_attempts": 12})).await;
        world.receiver.always(Answer::status(503));
        world.create_many("reminders", "r", 5_000, |number| json!({"in": number / 100 * 144})).await;
        world.advance("2h").await;
        assert!(world.queued(Queue::Dead) > 1_000, "the early ones ran out of attempts");
        world.receiver.always(Answer::status(200));
        world.advance("2m").await;
        world.redrive_to_source().await;
        world.advance("1h").await;
        let mut accepted: Vec<_> = world
            .arrivals()
            .into_iter()
            .filter(|arrival| arrival.answer.status == 200)
            .map(|arrival| arrival.key().to_owned())
            .collect();
        assert_eq!(accepted.len(), 5_000);
        accepted.sort();
        accepted.dedup();
        assert_eq!((accepted.len(), world.list("/v1/dead-letters").await.len()), (5_000, 0));
        world.assert_queues_are_empty();
    });
}
