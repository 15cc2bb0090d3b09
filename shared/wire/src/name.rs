//! The names of accounts, users, reminders, holds, destinations and tags.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// 1 to 128 of `A-Z a-z 0-9 . _ - : @ + | =`, case-sensitive, and not `.` or `..`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, pattern = "^[A-Za-z0-9._:@+|=-]{1,128}$")]
pub struct Name(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error("use 1 to 128 of A-Z a-z 0-9 . _ - : @ + | = (and not \".\" or \"..\")")]
pub struct BadName;

impl Name {
    pub fn default_destination() -> Self {
        Self("default".into())
    }

    pub fn unchecked(stored: &str) -> Self {
        Self(stored.into())
    }

    pub fn uuid(bytes: [u8; 16]) -> Self {
        uuid::Builder::from_random_bytes(bytes).into_uuid().into()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Name {
    type Err = BadName;
    fn from_str(text: &str) -> Result<Self, BadName> {
        // `#` must stay out: it separates the parts of a table key.
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-:@+|=".contains(&byte);
        let valid = (1..=128).contains(&text.len()) && text.bytes().all(allowed) && text != "." && text != "..";
        valid.then(|| Self(text.into())).ok_or(BadName)
    }
}

impl TryFrom<String> for Name {
    type Error = BadName;
    fn try_from(text: String) -> Result<Self, BadName> {
        text.parse()
    }
}

impl From<uuid::Uuid> for Name {
    fn from(uuid: uuid::Uuid) -> Self {
        Self(uuid.to_string().into())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
