//! Taking one delivery of a series off its rhythm, and putting it back.

use sennight_tests::{Answer, run};
use serde_json::json;

use crate::REMINDER;
use crate::series_edits::{daily, history, sent};

#[test]
fn a_snooze_moves_the_first_occurrence_of_a_series_whose_id_was_used_before() {
    for earlier in [daily(3), json!({"in": "1h"})] {
        run(async |world| {
            world.put(REMINDER, earlier).await.expect(201);
            world.delete(REMINDER).await.expect(200);
            world.put(REMINDER, daily(3)).await.expect(200);
            assert_eq!(world.patch(REMINDER, json!({"in": "2h"})).await.expect(200)["remaining"], 3);
            world.advance("9d").await;
            assert_eq!(sent(world), ["01T02:00", "02T14:00", "03T14:00"]);
        });
    }
}

#[test]
fn null_takes_back_a_move_or_an_extra_as_if_it_had_never_been() {
    for (after, snooze) in [("1h", "2h"), ("1h", "9d"), ("15h", "10m"), ("15h", "30h"), ("63h", "10m")] {
        run(async |world| {
            world.put(REMINDER, daily(3)).await.expect(201);
            world.advance(after).await;
            let before = world.get(REMINDER).await.expect(200);
            assert_eq!(before["snoozed"], false);
            assert_eq!(world.patch(REMINDER, json!({"in": snooze})).await.expect(200)["snoozed"], true);
            let restored = world.patch(REMINDER, json!({"in": null})).await.expect(200);
            for field in ["snoozed", "next_occurrences", "remaining"] {
                assert_eq!(restored[field], before[field], "{field}, {snooze} after {after}");
            }
            let again = world.patch(REMINDER, json!({"in": null})).await;
            assert!(again.status == 409 || again.expect(200)["version"] == restored["version"]);
            world.advance("20d").await;
            assert_eq!(sent(world), ["01T14:00", "02T14:00", "03T14:00"], "{snooze} after {after}");
        });
    }
}

#[test]
fn a_long_snooze_says_at_once_how_many_occurrences_it_will_miss() {
    run(async |world| {
        world.put(REMINDER, daily(5)).await.expect(201);
        let reply = world.patch(REMINDER, json!({"in": "3d"})).await.expect(200);
        assert_eq!([&reply["delivery"]["missed"], &reply["remaining"]], [2, 3]);
        let to_come = ["04T00:00", "04T14:00", "05T14:00"];
        assert_eq!(reply["next_occurrences"], json!(to_come.map(|time| format!("2027-03-{time}:00.000Z"))));
        world.advance("9d").await;
        assert_eq!(sent(world), to_come);
        assert_eq!(history(world, "missed").await, [2, 0, 0]);
    });
}

#[test]
fn naming_an_occurrence_moves_that_one_where_a_snooze_would_add_an_extra() {
    for (field, time) in [("in", "5h"), ("at", "2027-03-01T15:00"), ("at", "2027-03-01T21:00+01:00[Europe/Paris]")] {
        run(async |world| {
            world.put(REMINDER, daily(3)).await.expect(201);
            world.advance("15h").await;
            let key = world.get(REMINDER).await.expect(200)["delivery"]["key"].clone();
            let reply = world.patch(REMINDER, json!({"occurrence": key, field: time})).await.expect(200);
            assert_eq!((&reply["remaining"], &reply["time_zone"]), (&json!(2), &json!("America/New_York")));
            world.advance("9d").await;
            assert_eq!(sent(world), ["01T14:00", "01T20:00", "03T14:00"]);
            assert_eq!(world.arrivals()[1].key(), key);
        });
    }
}

#[test]
fn an_occurrence_that_is_going_out_or_has_gone_is_not_moved_and_nor_is_the_next() {
    for (body, count) in [(daily(2), 2), (json!({"in": "14h"}), 1)] {
        run(async |world| {
            world.receiver.answer_first([Answer::status(200).after(1_000)]);
            let key = world.put(REMINDER, body).await.expect(201)["delivery"]["key"].clone();
            for wait in ["14h", "1m", "9d"] {
                world.advance(wait).await;
                let refusal = world.patch(REMINDER, json!({"occurrence": key, "in": "1h"})).await.expect(409);
                assert_eq!(refusal["code"], "too_late");
            }
            assert_eq!(world.get(REMINDER).await.expect(200)["version"], 1);
            assert_eq!(sent(world), ["01T14:00", "02T14:00"][..count]);
        });
    }
}
