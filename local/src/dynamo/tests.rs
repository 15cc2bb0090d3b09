use std::sync::Arc;

use sennight_aws::ledger::{IF_ABSENT, IF_UNCHANGED, Shape, WAKE_INDEX};
use sennight_rules::Random;
use sennight_wire::Moment;
use serde_json::{Value, json};

use super::direct::Call;
use super::earliest_work::EarliestWork;
use super::engine::Engine;
use crate::STACK_NAME;
use crate::bill::Meter;

/// Dynoxide by itself, or with the direct path in front of it.
struct Side {
    engine: Engine,
    meter: Arc<Meter>,
    direct: bool,
}

impl Side {
    fn new(direct: bool) -> Self {
        let meter = Arc::new(Meter::new(Moment(0)));
        Self { engine: Engine::open(None, &meter, &Arc::new(EarliestWork::unknown())).unwrap(), meter, direct }
    }

    /// The answer or the error, and the read and write units.
    fn call(&mut self, operation: &str, request: &Value) -> (Value, f64, f64) {
        let (body, before) = (request.to_string().into_bytes(), self.meter.so_far());
        let answer = match Call::recognise(operation, &body).filter(|_| self.direct) {
            Some(call) => self.engine.answer_directly(call),
            None => self.engine.answer(operation, &body),
        };
        let mut answer: Value = serde_json::from_str(&answer.unwrap_or_else(|error| error.to_json())).unwrap();
        // A batch's items come in no order.
        if let Some(items) = answer.pointer_mut("/Responses/sennight").and_then(Value::as_array_mut) {
            items.sort_by_key(|item| item["pk"].to_string());
        }
        let after = self.meter.so_far();
        (answer, after.read_units - before.read_units, after.write_units - before.write_units)
    }
}

/// Few keys, revisions and places in the index, so that writes meet each other.
struct Requests(Random);

impl Requests {
    fn one_of<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.0.up_to(choices.len() as i64 - 1) as usize]
    }

    fn rows(&self) -> Vec<usize> {
        (0..6).filter(|row| *row == 5 || self.one_of(&[true, false])).collect()
    }

    fn value(&self, name: &str, row: usize) -> Value {
        match name {
            "pk" => json!({"S": format!("u#shop#{row}")}),
            "sk" => json!({"S": "r#é\"'"}),
            "rev" => json!({"S": self.one_of(&["a", "b"])}),
            "doc" => json!({"S": "{\"\n".repeat(self.one_of(&[0, 100, 100, 400, 1_500]))}),
            "lane" => json!({"S": self.one_of(&["send#0", "send#0", "rescue#1"])}),
            _ => json!({"N": self.one_of(&["1", "1", "-20", "1800000000000"])}),
        }
    }

    fn shape(&self) -> Shape {
        self.one_of(&Shape::all().collect::<Vec<_>>())
    }

    fn put(&self) -> Value {
        let (shape, row) = (self.shape(), self.one_of(&[0, 1, 2, 3, 4, 5]));
        let names = shape.parameters().chain(self.one_of(&[None, None, Some("outsider")]));
        let item: Value = names.map(|name| (name, self.value(name, row))).collect();
        let mut put = json!({
            "TableName": STACK_NAME, "Item": item, "ConditionExpression": IF_ABSENT,
            "ReturnValuesOnConditionCheckFailure": "ALL_OLD",
        });
        if !shape.creates {
            put["ConditionExpression"] = IF_UNCHANGED.into();
            put["ExpressionAttributeValues"] = json!({":rev": self.value("rev", row)});
        }
        put
    }

    fn statement(&self, row: usize) -> Value {
        let shape = self.shape();
        let names = shape.parameters().chain((!shape.creates).then_some("rev"));
        let parameters: Value = names.map(|name| self.value(name, row)).collect();
        json!({"Statement": shape.text(STACK_NAME), "Parameters": parameters, "ReturnValuesOnConditionCheckFailure": "ALL_OLD"})
    }

    fn key(&self, row: usize) -> Value {
        json!({"pk": self.value("pk", row), "sk": self.value("sk", row)})
    }

    fn read(&self, rows: Vec<usize>) -> Value {
        let keys: Value = rows.into_iter().map(|row| self.key(row)).collect();
        json!({"RequestItems": {STACK_NAME: {"Keys": keys, "ConsistentRead": true}}})
    }

    fn next(&self) -> (&'static str, Value) {
        match self.0.up_to(4) {
            0 => ("BatchGetItem", self.read(self.rows())),
            1 => ("PutItem", self.put()),
            2 => {
                let statements: Value = self.rows().into_iter().map(|row| self.statement(row)).collect();
                ("BatchExecuteStatement", json!({"Statements": statements}))
            }
            _ => ("DeleteItem", json!({"TableName": STACK_NAME, "Key": self.key(self.0.up_to(11) as usize)})),
        }
    }
}

