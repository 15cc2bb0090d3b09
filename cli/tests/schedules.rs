//! A schedule keeps its meaning on its way through `remind`, `import` and `export`.

mod support;

use serde_json::{Value, json};
use support::Dev;
use support::importing::{arrivals, assert_rejects, import, put, reminder};

fn first_three(dev: &Dev, id: &str) -> Vec<String> {
    let times = reminder(dev, id)["next_occurrences"].take();
    times.as_array().unwrap()[..3].iter().map(|time| time.as_str().unwrap()[5..16].to_owned()).collect()
}

#[test]
fn a_zone_in_brackets_and_every_spelling_of_hourly_survive_remind_and_import() {
    let dev = Dev::start();
    let (paris, pacific) = ("2027-03-26T09:00+01:00[Europe/Paris]", "2027-11-07T00:30[US/Pacific]");
    let spring = ["03-26T08:00", "03-27T08:00", "03-28T07:00"];
    let autumn = ["11-07T08:00", "11-07T09:00", "11-07T10:00"];
    let cases = [
        (paris, "every", "1 day", spring),
        (paris, "cron", "0 9 * * *", spring),
        (pacific, "cron", "0 */1 * * *", autumn),
        (pacific, "cron", "@HOURLY", autumn),
    ];
    for (number, (at, kind, rule, expected)) in cases.into_iter().enumerate() {
        let [typed, table, lines, zoned] = ["typed", "table", "lines", "zoned"].map(|way| format!("{way}-{number}"));
        dev.run(&["remind", "ada", &typed, "--at", at, &format!("--{kind}"), rule]).ok();
        import(&dev, format!("user,id,at,{kind}\nada,{table},{at},{rule}\n"), &[]).ok();
        import(&dev, json!({"user": "ada", "id": lines, "at": at, "repeat": {kind: rule}}).to_string(), &[]).ok();
        // The option is for rows that name no zone.
        import(&dev, format!("user,id,at,{kind}\nada,{zoned},{at},{rule}\n"), &["--time-zone", "Asia/Tokyo"]).ok();
        for id in [typed, table, lines, zoned] {
            assert_eq!(first_three(&dev, &id), expected, "{id}");
        }
    }
}

#[test]
fn an_epoch_in_place_of_a_duration_is_refused_by_remind_and_import() {
    let dev = Dev::start();
    let ran = dev.run(&["remind", "ada", "r", "--in", "1811851200"]);
    assert!(ran.code != Some(0) && ran.stderr.contains("looks like a time"), "{ran:?}");
    import(&dev, "user,id,in\nada,r,1811851200\n", &[]);
    assert_rejects(&dev, &[(2, "looks like a time")]);
    assert_eq!(dev.get("/v1/export")["items"], json!([]));
}

#[test]
fn an_edited_series_sends_the_same_after_an_export_and_an_import() {
    let old = Dev::start();
    let series = [
        ("exact", "2027-03-01T09:00", json!({"every": "5h", "count": 6})),
        ("daily", "2027-03-01T09:00", json!({"every": "1 day", "count": 16})),
        ("bracketed", "2027-03-01T09:00+01:00[Europe/Paris]", json!({"every": "1 day", "count": 16})),
        ("cron", "2027-03-01T09:00", json!({"cron": "0 9 * * *", "count": 16})),
        ("hourly", "2027-03-01T09:00", json!({"cron": "0 * * * *", "count": 12})),
    ];
    let edits = [
        ("west", vec![json!({"time_zone": "America/Los_Angeles"})]),
        ("east", vec![json!({"time_zone": "Asia/Kolkata"})]),
        ("moved", vec![json!({"in": "26h 7m"})]),
        ("extra", vec![json!({"in": "7m"})]),
        ("extra-west", vec![json!({"in": "7m"}), json!({"time_zone": "America/Los_Angeles"})]),
        ("west-moved", vec![json!({"time_zone": "America/Los_Angeles"}), json!({"in": "50h 7m"})]),
    ];
    let each = || series.iter().flat_map(|series| edits.iter().map(move |edit| (series, edit)));
    for ((kind, at, repeat), (edit, _)) in each() {
        put(
            &old,
            &format!("reminders/{kind}-{edit}"),
            json!({"at": at, "time_zone": "Europe/Paris", "repeat": repeat}),
        );
    }
    old.advance("8h 10m");
    for ((kind, ..), (edit, patches)) in each() {
        for patch in patches {
            old.send("PATCH", &format!("/v1/users/ada/reminders/{kind}-{edit}"), Value::clone(patch));
        }
    }
    let before = arrivals(&old);

    let new = Dev::with(&["--clock", "2027-03-01T08:10:00Z"]);
    import(&new, old.run(&["export"]).ok(), &[]).ok();
    old.advance("20d");
    new.advance("20d");
    let expected: Vec<_> = arrivals(&old).into_iter().filter(|arrival| !before.contains(arrival)).collect();
    let found: Vec<_> = arrivals(&new).iter().map(|arrival| arrival.replace(".snoozed", "")).collect();
    let lost: Vec<_> = expected.iter().filter(|arrival| !found.contains(arrival)).collect();
    assert_eq!((lost, found.len()), (Vec::new(), expected.len()));
    assert!(expected.contains(&"daily-west 2027-03-14T16:00:00.000Z".to_owned()), "{expected:?}");
}
