//! One seed from start to end: set up, thirty days of faults, then calm, in which everything must finish.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::join_all;
use sennight_aws::clock::Clock;
use sennight_aws::queues::{Queue, TICK_MS};
use sennight_aws::settings::READ_AHEAD_MS;
use sennight_local::aws::{Request, Service};
use sennight_local::clock::MovableClock;
use sennight_local::function::Function;
use sennight_local::{Options, Stack};
use sennight_tests::{Answer, Client, Receiver, START, moment};
use sennight_wire::Moment;
use sennight_wire::moment::{DAY_MS, HOUR_MS, SECOND_MS};
use serde_json::{Value, json};

use crate::dice::Dice;
use crate::faults::{Fault, Faults, MOST_SKEW_MS};
use crate::observed::{Observed, Sighting};
use crate::permissions::Use;
use crate::workload::{Actors, DESTINATIONS, MAX_ATTEMPTS, PRIVATE, plan};

/// Two accounts have a user of the same name.
const USERS: [(&str, &str); 3] = [("dev", "ada"), ("dev", "bob"), ("other", "ada")];
const OCCASIONS: usize = 4;

pub struct Run {
    pub observed: Observed,
    pub permissions_used: BTreeSet<Use>,
    pub faults_injected: usize,
}

pub fn run(seed: u64) -> Run {
    // The SDK takes its retry jitter from this generator.
    fastrand::seed(seed);
    let (clock, dice) = (MovableClock::held_at(START.parse().unwrap()), Dice::new(seed, 0));
    let (faults, receiver) = (Faults::new(Dice::new(seed, 1), clock.clone()), Receiver::new(clock.clone()));
    // A week in the queue is hundreds of hops, so most seeds park sooner and spend their time on races.
    let horizon_s = if dice.percent(4) { 604_800 } else { dice.pick(&[900, 3_600, 14_400]) };
    let options = Options {
        read_ahead_ms: READ_AHEAD_MS,
        hooks: faults.clone(),
        receivers: Some(receiver.clone()),
        random: Dice::new(seed, 2).0,
        workers: dice.pick(&[2, 8]),
        horizon_s,
        retention_days: 365,
        ..Options::new(clock.clone())
    };
    let mut observed = clock.runtime().unwrap().block_on(async {
        let stack = Stack::start(options).unwrap();
        faults.stack.set(Arc::downgrade(&stack)).unwrap();
        let clients = (0..3).map(|_| Client::new(stack.router())).collect();
        let actors = Actors {
            stack: &stack,
            faults: &faults,
            clients,
            dice: Dice::new(seed, 3),
            serials: Default::default(),
            observed: Default::default(),
        };
        clock.advance_through(live(&actors, &dice, &receiver, Dice::new(seed, 4), horizon_s * SECOND_MS)).await;
        actors.observed.into_inner()
    });
    let tally = std::mem::take(&mut *faults.tally.lock());
    observed.skew_ms = if faults.is_on(Fault::SkewedClocks) { MOST_SKEW_MS } else { 0 };
    observed.had_deaths = faults.is_on(Fault::Killed) || faults.is_on(Fault::Stalled);
    observed.had_lost_replies = faults.is_on(Fault::FailedAfterApplying);
    // Each takes two reads to find that its ticket is spent.
    observed.aws_call_budget += 2 * tally.redeliveries;
    (observed.aws_calls, observed.logs) = (tally.work_calls, tally.logs);
    Run { observed, permissions_used: tally.used, faults_injected: tally.injected }
}

async fn live(actors: &Actors<'_>, dice: &Dice, receiver: &Receiver, moods: Dice, horizon_ms: i64) {
    let (clock, faults) = (&actors.stack.aws.clock, actors.faults);
    set_up(actors).await;
    let mut occasions: Vec<_> = (0..OCCASIONS).map(|_| clock.now() + HOUR_MS + dice.up_to(30 * DAY_MS)).collect();
    occasions.sort();
    let trouble = dice.pick(&[10, 40, 70]);
    receiver.answer_with(move |_| match moods.up_to(5) {
        _ if !moods.percent(trouble) => Answer::status(200).after(moods.pick(&[0, 30, 30, 3_000])),
        0 => Answer::hang(),
        1 => Answer::status(429).retry_after(moods.pick(&["1", "40"])),
        2 => Answer::status(503).retry_after(moods.pick(&["20", "1000"])),
        3 if moods.percent(30) => Answer::status(410),
        _ => Answer::status(500).after(moods.up_to(1_000)),
    });

    faults.set_raging(true);
    let act = |(account, user)| {
        actors.act_as_user(
            account,
            user,
            plan(dice, &occasions, horizon_ms, if account == "dev" { &DESTINATIONS } else { &DESTINATIONS[..2] }),
        )
    };
    futures::join!(
        join_all(USERS.map(act)),
        actors.act_as_importer(&occasions, horizon_ms),
        actors.act_as_operator(&occasions)
    );
    faults.set_raging(false);

    receiver.always(Answer::status(200));
    for _ in 0..2 {
        clock.sleep(2 * HOUR_MS).await;
        actors.redrive(false).await;
    }
    // A resumed destination is looked after for a day and a half.
    clock.sleep(2 * DAY_MS).await;
    let calls_so_far = faults.tally.lock().aws_calls;
    clock.sleep(DAY_MS).await;
    actors.observed.borrow_mut().aws_calls_at_rest = faults.tally.lock().aws_calls - calls_so_far;
    look_back(actors, receiver, horizon_ms).await;
}

