//! What a batch's deliveries ask of their destinations' gates and rates. Those that ask together share one write.

use std::collections::BTreeMap;

use futures::future::join_all;
use sennight_aws::coalesce::Coalescer;
use sennight_aws::ledger::{Known, LineId, TurnRequest};
use sennight_aws::queues::LineTicket;
use sennight_aws::{Result, Services};
use sennight_rules::destination::Destination;
use sennight_rules::gate::{Gate, Lesson};
use sennight_wire::Moment;

pub enum GateEdit {
    CallLine,
    Learn(Lesson),
}

impl GateEdit {
    fn apply(&self, gate: &mut Gate, destination: &Destination, now: Moment) {
        match self {
            Self::CallLine => gate.call_line(destination.paused, now),
            Self::Learn(lesson) => gate.learn(lesson),
        }
    }
}

/// The gate as it then stands. Just one of those that asked together is given the ticket to send.
type Edited = Result<(Gate, Option<LineTicket>)>;

/// Edits go together if they read the same version of the destination, and turns if they are the same interval apart.
type AskedEdit = ((LineId, u32), (Destination, GateEdit));
type AskedTurn = ((LineId, i64), ());

#[derive(Default)]
pub struct Admission {
    edits: Coalescer<AskedEdit, Edited>,
    turns: Coalescer<AskedTurn, Result<Option<Moment>>>,
}

/// Answers the questions that have one key together. `answer` gives a group's answers in its order.
async fn by_key<K: Ord, Q, A, F: Future<Output = Vec<A>>>(
    questions: Vec<(K, Q)>,
    answer: impl Fn(K, Vec<Q>) -> F,
) -> Result<Vec<A>> {
    let mut groups: BTreeMap<K, (Vec<usize>, Vec<Q>)> = BTreeMap::new();
    for (index, (key, question)) in questions.into_iter().enumerate() {
        let (indexes, group) = groups.entry(key).or_default();
        indexes.push(index);
        group.push(question);
    }
    let (indexes, answering): (Vec<_>, Vec<_>) =
        groups.into_iter().map(|(key, (indexes, group))| (indexes, answer(key, group))).unzip();
    let answers = join_all(answering).await.into_iter().flatten();
    let in_order: BTreeMap<usize, A> = indexes.into_iter().flatten().zip(answers).collect();
    Ok(in_order.into_values().collect())
}

impl Admission {
    pub async fn edit_gate(
        &self,
        services: &Services,
        id: LineId,
        destination: &Destination,
        edit: GateEdit,
    ) -> Edited {
        let edit_all = |(id, _): (LineId, u32), edits: Vec<(Destination, GateEdit)>| async move {
            let apply = |gate: &mut Gate, now| {
                edits.iter().for_each(|(destination, edit)| edit.apply(gate, destination, now));
            };
            let mut changed = services.ledger.change_gate(&id, Some(&edits[0].0), Known::Unread, apply).await;
            let answer = |_| match &mut changed {
                Ok(changed) => Ok((changed.gate.clone(), changed.ticket.take())),
                Err(error) => Err(error.clone()),
            };
            edits.iter().map(answer).collect()
        };
        let question = ((id, destination.version), (destination.clone(), edit));
        self.edits.ask(question, |questions| by_key(questions, edit_all)).await?
    }

    /// `None` if the rate has no turn for it within a second or two.
    pub async fn take_turn(&self, services: &Services, id: LineId, interval_us: i64) -> Result<Option<Moment>> {
        let take_all = |(id, interval_us): (LineId, i64), askers: Vec<()>| async move {
            let (account, destination, count) = (&id.account, &id.destination, askers.len());
            let wanted = TurnRequest { account, destination, interval_us, count, catch_up_ms: 0 };
            let turns = services.ledger.take_turns(wanted).await;
            (0..count)
                .map(|nth| turns.as_ref().map(|turns| turns.granted.get(nth).copied()).map_err(Clone::clone))
                .collect()
        };
        self.turns.ask(((id, interval_us), ()), |questions| by_key(questions, take_all)).await?
    }
}
