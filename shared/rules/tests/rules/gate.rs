//! What a gate learns from attempts, and what it then lets a round do.

use sennight_rules::delivery::Outcome;
use sennight_rules::destination::Destination;
use sennight_rules::gate::{Gate, Lesson, Plan, RoundEnd};
use sennight_wire::Verdict::{self, Accepted, Failed, Refused, Throttled};
use sennight_wire::{Moment, WaitingFor};

use crate::harness::{destination, webhook};

/// The tests count milliseconds from here, which is on the minute.
pub fn at(ms: i64) -> Moment {
    Moment(1_800_000_000_000) + ms
}

pub fn lesson(verdict: Verdict, ms: i64) -> Lesson {
    let outcome = Outcome::not_accepted(at(ms), verdict, "no");
    Lesson { started: at(ms), outcome, is_first_attempt: true, last_success: Moment(0) }
}

fn retry(verdict: Verdict, ms: i64) -> Lesson {
    Lesson { is_first_attempt: false, ..lesson(verdict, ms) }
}

fn asking(until_ms: i64, mut lesson: Lesson) -> Lesson {
    lesson.outcome.retry_after = Some(at(until_ms));
    lesson
}

fn after(lessons: impl IntoIterator<Item = Lesson>) -> Gate {
    let mut gate = Gate::default();
    lessons.into_iter().for_each(|lesson| gate.learn(&lesson));
    gate
}

/// Failing since 0, and closed at 2,000.
pub fn down() -> Gate {
    after((0..9).map(|_| lesson(Failed, 0)).chain([lesson(Failed, 2_000)]))
}

fn plan(gate: &Gate, ms: i64) -> Plan {
    gate.plan(Some(&destination(webhook())), at(ms))
}

/// Runs a round that sends `sent`, and leaves the next one due at once.
fn round(gate: &mut Gate, ms: i64, sent: usize) {
    gate.wake(at(ms));
    let lease_end = gate.begin_round(Some(&destination(webhook())), at(ms)).unwrap();
    gate.end_round(lease_end, plan(gate, ms), sent, RoundEnd::More { at: at(ms) }, at(ms));
}

const OPEN: Plan = Plan::Release { count: 1_000, lasts_ms: 0 };

#[test]
fn a_slow_attempt_marks_the_receiver_for_30_seconds_at_least_or_until_it_is_another() {
    let mut gate = Gate::default();
    for (took_ms, now, since) in
        [(1_999, 0, None), (2_000, 5, Some(5)), (2_000, 9, Some(5)), (0, 30_004, Some(5)), (0, 30_005, None)]
    {
        gate.learn(&Lesson { started: at(now - took_ms), ..lesson(Accepted, now) });
        assert_eq!(gate.health.slow_since, since.map(at));
    }
    gate.learn(&Lesson { started: at(0), ..lesson(Accepted, 2_000) });
    gate.meet(0, at(0));
    assert!(gate.health.slow_since.is_some());
    gate.meet(1, at(0));
    assert_eq!(gate.health.slow_since, None);
}

#[test]
fn an_outage_takes_ten_first_attempts_over_two_seconds_with_no_success_near_them() {
    assert_eq!((down().health.failing_since(), down().health.last_error()), (Some(at(0)), Some("no")));
    let nine = || (0..9).map(|_| lesson(Failed, 0));
    let beside_a_success = |ms| Lesson { last_success: at(ms), ..lesson(Failed, 2_000) };
    for (last, is_outage) in [
        (vec![lesson(Failed, 1_999)], false),
        (vec![lesson(Failed, 0), lesson(Failed, 0), retry(Failed, 2_000)], true),
        (vec![retry(Failed, 2_000)], false),
        (vec![lesson(Refused, 2_000)], false),
        (vec![lesson(Accepted, 1), lesson(Failed, 2_000)], false),
        (vec![beside_a_success(-999)], false),
        (vec![beside_a_success(-1_000)], true),
    ] {
        assert_eq!(plan(&after(nine().chain(last.clone())), 2_000) != OPEN, is_outage, "{last:?}");
    }
}

#[test]
fn a_success_a_retry_and_a_failure_beside_a_success_are_not_worth_a_write() {
    for lesson in [lesson(Accepted, 0), retry(Failed, 0), Lesson { last_success: at(-999), ..lesson(Failed, 0) }] {
        assert_eq!(after([lesson]), Gate::default());
    }
    assert_eq!(after([lesson(Failed, 0), lesson(Accepted, 0), lesson(Failed, 999)]).health.last_error(), None);
}

#[test]
fn two_deliveries_that_fail_for_three_minutes_are_reported_and_close_nothing() {
    for (second, ms, is_reported) in [(true, 180_000, true), (true, 179_999, false), (false, 180_000, false)] {
        let gate = after([lesson(Failed, 0), Lesson { is_first_attempt: second, ..lesson(Failed, ms) }]);
        assert_eq!((gate.health.failing_since(), plan(&gate, ms)), (is_reported.then(|| at(0)), OPEN));
    }
}

