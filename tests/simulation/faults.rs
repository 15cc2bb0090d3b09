//! What goes wrong. Each seed switches on about half of the kinds, so that no kind hides behind another.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock, Weak};
use std::task::Poll;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use sennight_aws::clock::Clock;
use sennight_local::Stack;
use sennight_local::aws::{Aws, Request, Response, Service};
use sennight_local::clock::MovableClock;
use sennight_local::function::Function;
use sennight_local::hooks::{Hooks, Invocation};
use sennight_local::sqs::queue_name;
use serde_json::{Value, json};

use crate::dice::Dice;
use crate::permissions::{self, Use};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Throttled,
    /// An error that the SDK does not retry.
    Refused,
    BrokenBeforeApplying,
    /// It applies, and the caller is told that it failed.
    FailedAfterApplying,
    SlowCall,
    TransactionConflict,
    UnprocessedKeys,
    StaleIndex,
    FailedBatchEntry,
    DuplicatedMessage,
    /// Which also reorders them.
    LateMessage,
    BackAfterDeletion,
    LostAcknowledgement,
    /// At any await, or before it starts, which for the promoter is a missed sweep.
    Killed,
    /// At any await, perhaps until it times out.
    Stalled,
    OverlappingSweep,
    PurgedQueue,
    SkewedClocks,
}

use Fault::*;

const KINDS: [Fault; 18] = [
    Throttled,
    Refused,
    BrokenBeforeApplying,
    FailedAfterApplying,
    SlowCall,
    TransactionConflict,
    UnprocessedKeys,
    StaleIndex,
    FailedBatchEntry,
    DuplicatedMessage,
    LateMessage,
    BackAfterDeletion,
    LostAcknowledgement,
    Killed,
    Stalled,
    OverlappingSweep,
    PurgedQueue,
    SkewedClocks,
];
pub const MOST_SKEW_MS: i64 = 2_000;

#[derive(Default)]
pub struct Tally {
    pub aws_calls: usize,
    /// Less the sweeps' own reading, which grows with time and not with work.
    pub work_calls: usize,
    pub injected: usize,
    /// Faults that hand a function a message again, through nothing that it did.
    pub redeliveries: usize,
    pub used: BTreeSet<Use>,
    pub logs: Vec<String>,
}

pub struct Faults {
    pub stack: OnceLock<Weak<Stack>>,
    pub tally: Mutex<Tally>,
    clock: MovableClock,
    dice: Dice,
    /// The chance of each kind that is on, in percent.
    chances: BTreeMap<Fault, i64>,
    raging: Mutex<bool>,
    /// The last answer for each lane of the index.
    old_pages: Mutex<BTreeMap<String, Response>>,
}

impl Faults {
    pub fn new(dice: Dice, clock: MovableClock) -> Arc<Self> {
        let chance = |kind| match kind {
            Throttled | Refused | BrokenBeforeApplying | FailedAfterApplying | SlowCall | TransactionConflict => {
                dice.pick(&[1, 3, 8])
            }
            _ => dice.pick(&[5, 15, 30]),
        };
        let chances = KINDS.into_iter().filter(|_| dice.percent(50)).map(|kind| (kind, chance(kind))).collect();
        let (stack, tally, raging, old_pages) = Default::default();
        Arc::new(Self { stack, tally, clock, dice, chances, raging, old_pages })
    }

    pub fn is_on(&self, kind: Fault) -> bool {
        self.chances.contains_key(&kind)
    }

    pub fn set_raging(&self, raging: bool) {
        *self.raging.lock() = raging;
    }

    pub fn strikes(&self, kind: Fault) -> bool {
        let strikes = *self.raging.lock() && self.chances.get(&kind).is_some_and(|chance| self.dice.percent(*chance));
        let mut tally = self.tally.lock();
        tally.injected += usize::from(strikes);
        tally.redeliveries += usize::from(strikes && matches!(kind, BackAfterDeletion | LostAcknowledgement));
        strikes
    }

    /// Runs `work`, unless it is killed part of the way through.
    pub async fn endanger<T>(&self, mut work: BoxFuture<'_, T>) -> Option<T> {
        let (killed, stalled) = (self.strikes(Killed), self.strikes(Stalled));
        if killed || stalled {
            let mut polls_left = self.dice.up_to(self.dice.pick(&[6, 14, 40]));
            let some_of_it = std::future::poll_fn(|context| {
                polls_left -= 1;
                if polls_left < 0 { Poll::Ready(None) } else { work.poll_unpin(context).map(Some) }
            });
            match some_of_it.await {
                None if !killed => self.clock.sleep(self.dice.pick(&[500, 4_000, 16_000, 25_000, 60_000])).await,
                finished => return finished,
            }
        }
        Some(work.await)
    }

    async fn carry(&self, request: Request, body: Value, aws: &Aws) -> Option<Response> {
        self.travel().await;
        if let Some(refusal) = self.refusal(&request) {
            return Some(refusal);
        }
        if self.strikes(BrokenBeforeApplying) {
            return None;
        }
        let response = match request.operation.as_str() {
            "SendMessageBatch" => self.send_badly(body, aws).await,
            "BatchExecuteStatement" => self.execute_badly(body, aws).await,
            "BatchGetItem" if self.strikes(UnprocessedKeys) => self.read_some(body, aws).await,
            "Query" if body["IndexName"].is_string() && body["ExclusiveStartKey"].is_null() => {
                let (lane, fresh) = (body["ExpressionAttributeValues"][":lane"].to_string(), aws.call(request).await);
                let old = self.old_pages.lock().insert(lane, fresh.clone());
                if self.strikes(StaleIndex) { old.unwrap_or(Response::ok(json!({"Items": []}))) } else { fresh }
            }
            _ => aws.call(request).await,
        };
        self.travel().await;
        match self.strikes(FailedAfterApplying) {
            true => self.dice.percent(50).then(|| Response::error(500, "InternalServerError", "")),
            false => Some(response),
        }
    }

