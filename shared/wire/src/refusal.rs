use std::fmt::Display;

use crate::State;

/// Why a request cannot be granted. Each message names the field and the fix.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("no such {0}")]
    NotFound(&'static str),
    #[error("{0}")]
    NotGranted(String),
    #[error("{detail}")]
    TooLate { state: State, detail: &'static str },
    #[error("{detail}")]
    Precondition { current: Option<(State, u32)>, detail: &'static str },
    #[error("Idempotency-Key: it was used with a different request; send a new key")]
    KeyReused,
}

impl Refusal {
    pub fn invalid(field: &str, fix: impl Display) -> Self {
        Self::Invalid(format!("{field}: {fix}"))
    }
}
