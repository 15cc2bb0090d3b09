//! Lets concurrent futures of one task share a batch call while each is written as if it were alone.

use std::task::Poll;

use futures::channel::oneshot;
use parking_lot::Mutex;

use crate::{Error, Result};

type Waiting<Q, A> = Vec<(Q, oneshot::Sender<Result<A>>)>;

pub struct Coalescer<Q, A>(Mutex<Waiting<Q, A>>);

impl<Q, A> Default for Coalescer<Q, A> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Q, A> Coalescer<Q, A> {
    /// The first to ask lets its siblings have a turn, then runs `answer_all` for everyone who asked meanwhile.
    /// `answer_all` answers in the order of the questions.
    pub async fn ask<F>(&self, question: Q, answer_all: impl FnOnce(Vec<Q>) -> F) -> Result<A>
    where
        F: Future<Output = Result<Vec<A>>>,
    {
        let (sender, receiver) = oneshot::channel();
        let first = {
            let mut waiting = self.0.lock();
            waiting.push((question, sender));
            waiting.len() == 1
        };
        if first {
            // If something had woken this future already, its first turn comes before its siblings have had theirs.
            one_turn().await;
            one_turn().await;
            let (questions, senders): (Vec<_>, Vec<_>) = std::mem::take(&mut *self.0.lock()).into_iter().unzip();
            match answer_all(questions).await {
                Ok(answers) => senders.into_iter().zip(answers).for_each(|(to, answer)| drop(to.send(Ok(answer)))),
                Err(error) => senders.into_iter().for_each(|to| drop(to.send(Err(error.clone())))),
            }
        }
        receiver.await.unwrap_or(Err(Error::OutOfTime))
    }
}

/// Unlike the runtime's own yield, this does not wait for other tasks or for I/O to be polled.
async fn one_turn() {
    let mut yielded = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
