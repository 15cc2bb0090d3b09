//! A request and a response in AWS's own protocols.

use std::collections::BTreeMap;

use axum::body::Bytes;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    DynamoDb,
    Sqs,
    Ses,
    Sns,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub service: Service,
    pub operation: String,
    pub body: Bytes,
}

impl Request {
    /// From the `X-Amz-Target` header, the path and the body. `None` if it is for no service that is modelled here.
    pub fn recognise(target: Option<&str>, path: &str, body: Bytes) -> Option<Self> {
        let (service, operation) = match target.and_then(|target| target.split_once('.')) {
            Some(("DynamoDB_20120810", operation)) => (Service::DynamoDb, operation),
            Some(("AmazonSQS", operation)) => (Service::Sqs, operation),
            None if path.ends_with("/v2/email/outbound-emails") => (Service::Ses, "SendEmail"),
            None if form(&body).get("Action").is_some_and(|action| action == "Publish") => (Service::Sns, "Publish"),
            _ => return None,
        };
        Some(Self { service, operation: operation.to_owned(), body })
    }

    pub fn json(service: Service, operation: &str, body: &Value) -> Self {
        Self { service, operation: operation.to_owned(), body: body.to_string().into() }
    }
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub body: String,
}

impl Response {
    pub fn ok(body: impl ToString) -> Self {
        Self { status: 200, body: body.to_string() }
    }

    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self { status, body: json!({"__type": code, "message": message}).to_string() }
    }

    pub fn content_type(&self) -> &'static str {
        if self.body.starts_with('<') { "text/xml" } else { "application/x-amz-json-1.0" }
    }
}

pub fn form(body: &[u8]) -> BTreeMap<String, String> {
    serde_urlencoded::from_bytes(body).unwrap_or_default()
}
