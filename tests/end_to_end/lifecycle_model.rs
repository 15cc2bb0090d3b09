//! Random calls and clock moves, checked after each step against a plain model of the lifecycle.

use std::collections::BTreeMap;

use sennight_rules::Random;
use sennight_tests::{Answer, START, World, run_with};
use sennight_wire::Moment;
use serde_json::{Value, json};

const LEADS_MS: [i64; 7] = [0, 1, 1_000, 60_000, 901_000, 3_600_000, 7_200_001];

#[derive(Clone, Debug)]
struct Timer {
    state: &'static str,
    due: Moment,
    /// The receiver refuses the odd ones for good.
    payload: i64,
    version: u32,
    /// A hold's notification is apart from its state.
    is_dead: bool,
}

#[derive(Default)]
struct Model {
    timers: BTreeMap<String, Timer>,
    /// Time, path and payload.
    sent: Vec<(Moment, String, i64)>,
}

impl Model {
    fn run_until(&mut self, from: Moment, now: Moment) {
        for (path, timer) in
            self.timers.iter_mut().filter(|(_, timer)| timer.due <= now && matches!(timer.state, "scheduled" | "held"))
        {
            self.sent.push((timer.due.max(from), path.clone(), timer.payload));
            timer.is_dead = timer.payload % 2 == 1;
            timer.state =
                if timer.state == "held" { "expired" } else { ["delivered", "dead"][usize::from(timer.is_dead)] };
        }
    }

    /// Returns the status.
    fn write(&mut self, path: &str, is_put: bool, due: Option<Moment>, payload: i64) -> u16 {
        let open = if path.contains("holds") { "held" } else { "scheduled" };
        let Some(timer) = self.timers.get_mut(path) else {
            let new = due.filter(|_| is_put).map(|due| Timer { state: open, due, payload, version: 1, is_dead: false });
            return new.map_or(404, |new| self.timers.insert(path.to_owned(), new).map_or(201, |_| unreachable!()));
        };
        let due = due.unwrap_or(timer.due);
        match timer.state {
            "confirmed" | "released" | "expired" => return 409,
            "cancelled" if !is_put => return 409,
            "cancelled" => timer.state = open,
            _ if due != timer.due => (timer.state, timer.is_dead) = (open, false),
            _ if payload == timer.payload => return 200,
            "delivered" => return 409,
            _ => {}
        }
        (timer.due, timer.payload, timer.version) = (due, payload, timer.version + 1);
        200
    }

    fn end(&mut self, path: &str, outcome: &'static str) -> u16 {
        match self.timers.get_mut(path) {
            None => 404,
            Some(timer) if timer.state == outcome => 200,
            Some(timer) if matches!(timer.state, "scheduled" | "dead" | "held") => {
                (timer.state, timer.is_dead, timer.version) = (outcome, false, timer.version + 1);
                200
            }
            Some(_) => 409,
        }
    }

    fn redrive(&mut self) {
        for timer in self.timers.values_mut().filter(|timer| timer.is_dead) {
            timer.state = if timer.state == "expired" { "held" } else { "scheduled" };
        }
    }
}

fn path_of(item: &Value, is_hold: bool) -> String {
    format!(
        "/v1/users/{}/{}/{}",
        item["user"].as_str().unwrap(),
        ["reminders", "holds"][usize::from(is_hold)],
        item["id"].as_str().unwrap()
    )
}

async fn step(world: &World, model: &mut Model, random: &Random) -> String {
    let (user, is_hold, now) = (format!("/v1/users/u{}", random.up_to(1)), random.up_to(2) == 0, world.now());
    let path = format!("{user}/{}/t{}", ["reminders", "holds"][usize::from(is_hold)], random.up_to(2));
    let (lead_ms, payload) = (LEADS_MS[random.up_to(6) as usize], random.up_to(2));
    let same_time = model.timers.get(&path).map(|timer| timer.due).filter(|due| *due >= now && random.up_to(1) == 0);
    let due = same_time.unwrap_or(now + lead_ms);
    let timed = json!({"at": due.to_string(), "payload": payload});
    let (call, expected, reply) = match random.up_to(19) {
        0..=5 => ("put", model.write(&path, true, Some(due), payload), world.put(&path, timed).await),
        6..=7 => ("move", model.write(&path, false, Some(due), payload), world.patch(&path, timed).await),
        8..=9 => {
            ("edit", model.write(&path, false, None, payload), world.patch(&path, json!({"payload": payload})).await)
        }
        10..=12 if !is_hold => ("cancel", model.end(&path, "cancelled"), world.delete(&path).await),
        10..=11 => ("confirm", model.end(&path, "confirmed"), world.act(&format!("{path}/confirm")).await),
        12 => ("release", model.end(&path, "released"), world.act(&format!("{path}/release")).await),
        13 => {
            model.timers.retain(|path, _| !path.starts_with(&user));
            ("erase", 200, world.delete(&user).await)
        }
        14 => {
            model.redrive();
            ("redrive", 200, world.post("/v1/dead-letters/redrive", json!({"all": true})).await)
        }
        _ => (
            "advance",
            200,
            world.post("/dev/clock", json!({"advance": format!("{}ms", (lead_ms - random.up_to(1)).max(0))})).await,
        ),
    };
    assert_eq!(reply.status, expected, "{call} {path}: {}", reply.text);
    world.advance("0s").await;
    model.run_until(now, world.now());
    format!("{call} {path}")
}

#[test]
fn the_stack_and_the_model_agree_after_every_step() {
    for seed in 0..25 {
        let compare = async |world: &World| {
            world.receiver.answer_with(|arrival| {
                Answer::status(if arrival.payload().as_i64().unwrap() % 2 == 1 { 410 } else { 200 })
            });
            let (random, mut model) = (Random::seeded(seed), Model::default());
            for number in 0..120 {
                let case = format!("seed {seed}, step {number}: {}", step(world, &mut model, &random).await);
                let shown = |item: &Value| {
                    (
                        path_of(item, item["type"] == "hold"),
                        json!([item["state"], item["due_at"], item["payload"], item["version"]]),
                    )
                };
                let wanted = |(path, timer): (&String, &Timer)| {
                    (path.clone(), json!([timer.state, timer.due.to_string(), timer.payload, timer.version]))
                };
                let stored: BTreeMap<_, _> = world.list("/v1/export").await.iter().map(shown).collect();
                assert_eq!(stored, model.timers.iter().map(wanted).collect(), "{case}");

                let arrivals = world.arrivals();
                let mut sent: Vec<_> = (arrivals.iter())
                    .map(|arrival| {
                        (
                            arrival.at,
                            path_of(&arrival.json["data"], arrival.json["type"] == "hold.expired"),
                            arrival.payload().as_i64().unwrap(),
                        )
                    })
                    .collect();
                sent.sort();
                model.sent.sort();
                assert_eq!(sent, model.sent, "{case}");
            }
            assert!(!model.sent.is_empty());
        };
        run_with(START, |options| options.horizon_s = 3_600, compare);
    }
}
