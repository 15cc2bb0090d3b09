use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use http::HeaderMap;
use parking_lot::Mutex;
use sennight_aws::clock::Clock;
use sennight_channels::webhook::{PostError, Reply, Request, Transport};
use sennight_local::clock::MovableClock;
use sennight_wire::Moment;
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Arrival {
    pub at: Moment,
    /// The last part of the URL.
    pub destination: String,
    pub headers: HeaderMap,
    pub body: String,
    pub json: Value,
    pub answer: Answer,
    /// How long the worker waits for the answer.
    pub timeout_ms: i64,
}

impl Arrival {
    pub fn key(&self) -> &str {
        self.json["data"]["key"].as_str().unwrap()
    }

    pub fn id(&self) -> &str {
        self.json["data"]["id"].as_str().unwrap()
    }

    pub fn payload(&self) -> &Value {
        &self.json["data"]["payload"]
    }

    pub fn due(&self) -> Moment {
        crate::moment(&self.json["data"]["due_at"])
    }

    pub fn late_ms(&self) -> i64 {
        self.at - self.due()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub status: u16,
    pub after_ms: i64,
    pub retry_after: Option<String>,
    pub body: String,
}

impl Answer {
    pub fn status(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn hang() -> Self {
        Self::status(200).after(i64::MAX)
    }

    pub fn after(self, after_ms: i64) -> Self {
        Self { after_ms, ..self }
    }

    pub fn saying(self, body: &str) -> Self {
        Self { body: body.to_owned(), ..self }
    }

    pub fn retry_after(self, header: &str) -> Self {
        Self { retry_after: Some(header.to_owned()), ..self }
    }
}

type Script = Box<dyn FnMut(&Arrival) -> Answer + Send>;

/// Stands in for every webhook receiver, on the held clock. It accepts at once until it is told otherwise.
pub struct Receiver {
    clock: MovableClock,
    arrivals: Mutex<Vec<Arrival>>,
    script: Mutex<Script>,
}

impl Receiver {
    pub fn new(clock: MovableClock) -> Arc<Self> {
        Arc::new(Self { clock, arrivals: Mutex::default(), script: Mutex::new(Box::new(|_| Answer::status(200))) })
    }

    pub fn answer_with(&self, script: impl FnMut(&Arrival) -> Answer + Send + 'static) {
        *self.script.lock() = Box::new(script);
    }

    pub fn always(&self, answer: Answer) {
        self.answer_with(move |_| answer.clone());
    }

    /// Gives these answers in turn, and then accepts.
    pub fn answer_first(&self, answers: impl IntoIterator<Item = Answer, IntoIter: Send + 'static>) {
        let mut answers = answers.into_iter();
        self.answer_with(move |_| answers.next().unwrap_or(Answer::status(200)));
    }

    pub fn arrivals(&self) -> Vec<Arrival> {
        self.arrivals.lock().clone()
    }

    pub fn count(&self) -> usize {
        self.arrivals.lock().len()
    }
}

impl Transport for Receiver {
    fn post(
        &self,
        Request { url, headers, body }: Request,
        timeout: Duration,
    ) -> BoxFuture<'_, Result<Reply, PostError>> {
        let (destination, json) = (url.rsplit('/').next().unwrap().to_owned(), serde_json::from_str(&body).unwrap());
        let timeout_ms = timeout.as_millis() as i64;
        let at = self.clock.now();
        let mut arrival = Arrival { at, destination, headers, body, json, answer: Answer::default(), timeout_ms };
        let answer = self.script.lock()(&arrival);
        arrival.answer = answer.clone();
        self.arrivals.lock().push(arrival);
        Box::pin(async move {
            self.clock.sleep(answer.after_ms.min(timeout_ms)).await;
            if answer.after_ms > timeout_ms {
                return Err(PostError::TimedOut);
            }
            let headers =
                answer.retry_after.iter().map(|value| (http::header::RETRY_AFTER, value.parse().unwrap())).collect();
            Ok(Reply { status: answer.status.try_into().unwrap(), headers, body: answer.body.into_bytes() })
        })
    }
}
