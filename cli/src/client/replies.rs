//! Reads the API's replies. Other fields pass, so that a newer server still works.

use anyhow::Context;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::api::Json;

pub fn read<T: DeserializeOwned>(json: &Json) -> anyhow::Result<T> {
    serde_json::from_str(json.get()).context("cannot read the server's reply")
}

pub fn read_all<T: DeserializeOwned>(items: &[Json]) -> anyhow::Result<Vec<T>> {
    items.iter().map(read).collect()
}

/// The `type` of an item in an export.
#[derive(Deserialize)]
pub struct Typed {
    pub r#type: String,
}
