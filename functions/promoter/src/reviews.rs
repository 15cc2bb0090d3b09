//! Looks in on timers that have unsettled earlier deliveries.

use futures::StreamExt;
use sennight_aws::cascade::Cascade;
use sennight_aws::ledger::{Chore, Review, Stored};
use sennight_wire::Moment;

use crate::Sweep;

/// Each can hold a megabyte of rows.
const REVIEWS_AT_ONCE: usize = 8;

/// One that fails or is not reached stays in the index for the next sweep.
pub(crate) async fn run(sweep: &Sweep<'_>, mut reviews: Vec<Stored<Review>>, started: Moment) {
    reviews.retain(|review| review.wake <= started);
    let (services, writer) = (sweep.services, sweep.services.ledger.writer());
    let cascade = Cascade { services, writer: &writer };
    let jobs: Vec<_> = reviews.into_iter().map(|review| cascade.review(review, sweep.stop_at)).collect();
    let mut left_a_letter = false;
    for result in futures::stream::iter(jobs).buffer_unordered(REVIEWS_AT_ONCE).collect::<Vec<_>>().await {
        match result {
            Ok(left) => left_a_letter |= left,
            Err(error) => sweep.report.fault("reviewing earlier deliveries", None, &error),
        }
    }
    if left_a_letter && let Err(error) = services.ledger.ask_for(Chore::TidyDeadLetters).await {
        sweep.report.fault("asking for the DLQ to be tidied", None, &error);
    }
}
