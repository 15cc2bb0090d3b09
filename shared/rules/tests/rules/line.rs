//! When a line is next drawn, and who sends its ticket.

use sennight_rules::gate::{Draw, Gate, Plan, RoundEnd};

use crate::gate::at;

/// With a round that began at 0.
fn leased() -> Gate {
    let mut gate = Gate::default();
    gate.call_line(false, at(0));
    assert_eq!([-1, 0].map(|ms| gate.begin_round(None, at(ms))), [None, Some(at(30_000))]);
    gate
}

fn ended(mut gate: Gate, end: RoundEnd) -> Gate {
    gate.end_round(at(30_000), Plan::Sleep, 0, end, at(0));
    gate
}

#[test]
fn whoever_first_calls_a_line_sends_its_ticket_and_the_promoter_rescues_it() {
    let mut gate = Gate::default();
    gate.hurry(at(0));
    assert_eq!((gate.line.is_occupied(), gate.line.wake()), (false, None));
    gate.call_line(false, at(0));
    assert_eq!((gate.line.ticket_owed(&Gate::default().line), gate.line.wake()), (Some(at(0)), Some(at(60_000))));

    let before = gate.line;
    gate.call_line(false, at(5_000));
    gate.hurry(at(999));
    assert_eq!(gate.line.ticket_owed(&before), None);
    gate.hurry(at(31_000));
    assert_eq!((gate.line.ticket_owed(&before), gate.line.wake()), (Some(at(31_000)), Some(at(120_000))));

    for (now, wake) in [(32_000, 92_000), (131_000, 231_000), (9_000_000, 12_600_000)] {
        gate.note_ticket_sent(at(now));
        assert_eq!(gate.line.wake(), Some(at(wake)));
    }
}

#[test]
fn one_round_runs_at_a_time_and_one_that_has_lost_its_lease_changes_nothing() {
    let mut gate = leased();
    assert_eq!([29_999, 30_000].map(|ms| gate.begin_round(None, at(ms))), [None, Some(at(60_000))]);
    assert_eq!(ended(gate.clone(), RoundEnd::Empty), gate);

    let mut lapsed = leased();
    lapsed.hurry(at(30_000));
    assert_eq!(lapsed.line.ticket_owed(&leased().line), Some(at(30_000)));
    assert_eq!(ended(lapsed.clone(), RoundEnd::Empty), lapsed);
}

#[test]
fn a_call_during_a_round_brings_the_next_one_forward() {
    let mut called = leased();
    called.hurry(at(0));
    let far = RoundEnd::More { at: at(500_000) };
    for (end, usual, after_a_call) in
        [(far, Some(60_000), 1_000), (RoundEnd::Empty, Some(1_000), 0), (RoundEnd::Paused, None, 0)]
    {
        assert_eq!(ended(leased(), end).line.act_at(), usual.map(at));
        assert_eq!(ended(called.clone(), end).line.act_at(), Some(at(after_a_call)));
    }
}

#[test]
fn a_paused_line_sleeps_until_someone_who_saw_no_pause_calls_it() {
    let mut gate = ended(leased(), RoundEnd::Paused);
    gate.call_line(true, at(5));
    assert_eq!((gate.line.draw, gate.line.is_occupied()), (Draw::Asleep, true));
    gate.call_line(false, at(5));
    assert_eq!(gate.line.act_at(), Some(at(5)));
}

#[test]
fn an_empty_line_is_looked_at_ever_more_seldom_for_six_hours() {
    let mut gate = ended(leased(), RoundEnd::Empty);
    let mut before = leased().line;
    let mut looks = Vec::new();
    while let Some(next) = gate.line.act_at().filter(|_| looks.len() < 20) {
        looks.push(((next - at(0)) / 1_000, gate.line.ticket_owed(&before).is_some()));
        let mut called = gate.clone();
        called.call_line(false, next);
        assert_eq!((gate.line.is_occupied(), called.line.is_occupied()), (false, true));
        assert!(called.line.wake() > Some(next), "it is not left to the promoter");

        let lease_end = gate.begin_round(None, next).unwrap();
        before = gate.line;
        gate.end_round(lease_end, Plan::Sleep, 0, RoundEnd::Empty, next);
    }
    let by_ticket = [1, 4, 16, 64].map(|second| (second, true));
    let by_promoter = [256, 1_024, 4_096, 16_384, 65_536].map(|second| (second, false));
    assert_eq!(looks, [&by_ticket[..], &by_promoter[..]].concat());
}

#[test]
fn a_round_that_fails_is_made_again_and_does_not_start_the_watch_afresh() {
    let mut gate = ended(leased(), RoundEnd::Empty);
    let lease_end = gate.begin_round(None, at(1_000)).unwrap();
    gate.end_round(lease_end, Plan::Sleep, 0, RoundEnd::Failed, at(1_000));
    assert_eq!((gate.line.act_at(), gate.line.empty_since), (Some(at(2_000)), Some(at(0))));
}
