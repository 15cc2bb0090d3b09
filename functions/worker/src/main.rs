use lambda_runtime::{Error, LambdaEvent, service_fn};
use sennight_channels::SendingServices;
use sennight_wire::Moment;

// The SDK allocates so much that the system allocator took an eighth of the time of a delivery.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let services = &SendingServices::for_lambda().await?;
    lambda_runtime::run(service_fn(|event: LambdaEvent<_>| async move {
        let deadline = Moment(event.context.deadline as i64);
        Ok::<_, Error>(sennight_worker::handle(services, event.payload, deadline).await)
    }))
    .await
}
