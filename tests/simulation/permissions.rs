//! The IAM permission that each call on the wire needs.

use std::collections::BTreeSet;

use sennight_aws::queues::Queue;
use sennight_local::aws::{Request, Service};
use sennight_local::function::Function;
use sennight_local::sqs::queue_name;
use sennight_tests::template::{Permission, permissions, queue_id};
use serde_json::Value;

pub type Use = (Function, Permission);

pub fn allowed_by_template() -> BTreeSet<Use> {
    Function::ALL
        .into_iter()
        .flat_map(|function| permissions(function).into_iter().map(move |allowed| (function, allowed)))
        .collect()
}

pub fn needed_for(request: &Request, body: &Value) -> Vec<Permission> {
    // A batch of statements is authorised by what it contains.
    let for_statement = |statement: &Value| {
        let action = match statement["Statement"].as_str().unwrap().split(' ').next().unwrap() {
            "INSERT" => "dynamodb:PartiQLInsert",
            "UPDATE" => "dynamodb:PartiQLUpdate",
            verb => panic!("a statement starts with {verb}"),
        };
        (action.to_owned(), "Table".to_owned())
    };
    match body["Statements"].as_array() {
        Some(statements) => statements.iter().map(for_statement).collect(),
        None => vec![needed_for_call(request, body)],
    }
}

fn needed_for_call(request: &Request, body: &Value) -> Permission {
    let operation = request.operation.as_str();
    match request.service {
        Service::DynamoDb if operation == "TransactWriteItems" => {
            // So is a transaction.
            assert!(body["TransactItems"].as_array().unwrap().iter().all(|item| item["Put"].is_object()));
            ("dynamodb:PutItem".to_owned(), "Table".to_owned())
        }
        Service::DynamoDb => (
            format!("dynamodb:{operation}"),
            if body["IndexName"].is_null() { "Table" } else { "WakeIndex" }.to_owned(),
        ),
        Service::Sqs => {
            let name = body["QueueUrl"].as_str().unwrap().rsplit('/').next().unwrap();
            let own = Queue::ALL.into_iter().find(|queue| queue_name(*queue) == name);
            (
                format!("sqs:{}", operation.trim_end_matches("Batch")),
                own.map_or("DestinationQueueArns".to_owned(), queue_id),
            )
        }
        Service::Ses => ("ses:SendEmail".to_owned(), "EmailIdentityArns".to_owned()),
        Service::Sns => ("sns:Publish".to_owned(), "PhoneNumbers".to_owned()),
    }
}

/// Lambda polls a queue with the function's own role.
pub fn needed_to_poll(queue: Queue) -> [Permission; 3] {
    ["ReceiveMessage", "DeleteMessage", "GetQueueAttributes"].map(|action| (format!("sqs:{action}"), queue_id(queue)))
}
