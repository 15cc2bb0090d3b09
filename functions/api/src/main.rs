use lambda_http::Error;
use sennight_channels::SendingServices;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    sennight_api::gateway::serve(sennight_api::router(SendingServices::for_lambda().await?)).await
}
