//! Edits to a series, each with its right result written out.

use sennight_rules::{Action, Row, Timer};
use sennight_wire::Verdict::{Accepted, Failed};
use sennight_wire::Zone;
use serde_json::{Value, json};

use crate::harness::{World, moment};

/// At 09:00 in New York, which is 14:00 in UTC until the 14th.
fn from_nine(repeat: Value) -> Value {
    json!({"at": "2027-03-01T09:00", "time_zone": "America/New_York", "repeat": repeat})
}

fn daily(count: u32) -> Value {
    from_nine(json!({"every": "1 day", "count": count}))
}

#[test]
fn a_later_from_holds_for_what_follows_an_overdue_occurrence() {
    let mut world = World::with(daily(3));
    world.now = moment("2027-03-01T15:00Z");
    world.patch(json!({"repeat": {"every": "1 day", "count": 3, "from": "2027-03-05T00:00"}})).unwrap();
    assert_eq!(world.due_times(), ["03-01T14:00", "03-05T14:00", "03-06T14:00"]);

    let mut world = World::with(from_nine(json!({"cron": "0 9,10,11 * * *", "count": 3, "from": "2027-03-01T14:00Z"})));
    world.patch(json!({"time_zone": "Europe/Paris"})).unwrap();
    assert_eq!(world.due_times(), ["03-01T08:00", "03-01T09:00", "03-01T10:00"]);
}

#[test]
fn a_day_that_the_zone_skips_is_one_occurrence_with_the_next() {
    let mut world = World::new();
    world.now = moment("2011-12-28T00:00Z");
    world.put(json!({"at": "2011-12-28T09:00", "time_zone": "Pacific/Apia", "repeat": {"every": "1 day"}})).unwrap();
    world.now = moment("2011-12-31T20:00Z");
    assert_eq!(world.attempt(Accepted).missed, 3);
}

#[test]
fn no_fresh_start_sends_again_the_occurrence_just_sent() {
    let mut world = World::with(daily(3));
    world.attempt(Accepted);
    world.patch(json!({"at": "2027-02-28T09:00", "drop_after": "1h"})).unwrap();
    assert_eq!(world.due_times(), ["03-02T14:00"]);

    world.attempt(Accepted);
    world.act(Action::Cancel).unwrap();
    world.put(json!({"at": "2027-03-02T14:00Z", "repeat": {"every": "1 day", "count": 2}})).unwrap();
    assert_eq!(world.due_times(), ["03-03T14:00"]);

    let mut world = World::with(json!({"repeat": {"cron": "0 9 * * *"}}));
    world.patch(json!({"in": "1h"})).unwrap();
    world.attempt(Accepted);
    world.put(json!({"in": "1m", "repeat": {"cron": "0 9 * * *", "count": 2}})).unwrap();
    assert_eq!(world.due_times(), ["03-02T09:00"]);
}

#[test]
fn the_one_off_that_a_series_becomes_keeps_its_missed_count() {
    let mut world = World::with(daily(5));
    world.patch(json!({"in": "3d"})).unwrap();
    world.patch(json!({"repeat": null})).unwrap();
    assert_eq!(world.attempt(Accepted).missed, 2);
}

#[test]
fn an_extra_is_absorbed_only_by_an_occurrence_that_is_to_be_sent() {
    let mut world = World::with(daily(1));
    world.attempt(Accepted);
    world.patch(json!({"in": "2d"})).unwrap();
    world.patch(json!({"repeat": {"every": "1 week", "count": 2}})).unwrap();
    assert_eq!(world.due_times(), ["03-03T14:00", "03-08T14:00"]);
    world.patch(json!({"repeat": {"every": "1 day", "count": 2}})).unwrap();
    assert_eq!(world.due_times(), ["03-02T14:00"]);
}

#[test]
fn moving_an_occurrence_does_not_take_it_past_a_lower_count() {
    let mut world = World::with(daily(2));
    world.attempt(Accepted);
    let body = json!({"occurrence": world.timer().delivery.key, "in": "1h", "repeat": {"every": "1 day", "count": 1}});
    assert!(world.patch(body).unwrap_err().to_string().contains("nothing to send"));
}

#[test]
fn a_new_zone_does_not_send_a_one_off_again() {
    let mut world = World::with(from_nine(Value::Null));
    let key = world.attempt(Failed).key;
    world.patch(json!({"time_zone": "America/Chicago"})).unwrap();
    assert_eq!(world.attempt(Accepted).key, key);
    world.put(json!({"at": "2027-03-01T09:00", "time_zone": "America/Los_Angeles"})).unwrap();
    assert_eq!(world.timer().due_times().count(), 0);
}

#[test]
fn an_exact_series_that_has_yet_to_begin_moves_with_its_start_and_its_until() {
    let mut world = World::with(from_nine(json!({"every": "1h", "until": "2027-03-01T10:00"})));
    world.patch(json!({"time_zone": "America/Los_Angeles"})).unwrap();
    assert_eq!(world.due_times(), ["03-01T17:00", "03-01T18:00"]);
}

