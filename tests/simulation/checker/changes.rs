//! A cancel, edit, erasure or confirm that succeeded is true.

use super::calls::number_of;
use super::life::{Notice, Notices};
use super::{IN_FLIGHT_MS, Verdict};
use crate::observed::{Call, Observed, Verb};
use crate::time::MINUTE_MS;

const LETTER_WAIT_MS: i64 = 30 * MINUTE_MS;

pub fn check(observed: &Observed, notices: &Notices, verdict: &mut Verdict) {
    for (key, notices) in notices {
        let timer = &notices[0].write.timer;
        let on_timer =
            |call: &&Call| call.timer == *timer || (call.verb == Verb::Erase && timer.starts_with(&call.timer));
        let calls: Vec<_> = observed.calls.iter().filter(on_timer).collect();
        for notice in notices {
            let sending = Sending { observed, calls: &calls, key, notice: *notice };
            for change in calls.iter().filter(|call| call.answered < notice.sighting.at) {
                verdict.require(sending.may_follow(change), || {
                    let Call { verb, serial, status, .. } = change;
                    format!("after {verb:?} #{serial} of {timer} answered {status}: {:?}", notice.sighting)
                });
            }
        }
    }
}

struct Sending<'a> {
    observed: &'a Observed,
    /// Those on its timer, and the erasures of its user.
    calls: &'a [&'a Call],
    key: &'a str,
    notice: Notice<'a>,
}

impl Sending<'_> {
    fn may_follow(&self, change: &Call) -> bool {
        let Notice { sighting, write } = self.notice;
        if self.is_shown_cancelled_by(change) || (write.precedes(change) && self.is_stopped_by(change)) {
            // A repeat no longer finds the rows that would say what was in flight.
            let cannot_know = change.was_repeated() && matches!(change.verb, Verb::Erase | Verb::BulkCancel);
            return (change.warns_of(self.key) || cannot_know) && sighting.at - change.answered <= IN_FLIGHT_MS;
        }
        let outdated = change.succeeded() && change.has_payload() && write.precedes(change);
        !outdated || change.warns_of(self.key) || self.was_redriven_as_an_earlier_delivery(change)
    }

    fn is_shown_cancelled_by(&self, call: &Call) -> bool {
        let shown = [&call.reply["delivery"], &call.reply["previous"]];
        call.verb != Verb::Read && shown.iter().any(|shown| shown["key"] == self.key && shown["state"] == "cancelled")
    }

    fn is_stopped_by(&self, change: &Call) -> bool {
        let for_good = change.reply["state"] == "cancelled";
        match change.verb {
            Verb::Erase | Verb::Confirm | Verb::Release => change.succeeded(),
            // A 404 or a 409 says that there is nothing to stop, and that must be as true as a 200.
            Verb::Cancel => for_good || !self.may_have_begun_after(change),
            Verb::BulkCancel => {
                let selected = self.notice.write.own_reply().is_some_and(|reply| change.selects(&reply["tags"]));
                for_good || (selected && !self.may_have_begun_after(change))
            }
            _ => false,
        }
    }

    /// A reminder that had finished can be given another delivery without a new payload.
    fn may_have_begun_after(&self, cancel: &Call) -> bool {
        let begins_it = |call: &&Call| {
            call.key().is_some_and(|shown| call.was_repeated() || number_of(shown) <= number_of(self.key))
        };
        let mut later = self.calls.iter().copied().filter(|call| call.changes_timing() && !call.precedes(cancel));
        later.any(|call| !call.has_payload() && call.sent <= self.notice.sighting.at && begins_it(&call))
    }

    /// An earlier delivery that is dead is not in flight, and a person may still redrive it.
    fn was_redriven_as_an_earlier_delivery(&self, change: &Call) -> bool {
        let Notice { sighting, write } = self.notice;
        let is_earlier = change.key().is_some_and(|current| number_of(self.key) < number_of(current));
        // A letter from the console can wait in the queue, so its redrive may have begun before the change.
        let mut redrives = self.observed.redrives.iter().filter(|redrive| redrive.may_cover(self.key));
        let redriven = redrives.any(|redrive| redrive.during.meets(change.sent - LETTER_WAIT_MS, sighting.at));
        // Only an occurrence of a series, or one that was being sent when its id was used again, outlives an edit.
        let reused = |call: &&Call| {
            call.verb == Verb::Put && !call.precedes(write) && (call.was_repeated() || call.warns_of(self.key))
        };
        let of_series = self.calls.iter().any(|call| call.request["repeat"].is_object());
        is_earlier && redriven && (of_series || self.calls.iter().any(reused))
    }
}
