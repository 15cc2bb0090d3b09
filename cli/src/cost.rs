//! `sennight cost`: a month's bill, scaled up from a sample that really ran.

use anyhow::{anyhow, ensure};
use sennight_aws::report::Metric;
use sennight_aws::settings::DEFAULT_RETENTION_DAYS;
use sennight_local::bill::{AWS_CALL_MS, Meter};
use sennight_local::cost_sample::{CostSample, Measured, RECEIVER_MS};
use sennight_local::function::{ALARMED_METRICS, Function};
use sennight_local::prices;
use sennight_wire::Duration;
use sennight_wire::moment::{DAY_MS, MINUTE_MS};
use sennight_wire::payload::MAX_PAYLOAD_BYTES;
use serde::Serialize;
use serde_json::json;

use crate::output;

const MONTH_MS: i64 = 30 * DAY_MS;
/// Several convoys' worth, so that the relay's cost for each tick is a small part of its cost for each ticket.
const SAMPLE: usize = 4_000;
const MAX_BATCH_BYTES: usize = 5 * 1024 * 1024;

/// Estimate a month's AWS bill by running a sample through the real code
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sennight cost --per-month 1000000 --lead 3d --batch 100 --failure-rate 2%
  sennight cost --per-month 5M --lead 1d --batch 1000 --together 10000 --provider-price 0.0001")]
pub struct Cost {
    /// Reminders a month, as in 250000, 250k or 2M
    #[arg(long, value_name = "N", value_parser = count)]
    per_month: usize,
    /// How far ahead each is scheduled
    #[arg(long, value_name = "DURATION", default_value = "1d")]
    lead: Duration,
    /// Reminders in each API request
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    batch: u16,
    /// Reminders that fall due at the same instant, and so share workers [default: the batch size]
    #[arg(long, value_name = "N", value_parser = count)]
    together: Option<usize>,
    /// The share of attempts that fail, as in 2% or 0.02
    #[arg(long, value_name = "SHARE", default_value = "0%", value_parser = share)]
    failure_rate: f64,
    /// What a provider charges for each call, in dollars
    #[arg(long, value_name = "USD", default_value = "0", value_parser = dollars)]
    provider_price: f64,
    /// The size of each payload
    #[arg(long, value_name = "BYTES", default_value_t = 100)]
    payload_bytes: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn count(text: &str) -> Result<usize, &'static str> {
    let text = text.trim().replace([',', '_'], "").to_ascii_lowercase();
    let (digits, unit) = [("k", 1e3), ("m", 1e6)]
        .iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, *unit)))
        .unwrap_or((&text, 1.0));
    let count = digits
        .parse::<f64>()
        .ok()
        .map(|number| number * unit)
        .filter(|count| (1.0..=1e12).contains(count) && (count - count.round()).abs() < 1e-3);
    count.map(|count| count.round() as usize).ok_or("give a whole number from 1 up, such as 250000, 250k or 2M")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let (digits, unit) = text.trim().strip_suffix('%').map_or((text, 1.0), |digits| (digits, 0.01));
    let share = digits.trim().parse::<f64>().ok().map(|number| number * unit);
    share.filter(|share| (0.0..=0.9).contains(share)).ok_or("give 0% to 90%, or 0 to 0.9")
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let price = text.trim().trim_start_matches('$').parse::<f64>().ok();
    price.filter(|price| (0.0..=1e3).contains(price)).ok_or("give dollars for each call, such as 0.0001")
}

#[derive(Serialize)]
struct Line {
    line: &'static str,
    usd: f64,
    covers: &'static str,
}

impl Cost {
    pub fn run(self) -> anyhow::Result<()> {
        ensure!(
            self.payload_bytes <= MAX_PAYLOAD_BYTES,
            "--payload-bytes: a payload is {MAX_PAYLOAD_BYTES} bytes at most"
        );
        ensure!(
            self.payload_bytes * usize::from(self.batch) <= MAX_BATCH_BYTES,
            "--batch: that many payloads do not fit in one request"
        );
        let together = self.together.unwrap_or(self.batch.into());
        let sound = CostSample {
            size: self.per_month.min(SAMPLE),
            lead_ms: self.lead.ms(),
            batch: self.batch.into(),
            together,
            gap_ms: MONTH_MS as f64 * together as f64 / self.per_month as f64,
            payload_bytes: self.payload_bytes,
            failure_rate: 0.0,
        };
        // What failures cost is the difference between the same sample with them and without.
        let failing = CostSample { failure_rate: self.failure_rate, ..sound };
        let failing = (self.failure_rate > 0.0).then(|| std::thread::spawn(move || failing.measure()));
        let measured = sound.measure()?;
        let failing =
            failing.map(|thread| thread.join().map_err(|_| anyhow!("the sample could not be run"))?).transpose()?;

        let scale = self.per_month as f64 / sound.size as f64;
        let failing = failing.as_ref().unwrap_or(&measured);
        let (variable, fixed) = (self.variable_lines(&measured, failing, scale), fixed_line());
        let calls = failing.bill.usage.provider_calls as f64 * scale;
        let provider = Line {
            line: "provider calls",
            usd: calls * self.provider_price,
            covers: "paid to the provider, not in the total",
        };
        self.print(sound.size, variable, fixed, provider, calls)
    }

