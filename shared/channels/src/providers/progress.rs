//! Whether a call that failed can have reached its provider.
//!
//! The SDK's error does not say: a timeout looks the same before a connection is made and after a request is written.

use std::error::Error;
use std::sync::{Arc, OnceLock};

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::connection::CaptureSmithyConnection;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::BeforeTransmitInterceptorContextRef;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::ConfigBag;

/// Watches one call, which must have retries off.
#[derive(Clone, Debug)]
pub(super) struct Progress {
    /// Another HTTP client may send a request without ever telling the SDK of a connection.
    reports_connections: bool,
    /// Set when the signed request is handed to the HTTP client.
    handed_over: Arc<OnceLock<Option<CaptureSmithyConnection>>>,
}

impl Progress {
    pub fn new(reports_connections: bool) -> Self {
        Self { reports_connections, handed_over: Arc::default() }
    }

    /// `None` if any of the request may have been written.
    pub fn why_not_sent<E, R>(&self, error: &SdkError<E, R>) -> Option<&'static str> {
        let Some(connection) = self.handed_over.get() else {
            return Some("not sent; check the credentials, region and endpoint");
        };
        let never_connected = self.reports_connections && connection.as_ref().is_some_and(|held| held.get().is_none());
        let could_not_connect = match error {
            SdkError::TimeoutError(_) => never_connected,
            SdkError::DispatchFailure(failure) => {
                never_connected || failure.as_connector_error().is_some_and(|error| is_connect(error))
            }
            _ => false,
        };
        could_not_connect.then_some("not sent; could not connect")
    }
}

/// Resolving, dialling and the TLS handshake all fail as this one kind.
fn is_connect(error: &(dyn Error + 'static)) -> bool {
    std::iter::successors(Some(error), |&cause| cause.source())
        .any(|cause| cause.downcast_ref().is_some_and(hyper_util::client::legacy::Error::is_connect))
}

impl Intercept for Progress {
    fn name(&self) -> &'static str {
        "Progress"
    }

    fn read_before_transmit(
        &self,
        _: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let _ = self.handed_over.set(config.load::<CaptureSmithyConnection>().cloned());
        Ok(())
    }
}
