//! Whom a fault touches. The injector reads tickets to tell, so that the checker need not.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use sennight_aws::queues::{Ticket, convoy};

use crate::observed::{Touched, Victim};

/// An invocation, and the work that it was given.
#[derive(Default)]
pub struct Scope {
    pub victim: Victim,
    pub touched: Touched,
    /// The timers whose tickets it has set out to send. A sweep learns of its work only as it goes.
    pub publishing: Mutex<BTreeSet<String>>,
}

tokio::task_local! {
    /// Set while a handler is polled, so that a fault on the wire knows whose call it hit.
    pub static SCOPE: Arc<Scope>;
}

/// The tickets in these messages, whether they travel alone or in convoys.
pub fn tickets_in<'a>(bodies: impl IntoIterator<Item = &'a str>) -> Touched {
    let mut tickets = Vec::new();
    for body in bodies {
        match convoy::unseal(body) {
            Some(packed) => {
                tickets.extend(convoy::riders(&packed).unwrap().iter().map(|rider| rider.ticket().unwrap()))
            }
            None => tickets.push(Ticket::parse(body).unwrap()),
        }
    }
    let timer = |ticket: &Ticket| format!("{}/{}/{}s/{}", ticket.account, ticket.user, ticket.kind.noun(), ticket.id);
    Touched {
        keys: tickets.iter().map(|ticket| ticket.key.to_string()).collect(),
        timers: tickets.iter().map(timer).collect(),
    }
}
