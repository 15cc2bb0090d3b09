//! How the data folder's SQLite files reach the disk.
//!
//! A commit writes to the log and does not wait for the disk, so a killed process loses nothing. The waiting is done
//! once a second on a thread of its own, where it delays no delivery, and a power cut loses about that second.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use rusqlite::Connection;

const SYNC_EVERY: Duration = Duration::from_secs(1);
/// The log starts afresh only when a sync has caught up with it. If writes never pause, the writer sees to that here.
const MOST_LOG_PAGES: u32 = 16_384;
/// A start after a kill reads the whole log.
const MOST_IDLE_LOG_PAGES: u32 = 256;
const CACHE_KIB: u32 = 16 * 1_024;

pub struct Syncer(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Syncer {
    /// `writer` is the connection that writes to `file`, and is in WAL mode.
    pub fn start(file: &Path, writer: &Connection) -> rusqlite::Result<Self> {
        writer.execute_batch(&format!(
            "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = {MOST_LOG_PAGES}; PRAGMA cache_size = -{CACHE_KIB};"
        ))?;
        let (connection, (running, stopped)) = (Connection::open(file)?, mpsc::channel());
        let thread = std::thread::spawn(move || {
            // What it fails to do stays in the log for the next one.
            let checkpoint = |sql| connection.query_row(sql, [], |row| row.get::<_, u32>("log")).unwrap_or(0);
            let mut pages_before = 0;
            while stopped.recv_timeout(SYNC_EVERY) == Err(RecvTimeoutError::Timeout) {
                let pages = checkpoint("PRAGMA wal_checkpoint(PASSIVE)");
                // This holds up the writer, so it waits for a second with no writes.
                if pages == pages_before && pages > MOST_IDLE_LOG_PAGES {
                    checkpoint("PRAGMA wal_checkpoint(TRUNCATE)");
                }
                pages_before = pages;
            }
        });
        Ok(Self(Some((running, thread))))
    }
}

impl Drop for Syncer {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.0.take() {
            drop(running);
            let _ = thread.join();
        }
    }
}
