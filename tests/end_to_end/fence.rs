//! A cancel holds from its reply on, even for the earlier deliveries that are too many for it to rewrite.

use sennight_aws::queues::Queue;
use sennight_local::function::Function;
use sennight_tests::{Answer, World, run};
use serde_json::{Value, json};

use crate::series_edits::history;
use crate::{REMINDER, table};

/// How many earlier deliveries, and the size of their payloads. A request stops at 200 rows, or at a megabyte.
const BACKLOGS: [(usize, usize); 2] = [(230, 10), (40, 60_000)];
const REDRIVE: &str = "/v1/dead-letters/redrive";

/// Runs `test` on a series of which every occurrence has died, with the promoter stopped so that only the fence can
/// stop the oldest. It is given their keys, oldest first, and the receiver has been mended.
fn with_backlog(test: impl AsyncFn(&World, &[Value])) {
    for (count, bytes) in BACKLOGS {
        run(async |world| {
            world.stack.set_running(Function::Promoter, false);
            world.webhook("default", json!({"max_attempts": 3})).await;
            world.receiver.always(Answer::status(410));
            let series = json!({"in": "1m", "repeat": {"every": "1m", "count": count}, "payload": "x".repeat(bytes)});
            world.put(REMINDER, series).await.expect(201);
            world.advance(&format!("{}m", count + 30)).await;
            assert_eq!(world.queued(Queue::Dead), count);
            world.receiver.always(Answer::status(200));
            let keys: Vec<_> = world.once_each(count).iter().map(|arrival| json!(arrival.key())).collect();
            test(world, &keys).await;
        });
    }
}

/// Rows of earlier deliveries that do not say that they are over.
async fn unfinished_rows(world: &World) -> usize {
    table::items(world, "u#").await.iter().filter(|item| table::document(item)["earlier"].is_object()).count()
}

/// Returns the reply's `in_flight`.
async fn cancel(world: &World) -> Value {
    let in_flight = world.delete(REMINDER).await.expect(200)["in_flight"].take();
    assert!(unfinished_rows(world).await > 20, "the request leaves the oldest to the fence");
    in_flight
}

async fn assert_no_dead_letter_can_be_reached(world: &World, keys: &[Value]) {
    assert_eq!(world.list("/v1/dead-letters").await, [Value::Null; 0]);
    for path in [REDRIVE, "/v1/dead-letters/discard"] {
        for selection in [json!({"all": true}), json!({"destination": "default"}), json!({"keys": keys})] {
            assert!(world.pages("POST", path, &selection).await.iter().all(|page| page["keys"] == json!([])));
        }
    }
    world.redrive_to_source().await;
    world.advance("10m").await;
    world.once_each(keys.len());
    assert_eq!(world.queued(Queue::Dead), 0);
}

#[test]
fn a_worker_that_read_the_timer_before_a_cancel_and_announces_after_it_sends_nothing() {
    with_backlog(async |world, keys| {
        let announcement = world.tap.gate(Function::Worker, "PutItem");
        world.post(REDRIVE, json!({"keys": [keys[0]]})).await.expect(200);
        world.advance("1s").await;
        assert!(world.tap.gates_are_met());
        assert_eq!(cancel(world).await, json!([]));
        announcement.open();
        world.advance("1h").await;
        world.once_each(keys.len());
    });
}

#[test]
fn a_worker_that_passed_the_fence_before_a_cancel_is_reported_in_flight_and_does_not_retry() {
    with_backlog(async |world, keys| {
        world.receiver.always(Answer::status(500));
        let [announcement, claim] = [(); 2].map(|()| world.tap.gate(Function::Worker, "PutItem"));
        announcement.open();
        world.post(REDRIVE, json!({"keys": [keys[0]]})).await.expect(200);
        world.advance("1s").await;
        assert!(world.tap.gates_are_met() && world.receiver.count() == keys.len());
        assert_eq!(cancel(world).await, json!([keys[0]]));
        assert_eq!(
            world.delete(REMINDER).await.expect(200)["in_flight"],
            json!([keys[0]]),
            "for a client that lost the first reply"
        );
        claim.open();
        world.advance("1h").await;
        let later: Vec<_> = world.arrivals()[keys.len()..].iter().map(|arrival| json!(arrival.key())).collect();
        assert_eq!(later, keys[..1]);
        assert_eq!(history(world, "state").await[0], "cancelled");
    });
}

#[test]
fn the_fence_binds_the_history_the_dead_letter_list_and_every_way_to_redrive_or_discard() {
    with_backlog(async |world, keys| {
        cancel(world).await;
        assert_eq!(history(world, "state").await, vec!["cancelled"; keys.len()]);
        assert_no_dead_letter_can_be_reached(world, keys).await;
    });
}

#[test]
fn the_fence_outlives_a_new_put_and_does_not_bind_what_that_schedules() {
    with_backlog(async |world, keys| {
        cancel(world).await;
        world.put(REMINDER, json!({"in": "1h", "repeat": {"every": "1h", "count": 2}})).await.expect(200);
        assert_no_dead_letter_can_be_reached(world, keys).await;

        world.receiver.answer_first([Answer::status(410)]);
        world.advance("3h").await;
        assert_eq!(world.post(REDRIVE, json!({"all": true})).await.expect(200)["redriven"], 1);
        world.advance("1m").await;
        assert_eq!(world.receiver.count(), keys.len() + 3);
        assert_eq!(history(world, "state").await[keys.len()..], ["delivered"; 2]);
    });
}

#[test]
fn resuming_a_destination_sends_nothing_that_was_cancelled_while_it_waited() {
    with_backlog(async |world, keys| {
        world.act("/v1/destinations/default/pause").await.expect(200);
        world.pages("POST", REDRIVE, json!({"all": true})).await;
        world.advance("1m").await;
        assert_eq!(cancel(world).await, json!([]));
        world.act("/v1/destinations/default/resume").await.expect(200);
        world.advance("10m").await;
        world.once_each(keys.len());
        world.stack.set_running(Function::Promoter, true);
        world.advance("1h").await;
        world.once_each(keys.len());
        assert_eq!(unfinished_rows(world).await, 0);
    });
}

#[test]
fn the_promoter_finishes_a_cancel_and_in_time_nothing_is_left() {
    with_backlog(async |world, keys| {
        cancel(world).await;
        world.stack.set_running(Function::Promoter, true);
        world.advance("3m").await;
        assert_eq!(unfinished_rows(world).await, 0);
        world.assert_queues_are_empty();
        assert!(table::reminder(world).await["expires"].is_object());
        world.advance("32d").await;
        assert_eq!(table::items(world, "u#").await, [Value::Null; 0]);
        world.once_each(keys.len());
    });
}

#[test]
fn an_erasure_that_stops_half_way_lets_nothing_be_sent_even_if_the_id_is_used_again() {
    with_backlog(async |world, keys| {
        world.stack.set_running(Function::Worker, false);
        world.post(REDRIVE, json!({"keys": keys[10..15]})).await.expect(200);
        assert!(world.delete("/v1/users/ada?limit=5").await.expect(200)["next_cursor"].is_string());
        world.stack.set_running(Function::Worker, true);
        world.advance("1m").await;
        assert_eq!(world.list("/v1/dead-letters").await, [Value::Null; 0]);
        world.put(REMINDER, json!({"in": "1d"})).await.expect(201);
        assert_no_dead_letter_can_be_reached(world, keys).await;
        world.pages("DELETE", "/v1/users/ada", "").await;
        assert_eq!(table::items(world, "u#").await, [Value::Null; 0]);
    });
}
