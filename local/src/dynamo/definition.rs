//! The table's keys and its index.

use sennight_aws::ledger::{WAKE_INDEX, attribute};
use serde_json::{Value, json};

use crate::STACK_NAME;

/// The table that dev mode makes. A test holds it equal to the template's.
pub fn table_definition() -> Value {
    let keys =
        |hash, range| json!([{"AttributeName": hash, "KeyType": "HASH"}, {"AttributeName": range, "KeyType": "RANGE"}]);
    let types =
        [(attribute::PARTITION, "S"), (attribute::SORT, "S"), (attribute::WAKE_LIST, "S"), (attribute::WAKE, "N")];
    json!({
        "TableName": STACK_NAME,
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": types.map(|(name, kind)| json!({"AttributeName": name, "AttributeType": kind})),
        "KeySchema": keys(attribute::PARTITION, attribute::SORT),
        "GlobalSecondaryIndexes": [{
            "IndexName": WAKE_INDEX,
            "KeySchema": keys(attribute::WAKE_LIST, attribute::WAKE),
            "Projection": {"ProjectionType": "KEYS_ONLY"},
        }],
    })
}