    async fn travel(&self) {
        self.clock.sleep(1 + self.dice.up_to(if self.strikes(SlowCall) { 3_500 } else { 3 })).await;
    }

    fn refusal(&self, request: &Request) -> Option<Response> {
        if self.strikes(Throttled) {
            Some(Response::error(400, "ThrottlingException", ""))
        } else if self.strikes(Refused) {
            Some(Response::error(400, "AccessDeniedException", ""))
        } else if request.operation == "PutItem"
            && request.service == Service::DynamoDb
            && self.strikes(TransactionConflict)
        {
            Some(Response::error(400, "TransactionConflictException", ""))
        } else if request.operation == "TransactWriteItems" && self.strikes(TransactionConflict) {
            let reasons = json!([{"Code": "TransactionConflict"}, {"Code": "None"}]);
            Some(Response {
                status: 400,
                body: json!({"__type": "TransactionCanceledException", "CancellationReasons": reasons}).to_string(),
            })
        } else {
            None
        }
    }

    async fn send_badly(&self, mut body: Value, aws: &Aws) -> Response {
        for entry in body["Entries"].as_array_mut().unwrap() {
            let delay_s = entry["DelaySeconds"].as_i64().unwrap();
            assert!((0..=900).contains(&delay_s), "a delay of {delay_s} s");
            if self.strikes(FailedBatchEntry) {
                entry["DelaySeconds"] = (-1).into();
            } else if self.strikes(LateMessage) {
                entry["DelaySeconds"] = (delay_s + self.dice.up_to(self.dice.pick(&[3, 30, 400]))).min(900).into();
            }
        }
        let request = Request::json(Service::Sqs, "SendMessageBatch", &body);
        if self.strikes(DuplicatedMessage) {
            aws.call(request.clone()).await;
        }
        aws.call(request).await
    }

    /// Each statement applies at a moment of its own, or does not.
    async fn execute_badly(&self, body: Value, aws: &Aws) -> Response {
        let mut responses = Vec::new();
        for statement in body["Statements"].as_array().unwrap() {
            let mut failure =
                self.strikes(FailedBatchEntry).then(|| self.dice.pick(&["ThrottlingError", "TransactionConflict"]));
            if failure.is_none() {
                let alone =
                    Request::json(Service::DynamoDb, "BatchExecuteStatement", &json!({"Statements": [statement]}));
                let mut reply: Value = serde_json::from_str(&aws.call(alone).await.body).unwrap();
                failure = self.strikes(FailedAfterApplying).then_some("InternalServerError");
                responses.extend(failure.is_none().then(|| reply["Responses"][0].take()));
            }
            responses.extend(failure.map(|code| json!({"Error": {"Code": code}})));
            self.clock.sleep(self.dice.up_to(1)).await;
        }
        Response::ok(json!({"Responses": responses}))
    }

    async fn read_some(&self, mut body: Value, aws: &Aws) -> Response {
        let keys = body["RequestItems"]["sennight"]["Keys"].as_array_mut().unwrap();
        let left = keys.split_off(keys.len() / 2);
        let mut reply = match keys.is_empty() {
            true => json!({}),
            false => {
                serde_json::from_str(&aws.call(Request::json(Service::DynamoDb, "BatchGetItem", &body)).await.body)
                    .unwrap()
            }
        };
        reply["UnprocessedKeys"] = json!({"sennight": {"Keys": left}});
        Response::ok(reply)
    }
}

impl Hooks for Faults {
    fn wire(
        self: Arc<Self>,
        caller: Function,
        request: Request,
        aws: Arc<Aws>,
    ) -> BoxFuture<'static, Option<Response>> {
        let body = serde_json::from_slice(&request.body).unwrap_or_default();
        let mut tally = self.tally.lock();
        tally.aws_calls += 1;
        tally.work_calls += usize::from(caller != Function::Promoter || request.operation == "SendMessageBatch");
        tally.used.extend(permissions::needed_for(&request, &body).into_iter().map(|needed| (caller, needed)));
        drop(tally);
        Box::pin(async move { self.carry(request, body, &aws).await })
    }

    fn invoke<'a>(&'a self, invocation: Invocation<'a>, handler: BoxFuture<'a, ()>) -> BoxFuture<'a, bool> {
        let Invocation { function, queue, messages, aws } = invocation;
        if let Some(queue) = queue {
            self.tally.lock().used.extend(permissions::needed_to_poll(queue).map(|permission| (function, permission)));
            for delivery in messages.iter().filter(|_| self.strikes(BackAfterDeletion)) {
                let back = self.clock.now() + self.dice.up_to(self.dice.pick(&[10, 5_000, 600_000]));
                aws.sqs.resurrect(&queue_name(queue), &delivery.message, back);
            }
        } else if let Some(stack) = self.stack.get().and_then(Weak::upgrade).filter(|_| self.strikes(OverlappingSweep))
        {
            tokio::spawn(async move { stack.sweep().await });
        }
        Box::pin(async { self.endanger(handler).await.is_some() && !self.strikes(LostAcknowledgement) })
    }

    fn clock_skews_ms(&self, _: Function) -> Vec<i64> {
        let most_ms = if self.is_on(SkewedClocks) { MOST_SKEW_MS } else { 0 };
        (0..3).map(|_| self.dice.up_to(2 * most_ms) - most_ms).collect()
    }

    fn log(&self, line: &str) {
        self.tally.lock().logs.push(line.to_owned());
    }
}