#[test]
fn the_direct_path_answers_bills_and_stores_as_dynoxide_does() {
    let (requests, mut direct, mut plain) = (Requests(Random::seeded(1)), Side::new(true), Side::new(false));
    let lane = |lane: &str| {
        json!({
            "TableName": STACK_NAME, "IndexName": WAKE_INDEX,
            "KeyConditionExpression": "lane = :lane", "ExpressionAttributeValues": {":lane": {"S": lane}},
        })
    };
    let table = json!({"TableName": STACK_NAME});
    let segment = json!({"TableName": STACK_NAME, "Segment": 0, "TotalSegments": 2});
    let views = [("Scan", table), ("Scan", segment), ("Query", lane("send#0")), ("Query", lane("rescue#1"))];
    for _ in 0..1_500 {
        let (operation, request) = requests.next();
        assert_eq!(Call::recognise(operation, request.to_string().as_bytes()).is_some(), operation != "DeleteItem");
        let (got, mut expected) = (direct.call(operation, &request), plain.call(operation, &request));
        // Dynoxide reports no capacity for a batch that fails throughout, though failed writes are billed.
        if let Some(responses) = expected.0["Responses"].as_array()
            && responses.iter().all(|response| response["Error"].is_object())
        {
            assert!(got.2 >= responses.len() as f64, "{request}");
            expected.2 = got.2;
        }
        assert_eq!(got, expected, "{request}");
        for (operation, view) in &views {
            assert_eq!(direct.call(operation, view), plain.call(operation, view), "{view} after {request}");
        }
    }
}

#[test]
fn what_dynamodb_would_refuse_is_left_to_dynoxide_to_refuse() {
    let (requests, mut side) = (Requests(Random::seeded(2)), Side::new(true));
    let put_with = |name: &str, value: Value| {
        let mut put = requests.put();
        put["Item"][name] = value;
        ("PutItem", put)
    };
    let statements = |rows: &[usize]| {
        let statements: Value = rows.iter().map(|row| requests.statement(*row)).collect();
        ("BatchExecuteStatement", json!({"Statements": statements}))
    };
    let invalid = [
        put_with("pk", json!({"S": ""})),
        put_with("sk", json!({"S": "x".repeat(1_025)})),
        put_with("lane", json!({"S": ""})),
        put_with("wake", json!({"S": "soon"})),
        put_with("expires", json!({"N": "never"})),
        put_with("doc", json!({"S": "x".repeat(400 * 1_024)})),
        statements(&[]),
        statements(&[1, 1]),
        statements(&Vec::from_iter(0..26)),
        ("BatchGetItem", requests.read(vec![1, 1])),
        ("BatchGetItem", requests.read(Vec::from_iter(0..101))),
    ];
    for (number, (operation, request)) in invalid.iter().enumerate() {
        let (answer, ..) = side.call(operation, request);
        assert!(answer["__type"].as_str().is_some_and(|code| code.ends_with("ValidationException")), "{number}");
    }
}

#[test]
fn a_repeated_transaction_succeeds_without_running_again() {
    let mut side = Side::new(true);
    let put = json!({"TableName": STACK_NAME, "Item": {"pk": {"S": "a"}, "sk": {"S": "b"}}, "ConditionExpression": IF_ABSENT});
    let mut fails = |token| {
        let request = json!({"ClientRequestToken": token, "TransactItems": [{"Put": put}]});
        side.call("TransactWriteItems", &request).0["__type"].is_string()
    };
    assert_eq!(["first", "first", "second", "second"].map(&mut fails), [false, false, true, true]);
}