    fn variable_lines(&self, measured: &Measured, failing: &Measured, scale: f64) -> Vec<Line> {
        let (used, standing) = (&measured.bill.usage, &measured.bill.standing);
        let table = |function: Function| measured.table_usd_by_function[function as usize];
        let time =
            |function: Function| used.usd_by_function[function as usize] - standing.usd_by_function[function as usize];
        let net = |measured: &Measured| measured.bill.usd - measured.bill.standing_usd;
        let months_kept = (self.lead.ms() + DEFAULT_RETENTION_DAYS * DAY_MS) as f64 / MONTH_MS as f64;
        let row_month = measured.bytes_per_row * (prices::STORED_BYTE_MONTH + prices::BACKED_UP_BYTE_MONTH);
        let promoter_table = used.table_usd() - standing.table_usd() - table(Function::Api) - table(Function::Worker);
        let line = |line, sample_usd: f64, covers| Line { line, usd: (sample_usd * scale).max(0.0), covers };
        vec![
            line("intake", used.gateway_usd() + time(Function::Api), "API Gateway and the api function"),
            Line {
                line: "storage",
                usd: table(Function::Api) * scale + row_month * months_kept * self.per_month as f64,
                covers: "writing each row, and keeping it with backups",
            },
            line("promotion", promoter_table + time(Function::Promoter), "rows parked beyond seven days"),
            line("queue", used.queue_usd() - standing.queue_usd() + time(Function::Relay), "SQS and the relay"),
            line("worker time", time(Function::Worker), "the worker, with its wait for the exact instant"),
            line("duplicate suppression", table(Function::Worker), "the ledger's read, claim and record"),
            line("retries and redrives", net(failing) - net(measured), "all that failed attempts add"),
            line("logs", used.log_usd() - standing.log_usd(), "log and metric lines"),
        ]
    }

    fn print(&self, sample: usize, variable: Vec<Line>, fixed: Line, provider: Line, calls: f64) -> anyhow::Result<()> {
        let per_million = |usd: f64| usd * 1e6 / self.per_month as f64;
        let variable_usd: f64 = variable.iter().map(|line| line.usd).sum();
        let total = Line { line: "total", usd: variable_usd + fixed.usd, covers: "to AWS, with no free tier" };
        let lines: Vec<_> = variable.into_iter().chain([fixed]).collect();
        if self.json {
            return output::json(&json!({
                "per_month": self.per_month, "sample": sample, "prices": prices::AS_OF, "lines": lines, "total_usd": total.usd,
                "variable_usd_per_million": per_million(variable_usd), "provider_calls": calls.round(), "provider_usd": provider.usd,
            }));
        }
        let row = |line: &Line| {
            [
                line.line.to_owned(),
                format!("{:>9.2}", line.usd),
                format!("{:>11.2}", per_million(line.usd)),
                line.covers.to_owned(),
            ]
        };
        output::table(
            ["LINE", "$ A MONTH", "$ A MILLION", "COVERS"],
            lines.iter().chain([&total, &provider]).map(row),
        )?;
        output::line(format_args!(
            "\nScaled from {sample} reminders run through the real code, with {AWS_CALL_MS} ms AWS calls and a {RECEIVER_MS} ms receiver.\n\
             Each million adds ${:.2}, and there are {calls:.0} provider calls a month. List prices: {}.",
            per_million(variable_usd),
            prices::AS_OF,
        ))
    }
}

fn fixed_line() -> Line {
    let idle = Meter::idle_for((MONTH_MS / MINUTE_MS) as u64);
    let watching = Metric::ALL.len() as f64 * prices::METRIC_MONTH
        + ALARMED_METRICS as f64 * prices::ALARM_MONTH
        + prices::DASHBOARD_MONTH;
    let usd = idle.usd + idle.idle_polls as f64 * prices::SQS_REQUEST + watching;
    Line { line: "fixed costs", usd, covers: "metrics, alarms, the dashboard, idle sweeps and polls" }
}
