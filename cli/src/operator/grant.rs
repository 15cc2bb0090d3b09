use std::collections::BTreeSet;

use anyhow::{bail, ensure};
use sennight_aws::ledger::{Key, Known};
use sennight_rules::destination::Grants;
use sennight_wire::{Name, is_email_address};
use serde_json::json;

use super::Target;
use crate::output;

/// Let an account use a queue, an email sender, SMS or the outbox (operator)
///
/// With none of them, show what it has. The stack's parameters must give its functions the same permission.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sennight grant --stack sennight --account shop --outbox
  sennight grant --stack sennight --account shop --sender example.com --sms
  sennight grant --stack sennight --account shop --sms --revoke")]
pub struct Grant {
    #[arg(long, value_name = "NAME")]
    account: Name,
    /// A queue's URL
    #[arg(long, value_name = "URL")]
    queue: Vec<String>,
    /// An address, or a whole domain
    #[arg(long, value_name = "ADDRESS")]
    sender: Vec<String>,
    /// Text messages
    #[arg(long)]
    sms: bool,
    /// The stack's outbox queue, which one account has at a time
    #[arg(long)]
    outbox: bool,
    /// Take these away instead
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    target: Target,
}

impl Grant {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { account, queue: queues, sender: senders, sms, outbox, revoke, target } = self;
        let senders: Vec<_> =
            senders.iter().map(|sender| sender.trim().trim_start_matches('@').to_ascii_lowercase()).collect();
        for sender in &senders {
            ensure!(
                is_email_address(sender) || is_email_address(&format!("any@{sender}")),
                "--sender: {sender} is not an address or a domain"
            );
        }
        for queue in &queues {
            ensure!(
                queue.starts_with("http"),
                "--queue: give a URL such as https://sqs.REGION.amazonaws.com/ACCOUNT/NAME, not {queue}"
            );
        }
        let ledger = &target.connect().await?.ledger;
        if outbox && let Some(owner) = ledger.set_outbox_owner(&account, !revoke).await? {
            bail!("the outbox belongs to the account {owner}; take it away with --account {owner} --outbox --revoke");
        }
        let apply = |set: &mut BTreeSet<String>, given: &[String]| match revoke {
            true => set.retain(|granted| !given.contains(granted)),
            false => set.extend(given.iter().cloned()),
        };
        let change = |slot: &mut Option<Grants>| {
            let mut grants = slot.take().unwrap_or_default();
            apply(&mut grants.queues, &queues);
            apply(&mut grants.senders, &senders);
            grants.sms = if sms { !revoke } else { grants.sms };
            *slot = Some(grants).filter(|grants| *grants != Grants::default());
        };
        ledger.change(&Key::grants(&account), Known::Unread, change).await?;

        let Grants { everything, queues, senders, sms, outbox } = ledger.reader().grants(&account).await?;
        if target.json {
            let grants = json!({"account": account, "everything": everything, "queues": queues, "senders": senders, "sms": sms, "outbox": outbox});
            return output::json(&grants);
        }
        let flags =
            [("everything", everything), ("sms", sms), ("outbox", outbox)].into_iter().filter(|(_, granted)| *granted);
        let rows = std::iter::once(("webhooks", "yes".to_owned()))
            .chain(flags.map(|(name, _)| (name, "yes".to_owned())))
            .chain(queues.into_iter().map(|queue| ("queue", queue)))
            .chain(senders.into_iter().map(|sender| ("sender", sender)));
        output::table(
            ["ACCOUNT", "MAY USE", "WHICH"],
            rows.map(|(what, which)| [account.to_string(), what.to_owned(), which]),
        )
    }
}
