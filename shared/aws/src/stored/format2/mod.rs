//! Rows as they are written today.

mod delivery;

use std::ops::RangeInclusive;

use jiff::SignedDuration;
use jiff::tz::Offset;
use sennight_rules::calendar::{Calendar, Frame, Occurrence};
use sennight_rules::delivery::Ending;
use sennight_rules::{
    Cursor, Delivery, EarlierData, EarlierDelivery, Record, Row, Schedule, ScheduleData, Snooze, Timer, TimerData,
    TimerId, Timing, Unsettled, UnsettledData,
};
use sennight_wire::{DeliveryKey, Moment, Name};
use serde::{Deserialize, Serialize};

use self::delivery::{StoredAttempts, StoredDelivery, StoredEnding};
use super::is_default;
use super::parts::{StoredSpec, StoredStatus};
use super::requests::StoredDigest;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredRow {
    Timer(Box<StoredTimer>),
    Earlier(Box<StoredEarlier>),
    Record(Box<StoredRecord>),
}

#[derive(Serialize, Deserialize)]
pub struct StoredTimer {
    version: u32,
    created: Moment,
    #[serde(default, skip_serializing_if = "is_default")]
    status: StoredStatus,
    #[serde(default, skip_serializing_if = "is_default")]
    placed_for_ms: Option<i64>,
    spec: StoredSpec,
    /// A one-off's schedule follows from its delivery.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    series: Option<StoredSeries>,
    delivery: StoredDelivery,
    #[serde(default, skip_serializing_if = "is_default")]
    unsettled: StoredUnsettled,
    #[serde(default, skip_serializing_if = "is_default")]
    requests: Vec<StoredDigest>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredEarlier {
    version: u32,
    timer_created: Moment,
    #[serde(default, skip_serializing_if = "is_default")]
    may_outlive_timer: bool,
    spec: StoredSpec,
    delivery: StoredDelivery,
}

#[derive(Serialize, Deserialize)]
pub struct StoredRecord {
    destination: String,
    key: DeliveryKey,
    due: Moment,
    #[serde(default, skip_serializing_if = "is_default")]
    missed: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    attempts: StoredAttempts,
    ended: Moment,
    #[serde(with = "StoredEnding")]
    ending: Ending,
}

/// The instant, and how many seconds the wall is ahead of it. That is shorter than a date, and rows are paid by size.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct StoredOccurrence(Moment, i64);

impl StoredOccurrence {
    fn of(Occurrence { local, at }: Occurrence) -> Self {
        Self(at, local.duration_since(Offset::UTC.to_datetime(at.timestamp())).as_secs_f64().round() as i64)
    }

