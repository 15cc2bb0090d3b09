//! The production handlers on virtual time, with faults on the wire, judged by a checker that sees only what clients
//! and receivers saw, and which faults struck. A seed decides everything, so a failure replays exactly.
//!
//! `SENNIGHT_SEEDS=17` replays one seed, and `SENNIGHT_SEEDS=0..10000` runs a range.

mod checker;
mod dice;
mod faults;
mod observed;
mod permissions;
mod scenario;
mod sightings;
mod time;
mod totals;
mod transcript;
mod workload;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::totals::Totals;
use crate::transcript::transcript;

const USUAL_SEEDS: u64 = 200;
const MOST_FAILURES_SHOWN: usize = 3;

fn seeds() -> Vec<u64> {
    let Ok(asked) = std::env::var("SENNIGHT_SEEDS") else {
        let once_failed =
            include_str!("failed_seeds.txt").lines().filter_map(|line| line.split_whitespace().next()?.parse().ok());
        return (0..USUAL_SEEDS).chain(once_failed).collect::<BTreeSet<_>>().into_iter().collect();
    };
    let number = |text: &str| text.parse::<u64>().expect("SENNIGHT_SEEDS is a number, or a range such as 0..1000");
    asked.split_once("..").map_or_else(|| vec![number(&asked)], |(first, end)| (number(first)..number(end)).collect())
}

#[test]
fn the_promises_hold_under_faults_and_each_role_allows_exactly_what_its_function_does() {
    let seeds = seeds();
    let next = AtomicUsize::new(0);
    let failures = Mutex::new(Vec::new());
    let totals = Mutex::new(Totals::default());
    // For a survey of all that is wrong, and not just the first of it.
    let most_failures = if std::env::var("SENNIGHT_KEEP_GOING").is_ok() { usize::MAX } else { MOST_FAILURES_SHOWN };
    let run_seeds = || {
        while failures.lock().len() < most_failures {
            let Some(&seed) = seeds.get(next.fetch_add(1, Ordering::Relaxed)) else { return };
            let run = scenario::run(seed);
            if seeds.len() == 1 {
                println!("{}", transcript(&run.observed));
            }
            let verdict = checker::judge(&run.observed);
            if !verdict.broken.is_empty() {
                failures.lock().push(format!("seed {seed}:\n  {}", verdict.broken.join("\n  ")));
            }
            totals.lock().add(&run, &verdict);
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(run_seeds);
        }
    });

    let (totals, failures) = (totals.into_inner(), failures.into_inner());
    println!("{totals}");
    assert!(failures.is_empty(), "replay one with SENNIGHT_SEEDS=<seed>\n{}", failures.join("\n"));
    let (used, allowed) = (&totals.permissions_used, &permissions::allowed_by_template());
    assert_eq!(used - allowed, BTreeSet::new(), "used, and not allowed");
    if seeds.len() >= USUAL_SEEDS as usize {
        assert_eq!(allowed - used, BTreeSet::new(), "allowed, and never used");
        totals.assert_that_the_checks_had_work();
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 1..4 {
        let [first, second] = [(); 2].map(|()| scenario::run(seed).observed);
        assert_eq!(transcript(&first), transcript(&second));
        assert_eq!(first.aws_calls, second.aws_calls);
    }
}
