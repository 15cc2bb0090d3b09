//! The pure rules. Nothing here does I/O or reads a clock.
//!
//! A [`Row`] is changed by its owner through [`edit`] and by the worker through [`attempt`].

pub mod attempt;
pub mod destination;
pub mod destination_change;
pub mod edit;
pub mod entry;
pub mod profile;
mod refusal;
pub mod replay;
pub mod retry;
mod revise;
mod row;
pub mod series;
pub mod spec;
pub mod when;

pub use entry::{DeliveryState, Entry};
pub use refusal::Refusal;
pub use row::{Kind, Row, State, Status, TimerId, Wake};

use crate::Moment;
use crate::random::Random;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub now: Moment,
    pub horizon_ms: i64,
    pub random: &'a Random,
}

/// Keeps stored rows small: a row over 1 KB costs twice as much to write.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
