//! The SQS queues. Their messages hold tickets, never payloads or addresses.

pub mod convoy;
mod publish;
mod sqs;
mod ticket;

pub use publish::{Hop, MAX_DELAY_MS, SLACK_MS, TICK_MS, half_tick, next_tick};
pub use sqs::{Depth, Message, Queue, Queues, Received};
pub use ticket::{Letter, Ticket};
