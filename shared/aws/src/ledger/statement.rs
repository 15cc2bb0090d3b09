//! A conditional put as a PartiQL statement, which is the only form in which DynamoDB batches conditions without
//! charging double for a transaction.

use super::attribute::{DOCUMENT, EXPIRES, FORMAT, PARTITION, REVISIONS, SORT, WAKE, WAKE_LIST};

/// What a statement's text depends on. Every value is a parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    /// Its condition is that there is no such item. Otherwise it is that the item has the revision that was read.
    pub creates: bool,
    pub indexed: bool,
    pub expires: bool,
}

impl Shape {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..8).map(|bits| Self { creates: bits & 1 > 0, indexed: bits & 2 > 0, expires: bits & 4 > 0 })
    }

    /// The attributes besides the key that the item will have, or those that it will not.
    pub fn attributes(self, present: bool) -> impl Iterator<Item = &'static str> {
        let always = [FORMAT, REVISIONS, DOCUMENT].map(|name| (name, true));
        let sometimes = [(WAKE_LIST, self.indexed), (WAKE, self.indexed), (EXPIRES, self.expires)];
        always.into_iter().chain(sometimes).filter(move |(_, has)| *has == present).map(|(name, _)| name)
    }

    /// The attributes whose values are the parameters, ending with the key. An update then takes the revision read.
    pub fn parameters(self) -> impl Iterator<Item = &'static str> {
        self.attributes(true).chain([PARTITION, SORT])
    }

    pub fn text(self, table: &str) -> String {
        if self.creates {
            let fields: Vec<_> = self.parameters().map(|name| ["'", name, "': ?"].concat()).collect();
            return format!(r#"INSERT INTO "{table}" VALUE {{{}}}"#, fields.join(", "));
        }
        let sets = self.attributes(true).flat_map(|name| [" SET ", name, " = ?"]);
        let changes: String = sets.chain(self.attributes(false).flat_map(|name| [" REMOVE ", name])).collect();
        format!(r#"UPDATE "{table}"{changes} WHERE {PARTITION} = ? AND {SORT} = ? AND {REVISIONS} = ?"#)
    }
}
