//! The ledger's commonest calls, served straight from dynoxide's tables.
//!
//! Dynoxide parses a request's expressions and the table's schema and prepares its SQL for every item, rewrites index
//! entries that have not changed, and commits each statement of a batch by itself. That was most of a delivery's time.
//! Only requests exactly like the ledger's are taken here, and a test holds the answers equal to dynoxide's.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use dynoxide::storage::{Storage, compute_hash_prefix};
use dynoxide::types::{
    MAX_ITEM_SIZE, item_size, read_capacity_units, table_write_capacity_units, write_capacity_units,
};
use dynoxide::{AttributeValue, DynoxideError, Item, Result};
use rusqlite::TransactionBehavior::{Deferred, Immediate};
use rusqlite::{OptionalExtension, Transaction, params};
use sennight_aws::ledger::attribute::{PARTITION, REVISIONS, SORT, WAKE, WAKE_LIST};
use sennight_aws::ledger::{IF_ABSENT, IF_UNCHANGED, Shape, WAKE_INDEX};
use serde::Deserialize;
use serde_json::json;

use crate::STACK_NAME;

const MOST_KEY_BYTES: usize = 1_024;
const MOST_KEYS: usize = 100;
const MOST_STATEMENTS: usize = 25;
const REFUSAL: &str = "The conditional request failed";

static SHAPES: LazyLock<HashMap<String, Shape>> =
    LazyLock::new(|| Shape::all().map(|shape| (shape.text(STACK_NAME), shape)).collect());
static SELECT: LazyLock<String> =
    LazyLock::new(|| format!("SELECT item_json, item_size FROM {STACK_NAME} WHERE pk = ?1 AND sk = ?2"));
