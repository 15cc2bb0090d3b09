//! A destination's rate counter: the instant at which its next free slot begins.
//!
//! It is the one item that is updated in place. Every worker writes it at once, and adding cannot conflict.

use aws_sdk_dynamodb::types::ReturnValue;
use futures::FutureExt;
use sennight_wire::{Moment, Name};

use super::accounts::account_partition;
use super::item::number;
use super::{Key, Ledger};
use crate::{Error, Result};

/// The counter is ahead of the clock, so join the line.
const JOIN: (&str, &str) = ("SET next_us = next_us + :span", "interval_us = :interval AND next_us > :now");
/// It is behind, or new, or was kept for another rate, so start from now.
const START: (&str, &str) = (
    "SET next_us = :now + :span, interval_us = :interval",
    "attribute_not_exists(pk) OR interval_us <> :interval OR next_us <= :now",
);

impl Ledger {
    /// Reserves `count` consecutive slots. A retried write wastes slots, and never hands one out twice.
    pub async fn reserve_slots(
        &self,
        account: &Name,
        destination: &Name,
        interval_us: i64,
        count: usize,
    ) -> Result<Vec<Moment>> {
        let key = Key::new(account_partition(account), format!("rate#{destination}"));
        let span_us = interval_us * count as i64;
        // A failed condition is billed, so try the likelier one first: several at once suggest a backlog.
        let order = if count > 1 { [JOIN, START] } else { [START, JOIN] };
        for (update, condition) in order.into_iter().cycle().take(8) {
            let request = (self.client.update_item().table_name(self.table()).set_key(Some(key.attributes())))
                .update_expression(update)
                .condition_expression(condition)
                .expression_attribute_values(":now", number(self.clock.now().0 * 1_000))
                .expression_attribute_values(":span", number(span_us))
                .expression_attribute_values(":interval", number(interval_us))
                .return_values(ReturnValue::AllNew);
            let counter = match request.send().boxed().await {
                Ok(output) => output.attributes.unwrap_or_default(),
                Err(error) if error.as_service_error().is_some_and(|e| e.is_conditional_check_failed_exception()) => {
                    continue;
                }
                Err(error) => return Err(Error::aws("UpdateItem", &error)),
            };
            let end_us: Option<i64> = counter.get("next_us").and_then(|value| value.as_n().ok()?.parse().ok());
            let end_us = end_us.ok_or_else(|| Error::Unreadable("a rate counter".to_owned()))?;
            return Ok((0..count as i64).map(|nth| Moment((end_us - span_us + nth * interval_us) / 1_000)).collect());
        }
        Err(Error::Contended)
    }
}
