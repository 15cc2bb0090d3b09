//! The providers' clients, whose connections are never old enough for Lambda to have dropped them.

use std::sync::OnceLock;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_runtime_api::client::http::{HttpConnectorSettings, SharedHttpConnector, http_client_fn};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
enum Reuse {
    /// A broken connection makes an email or a text a dead letter, and a handshake costs far less than either.
    Never,
    /// A queue can take thousands of messages a second, which is too many for a handshake each.
    WithinASecond,
}

/// Most stacks use none of them, so a cold start does not pay for them.
#[derive(Default)]
pub(crate) struct Clients {
    ses: OnceLock<aws_sdk_sesv2::Client>,
    sns: OnceLock<aws_sdk_sns::Client>,
    sqs: OnceLock<aws_sdk_sqs::Client>,
}

impl Clients {
    pub fn ses(&self, aws: &SdkConfig) -> &aws_sdk_sesv2::Client {
        self.ses.get_or_init(|| aws_sdk_sesv2::Client::new(&configured(aws, Reuse::Never)))
    }

    pub fn sns(&self, aws: &SdkConfig) -> &aws_sdk_sns::Client {
        self.sns.get_or_init(|| aws_sdk_sns::Client::new(&configured(aws, Reuse::Never)))
    }

    pub fn sqs(&self, aws: &SdkConfig) -> &aws_sdk_sqs::Client {
        self.sqs.get_or_init(|| aws_sdk_sqs::Client::new(&configured(aws, Reuse::WithinASecond)))
    }
}

/// Dev mode and the tests bring an HTTP client of their own, which is kept.
pub(super) fn uses_own_connector(aws: &SdkConfig) -> bool {
    aws.http_client().is_none()
}

fn configured(aws: &SdkConfig, reuse: Reuse) -> SdkConfig {
    if !uses_own_connector(aws) {
        return aws.clone();
    }
    // The same TLS and proxy as the SDK's default, with which it shares the root certificates once they are loaded.
    let builder = (Connector::builder().tls_provider(Provider::Rustls(CryptoMode::AwsLc)))
        .proxy_config(ProxyConfig::from_env())
        .connector_settings(HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build());
    let builder = match reuse {
        Reuse::Never => builder.pool_max_idle_per_host(0),
        // The pool checks the age as it hands a connection out, so this needs no timer to run during a freeze.
        Reuse::WithinASecond => builder.pool_idle_timeout(Duration::from_secs(1)),
    };
    let connector = SharedHttpConnector::new(builder.build());
    aws.to_builder().http_client(http_client_fn(move |_, _| connector.clone())).build()
}
