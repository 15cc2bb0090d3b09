//! The two lanes, and arriving on time by either.

use sennight_aws::queues::Queue;
use sennight_local::function::Function;
use sennight_tests::{START, World, moment, ms, run, run_with};
use serde_json::json;

use crate::{HOLD, REMINDER};

async fn crosses_the_horizon(world: &World, list: &str, event: &str) {
    let start = world.now();
    let created = world.create_many(list, "t", 3, |number| json!({"in": 604_799 + number})).await;
    assert_eq!(created.iter().map(|item| &item["lane"]).collect::<Vec<_>>(), ["queue", "queue", "parked"]);
    assert_eq!(moment(&created[2]["enqueue_after"]), start + 1_000);
    for (number, item) in created.iter().enumerate() {
        let (due, path) = (moment(&item["due_at"]), format!("/v1/users/ada/{list}/t{number}"));
        assert_eq!(due, start + (604_799 + number as i64) * 1_000);
        world.advance_to(due - 1).await;
        assert_eq!((world.receiver.count(), world.state(&path).await), (number, item["state"].clone()));
        world.advance("1ms").await;
        let arrival = &world.once_each(number + 1)[number];
        assert_eq!(
            (arrival.at, arrival.id(), &arrival.json["type"]),
            (due, item["id"].as_str().unwrap(), &json!(event))
        );
    }
    world.advance("1d").await;
    world.once_each(3);
    assert!((600..=900).contains(&world.tap.longest_delay_s()));
    world.assert_queues_are_empty();
}

#[test]
fn reminders_either_side_of_seven_days_take_their_lanes_and_arrive_to_the_millisecond() {
    run(async |world| crosses_the_horizon(world, "reminders", "reminder.due").await);
}

#[test]
fn holds_either_side_of_seven_days_take_their_lanes_and_expire_to_the_millisecond() {
    run(async |world| crosses_the_horizon(world, "holds", "hold.expired").await);
}

#[test]
fn a_parked_hold_says_when_the_promoter_will_take_it() {
    run_with(
        "2026-08-20T12:00:00Z",
        |_| {},
        async |world| {
            let hold = world.put(HOLD, json!({"at": "2026-08-29T15:30:00Z"})).await.expect(201);
            assert_eq!((&hold["lane"], &hold["enqueue_after"]), (&json!("parked"), &json!("2026-08-22T15:30:00.000Z")));
            world.advance_to(moment(&hold["enqueue_after"]) - 1).await;
            assert_eq!(world.queued(Queue::Waiting), 0);
            world.advance("1ms").await;
            assert_eq!(world.get(HOLD).await.json["lane"], "queue");
            assert_eq!(world.queued(Queue::Waiting), 1);
        },
    );
}

#[test]
fn times_beyond_a_32_bit_timer_send_nothing_now_and_arrive_on_time() {
    run(async |world| {
        world
            .create_many("reminders", "r", 2, |number| json!({"in": ([json!(2_147_484), json!("400d")][number])}))
            .await;
        world.advance("1h").await;
        assert_eq!(world.receiver.count(), 0);
        world.advance("400d").await;
        assert!(world.once_each(2).iter().all(|arrival| arrival.late_ms() == 0));
    });
}

#[test]
fn with_the_promoter_off_the_queue_lane_is_on_time_and_afterwards_the_parked_catch_up() {
    run(async |world| {
        world.stack.set_running(Function::Promoter, false);
        world.create_many("reminders", "near", 12, |number| json!({"in": format!("{}h", 1 + 6 * number)})).await;
        world.create_many("reminders", "far", 8, |number| json!({"in": format!("{}h", 169 + 12 * number)})).await;
        let parked =
            async || world.list("/v1/users/ada/reminders").await.iter().filter(|item| item["lane"] == "parked").count();
        world.advance("3d").await;
        assert_eq!((world.once_each(12).len(), parked().await), (12, 8));

        world.stack.set_running(Function::Promoter, true);
        world.advance("1m").await;
        assert_eq!(parked().await, 2, "only those still beyond seven days");
        world.advance("9d").await;
        assert!(world.once_each(20).iter().all(|arrival| arrival.late_ms() == 0));
    });
}

#[test]
fn a_shorter_horizon_parks_sooner() {
    run_with(
        START,
        |options| options.horizon_s = 900,
        async |world| {
            assert_eq!(world.put(REMINDER, json!({"in": "901s"})).await.json["lane"], "parked");
            world.advance("901s").await;
            assert_eq!(world.once_each(1)[0].late_ms(), 0);
        },
    );
}

#[test]
fn ten_thousand_over_thirty_days_arrive_on_time_for_at_most_ten_sqs_requests_each() {
    run(async |world| {
        let uuid = |number: usize| format!("67e55044-10b1-426f-9247-{number:012x}");
        let fields = |number| json!({"user": uuid(number), "id": uuid(!number >> 16), "in": format!("{}ms", 1 + number as i64 * (ms("30d") / 10_000 - 1))});
        world.create_many("reminders", "", 10_000, fields).await;
        world.advance("30d").await;
        assert!(world.once_each(10_000).iter().all(|arrival| arrival.late_ms() == 0));
        assert!(world.bill().usage.sqs_requests <= 100_000, "{:?}", world.bill());
        world.assert_queues_are_empty();
    });
}
