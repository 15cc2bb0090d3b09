//! Convoys merge, shed duplicates, and survive a relay that is short of time or refused.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sennight_aws::queues::{Queue, Ticket, convoy};
use sennight_local::aws::Response;
use sennight_local::function::Function;
use sennight_local::sqs::Message;
use sennight_tests::{World, run};
use serde_json::json;

use crate::REMINDER;

fn waiting_tickets(world: &World) -> usize {
    let riders = |body: &str| convoy::riders(&convoy::unseal(body).unwrap()).unwrap().len();
    world.stack.aws.sqs.peek(Queue::Waiting).iter().map(|message| riders(&message.body)).sum()
}

#[test]
fn one_tick_merges_single_tickets_into_one_convoy_and_drops_duplicates() {
    run(async |world| {
        for number in 0..60 {
            world.put(&format!("{REMINDER}{}", number % 40), json!({"at": "2027-03-02T00:00:00Z"})).await;
        }
        assert_eq!((world.queued(Queue::Waiting), waiting_tickets(world)), (60, 60));
        world.advance("16m").await;
        assert_eq!((world.queued(Queue::Waiting), waiting_tickets(world)), (1, 40));
    });
}

#[test]
fn a_relay_that_is_short_of_time_passes_the_rest_on_and_all_are_still_punctual() {
    run(async |world| {
        world.create_many("reminders", "r", 6_000, |_| json!({"in": "25m"})).await;
        world.stack.set_running(Function::Worker, false);
        world.tap.set_latency(1_500);
        world.advance("15m 39s").await;
        assert!(
            (1_000..6_000).contains(&world.queued(Queue::Due)),
            "{} after one invocation",
            world.queued(Queue::Due)
        );
        world.advance("5m").await;
        assert_eq!((world.queued(Queue::Due), world.queued(Queue::Waiting)), (6_000, 0));
        assert_eq!(world.tap.total("Faults"), 0);
    });
}

#[test]
fn days_of_partial_failures_do_not_multiply_tickets() {
    run(async |world| {
        world.create_many("reminders", "r", 5_000, |_| json!({"in": "4d"})).await;
        let calls = Arc::new(AtomicUsize::new(0));
        // Every third time, the first entry of a batch is refused however often it is tried.
        world.tap.carry_with(move |caller, mut request, aws| {
            let fails = caller == Function::Relay && calls.fetch_add(1, Ordering::Relaxed) % 5 < 3;
            async move {
                let mut body: serde_json::Value = serde_json::from_slice(&request.body).unwrap();
                if fails {
                    body["Entries"][0]["DelaySeconds"] = 901.into();
                    request.body = body.to_string().into();
                }
                Some::<Response>(aws.call(request).await)
            }
        });
        for _ in 0..72 {
            world.advance("1h").await;
            assert_eq!(waiting_tickets(world), 5_000);
        }
        assert!(world.tap.total("Faults") > 100);
    });
}

#[test]
fn a_relay_that_cannot_send_acknowledges_nothing_and_its_retry_is_in_time() {
    run(async |world| {
        world.put(REMINDER, json!({"in": "20m"})).await.expect(201);
        world.tap.refuse(Function::Relay, "SendMessageBatch");
        world.advance("16m").await;
        assert_eq!((world.queued(Queue::Waiting), world.queued(Queue::Due), world.tap.total("Faults")), (1, 0, 2));
        world.tap.mend();
        world.advance("4m").await;
        assert_eq!(world.once_each(1)[0].late_ms(), 0);
    });
}

#[test]
fn a_ticket_that_the_next_tick_would_leave_no_time_for_a_retry_comes_at_the_half_tick() {
    run(async |world| {
        world.put(REMINDER, json!({"in": "19m 59s"})).await.expect(201);
        world.advance("7m 29s").await;
        assert_eq!(world.queued(Queue::Due), 0);
        world.advance("15s").await;
        assert_eq!(world.queued(Queue::Due), 1);
    });
}

#[test]
fn a_relay_that_works_across_a_tick_does_not_send_its_tickets_on_to_the_one_after() {
    run(async |world| {
        world.create_many("reminders", "r", 2, |number| json!({"in": (["40m", "45m"][number])})).await;
        world.stack.set_running(Function::Relay, false);
        world.advance("29m 59s").await;
        world.tap.set_latency(2_000);
        world.stack.set_running(Function::Relay, true);
        world.advance("10s").await;
        world.tap.set_latency(0);
        world.advance("20m").await;
        // The first was in the slow call itself, and SQS counts a delay from when the call arrives.
        let last = &world.once_each(2)[1];
        assert_eq!((last.id(), last.late_ms()), ("r1", 0));
    });
}

#[test]
fn only_tickets_that_could_make_a_backlog_pay_for_a_group() {
    run(async |world| {
        world.create_many("reminders", "lone", 100, |number| json!({"in": format!("{}s", 1_200 + number)})).await;
        world.create_many("reminders", "crowd", 11, |_| json!({"in": "1500s"})).await;
        world.advance("16m").await;
        let messages = world.stack.aws.sqs.peek(Queue::Due);
        assert_eq!(messages.len(), 111);
        assert!(messages.iter().all(|message| message.group.is_some() == message.body.contains("crowd")));
    });
}

#[test]
fn relayed_tickets_become_visible_just_ahead_of_their_time() {
    run(async |world| {
        world
            .create_many("reminders", "r", 200, |number| json!({"in": format!("{}ms", 1_000_000 + 37 * number)}))
            .await;
        world.advance("11m").await;
        let lead_ms = |message: &Message| Ticket::parse(&message.body).unwrap().at.0 - message.visible;
        let leads: Vec<_> = world.stack.aws.sqs.peek(Queue::Due).iter().map(lead_ms).collect();
        assert!(leads.len() == 200 && leads.iter().all(|lead_ms| (150..200).contains(lead_ms)), "{leads:?}");
    });
}
