//! A signed POST, and what its reply means.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::sync::OnceLock;
use std::time::Duration;

use futures::future::BoxFuture;
use http::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use sennight_rules::delivery::Outcome;
use sennight_rules::retry::retry_after;
use sennight_wire::{Moment, Verdict};

use crate::guard::{AddressGuard, NotPublic};
use crate::signature;

/// The status decides. The body is read only to quote a failure and to let the connection be used again.
const REPLY_READ_BYTES: usize = 16 * 1024;
const REPLY_READ_TIME: Duration = Duration::from_millis(250);

/// Sennight sets these, or they belong to the connection.
pub const RESERVED_HEADERS: [&str; 14] = [
    "webhook-id",
    "webhook-timestamp",
    "webhook-signature",
    "idempotency-key",
    "content-type",
    "content-length",
    "content-encoding",
    "host",
    "connection",
    "transfer-encoding",
    "upgrade",
    "te",
    "trailer",
    "expect",
];

#[derive(Clone, Debug)]
pub struct Request {
    pub url: String,
    pub headers: HeaderMap,
    pub body: String,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The start of it.
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum PostError {
    /// The receiver cannot have seen it.
    #[error("{0}")]
    NotSent(String),
    #[error("no reply within the timeout")]
    TimedOut,
    #[error("the connection broke before a reply")]
    Broken,
}

pub trait Transport: Send + Sync + 'static {
    fn post(&self, request: Request, timeout: Duration) -> BoxFuture<'_, Result<Reply, PostError>>;

    /// The time to sign with. Receivers check it against their own clocks, which do not move with dev mode's.
    fn receivers_time(&self, now: Moment) -> Moment {
        now
    }
}

pub fn signed_request<'a>(
    url: &str,
    custom_headers: &BTreeMap<String, String>,
    id: &str,
    body: String,
    secrets: impl IntoIterator<Item = &'a str>,
    now: Moment,
) -> Request {
    let (timestamp, signature) = (now.epoch_s().to_string(), signature::sign(secrets, id, now.epoch_s(), &body));
    let own = [
        ("webhook-id", id),
        ("idempotency-key", id),
        ("webhook-timestamp", &timestamp),
        ("webhook-signature", &signature),
    ];
    let mut headers = HeaderMap::from_iter([
        (CONTENT_TYPE, HeaderValue::from_static("application/json")),
        (USER_AGENT, HeaderValue::from_static(concat!("sennight/", env!("CARGO_PKG_VERSION")))),
    ]);
    for (name, value) in custom_headers.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(own) {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            headers.insert(name, value);
        }
    }
    Request { url: url.to_owned(), headers, body }
}

pub fn outcome(result: Result<Reply, PostError>, now: Moment) -> Outcome {
    let reply = match result {
        Ok(reply) => reply,
        Err(error @ PostError::NotSent(_)) => return Outcome::not_accepted(now, Verdict::Failed, &error.to_string()),
        Err(error) => return Outcome::not_accepted(now, Verdict::Unknown, &error.to_string()),
    };
    let status = Some(reply.status.as_u16());
    let verdict = match reply.status {
        success if success.is_success() => return Outcome { status, ..Outcome::accepted(now) },
        StatusCode::GONE => Verdict::Refused,
        StatusCode::TOO_MANY_REQUESTS => Verdict::Throttled,
        _ => Verdict::Failed,
    };
    let header = |name| reply.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let said = match header(LOCATION).filter(|_| reply.status.is_redirection()) {
        Some(location) => format!("redirects are not followed; Location: {location}").into(),
        None => String::from_utf8_lossy(&reply.body),
    };
    let outcome = Outcome::not_accepted(now, verdict, &format!("HTTP {}", reply.status.as_u16())).with_reply(&said);
    Outcome { status, retry_after: header(RETRY_AFTER).and_then(|value| retry_after(&value, now)), ..outcome }
}

pub struct HttpTransport {
    guard: AddressGuard,
    // Apart, and made on first use, because loading the root certificates is a large part of a cold start.
    plain: OnceLock<reqwest::Result<reqwest::Client>>,
    secure: OnceLock<reqwest::Result<reqwest::Client>>,
}

impl HttpTransport {
    pub fn new(guard: AddressGuard) -> Self {
        Self { guard, plain: OnceLock::new(), secure: OnceLock::new() }
    }

    fn client(&self, secure: bool) -> Result<&reqwest::Client, PostError> {
        let builder = || {
            // A proxy or a redirect would each lead somewhere that the guard has not seen.
            (reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()))
                .dns_resolver(GuardedResolver(self.guard.clone()))
                // Shorter than the five seconds after which many servers close a connection.
                .pool_idle_timeout(Duration::from_secs(4))
        };
        let client = match secure {
            true => self.secure.get_or_init(|| builder().build()),
            false => self.plain.get_or_init(|| builder().tls_certs_only([]).build()),
        };
        client.as_ref().map_err(|_| PostError::NotSent("this machine has no root certificates".to_owned()))
    }

    async fn exchange(&self, request: Request, timeout: Duration) -> Result<Reply, PostError> {
        let url = self.guard.check_url(&request.url).map_err(|why| PostError::NotSent(why.to_owned()))?;
        let post = self.client(url.scheme() == "https")?.post(url).headers(request.headers).body(request.body);
        let mut response = post.timeout(timeout).send().await.map_err(classify)?;
        let mut reply =
            Reply { status: response.status(), headers: std::mem::take(response.headers_mut()), body: Vec::new() };
        if response.content_length() == Some(0) {
            return Ok(reply);
        }
        let read_some = async {
            while reply.body.len() < REPLY_READ_BYTES
                && let Ok(Some(chunk)) = response.chunk().await
            {
                reply.body.extend(chunk.iter().take(REPLY_READ_BYTES));
            }
        };
        let _ = tokio::time::timeout(REPLY_READ_TIME, read_some).await;
        Ok(reply)
    }
}

impl Transport for HttpTransport {
    fn post(&self, request: Request, timeout: Duration) -> BoxFuture<'_, Result<Reply, PostError>> {
        Box::pin(self.exchange(request, timeout))
    }
}

/// In words that hold no part of the URL.
fn classify(error: reqwest::Error) -> PostError {
    if error.is_timeout() {
        return PostError::TimedOut;
    }
    if !error.is_connect() {
        return PostError::Broken;
    }
    let own_words = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref::<std::io::Error>() {
        Some(io) if io.raw_os_error().is_some() => Some(io.kind().to_string()),
        _ => (cause.is::<NotPublic>() || cause.is::<Unresolved>()).then(|| cause.to_string()),
    };
    let why = std::iter::successors(error.source(), |&cause| cause.source()).find_map(own_words);
    PostError::NotSent(format!(
        "could not connect: {}",
        why.as_deref().unwrap_or("the TLS handshake failed; check the certificate")
    ))
}

#[derive(Debug, thiserror::Error)]
#[error("the host name does not resolve")]
struct Unresolved;

/// The check is inside the resolver, so the address that was checked is the one that is dialled.
struct GuardedResolver(AddressGuard);

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.0.clone();
        Box::pin(async move {
            let resolved = tokio::net::lookup_host((name.as_str(), 0)).await.map_err(|_| Unresolved)?;
            Ok(Box::new(guard.filter(resolved)?.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_resolver_refuses_a_name_that_leads_to_loopback() {
        let resolve = |guard| GuardedResolver(guard).resolve("localhost".parse().unwrap());
        assert!(resolve(AddressGuard::default()).await.is_err_and(|error| error.is::<NotPublic>()));
        assert!(resolve(AddressGuard::loopback()).await.is_ok());
    }
}
