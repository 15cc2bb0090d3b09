//! The services behind one endpoint: a request in AWS's own protocols goes to the model that answers it.

use std::collections::BTreeMap;
use std::sync::Arc;

use sennight_aws::clock::Clock;
use serde_json::{Value, json};

use crate::bill::Meter;
use crate::clock::MovableClock;
use crate::data_file::DataFile;
use crate::dynamo::Dynamo;
use crate::exchange::form;
pub use crate::exchange::{Request, Response, Service};
use crate::inbox::Inbox;
use crate::sqs::Sqs;

pub struct Aws {
    pub clock: MovableClock,
    pub meter: Arc<Meter>,
    pub dynamo: Dynamo,
    pub sqs: Sqs,
    pub inbox: Inbox,
}

impl Aws {
    /// In memory, or in the folder `data`.
    pub(crate) fn open(options: &crate::Options) -> anyhow::Result<Self> {
        let clock = options.clock.clone();
        let file = |name: &str| Some(DataFile::new(options.data.as_ref()?.join(name), options.hooks.clone()));
        let table_file = file("dynamodb.sqlite");
        let queue_file = file("sqs.sqlite");
        let meter = Arc::new(Meter::new(clock.now()));
        let dynamo = Dynamo::open(table_file.as_ref(), &clock, &meter, options.database_thread);
        let dynamo = dynamo.map_err(|error| naming(table_file, error))?;
        let sqs = Sqs::open(queue_file.as_ref(), &options.aws_url, &clock, &meter);
        let sqs = sqs.map_err(|error| naming(queue_file, error))?;
        Ok(Self { dynamo, sqs, inbox: Inbox::new(options.on_arrival.clone()), clock, meter })
    }

    pub async fn call(&self, request: Request) -> Response {
        match request.service {
            Service::DynamoDb => self.dynamo.call(request).await,
            Service::Sqs => self.sqs.call(&request.operation, &request.body).await,
            Service::Ses => self.send_email(&serde_json::from_slice(&request.body).unwrap_or_default()),
            Service::Sns => self.send_sms(&form(&request.body)),
        }
    }

    fn send_email(&self, request: &Value) -> Response {
        let (message, to) = (&request["Content"]["Simple"], &request["Destination"]["ToAddresses"][0]);
        if !to.is_string() || !message["Subject"]["Data"].is_string() {
            return Response::error(400, "BadRequestException", "An email needs a recipient and a subject.");
        }
        let email = json!({
            "key": request["EmailTags"][0]["Value"], "from": request["FromEmailAddress"], "to": to,
            "subject": message["Subject"]["Data"], "text": message["Body"]["Text"]["Data"], "html": message["Body"]["Html"]["Data"],
        });
        self.meter.add(|usage| usage.provider_calls += 1);
        Response::ok(
            json!({"MessageId": self.inbox.receive("email", &email.to_string(), self.clock.now()).to_string()}),
        )
    }

    fn send_sms(&self, request: &BTreeMap<String, String>) -> Response {
        const MAX_SMS_CHARS: usize = 1_600;
        let (Some(to), Some(text)) =
            (request.get("PhoneNumber"), request.get("Message").filter(|text| text.chars().count() <= MAX_SMS_CHARS))
        else {
            let error =
                "<Code>InvalidParameter</Code><Message>An SMS needs a number and at most 1600 characters.</Message>";
            return Response { status: 400, body: format!("<ErrorResponse><Error>{error}</Error></ErrorResponse>") };
        };
        self.meter.add(|usage| usage.provider_calls += 1);
        let id = self.inbox.receive("sms", &json!({"to": to, "text": text}).to_string(), self.clock.now());
        Response::ok(format!(
            "<PublishResponse><PublishResult><MessageId>{id}</MessageId></PublishResult></PublishResponse>"
        ))
    }
}

fn naming(file: Option<Arc<DataFile>>, error: anyhow::Error) -> anyhow::Error {
    match file {
        Some(file) => file.cannot_open(error),
        None => error,
    }
}
