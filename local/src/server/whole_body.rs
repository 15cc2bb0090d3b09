//! Reads a request's whole body before a route sees it.
//!
//! A route may answer without reading, and hyper then has to close a connection that the client means to use again.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use futures::TryStreamExt;
use http::HeaderValue;
use http::header::CONNECTION;
use tokio::sync::{Semaphore, SemaphorePermit};

/// A body up to this size never waits for room. It is twice the largest payload.
const SMALL_BODY_BYTES: usize = 128 * 1024;
/// What a port's larger bodies may hold between them.
const ROOM_BYTES: usize = 64 * 1024 * 1024;

pub enum Unread {
    CutShort,
    TimedOut,
}

pub struct BodyReader {
    pub timeout: Duration,
    /// One byte over the routes' limit, which is enough for them to refuse the body in their own words.
    most_kept_bytes: usize,
    /// A permit for each byte.
    room: Semaphore,
    refuse: fn(Unread) -> Response,
}

struct WholeBody<'a> {
    bytes: Vec<u8>,
    room: Option<SemaphorePermit<'a>>,
}

pub async fn read_first(State(reader): State<Arc<BodyReader>>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let read = tokio::time::timeout(reader.timeout, reader.read(body)).await;
    match read.unwrap_or(Err(Unread::TimedOut)) {
        Ok(WholeBody { bytes, room }) => {
            let response = next.run(Request::from_parts(head, Body::from(bytes))).await;
            drop(room);
            response
        }
        Err(why) => {
            let mut response = (reader.refuse)(why);
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            response
        }
    }
}

impl BodyReader {
    pub fn new(limit_bytes: usize, timeout: Duration, refuse: fn(Unread) -> Response) -> Self {
        Self { timeout, most_kept_bytes: limit_bytes + 1, room: Semaphore::new(ROOM_BYTES), refuse }
    }

    /// What is over the limit is read and dropped, so that a client that is still sending gets to see its 413.
    async fn read(&self, body: Body) -> Result<WholeBody<'_>, Unread> {
        let most_bytes = match body.size_hint().exact() {
            Some(declared) => declared.min(self.most_kept_bytes as u64) as usize,
            None => self.most_kept_bytes,
        };
        let mut whole = WholeBody { bytes: Vec::new(), room: None };
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.try_next().await.map_err(|_| Unread::CutShort)? {
            if whole.room.is_none() && whole.bytes.len() + chunk.len() > SMALL_BODY_BYTES {
                // All at once, or bodies that each held a part could wait for one another.
                let room = self.room.acquire_many(most_bytes as u32).await;
                whole.room = Some(room.expect("it is never closed"));
                whole.bytes.reserve_exact(most_bytes - whole.bytes.len());
            }
            let kept_bytes = chunk.len().min(most_bytes - whole.bytes.len());
            whole.bytes.extend_from_slice(&chunk[..kept_bytes]);
        }
        Ok(whole)
    }
}