#[test]
fn a_new_rule_reads_the_start_in_the_zone_that_the_series_has_now() {
    let mut world = World::with(json!({"at": "2027-03-01T14:00Z", "time_zone": "UTC", "repeat": {"every": "5h"}}));
    world.attempt(Accepted);
    world.patch(json!({"time_zone": "Asia/Tokyo"})).unwrap();
    world.patch(json!({"repeat": {"every": "1 day", "count": 2}})).unwrap();
    assert_eq!(world.due_times(), ["03-02T14:00"]);

    let mut world = World::with(from_nine(json!({"every": "5h"})));
    world.attempt(Accepted);
    let repeat = json!({"every": "5h", "count": 2, "from": "2027-03-01T20:00Z"});
    world.patch(json!({"time_zone": "Europe/Paris", "repeat": repeat})).unwrap();
    assert_eq!(world.due_times(), ["03-02T00:00"]);
}

#[test]
fn a_snooze_does_not_become_the_start_when_a_cron_rule_gives_way_to_an_interval() {
    let mut world = World::with(json!({"repeat": {"cron": "0 9 * * *"}}));
    world.patch(json!({"in": "10h"})).unwrap();
    world.patch(json!({"repeat": {"every": "2 days", "count": 2}})).unwrap();
    assert_eq!(world.due_times(), ["03-01T10:00", "03-03T09:00"]);
}

#[test]
fn a_series_put_after_a_cancelled_one_off_passes_over_only_what_was_sent() {
    let mut world = World::with(from_nine(Value::Null));
    world.attempt(Failed);
    world.act(Action::Cancel).unwrap();
    world.put(from_nine(json!({"cron": "0 9,10,11 * * *", "count": 3}))).unwrap();
    assert_eq!(world.due_times(), ["03-01T15:00", "03-01T16:00"]);
}

#[test]
fn a_series_revived_in_another_zone_does_not_repeat_the_step_that_it_last_sent() {
    let in_zone =
        |zone| json!({"at": "2027-03-13T14:00Z", "time_zone": zone, "repeat": {"every": "1 day", "count": 3}});
    let mut world = World::with(in_zone("America/New_York"));
    world.attempt(Accepted);
    assert_eq!(world.attempt(Accepted).due, moment("2027-03-14T13:00Z"));
    world.act(Action::Cancel).unwrap();
    world.put(in_zone("UTC")).unwrap();
    assert_eq!(world.due_times(), ["03-15T14:00"]);
}

#[test]
fn an_occurrence_kept_from_an_earlier_rule_moves_with_the_zone_as_the_new_rule_does() {
    for (every, due) in [("1 day", "03-01T09:00"), ("5h", "03-01T15:00")] {
        let mut world = World::with(from_nine(json!({"cron": "0 9,10 * * *"})));
        world.attempt(Accepted);
        world.patch(json!({"in": "2h"})).unwrap();
        world.patch(json!({"repeat": {"every": every}})).unwrap();
        world.patch(json!({"in": null})).unwrap();
        world.patch(json!({"time_zone": "Europe/Paris"})).unwrap();
        assert_eq!(world.due_times()[0], due);
    }
}

#[test]
fn a_start_in_the_second_pass_of_a_repeated_hour_is_sent_once_in_a_zone_with_the_same_clocks() {
    let repeat = json!({"every": "1 day", "count": 2});
    let mut world = World::with(json!({"at": "2027-10-31T01:25Z", "time_zone": "Europe/Paris", "repeat": repeat}));
    world.patch(json!({"time_zone": "Europe/Berlin"})).unwrap();
    assert_eq!(world.due_times(), ["10-31T01:25", "11-01T01:25"]);
}

#[test]
fn the_one_off_that_a_series_becomes_is_written_with_its_own_time() {
    let mut world = World::with(daily(3));
    world.attempt(Accepted);
    world.patch(json!({"repeat": null})).unwrap();
    assert_eq!(world.timer().spec.timing.at().unwrap().spelling(), "2027-03-02T14:00:00.000Z");
}

#[test]
fn a_series_in_a_zone_that_this_release_lacks_can_be_given_another_count() {
    let mut world = World::with(daily(3));
    let mut stored = (**world.timer()).clone();
    stored.spec.timing.zone = Some(Zone::unchecked("America/Atlantis"));
    world.timer_row = Some(Row::Timer(Timer::restore(stored).into()));
    world.patch(json!({"repeat": {"every": "1 day", "count": 2}})).unwrap();
    assert_eq!(world.due_times(), ["03-01T14:00", "03-02T14:00"]);
}

#[test]
fn moving_an_untried_one_off_to_the_time_that_it_has_changes_nothing() {
    let mut world = World::with(json!({"in": "1h"}));
    world.patch(json!({"occurrence": world.timer().delivery.key, "at": "2027-03-01T01:00Z"})).unwrap();
    assert_eq!(world.timer().version, 1);
}

#[test]
fn a_start_that_the_clocks_skip_keeps_its_time_of_day_however_its_zone_is_given() {
    let (wall, zone, repeat) = ("2027-03-14T02:30", "America/New_York", json!({"every": "1 day", "count": 2}));
    for body in [
        json!({"at": wall, "time_zone": zone, "repeat": repeat}),
        json!({"at": format!("{wall}[{zone}]"), "repeat": repeat}),
    ] {
        assert_eq!(World::with(body).due_times(), ["03-14T07:30", "03-15T06:30"]);
    }
}