async fn set_up(actors: &Actors<'_>) {
    let stack = actors.stack;
    stack.open_dev_account("dev").await.unwrap();
    stack.services(Function::Api).ledger.add_api_key("other", &"other".parse().unwrap()).await.unwrap();
    stack.aws.call(Request::json(Service::Sqs, "CreateQueue", &json!({"QueueName": "own"}))).await;
    for (account, user) in USERS {
        actors.set_profile(account, user).await;
    }
    for (account, name) in
        DESTINATIONS.map(|name| ("dev", name)).into_iter().chain([("other", "default"), ("other", "limited")])
    {
        let mut settings = match name {
            "outbox" => json!({"type": "sqs"}),
            "queue" => json!({"type": "sqs", "queue_url": stack.aws.sqs.url("own")}),
            "email" => json!({"type": "email", "from": format!("{PRIVATE}@example.com")}),
            "sms" => json!({"type": "sms"}),
            _ => {
                json!({"type": "webhook", "url": format!("https://{PRIVATE}.invalid/{account}.{name}"), "rate_per_second": (name == "limited").then_some(0.2)})
            }
        };
        settings["max_attempts"] = MAX_ATTEMPTS.into();
        let path = format!("/v1/destinations/{name}");
        assert!(actors.insist(account, "PUT", &path, &settings).await.0.status < 300);
        assert_eq!(
            actors.insist(account, "POST", &format!("{path}/test"), &json!({"user": "ada"})).await.0.json["ok"],
            true
        );
    }
}

/// Gathers what receivers got and what the API says in the end.
async fn look_back(actors: &Actors<'_>, receiver: &Receiver, horizon_ms: i64) {
    let (aws, mut finals, mut dead_letters_left) = (&actors.stack.aws, Vec::new(), 0);
    for account in ["dev", "other"] {
        let client = actors.clients[0].with_key(account);
        dead_letters_left += client.list("/v1/dead-letters").await.len();
        for item in client.list("/v1/export").await.into_iter().filter(|item| item["type"] != "profile") {
            let [user, kind, id] = ["user", "type", "id"].map(|field| item[field].as_str().unwrap());
            let history = client.list(&format!("/v1/users/{user}/{kind}s/{id}/deliveries")).await;
            finals.push((format!("{account}/{user}/{kind}s/{id}"), (item["state"].clone(), history)));
        }
    }

    let sighting = |at: Moment, owner: &str, destination: &str, data: &Value| {
        // A destination's test has no serial.
        let serial = data["payload"]["text"].as_str().or(data["text"].as_str())?.parse().ok()?;
        let (key, due) = (data["key"].as_str().map(str::to_owned), data.get("due_at").map(moment));
        Some(Sighting {
            at,
            owner: owner.to_owned(),
            destination: destination.to_owned(),
            serial,
            key,
            due,
            accepted: true,
            retry_after_ms: 0,
        })
    };
    let mut sightings = Vec::new();
    for arrival in receiver.arrivals() {
        let ((owner, destination), answer) = (arrival.destination.split_once('.').unwrap(), &arrival.answer);
        let accepted = answer.status == 200 && answer.after_ms < HOUR_MS;
        let retry_after_ms =
            answer.retry_after.as_ref().map_or(0, |seconds| seconds.parse::<i64>().unwrap() * SECOND_MS);
        sightings.extend(sighting(arrival.at, owner, destination, &arrival.json["data"]).map(|seen| Sighting {
            accepted,
            retry_after_ms,
            ..seen
        }));
    }
    for (destination, queue) in [("outbox", "sennight-outbox"), ("queue", "own")] {
        for message in aws.sqs.peek_named(queue) {
            sightings.extend(sighting(
                message.sent,
                "dev",
                destination,
                &serde_json::from_str::<Value>(&message.body).unwrap()["data"],
            ));
        }
    }
    for item in actors.clients[0].with_key("dev").list("/dev/inbox").await {
        sightings.extend(sighting(moment(&item["received_at"]), "dev", item["channel"].as_str().unwrap(), &item));
    }
    sightings.sort_by_key(|sighting| sighting.at);

    let mut observed = actors.observed.borrow_mut();
    (observed.finals, observed.sightings, observed.dead_letters_left) =
        (finals.into_iter().collect(), sightings, dead_letters_left);
    observed.messages_left =
        Queue::ALL.into_iter().filter(|queue| *queue != Queue::Outbox).map(|queue| aws.sqs.count(queue)).sum();
    // Copies of a convoy merge only if they arrive in one batching window, and each of these faults scatters them.
    let scattering = [Fault::LateMessage, Fault::BackAfterDeletion, Fault::LostAcknowledgement];
    let calls_per_tick = 6 * (1 + scattering.into_iter().filter(|kind| actors.faults.is_on(*kind)).count());
    observed.aws_call_budget =
        500 + 100 * observed.calls.len() + calls_per_tick * OCCASIONS * (horizon_ms / TICK_MS) as usize;
}
