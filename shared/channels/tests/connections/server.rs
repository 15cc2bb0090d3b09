//! A loopback server that follows a script.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

const MAX_CONNECTIONS: usize = 20;

/// What to do once a request has been read.
#[derive(Clone)]
pub enum Step {
    Say(String),
    Close,
    CloseAfter(Duration),
    Reset,
    Hang,
}

pub fn ok() -> Step {
    Step::Say("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n".to_owned())
}

pub struct Server {
    pub url: String,
    /// Each with the number of its connection.
    requests: Arc<Mutex<Vec<(usize, String)>>>,
    accepting: tokio::task::JoinHandle<()>,
}

impl Server {
    /// Takes one step for each request, whichever connection it comes on.
    pub async fn start(script: impl IntoIterator<Item = Step>) -> Self {
        let (listener, address) = listen().await;
        let script: Arc<[Step]> = script.into_iter().collect();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let accepting = tokio::spawn(async move {
            for connection in 0..MAX_CONNECTIONS {
                let stream = BufReader::new(listener.accept().await.unwrap().0);
                tokio::spawn(serve(stream, connection, script.clone(), seen.clone()));
            }
        });
        Self { url: format!("http://{address}"), requests, accepting }
    }

    /// The connection that each request came on.
    pub fn connections(&self) -> Vec<usize> {
        self.requests.lock().unwrap().iter().map(|request| request.0).collect()
    }

    pub fn request(&self, number: usize) -> String {
        self.requests.lock().unwrap()[number].1.clone()
    }

    /// Connections that are open stay so.
    pub async fn stop_listening(&mut self) {
        self.accepting.abort();
        let _ = (&mut self.accepting).await;
    }
}

pub async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

/// The address of a server that speaks first, as a mail server does.
pub async fn greeter() -> String {
    let (listener, address) = listen().await;
    tokio::spawn(async move {
        for _ in 0..MAX_CONNECTIONS {
            let mut stream = listener.accept().await.unwrap().0;
            let _ = stream.write_all(b"220 mail ready\r\n").await;
            let _ = stream.read_to_end(&mut Vec::new()).await;
        }
    });
    address
}

async fn serve(
    mut stream: BufReader<TcpStream>,
    connection: usize,
    script: Arc<[Step]>,
    seen: Arc<Mutex<Vec<(usize, String)>>>,
) {
    while let Some(request) = read_request(&mut stream).await {
        let step = {
            let mut seen = seen.lock().unwrap();
            seen.push((connection, request));
            script.get(seen.len() - 1).unwrap_or(&Step::Close)
        };
        match step {
            Step::Say(reply) => _ = stream.write_all(reply.as_bytes()).await,
            Step::Close => return,
            Step::CloseAfter(wait) => return tokio::time::sleep(*wait).await,
            Step::Reset => return stream.get_ref().set_zero_linger().unwrap(),
            Step::Hang => {}
        }
    }
}

async fn read_request(stream: &mut BufReader<TcpStream>) -> Option<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).await.ok().filter(|&read| read > 0)?;
    }
    let mut body = vec![0; head.lines().find_map(|line| line.strip_prefix("content-length: "))?.parse().ok()?];
    stream.read_exact(&mut body).await.ok()?;
    Some(head + &String::from_utf8_lossy(&body))
}