#[test]
fn probes_are_as_far_apart_as_the_outage_is_old_and_a_minute_at_most() {
    let mut gate = down();
    for probe in [4_000, 8_000, 16_000, 32_000, 64_000, 124_000] {
        round(&mut gate, probe, 0);
        assert_eq!([probe - 1, probe].map(|ms| plan(&gate, ms)), [Plan::Wait { until: at(probe) }, Plan::Probe]);
        round(&mut gate, probe, 1);
    }
    let counting = Destination { max_attempts: Some(3), ..destination(webhook()) };
    assert_eq!(gate.plan(Some(&counting), at(124_000)), OPEN);
}

#[test]
fn a_line_gathers_speed_after_an_outage_with_each_full_round() {
    let mut gate = down();
    gate.learn(&retry(Accepted, 5_000));
    for count in [2, 4, 8, 16, 32, 64] {
        round(&mut gate, 5_000, count - 1);
        assert_eq!(plan(&gate, 5_000), Plan::Send { count, lasts_ms: 1_000 });
        round(&mut gate, 5_000, count);
    }
    for count in [128, 256, 512] {
        assert_eq!(plan(&gate, 5_000), Plan::Release { count, lasts_ms: 1_000 });
        round(&mut gate, 5_000, count);
    }
    assert_eq!(plan(&gate, 5_000), OPEN);

    let mut moved = down();
    moved.meet(1, at(5_000));
    assert_eq!(plan(&moved, 5_000), Plan::Send { count: 2, lasts_ms: 1_000 });
    moved.wake(at(5_000));
    let lease_end = moved.begin_round(None, at(5_000)).unwrap();
    moved.end_round(lease_end, plan(&moved, 5_000), 0, RoundEnd::Empty, at(5_000));
    assert_eq!(plan(&moved, 5_000), OPEN);
}

#[test]
fn a_429_closes_the_gate_to_a_whole_second_and_each_later_one_halves_the_pace() {
    for (lesson, until) in [
        (lesson(Throttled, 0), 1_000),
        (asking(5_001, lesson(Throttled, 0)), 6_000),
        (asking(9_000_000, lesson(Throttled, 0)), 3_600_000),
        (asking(5_000, retry(Throttled, 0)), 1_000),
    ] {
        assert_eq!(plan(&after([lesson]), 0), Plan::Wait { until: at(until) });
    }
    let mut gate = after([lesson(Throttled, 0), asking(5_000, retry(Throttled, 999)), lesson(Accepted, 999)]);
    round(&mut gate, 4_999, 0);
    assert_eq!(plan(&gate, 4_999), Plan::Wait { until: at(5_000) });
    assert_eq!(plan(&gate, 5_000), Plan::Send { count: 16, lasts_ms: 1_000 });
    gate.learn(&lesson(Throttled, 5_000));
    assert_eq!(plan(&gate, 6_000), Plan::Send { count: 8, lasts_ms: 1_000 });
    gate.note_throttle(Some(at(7_000)));
    assert_eq!(plan(&gate, 6_000), Plan::Wait { until: at(7_000) });
}

#[test]
fn a_round_takes_a_seconds_worth_of_the_rate() {
    for (rate, expected) in [
        (0.25, Plan::Send { count: 1, lasts_ms: 4_000 }),
        (2.5, Plan::Send { count: 3, lasts_ms: 1_200 }),
        (100.0, Plan::Send { count: 100, lasts_ms: 1_000 }),
        (4_000.0, Plan::Release { count: 1_000, lasts_ms: 250 }),
    ] {
        let limited = Destination { rate_per_second: Some(rate), ..destination(webhook()) };
        assert_eq!(Gate::default().plan(Some(&limited), at(0)), expected);
        assert_eq!(Gate::default().cause_of_waiting(&limited, at(0)), WaitingFor::RateLimit);
    }
    let paused = Destination { paused: true, ..destination(webhook()) };
    assert_eq!((down().plan(Some(&paused), at(0)), down().plan(None, at(0))), (Plan::Sleep, OPEN));
    let causes = [&paused, &destination(webhook())].map(|destination| down().cause_of_waiting(destination, at(0)));
    assert_eq!(causes, [WaitingFor::Pause, WaitingFor::Outage]);
}

#[test]
fn the_outage_clock_runs_only_while_rounds_find_an_outage() {
    let mut gate = down();
    round(&mut gate, 2_000, 0);
    round(&mut gate, 3_000, 0);
    assert_eq!([3_500, 9_000_000].map(|ms| gate.outage_clock.reading_ms(at(ms))), [1_500, 301_000]);

    let mut paused = gate.clone();
    paused.begin_round(Some(&Destination { paused: true, ..destination(webhook()) }), at(8_000));
    assert_eq!(paused.outage_clock.reading_ms(at(9_000)), 1_000);

    gate.learn(&lesson(Failed, 4_000));
    gate.learn(&lesson(Accepted, 8_000));
    assert_eq!((gate.outage_clock.reading_ms(at(9_000)), gate.line.act_at()), (6_000, Some(at(8_000))));
}
