//! Where reminders and holds are in the API.

use sennight_wire::{Kind, Name};

/// The path segment of a kind.
pub fn collection(kind: Kind) -> &'static str {
    match kind {
        Kind::Reminder => "reminders",
        Kind::Hold => "holds",
    }
}

pub fn timer_path<'a>(kind: Kind, user: &'a Name, id: &'a Name) -> Vec<&'a str> {
    vec!["v1", "users", user.as_str(), collection(kind), id.as_str()]
}
