//! How a document is laid out as a DynamoDB item: the few attributes that DynamoDB acts on, and the rest as JSON.

use std::collections::HashMap;
use std::ops::Deref;

use aws_sdk_dynamodb::types::AttributeValue;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Shape;
use crate::{Error, Moment, Result};

/// The layout of items. A release reads every earlier one, and refuses to touch a later one.
pub const FORMAT: i64 = 1;

pub mod attribute {
    pub const PARTITION: &str = "pk";
    pub const SORT: &str = "sk";
    pub const FORMAT: &str = "fmt";
    /// This write's random id, followed by those of the last few.
    pub const REVISIONS: &str = "rev";
    pub const DOCUMENT: &str = "doc";
    pub const WAKE_LANE: &str = "lane";
    pub const WAKE: &str = "wake";
    /// For TTL, in epoch seconds.
    pub const EXPIRES: &str = "expires";
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub(super) partition: String,
    pub(super) sort: String,
}

pub(super) type Attributes = HashMap<String, AttributeValue>;

impl Key {
    pub(super) fn new(partition: impl Into<String>, sort: impl Into<String>) -> Self {
        Self { partition: partition.into(), sort: sort.into() }
    }

    pub(super) fn attributes(&self) -> Attributes {
        HashMap::from([
            (attribute::PARTITION.to_owned(), AttributeValue::S(self.partition.clone())),
            (attribute::SORT.to_owned(), AttributeValue::S(self.sort.clone())),
        ])
    }
}

pub trait Document: Serialize + DeserializeOwned + Clone + PartialEq + Send + Sync {
    /// Fills in the fields that are kept in the key alone.
    fn locate(&mut self, _key: &Key) -> Option<()> {
        Some(())
    }

    /// Its partition and sort key in the `wake` index.
    fn index_entry(&self) -> Option<(String, i64)> {
        None
    }

    fn expiry(&self, _retention_ms: i64) -> Option<Moment> {
        None
    }

    /// A new document that must be written in the same transaction.
    fn take_companion(&mut self) -> Option<(Key, Self)> {
        None
    }
}

/// A document with the revision that it was read or written at.
#[derive(Clone, Debug)]
pub struct Stored<T> {
    pub value: T,
    pub key: Key,
    pub(super) revisions: String,
}

impl<T> Deref for Stored<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

/// An item to be written. The values are in the order of its shape's parameters.
pub(super) struct Values {
    pub shape: Shape,
    pub values: Vec<AttributeValue>,
}

impl Values {
    pub fn into_attributes(self) -> Attributes {
        self.shape.parameters().map(str::to_owned).zip(self.values).collect()
    }

    pub fn key(&self) -> [Option<&String>; 2] {
        [2, 1].map(|from_end| self.values[self.values.len() - from_end].as_s().ok())
    }
}

impl<T: Document> Stored<T> {
    pub(super) fn values(&self, creates: bool, retention_ms: i64) -> Result<Values> {
        let mut document = serde_json::to_string(&self.value).map_err(|error| Error::Unreadable(error.to_string()))?;
        let (index_entry, expiry) = (self.index_entry(), self.expiry(retention_ms));
        let shape = Shape { creates, indexed: index_entry.is_some(), expires: expiry.is_some() };
        let (mut lane, wake) = index_entry.unwrap_or_default();
        let value = |name| match name {
            attribute::PARTITION => AttributeValue::S(self.key.partition.clone()),
            attribute::SORT => AttributeValue::S(self.key.sort.clone()),
            attribute::FORMAT => number(FORMAT),
            attribute::REVISIONS => AttributeValue::S(self.revisions.clone()),
            attribute::DOCUMENT => AttributeValue::S(std::mem::take(&mut document)),
            attribute::WAKE_LANE => AttributeValue::S(std::mem::take(&mut lane)),
            attribute::WAKE => number(wake),
            attribute::EXPIRES => number(expiry.unwrap_or_default().epoch_s() + 1),
            _ => unreachable!("no shape has {name}"),
        };
        Ok(Values { shape, values: shape.parameters().map(value).collect() })
    }

    pub(super) fn attributes(&self, retention_ms: i64) -> Result<Attributes> {
        self.values(false, retention_ms).map(Values::into_attributes)
    }
}

pub(super) fn number(value: i64) -> AttributeValue {
    AttributeValue::N(value.to_string())
}

/// An item as DynamoDB returned it. One from the index has only its keys.
#[derive(Clone, Debug)]
pub struct Item {
    pub key: Key,
    pub(super) wake: Option<i64>,
    format: i64,
    revisions: String,
    document: String,
}

impl Item {
    pub(super) fn new(attributes: Attributes) -> Result<Self> {
        let key = Key::new(String::new(), String::new());
        let mut item = Self { key, wake: None, format: 0, revisions: String::new(), document: String::new() };
        for (name, value) in attributes {
            match (name.as_str(), value) {
                (attribute::PARTITION, AttributeValue::S(text)) => item.key.partition = text,
                (attribute::SORT, AttributeValue::S(text)) => item.key.sort = text,
                (attribute::REVISIONS, AttributeValue::S(text)) => item.revisions = text,
                (attribute::DOCUMENT, AttributeValue::S(text)) => item.document = text,
                (attribute::FORMAT, AttributeValue::N(digits)) => item.format = digits.parse().unwrap_or_default(),
                (attribute::WAKE, AttributeValue::N(digits)) => item.wake = digits.parse().ok(),
                _ => {}
            }
        }
        if item.key.partition.is_empty() || item.key.sort.is_empty() {
            return Err(Error::Unreadable("it has no key".to_owned()));
        }
        Ok(item)
    }

    pub fn document_bytes(&self) -> usize {
        self.document.len()
    }

    pub fn decode<T: Document>(&self) -> Result<Stored<T>> {
        let format = self.format;
        if format != FORMAT {
            return Err(Error::Unreadable(format!("it has format {format}, and this release reads format {FORMAT}")));
        }
        // Serde's own message could quote a payload.
        let mut value: T = serde_json::from_str(&self.document)
            .map_err(|error| Error::Unreadable(format!("{:?} error at byte {}", error.classify(), error.column())))?;
        value.locate(&self.key).ok_or_else(|| Error::Unreadable("its key is malformed".to_owned()))?;
        Ok(Stored { value, key: self.key.clone(), revisions: self.revisions.clone() })
    }
}
