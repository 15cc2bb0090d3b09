use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, ensure};
use futures::future::join_all;
use sennight_aws::Services;
use sennight_aws::clock::{Clock, SystemClock};
use sennight_aws::queues::{Queue, Received};
use sennight_channels::guard::AddressGuard;
use sennight_channels::signature::{new_secret, secret_bytes};
use sennight_channels::webhook::{self, HttpTransport, Transport};
use sennight_rules::delivery::Outcome;
use sennight_wire::Verdict;
use sennight_wire::moment::SECOND_MS;
use serde_json::json;

use super::Target;
use crate::output;
use crate::terminal::printable;

const POST_TIMEOUT: Duration = Duration::from_secs(20);
const HIDE_S: i32 = 30;
const RETRY_S: i32 = 5;
/// Inside the SDK's timeout for one attempt.
const POLL_S: i32 = 2;

/// Pull the outbox and post each notification, signed, to a URL (operator)
///
/// A notification is acknowledged only after a 2xx, and is offered again until then. It arrives in the outbox by way
/// of a destination of type "sqs" with no queue_url.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sennight listen --stack sennight --forward-to http://localhost:3000/hooks")]
pub struct Listen {
    #[arg(long, value_name = "URL")]
    forward_to: url::Url,
    /// The whsec_… secret to sign with [default: a new one, printed at the start]
    #[arg(long, env = "SENNIGHT_WEBHOOK_SECRET", hide_env_values = true)]
    secret: Option<String>,
    #[command(flatten)]
    target: Target,
}

impl Listen {
    pub async fn run(self) -> anyhow::Result<()> {
        // The operator chooses this URL and it is dialled from the operator's own machine, so it may be private.
        let guard = AddressGuard::open();
        guard.check_url(self.forward_to.as_str()).ok().context("--forward-to: give an http or https URL")?;
        ensure!(
            self.secret.as_deref().is_none_or(|secret| secret_bytes(secret).is_some()),
            "--secret: expected whsec_ and Base64"
        );
        let (services, transport) = (self.target.connect().await?, HttpTransport::new(guard));
        let secret = self.secret.clone().unwrap_or_else(|| new_secret(&services.random));
        let made_secret = self.secret.is_none().then_some(&secret);
        match (self.target.json, made_secret) {
            (true, _) => output::json(&json!({"forward_to": self.forward_to.as_str(), "secret": made_secret}))?,
            (false, Some(secret)) => {
                output::line(format_args!("Forwarding the outbox to {}, signed with {secret}", self.forward_to))?
            }
            (false, None) => output::line(format_args!("Forwarding the outbox to {}", self.forward_to))?,
        }
        loop {
            match self.forward_some(&services, &transport, &secret).await {
                Err(error) if error.is::<sennight_aws::Error>() => {
                    eprintln!("{error}; trying again");
                    services.clock.sleep(2 * SECOND_MS).await;
                }
                other => other?,
            }
        }
    }

    async fn forward_some(&self, services: &Services, transport: &HttpTransport, secret: &str) -> anyhow::Result<()> {
        let messages = services.queues.receive(Queue::Outbox, POLL_S, HIDE_S).await?;
        join_all(messages.into_iter().map(|message| self.forward(services, transport, secret, message)))
            .await
            .into_iter()
            .collect()
    }

    async fn forward(
        &self,
        services: &Services,
        transport: &HttpTransport,
        secret: &str,
        message: Received,
    ) -> anyhow::Result<()> {
        #[derive(serde::Deserialize)]
        struct Notification {
            data: Keyed,
        }
        #[derive(serde::Deserialize)]
        struct Keyed {
            key: String,
        }
        let key = serde_json::from_str::<Notification>(&message.body)
            .map_or(message.id, |notification| notification.data.key);
        let request = webhook::signed_request(
            self.forward_to.as_str(),
            &BTreeMap::new(),
            &key,
            message.body,
            [secret],
            SystemClock.now(),
        );
        let outcome = webhook::outcome(transport.post(request, POST_TIMEOUT).await, SystemClock.now());
        let accepted = outcome.verdict == Verdict::Accepted;
        if accepted {
            services.queues.delete(Queue::Outbox, &[message.receipt]).await?;
        } else {
            services.queues.return_after(Queue::Outbox, &[(message.receipt, wait_s(&outcome))]).await?;
        }
        match (self.target.json, outcome.description()) {
            (true, error) => {
                output::json(&json!({"key": key, "accepted": accepted, "status": outcome.status, "error": error}))
            }
            (false, None) => output::line(printable(&format!("{key}  accepted"))),
            (false, Some(error)) => {
                output::line(printable(&format!("{key}  {error}; again in {} s", wait_s(&outcome))))
            }
        }
    }
}

fn wait_s(outcome: &Outcome) -> i32 {
    outcome.retry_after.map_or(RETRY_S, |after| ((after - outcome.at) / SECOND_MS + 1).min(3_600) as i32)
}
