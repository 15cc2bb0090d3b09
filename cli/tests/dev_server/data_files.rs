//! Data files that are damaged, or on a disk that will take no more.

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use crate::socket::{PATIENCE, Socket};
use crate::support::{Dev, Home, START};

const FILES: [&str; 2] = ["dynamodb.sqlite", "sqs.sqlite"];
const DEV: [&str; 10] = ["dev", "--port", "0", "--aws-port", "0", "--data", "data", "--json", "--clock", START];

fn start_in(home: &Home) -> Dev {
    Dev::with(&["--data", home.path("data").to_str().unwrap(), "--clock", START, "--no-promoter"])
}

/// With a folder `data` that a server has used.
fn used_home() -> Home {
    let home = Home::new();
    start_in(&home).send("PUT", "/v1/users/ada/reminders/r", json!({"in": "1h"}));
    for file in FILES {
        open(&home, file).execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    }
    home
}

fn open(home: &Home, file: &str) -> Connection {
    Connection::open(home.path("data").join(file)).unwrap()
}

/// Overwrites the first page of each table whose name is like `pattern`.
fn damage(home: &Home, file: &str, pattern: &str) {
    let connection = open(home, file);
    let page_bytes: usize = connection.pragma_query_value(None, "page_size", |row| row.get(0)).unwrap();
    let path = home.path("data").join(file);
    let mut bytes = fs::read(&path).unwrap();
    let mut select = connection.prepare("SELECT rootpage FROM sqlite_schema WHERE tbl_name LIKE ?").unwrap();
    for page in select.query_map([pattern], |row| row.get::<_, usize>(0)).unwrap() {
        let start = (page.unwrap() - 1) * page_bytes;
        bytes[start..start + page_bytes].fill(0xff);
    }
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_file_that_is_not_a_database_is_named() {
    for file in FILES {
        let home = used_home();
        home.write(&format!("data/{file}"), "not a database".repeat(100));

        let ran = home.run(&DEV).fails_saying(&format!("{file}: file is not a database; restore the data folder"));
        assert!(!ran.stderr.contains("encrypt"), "{ran:?}");
    }
}

#[test]
fn damage_that_is_met_while_starting_is_named() {
    for (file, table) in [("dynamodb.sqlite", "sennight"), ("sqs.sqlite", "messages")] {
        let home = used_home();
        damage(&home, file, table);

        home.run(&DEV).fails_saying(&format!("{file}: database disk image is malformed"));
    }
}

#[test]
fn a_dead_letter_reaches_its_queue_though_the_move_cannot_be_written() {
    let home = used_home();
    let refuse_moves = "CREATE TRIGGER refuse BEFORE INSERT ON messages WHEN new.source IS NOT NULL
                        BEGIN SELECT raise(FAIL, 'no room'); END";
    open(&home, "sqs.sqlite").execute_batch(refuse_moves).unwrap();
    let dev = start_in(&home);
    let mut aws = Socket::to(&dev.aws_url);
    let mut sqs = |operation: &str, request: serde_json::Value| {
        aws.call("POST /", &format!("X-Amz-Target: AmazonSQS.{operation}"), &request.to_string()).body
    };
    let policy = json!({"deadLetterTargetArn": "sennight-outbox", "maxReceiveCount": 1}).to_string();
    sqs("CreateQueue", json!({"QueueName": "mine", "Attributes": {"RedrivePolicy": policy}}));
    sqs("SendMessage", json!({"QueueUrl": "mine", "MessageBody": "kept"}));
    for _ in 0..2 {
        sqs("ReceiveMessage", json!({"QueueUrl": "mine", "VisibilityTimeout": 0}));
    }

    assert!(wait_for_lines(&dev.home, 1)[0].ends_with("sqs.sqlite: no room"));
    assert_eq!(sqs("ReceiveMessage", json!({"QueueUrl": "sennight-outbox"}))["Messages"][0]["Body"], "kept");
}

#[test]
fn damage_that_is_met_while_running_is_named_once() {
    let home = used_home();
    damage(&home, "dynamodb.sqlite", "sennight_%");
    let dev = start_in(&home);

    for _ in 0..5 {
        let (status, problem) = dev.call("PUT", "/v1/users/ada/reminders/new", json!({"in": "1h"}));
        assert_eq!(status, 503);
        assert!(problem["detail"].as_str().unwrap().contains("DataFileFailure"), "{problem}");
    }
    let log = wait_for_lines(&dev.home, 1);
    assert_eq!(log.len(), 1, "{log:#?}");
    assert!(log[0].ends_with("dynamodb.sqlite: database disk image is malformed"), "{log:#?}");
}

fn wait_for_lines(home: &Home, count: usize) -> Vec<String> {
    let started = std::time::Instant::now();
    loop {
        let log = home.read("dev.log");
        if log.matches('\n').count() >= count {
            return log.lines().map(str::to_owned).collect();
        }
        assert!(started.elapsed() < PATIENCE, "{log}");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

/// The server may write to no file past a megabyte or two. Both files are longer than that, so a sync that adds to
/// them fails at once, while writes succeed until they have filled the log.
#[cfg(unix)]
#[test]
fn failed_syncs_and_failed_writes_are_named_once_for_each_file() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    use crate::support::Running;

    let home = used_home();
    for file in FILES {
        open(&home, file).execute_batch("CREATE TABLE padding AS SELECT zeroblob(4 << 20)").unwrap();
    }
    let mut command = Command::new("sh");
    command.args(["-c", r#"trap '' XFSZ; ulimit -f 2048; exec "$@" 2>dev.log"#, "sh", env!("CARGO_BIN_EXE_sennight")]);
    command.args(DEV).current_dir(home.path("")).env("XDG_STATE_HOME", home.path(""));
    let mut server = Running(command.stdout(Stdio::piped()).spawn().unwrap());
    let mut ready = String::new();
    BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut ready).unwrap();
    let ready: serde_json::Value = serde_json::from_str(&ready).unwrap();
    let mut aws = Socket::to(ready["aws_url"].as_str().unwrap());

    let text = "x".repeat(100_000);
    let mut write_to_both = |number: usize| {
        let item = json!({"pk": {"S": "filler"}, "sk": {"S": number.to_string()}, "text": {"S": text}});
        let put = json!({"TableName": "sennight", "Item": item});
        let send = json!({"QueueUrl": "sennight-outbox", "MessageBody": text});
        [
            aws.call("POST /", "X-Amz-Target: DynamoDB_20120810.PutItem", &put.to_string()),
            aws.call("POST /", "X-Amz-Target: AmazonSQS.SendMessage", &send.to_string()),
        ]
    };
    assert_eq!(write_to_both(0).map(|reply| reply.status), [200, 200]);
    wait_for_lines(&home, 2);
    for number in 1..40 {
        write_to_both(number);
    }
    let replies = write_to_both(40);

    let log = wait_for_lines(&home, 4);
    assert_eq!(log.len(), 4, "{log:#?}");
    for (file, reply) in FILES.into_iter().zip(replies) {
        let failed_write = format!("cannot read or write data/{file}: disk I/O error");
        assert_eq!(reply.status, 507);
        assert_eq!(reply.body["message"], failed_write);
        assert!(log.contains(&format!("error: {failed_write}")), "{log:#?}");
        assert!(log.iter().any(|line| line.contains(&format!("cannot sync data/{file}: disk I/O error"))), "{log:#?}");
    }
}