static UPSERT: LazyLock<String> = LazyLock::new(|| {
    format!(
        "INSERT INTO {STACK_NAME} (pk, sk, item_json, item_size, hash_prefix) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET item_json = ?3, item_size = ?4"
    )
});

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct BatchGetItem {
    request_items: BTreeMap<String, Keys>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Keys {
    keys: Vec<Item>,
    consistent_read: bool,
}

#[derive(Deserialize)]
enum AllOld {
    #[serde(rename = "ALL_OLD")]
    Wanted,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct PutItem<'a> {
    table_name: &'a str,
    item: Item,
    condition_expression: &'a str,
    expression_attribute_values: Option<Item>,
    #[serde(rename = "ReturnValuesOnConditionCheckFailure")]
    _on_failure: AllOld,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct BatchExecuteStatement<'a> {
    #[serde(borrow)]
    statements: Vec<Statement<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Statement<'a> {
    #[serde(borrow)]
    statement: Cow<'a, str>,
    parameters: Vec<AttributeValue>,
    #[serde(rename = "ReturnValuesOnConditionCheckFailure")]
    _on_failure: AllOld,
}

/// As dynoxide stores it.
type Key = [String; 2];

pub struct Write {
    key: Key,
    pub item: Item,
    /// With none, the item must not exist.
    expected: Option<AttributeValue>,
    /// A statement leaves the attributes that it does not name.
    shape: Option<Shape>,
}

pub enum Call {
    BatchGet(Vec<Key>),
    Put(Write),
    Statements(Vec<Write>),
}

impl Call {
    /// `None` leaves the request to dynoxide, which is also where anything invalid is refused.
    pub fn recognise(operation: &str, body: &[u8]) -> Option<Self> {
        match operation {
            "BatchGetItem" => {
                let BatchGetItem { mut request_items } = serde_json::from_slice(body).ok()?;
                let Keys { keys, consistent_read } = request_items.remove(STACK_NAME)?;
                let keys: Vec<_> =
                    keys.iter().map(|key| key_of(key).filter(|_| key.len() == 2)).collect::<Option<_>>()?;
                (consistent_read && request_items.is_empty() && are_distinct(keys.iter(), MOST_KEYS))
                    .then_some(Self::BatchGet(keys))
            }
            "PutItem" => {
                let put: PutItem = serde_json::from_slice(body).ok()?;
                let expected = match (put.condition_expression, put.expression_attribute_values) {
                    (IF_ABSENT, None) => None,
                    (IF_UNCHANGED, Some(mut values)) if values.len() == 1 => Some(values.remove(":rev")?),
                    _ => return None,
                };
                Write::new(put.item, expected, None).filter(|_| put.table_name == STACK_NAME).map(Self::Put)
            }
            "BatchExecuteStatement" => {
                let BatchExecuteStatement { statements } = serde_json::from_slice(body).ok()?;
                let writes: Vec<_> = statements.into_iter().map(Write::from_statement).collect::<Option<_>>()?;
                are_distinct(writes.iter().map(|write| &write.key), MOST_STATEMENTS).then_some(Self::Statements(writes))
            }
            _ => None,
        }
    }

    pub fn writes(&self) -> &[Write] {
        match self {
            Self::BatchGet(_) => &[],
            Self::Put(write) => std::slice::from_ref(write),
            Self::Statements(writes) => writes,
        }
    }

    /// Adds the capacity that it consumes to `units`.
    pub fn answer(self, storage: &Storage, units: &mut f64) -> Result<String> {
        // SQLite waits for the write lock only if it is taken before anything is read.
        let lock = if self.writes().is_empty() { Deferred } else { Immediate };
        let transaction = Transaction::new_unchecked(storage.conn(), lock)?;
        let answer = match self {
            Self::BatchGet(keys) => {
                let mut items = Vec::new();
                for key in &keys {
                    let (json, size) = select(storage, key)?.unzip();
                    *units += read_capacity_units(size.unwrap_or(0));
                    items.extend(json);
                }
                format!(r#"{{"Responses":{{"{STACK_NAME}":[{}]}},"UnprocessedKeys":{{}}}}"#, items.join(","))
            }
            Self::Put(write) => write.apply(storage, units).map(|()| "{}".to_owned())?,
            Self::Statements(writes) => {
                let responses: Vec<_> =
                    writes.into_iter().map(|write| write.respond(storage, units)).collect::<Result<_>>()?;
                format!(r#"{{"Responses":[{}]}}"#, responses.join(","))
            }
        };
        transaction.commit()?;
        Ok(answer)
    }
}

impl Write {
    fn new(item: Item, expected: Option<AttributeValue>, shape: Option<Shape>) -> Option<Self> {
        let is_plain = |(name, value): (&String, &AttributeValue)| match value {
            AttributeValue::S(text) => name != WAKE && (name != WAKE_LIST || is_key(text)),
            AttributeValue::N(digits) => {
                name != WAKE_LIST && digits.parse().is_ok_and(|n: i64| n.to_string() == *digits)
            }
            _ => false,
        };
        let valid = item.iter().all(is_plain) && !item.contains_key("") && item_size(&item) <= MAX_ITEM_SIZE;
        let key = key_of(&item).filter(|_| valid && matches!(expected, None | Some(AttributeValue::S(_))))?;
        Some(Self { key, item, expected, shape })
    }

    fn from_statement(Statement { statement, mut parameters, .. }: Statement) -> Option<Self> {
        let shape = *SHAPES.get(&*statement)?;
        let expected = if shape.creates { None } else { Some(parameters.pop()?) };
        let names = (parameters.len() == shape.parameters().count()).then(|| shape.parameters().map(str::to_owned))?;
        Self::new(names.zip(parameters).collect(), expected, Some(shape))
    }

    fn respond(self, storage: &Storage, units: &mut f64) -> Result<String> {
        let creates = self.expected.is_none();
        let error = match self.apply(storage, units) {
            Ok(()) => return Ok(format!(r#"{{"TableName":"{STACK_NAME}"}}"#)),
            Err(DynoxideError::ConditionalCheckFailedException(_, found)) => match found {
                _ if creates => json!({"Code": "DuplicateItem", "Message": "Duplicate primary key exists in table"}),
                Some(found) => json!({"Code": "ConditionalCheckFailed", "Message": REFUSAL, "Item": found}),
                None => json!({"Code": "ConditionalCheckFailed", "Message": REFUSAL}),
            },
            Err(error) => return Err(error),
        };
        Ok(json!({"Error": error, "TableName": STACK_NAME}).to_string())
    }

    fn apply(self, storage: &Storage, units: &mut f64) -> Result<()> {
        let Self { key, mut item, expected, shape } = self;
        let (old_json, old_size) = select(storage, &key)?.unzip();
        let old: Option<Item> = old_json.map(|json| serde_json::from_str(&json)).transpose().map_err(internal)?;
        if old.as_ref().map(|old| old.get(REVISIONS)) != expected.as_ref().map(Some) {
            *units += match shape {
                Some(shape) => table_write_capacity_units(old_size, shape.creates.then(|| item_size(&item))),
                None => write_capacity_units(item_size(&item)),
            };
            return Err(DynoxideError::ConditionalCheckFailedException(REFUSAL.to_owned(), old));
        }
        let old = old.unwrap_or_default();
        if let Some(shape) = shape {
            for (name, value) in &old {
                if !item.contains_key(name) && shape.attributes(false).all(|removed| removed != name) {
                    item.insert(name.clone(), value.clone());
                }
            }
        }

        let (json, size) = (serde_json::to_string(&item).map_err(internal)?, item_size(&item));
        let ([pk, sk], hash) = (&key, compute_hash_prefix(&item[PARTITION]));
        storage.conn().prepare_cached(&UPSERT)?.execute(params![pk, sk, json, size, hash])?;
        *units += table_write_capacity_units(old_size, Some(size));
        move_in_index(storage, &key, &old, &item, units)
    }
}

fn move_in_index(storage: &Storage, [pk, sk]: &Key, old: &Item, new: &Item, units: &mut f64) -> Result<()> {
    let place = |item: &Item| Some([item.get(WAKE_LIST)?.to_key_string()?, item.get(WAKE)?.to_key_string()?]);
    let entry =
        |item: &Item| Item::from([PARTITION, SORT, WAKE_LIST, WAKE].map(|name| (name.into(), item[name].clone())));
    if [WAKE_LIST, WAKE].iter().all(|name| old.get(*name) == new.get(*name)) {
        return Ok(());
    }
    if place(old).is_some() {
        storage.delete_gsi_item(STACK_NAME, WAKE_INDEX, pk, sk)?;
        *units += write_capacity_units(item_size(&entry(old)));
    }
    if let Some([lane, wake]) = place(new) {
        let entry = entry(new);
        let json = serde_json::to_string(&entry).map_err(internal)?;
        storage.insert_gsi_item(STACK_NAME, WAKE_INDEX, &lane, &wake, pk, sk, &json)?;
        *units += write_capacity_units(item_size(&entry));
    }
    Ok(())
}

/// An item's JSON, and its size as DynamoDB counts it.
fn select(storage: &Storage, key: &Key) -> Result<Option<(String, usize)>> {
    let mut select = storage.conn().prepare_cached(&SELECT)?;
    Ok(select.query_row([&key[0], &key[1]], |row| row.try_into()).optional()?)
}

fn key_of(item: &Item) -> Option<Key> {
    let part = |name| item.get(name).filter(|value| matches!(value, AttributeValue::S(text) if is_key(text)));
    Some([part(PARTITION)?.to_key_string()?, part(SORT)?.to_key_string()?])
}

fn is_key(text: &str) -> bool {
    (1..=MOST_KEY_BYTES).contains(&text.len())
}

fn are_distinct<'a>(keys: impl ExactSizeIterator<Item = &'a Key>, most: usize) -> bool {
    let count = keys.len();
    (1..=most).contains(&count) && keys.collect::<BTreeSet<_>>().len() == count
}

pub fn internal(error: serde_json::Error) -> DynoxideError {
    DynoxideError::InternalServerError(error.to_string())
}
