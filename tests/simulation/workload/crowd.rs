//! Enough reminders at one moment to make a line, with an outage or changes of rate while they wait.

use serde_json::json;

use super::Actors;
use crate::dice::Dice;
use crate::observed::RateChange;
use crate::time::{MINUTE_MS, Period, Time};

pub const FIRST_RATE: f64 = 0.2;

pub struct Crowd {
    /// Of the account `dev`.
    pub destination: &'static str,
    /// While its receiver fails everything.
    pub outage: Option<Period>,
    due: Time,
    /// How far apart each is from the one before.
    gap_ms: i64,
    size: usize,
    rates: Vec<(Time, Option<f64>)>,
}

impl Crowd {
    pub fn plan(dice: &Dice, occasions: &[Time]) -> Option<Self> {
        let due = dice.pick(occasions);
        let destination = dice.pick(&["limited", "limited", "default"]);
        let outage = Period { from: due - MINUTE_MS, until: due + dice.pick(&[20_000, 90_000, 4 * MINUTE_MS]) };
        let mut rates = Vec::new();
        let mut at = due;
        for _ in 0..if destination == "limited" { dice.up_to(3) } else { 0 } {
            at = at + dice.pick(&[0, 1_500, 7_000, 30_000]);
            rates.push((at, dice.pick(&[Some(0.05), Some(FIRST_RATE), Some(1.0), Some(3.0), Some(150.0), None])));
        }
        let (gap_ms, size) = (dice.pick(&[0, 300]), dice.pick(&[12, 18]));
        let outage = dice.percent(60).then_some(outage);
        dice.percent(50).then_some(Self { destination, outage, due, gap_ms, size, rates })
    }
}

impl Actors<'_> {
    pub async fn bring(&self, crowd: &Crowd) {
        self.sleep_until(crowd.due - MINUTE_MS).await;
        let member = |nth| (format!("{}-crowd-{nth}", crowd.destination), crowd.due + crowd.gap_ms * nth as i64);
        self.import(crowd.destination, (0..crowd.size).map(member).collect()).await;
        for (at, per_second) in &crowd.rates {
            self.sleep_until(*at).await;
            self.set_rate("dev", *per_second).await;
        }
    }

    pub async fn set_rate(&self, account: &'static str, per_second: Option<f64>) {
        let from = self.now();
        let change = json!({"rate_per_second": per_second});
        self.insist(account, "PATCH", "/v1/destinations/limited", &change).await.reply.expect(200);
        let during = Period { from, until: self.now() };
        self.observed.borrow_mut().rates.push(RateChange { account, during, per_second });
    }
}
