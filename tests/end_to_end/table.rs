//! Reads and writes the table behind the API's back, and counts what a call costs there.

use sennight_local::aws::Service;
use sennight_tests::World;
use serde_json::{Value, json};

/// Every item whose partition key starts with `prefix`.
pub async fn items(world: &World, prefix: &str) -> Vec<Value> {
    let (mut items, mut scan) = (Vec::new(), json!({"TableName": "sennight"}));
    loop {
        let mut page = world.aws(Service::DynamoDb, "Scan", scan.clone()).await;
        items.append(page["Items"].as_array_mut().unwrap());
        if page["LastEvaluatedKey"].is_null() {
            items.retain(|item| item["pk"]["S"].as_str().unwrap().starts_with(prefix));
            return items;
        }
        scan["ExclusiveStartKey"] = page["LastEvaluatedKey"].take();
    }
}

pub async fn get(world: &World, partition: &str, sort: &str) -> Value {
    let request = json!({"TableName": "sennight", "Key": {"pk": {"S": partition}, "sk": {"S": sort}}});
    world.aws(Service::DynamoDb, "GetItem", request).await["Item"].take()
}

/// The item of [`crate::REMINDER`].
pub async fn reminder(world: &World) -> Value {
    get(world, "u#dev#ada", "r#r").await
}

pub async fn put(world: &World, item: &Value) {
    world.aws(Service::DynamoDb, "PutItem", json!({"TableName": "sennight", "Item": item})).await;
}

pub fn document(item: &Value) -> Value {
    serde_json::from_str(item["doc"]["S"].as_str().unwrap()).unwrap()
}

pub async fn rewrite(world: &World, mut item: Value, format: u32, document: &Value) {
    item["fmt"]["N"] = format.to_string().into();
    item["doc"]["S"] = document.to_string().into();
    put(world, &item).await;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Units {
    pub read: f64,
    pub write: f64,
}

/// What `work` adds to the bill, beyond the sweeps of an idle stack.
pub async fn units(world: &World, work: impl Future) -> Units {
    let net = || {
        let bill = world.bill();
        (bill.usage.read_units - bill.standing.read_units, bill.usage.write_units - bill.standing.write_units)
    };
    let before = net();
    work.await;
    Units { read: net().0 - before.0, write: net().1 - before.1 }
}
