//! HTTP on one socket. A client library would hide a dropped connection, and cannot leave a request unfinished.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

/// Only so that a broken server fails a test instead of hanging it.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Socket(BufReader<TcpStream>);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// Null if it is not JSON.
    pub body: Value,
}

impl Socket {
    pub fn to(url: &str) -> Self {
        let stream = TcpStream::connect(url.strip_prefix("http://").unwrap()).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn stream(&self) -> &TcpStream {
        self.0.get_ref()
    }

    pub fn write(&mut self, text: &str) {
        self.stream().write_all(text.as_bytes()).unwrap();
    }

    /// `request` is a method and a path.
    pub fn begin(&mut self, request: &str, header: &str, body_bytes: usize) {
        self.write(&format!("{request} HTTP/1.1\r\nHost: dev\r\n{header}\r\nContent-Length: {body_bytes}\r\n\r\n"));
    }

    pub fn call(&mut self, request: &str, header: &str, body: &str) -> Reply {
        self.begin(request, header, body.len());
        self.write(body);
        self.reply()
    }

    pub fn reply(&mut self) -> Reply {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert!(self.0.read_line(&mut head).unwrap() > 0, "the connection was closed");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        self.0.read_exact(&mut body).unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        Reply { status, body: serde_json::from_slice(&body).unwrap_or_default() }
    }

    pub fn closes(&mut self) -> bool {
        self.0.read_to_end(&mut Vec::new()).is_ok()
    }
}

pub fn bearer(key: &str) -> String {
    format!("Authorization: Bearer {key}")
}
