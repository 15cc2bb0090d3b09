//! Requests that are refused early, too large or never finished, on both ports.

use std::io::Write;
use std::time::Duration;

use crate::socket::{Socket, bearer};
use crate::support::Dev;

const MIB: usize = 1024 * 1024;
const PUT_REMINDER: &str = "PUT /v1/users/ada/reminders/r";
const LIST_TABLES: &str = "X-Amz-Target: DynamoDB_20120810.ListTables";

fn padded(json: &str, bytes: usize) -> String {
    json.to_owned() + &" ".repeat(bytes - json.len())
}

#[test]
fn a_connection_outlives_a_refusal_that_did_not_need_the_body() {
    let dev = Dev::start();
    let key = bearer(&dev.api_key);
    let body = padded("{}", MIB);

    let mut api = Socket::to(&dev.url);
    assert_eq!(api.call(PUT_REMINDER, &bearer("wrong"), &body).status, 401);
    assert_eq!(api.call("PUT /nowhere", &key, &body).status, 404);
    assert_eq!(api.call("PUT /openapi.json", &key, &body).status, 405);
    assert_eq!(api.call("PUT /v1/users/a%20b/reminders/r", &key, &body).status, 422);
    assert_eq!(api.call(PUT_REMINDER, &key, r#"{"in": "1h"}"#).status, 201);

    let mut aws = Socket::to(&dev.aws_url);
    assert_eq!(aws.call("PUT /sennight/clock", LIST_TABLES, &body).status, 405);
    assert_eq!(aws.call("POST /", LIST_TABLES, "{}").status, 200);
}

#[test]
fn a_body_over_the_limit_gets_a_413_and_the_connection_goes_on() {
    let dev = Dev::start();
    let key = bearer(&dev.api_key);

    let mut api = Socket::to(&dev.url);
    for bytes in [6 * MIB + 1, 20 * MIB] {
        let reply = api.call(PUT_REMINDER, &key, &padded("{}", bytes));
        assert_eq!(reply.status, 413);
        assert_eq!(reply.body["code"], "too_large");
    }
    api.write(&format!("{PUT_REMINDER} HTTP/1.1\r\n{key}\r\nTransfer-Encoding: chunked\r\n\r\n"));
    api.write(&format!("{:x}\r\n{}\r\n0\r\n\r\n", 7 * MIB, padded("{}", 7 * MIB)));
    assert_eq!(api.reply().body["code"], "too_large");
    assert_eq!(api.call(PUT_REMINDER, &key, &padded(r#"{"in": "1h"}"#, 6 * MIB)).status, 201);

    let mut aws = Socket::to(&dev.aws_url);
    assert_eq!(aws.call("POST /", LIST_TABLES, &padded("{}", 20 * MIB)).status, 413);
    assert_eq!(aws.call("POST /", LIST_TABLES, "{}").status, 200);
}

#[test]
fn unfinished_headers_and_bodies_time_out_while_the_clock_is_held() {
    let dev = Dev::with(&["--clock", crate::support::START, "--read-timeout", "1"]);
    let mut sockets = Vec::new();
    for url in [&dev.url, &dev.aws_url] {
        sockets.push(Socket::to(url));
        let mut in_headers = Socket::to(url);
        in_headers.write("POST / HTTP/1.1\r\nHost: d");
        sockets.push(in_headers);
    }
    let mut api = Socket::to(&dev.url);
    api.begin(PUT_REMINDER, &bearer(&dev.api_key), 100);
    let mut aws = Socket::to(&dev.aws_url);
    aws.begin("POST /", LIST_TABLES, 100);

    assert_eq!(api.reply().body["code"], "timed_out");
    assert_eq!(aws.reply().body["__type"], "RequestTimeoutException");
    sockets.extend([api, aws]);
    assert!(sockets.iter_mut().all(Socket::closes));
}

/// Sends all but the last byte of a large body, or as much of it as the server will take.
fn stall(url: &str, request: &str, header: &str) -> Socket {
    let mut socket = Socket::to(url);
    socket.begin(request, header, 6 * MIB);
    socket.stream().set_write_timeout(Some(Duration::from_millis(200))).unwrap();
    let _ = socket.stream().write_all(&vec![b' '; 6 * MIB - 1]);
    socket
}

#[cfg(target_os = "linux")]
fn peak_memory_mib(dev: &Dev) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", dev.server.0.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() / 1024
}

#[test]
fn stalled_large_requests_take_bounded_memory_and_hold_up_no_small_one() {
    // No timeout comes to the small requests' rescue.
    let dev = Dev::with(&["--read-timeout", "3600"]);
    let key = bearer(&dev.api_key);
    let ports = [(&dev.url, PUT_REMINDER, key.as_str()), (&dev.aws_url, "POST /", LIST_TABLES)];
    let stalled: Vec<Socket> = std::thread::scope(|scope| {
        let mut senders = Vec::new();
        for (url, request, header) in ports {
            senders.extend((0..50).map(|_| scope.spawn(move || stall(url, request, header))));
        }
        senders.into_iter().map(|sender| sender.join().unwrap()).collect()
    });

    assert_eq!(Socket::to(&dev.url).call(PUT_REMINDER, &key, r#"{"in": "1h"}"#).status, 201);
    assert_eq!(Socket::to(&dev.aws_url).call("POST /", LIST_TABLES, "{}").status, 200);
    #[cfg(target_os = "linux")]
    assert!(peak_memory_mib(&dev) < 300, "{} MiB held of the 600 offered", peak_memory_mib(&dev));

    drop(stalled);
    assert_eq!(Socket::to(&dev.url).call(PUT_REMINDER, &key, &padded(r#"{"in": "2h"}"#, 6 * MIB)).status, 200);
}

#[test]
fn headers_over_the_limit_get_a_431() {
    let dev = Dev::start();
    let header = |bytes| format!("X-Filler: {}", "x".repeat(bytes));
    for url in [&dev.url, &dev.aws_url] {
        assert_ne!(Socket::to(url).call("GET /", &header(63 * 1024), "").status, 431);
        assert_eq!(Socket::to(url).call("GET /", &header(64 * 1024), "").status, 431);
    }
}
