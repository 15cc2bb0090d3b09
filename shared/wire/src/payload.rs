//! The user's JSON, kept as text so that `1.0` and `9007199254740993` arrive as they were written.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Refusal;

pub const MAX_PAYLOAD_BYTES: usize = 64 * 1024;
pub const MAX_PAYLOAD_DEPTH: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Payload(Arc<RawValue>);

impl Payload {
    /// Checks the limits, and drops the white space between values so that a payload is always one line.
    pub fn new(json: &RawValue) -> Result<Self, Refusal> {
        let mut compact = String::new();
        let (mut depth, mut in_string, mut escaped) = (0, false, false);
        for c in json.get().chars() {
            match c {
                _ if escaped => escaped = false,
                '\\' => escaped = true,
                '"' => in_string = !in_string,
                _ if in_string => {}
                '{' | '[' => depth += 1,
                '}' | ']' => depth -= 1,
                ' ' | '\t' | '\n' | '\r' => continue,
                _ => {}
            }
            compact.push(c);
            if depth > MAX_PAYLOAD_DEPTH {
                return Err(Refusal::invalid("payload", format!("nest it at most {MAX_PAYLOAD_DEPTH} levels deep")));
            }
            if compact.len() > MAX_PAYLOAD_BYTES {
                return Err(Refusal::TooLarge("payload: at most 64 KiB; send a reference to larger data".to_owned()));
            }
        }
        let raw = RawValue::from_string(compact).map_err(|error| Refusal::invalid("payload", error))?;
        Ok(Self(raw.into()))
    }

    /// One that was deserialised has not been through [`Payload::new`].
    pub fn checked(&self) -> Result<Self, Refusal> {
        Self::new(&self.0)
    }

    pub fn as_json(&self) -> &str {
        self.0.get()
    }

    /// The top-level member `name`, if it is a string with something in it.
    pub fn text_member(&self, name: &str) -> Option<String> {
        let members: BTreeMap<String, &RawValue> = serde_json::from_str(self.as_json()).ok()?;
        serde_json::from_str::<String>(members.get(name)?.get()).ok().filter(|text| !text.trim().is_empty())
    }
}

impl Default for Payload {
    fn default() -> Self {
        Self(RawValue::from_string("{}".to_owned()).expect("it is JSON").into())
    }
}

/// The order of members and the spelling of escapes do not count, so a client may serialise a retry differently.
impl PartialEq for Payload {
    fn eq(&self, other: &Self) -> bool {
        self.as_json() == other.as_json() || canonical(self.as_json()) == canonical(other.as_json())
    }
}

/// `json` with members sorted and strings respelled. Numbers keep their digits. Nesting must already be bounded.
pub fn canonical(json: &str) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let respelled = match json.as_bytes().first() {
        Some(b'{') => serde_json::from_str::<BTreeMap<String, &RawValue>>(json).map(|members| {
            let members: Vec<_> =
                members.iter().map(|(name, value)| format!("{}:{}", quoted(name), canonical(value.get()))).collect();
            format!("{{{}}}", members.join(","))
        }),
        Some(b'[') => serde_json::from_str::<Vec<&RawValue>>(json)
            .map(|items| format!("[{}]", items.iter().map(|item| canonical(item.get())).collect::<Vec<_>>().join(","))),
        Some(b'"') => serde_json::from_str::<String>(json).map(|text| quoted(&text)),
        _ => return json.to_owned(),
    };
    respelled.unwrap_or_else(|_| json.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn payload(json: &str) -> Result<Payload, Refusal> {
        Payload::new(serde_json::from_str(json).unwrap())
    }

    #[test]
    fn white_space_goes_but_strings_and_digits_stay() {
        let kept = payload("{ \"a b\": \"x \\\" [ y\",\n \"n\": [1.0, 9007199254740993, 1e400] }").unwrap();
        assert_eq!(kept.as_json(), r#"{"a b":"x \" [ y","n":[1.0,9007199254740993,1e400]}"#);
    }

    #[test]
    fn equality_ignores_member_order_but_no_digit() {
        assert_eq!(payload(r#"{"a":1,"b":["\u00e9"]}"#).unwrap(), payload(r#"{"b":["é"],"a":1}"#).unwrap());
        assert_ne!(payload("[0.10000000000000000001]").unwrap(), payload("[0.1]").unwrap());
    }

    #[test]
    fn the_limits_are_exact() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(payload(&nested(64)).is_ok());
        assert!(matches!(payload(&nested(65)), Err(Refusal::Invalid(_))));
        let sized = |bytes: usize| format!("\"{}\"", "x".repeat(bytes - 2));
        assert!(payload(&sized(65_536)).is_ok());
        assert!(matches!(payload(&sized(65_537)), Err(Refusal::TooLarge(_))));
    }
}