    fn into_occurrence(self) -> Occurrence {
        let Self(at, ahead_s) = self;
        Occurrence {
            local: Offset::UTC.to_datetime(at.timestamp()).saturating_add(SignedDuration::from_secs(ahead_s)),
            at,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredSeries {
    start: StoredOccurrence,
    /// At the start, if `start` has another. It stands in for a zone that there is not, or that a release does not know.
    #[serde(default, skip_serializing_if = "is_default")]
    offset_s: Option<i64>,
    #[serde(default, skip_serializing_if = "is_default")]
    from: Option<Moment>,
    #[serde(default, skip_serializing_if = "is_default")]
    until: Option<Moment>,
    had: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    last: Option<StoredOccurrence>,
    #[serde(default, skip_serializing_if = "is_default")]
    next: Option<StoredOccurrence>,
    #[serde(default, skip_serializing_if = "is_default")]
    missed: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    snooze: Option<StoredSnooze>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredSnooze {
    Moved(Moment),
    Extra(Moment),
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct StoredUnsettled {
    runs: Vec<(u32, u32)>,
    #[serde(skip_serializing_if = "is_default")]
    cancelled_through: u32,
    #[serde(skip_serializing_if = "is_default")]
    under_way: Vec<(DeliveryKey, Moment)>,
    #[serde(skip_serializing_if = "is_default")]
    retagged: bool,
    #[serde(skip_serializing_if = "is_default")]
    last_ended: Option<Moment>,
}

impl StoredRow {
    pub fn of(row: &Row) -> Self {
        match row {
            Row::Timer(timer) => Self::Timer(StoredTimer::of(timer).into()),
            Row::Earlier(earlier) => Self::Earlier(Box::new(StoredEarlier {
                version: earlier.version,
                timer_created: earlier.timer_created,
                may_outlive_timer: earlier.may_outlive_timer,
                spec: StoredSpec::of(&Timing::default(), &earlier.content),
                delivery: StoredDelivery::of(&earlier.delivery),
            })),
            Row::Record(record) => Self::Record(Box::new(StoredRecord {
                destination: record.destination.to_string(),
                key: record.key,
                due: record.due,
                missed: record.missed,
                attempts: record.attempts.clone().into(),
                ended: record.ended,
                ending: record.ending.clone(),
            })),
        }
    }

    pub fn into_row(self, id: TimerId) -> Row {
        match self {
            Self::Timer(timer) => Row::Timer(timer.into_timer(id).into()),
            Self::Earlier(earlier) => Row::from(EarlierDelivery::restore(EarlierData {
                timer: id,
                timer_created: earlier.timer_created,
                may_outlive_timer: earlier.may_outlive_timer,
                version: earlier.version,
                content: earlier.spec.into_spec().content,
                delivery: earlier.delivery.into_delivery(),
            })),
            Self::Record(record) => Row::Record(Box::new(Record {
                timer: id,
                destination: Name::unchecked(&record.destination),
                key: record.key,
                due: record.due,
                missed: record.missed,
                attempts: record.attempts.into(),
                ended: record.ended,
                ending: record.ending,
            })),
        }
    }
}

impl StoredTimer {
    fn of(timer: &Timer) -> Self {
        let (status, placed_for_ms) = StoredStatus::of(timer.status);
        let UnsettledData { runs, cancelled_through, under_way, retagged, last_ended } = (*timer.unsettled).clone();
        let runs = runs.into_iter().map(RangeInclusive::into_inner).collect();
        Self {
            version: timer.version,
            created: timer.created,
            status,
            placed_for_ms,
            spec: StoredSpec::of(&timer.spec.timing, &timer.spec.content),
            series: StoredSeries::of(&timer.schedule),
            delivery: StoredDelivery::of(&timer.delivery),
            unsettled: StoredUnsettled { runs, cancelled_through, under_way, retagged, last_ended },
            requests: timer.requests_seen.iter().copied().map(Into::into).collect(),
        }
    }

    fn into_timer(self, id: TimerId) -> Timer {
        let spec = self.spec.into_spec();
        let delivery: Delivery = self.delivery.into_delivery();
        let series = self.series.and_then(|series| series.into_schedule(&spec.timing));
        let StoredUnsettled { runs, cancelled_through, under_way, retagged, last_ended } = self.unsettled;
        let runs = runs.into_iter().map(|(first, last)| first..=last).collect();
        Timer::restore(TimerData {
            id,
            version: self.version,
            created: self.created,
            status: self.status.into_status(self.placed_for_ms),
            spec,
            schedule: series.unwrap_or_else(|| Schedule::once(delivery.due, delivery.has_had_turn())),
            delivery,
            unsettled: Unsettled::restore(UnsettledData { runs, cancelled_through, under_way, retagged, last_ended }),
            requests_seen: self.requests.into_iter().map(Into::into).collect(),
        })
    }
}

impl StoredSeries {
    fn of(schedule: &Schedule) -> Option<Self> {
        let frame = schedule.calendar.frame()?;
        let stored = StoredOccurrence::of;
        let Cursor { had, last, next, missed } = schedule.cursor;
        let snooze = schedule.snooze.map(|snooze| match snooze {
            Snooze::Moved(due) => StoredSnooze::Moved(due),
            Snooze::Extra(due) => StoredSnooze::Extra(due),
        });
        let start = stored(frame.start);
        let offset_s = frame.zone.to_offset(frame.start.at.timestamp()).seconds().into();
        Some(Self {
            start,
            offset_s: (offset_s != start.1).then_some(offset_s),
            from: frame.from,
            until: frame.until,
            had,
            last: last.map(stored),
            next: next.map(stored),
            missed,
            snooze,
        })
    }

    fn into_schedule(self, timing: &Timing) -> Option<Schedule> {
        let repeat = timing.repeat.as_deref()?;
        let occurrence = StoredOccurrence::into_occurrence;
        let offset =
            Offset::try_from(SignedDuration::from_secs(self.offset_s.unwrap_or(self.start.1))).unwrap_or(Offset::UTC);
        let frame = Frame {
            zone: Frame::zone_or_offset(timing.zone.as_ref(), offset),
            start: occurrence(self.start),
            from: self.from,
            until: self.until,
            count: repeat.count,
        };
        let (last, next) = (self.last.map(occurrence), self.next.map(occurrence));
        let snooze = self.snooze.map(|snooze| match snooze {
            StoredSnooze::Moved(due) => Snooze::Moved(due),
            StoredSnooze::Extra(due) => Snooze::Extra(due),
        });
        let cursor = Cursor { had: self.had, last, next, missed: self.missed };
        Some(Schedule::restore(ScheduleData { calendar: Calendar::of(repeat, frame), cursor, snooze }))
    }
}
