//! Connections that are used again, and replies that are hard to read.

use std::collections::BTreeMap;
use std::time::Duration;

use sennight_aws::clock::{Clock, SystemClock};
use sennight_channels::guard::AddressGuard;
use sennight_channels::webhook::{HttpTransport, Transport, outcome, signed_request};
use sennight_wire::Verdict;

use crate::server::{Server, Step, greeter, ok};

const BROKE: &str = "the connection broke before a reply";
const NOT_HTTP: &str = "the reply is not valid HTTP/1.1";
const TOO_LARGE: &str = "the reply's headers are over the limit of 1000 headers or 400 KiB";
const TIMEOUT: Duration = Duration::from_secs(3);

type Attempt = (Verdict, Option<String>);

fn unknown(error: &str) -> Attempt {
    (Verdict::Unknown, Some(error.to_owned()))
}

fn transport() -> HttpTransport {
    HttpTransport::new(AddressGuard::loopback())
}

async fn attempt(transport: &HttpTransport, url: &str) -> Attempt {
    let now = SystemClock.now();
    let request = signed_request(url, &BTreeMap::new(), "key", "{}".to_owned(), [], now);
    let outcome = outcome(transport.post(request, TIMEOUT).await, now);
    (outcome.verdict, outcome.error)
}

/// Leaves one idle connection to a server that goes on with `script`.
async fn warmed(script: impl IntoIterator<Item = Step>) -> (HttpTransport, Server) {
    let (transport, server) = (transport(), Server::start([ok()].into_iter().chain(script)).await);
    assert_eq!(attempt(&transport, &server.url).await.0, Verdict::Accepted);
    tokio::time::sleep(Duration::from_millis(20)).await;
    (transport, server)
}

#[tokio::test]
async fn a_reused_connection_that_is_closed_or_reset_costs_no_attempt() {
    for end in [Step::Close, Step::Reset] {
        let (transport, server) = warmed([end, ok()]).await;
        assert_eq!(attempt(&transport, &server.url).await, (Verdict::Accepted, None));
        assert_eq!(server.connections(), [0, 0, 1]);
        assert_eq!(server.request(1), server.request(2));
    }
}

#[tokio::test]
async fn the_second_copy_avoids_the_other_idle_connections() {
    let (transport, server) = (transport(), Server::start([ok(), ok(), Step::Close, ok()]).await);
    tokio::join!(attempt(&transport, &server.url), attempt(&transport, &server.url));
    tokio::time::sleep(Duration::from_millis(20)).await;
    assert_eq!(attempt(&transport, &server.url).await.0, Verdict::Accepted);
    assert_eq!(server.connections()[3], 2);
}

#[tokio::test]
async fn a_new_connection_that_breaks_is_unknown_and_nothing_more_is_sent() {
    for end in [Step::Close, Step::Reset] {
        let server = Server::start([end.clone(), ok()]).await;
        assert_eq!(attempt(&transport(), &server.url).await, unknown(BROKE));
        assert_eq!(server.connections(), [0]);

        let (transport, server) = warmed([end.clone(), end, ok()]).await;
        assert_eq!(attempt(&transport, &server.url).await, unknown(BROKE));
        assert_eq!(server.connections(), [0, 0, 1]);
    }
}

#[tokio::test]
async fn a_second_copy_that_cannot_connect_leaves_the_outcome_unknown() {
    let (transport, mut server) = warmed([Step::Close]).await;
    server.stop_listening().await;
    assert_eq!(attempt(&transport, &server.url).await, unknown(BROKE));
}

#[tokio::test]
async fn both_copies_share_one_timeout() {
    let first_takes = TIMEOUT * 2 / 3;
    let (transport, server) = warmed([Step::CloseAfter(first_takes), Step::Hang]).await;
    let started = std::time::Instant::now();
    assert_eq!(attempt(&transport, &server.url).await, unknown("no reply within the timeout"));
    assert!(started.elapsed() < first_takes + TIMEOUT);
    assert_eq!(server.connections(), [0, 0, 1]);
}

fn reply(status: u16, headers: &str) -> Step {
    Step::Say(format!("HTTP/1.1 {status} X\r\nContent-Length: 0\r\n{headers}\r\n"))
}

fn headers(count: usize, bytes: usize) -> String {
    (0..count).map(|number| format!("x-{number}: {}\r\n", "v".repeat(bytes))).collect()
}

#[tokio::test]
async fn a_reply_with_many_large_or_untidy_headers_is_judged_by_its_status() {
    let untidy = "Folded: a\r\n b\r\nSpaced : c\r\nno colon\r\n".to_owned();
    for headers in [headers(150, 1), headers(999, 390), headers(1, 400 * 1024), untidy] {
        for (status, verdict) in [(200, Verdict::Accepted), (410, Verdict::Refused)] {
            let server = Server::start([reply(status, &headers)]).await;
            assert_eq!(attempt(&transport(), &server.url).await.0, verdict, "{} bytes", headers.len());
        }
    }
}

#[tokio::test]
async fn a_reply_that_cannot_be_read_says_why_and_brings_no_second_copy() {
    for (step, error) in [
        (reply(200, &headers(1000, 1)), TOO_LARGE),
        (reply(200, &headers(1, 2 << 20)), TOO_LARGE),
        (Step::Say("<html>hello</html>".to_owned()), NOT_HTTP),
        (Step::Say("HTTP/1.1 two hundred\r\n\r\n".to_owned()), NOT_HTTP),
    ] {
        let (transport, server) = warmed([step, ok()]).await;
        assert_eq!(attempt(&transport, &server.url).await, unknown(error));
        assert_eq!(server.connections(), [0, 0]);
    }
}

#[tokio::test]
async fn a_server_that_speaks_first_is_not_http() {
    let url = format!("http://{}", greeter().await);
    for _ in 0..10 {
        assert_eq!(attempt(&transport(), &url).await, unknown(NOT_HTTP));
    }
}
