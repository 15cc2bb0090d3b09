//! Failures of the infrastructure. What a caller did wrong is a [`sennight_wire::Refusal`].

use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Safe to log: no variant holds a payload, an address or a secret.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{operation} failed: {cause}")]
    Aws { operation: &'static str, cause: String },
    #[error("the row kept changing under this write")]
    Contended,
    #[error("a stored item cannot be read: {0}")]
    Unreadable(String),
    #[error("{0}")]
    Misconfigured(String),
    #[error("the function is too near its timeout to start this")]
    OutOfTime,
}

impl Error {
    pub(crate) fn malformed_key() -> Self {
        Self::Unreadable("its key is malformed".to_owned())
    }

    pub fn aws<E: ProvideErrorMetadata, R>(operation: &'static str, error: &SdkError<E, R>) -> Self {
        Self::Aws { operation, cause: cause_of(error) }
    }
}

/// The error's code without its message, which can quote the request.
pub fn cause_of<E: ProvideErrorMetadata, R>(error: &SdkError<E, R>) -> String {
    match error {
        SdkError::DispatchFailure(failure) if failure.is_io() || failure.is_timeout() => "no connection".to_owned(),
        SdkError::DispatchFailure(_) => "not sent; check the credentials, region and endpoint".to_owned(),
        _ => error.code().map_or_else(|| error.to_string(), str::to_owned),
    }
}
