//! A restart puts the clock back, and leaves rows from what is then the future.

use serde_json::json;

use crate::support::{Dev, Home, START};

#[test]
fn letters_that_died_after_the_restarted_clocks_time_can_be_redriven_and_discarded() {
    let folder = Home::new();
    let start = || Dev::with(&["--data", folder.path("data").to_str().unwrap(), "--clock", START]);
    let first = start();
    for name in ["redriven", "discarded"] {
        first.run(&["destinations", "put", name, "--outbox"]).ok();
        first.run(&["remind", "ada", name, "--in", "23h", "--to", name]).ok();
        first.run(&["destinations", "delete", name]).ok();
    }
    first.advance("1d");
    drop(first);

    let second = start();
    assert_eq!(second.send("POST", "/v1/dead-letters/discard", json!({"destination": "discarded"}))["discarded"], 1);
    second.send("PATCH", "/v1/users/ada/reminders/redriven", json!({"destination": "default"}));
    assert_eq!(second.send("POST", "/v1/dead-letters/redrive", json!({"all": true}))["redriven"], 1);
    second.advance("1d");
    assert_eq!(second.inbox().iter().map(|item| &item["data"]["id"]).collect::<Vec<_>>(), ["redriven"]);
    assert_eq!(second.get("/v1/dead-letters")["items"], json!([]));
}
