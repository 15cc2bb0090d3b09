//! How the data folder's SQLite files reach the disk.
//!
//! A commit writes to the log and does not wait for the disk, so a killed process loses nothing. The waiting is done
//! once a second on a thread of its own, where it delays no delivery, and a power cut loses about that second.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode};

use crate::data_file::DataFile;

const SYNC_EVERY: Duration = Duration::from_secs(1);
/// The log starts afresh only when a sync has caught up with it. If writes never pause, the writer sees to that here.
const MOST_LOG_PAGES: u32 = 16_384;
/// A start after a kill reads the whole log.
const MOST_IDLE_LOG_PAGES: i64 = 256;
const CACHE_KIB: u32 = 16 * 1_024;

pub struct Syncer(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Syncer {
    /// `writer` is the connection that writes to `file`, and is in WAL mode.
    pub fn start(file: &Arc<DataFile>, writer: &Connection) -> rusqlite::Result<Self> {
        writer.execute_batch(&format!(
            "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = {MOST_LOG_PAGES}; PRAGMA cache_size = -{CACHE_KIB};"
        ))?;
        let mut checkpointer = Checkpointer::open(file.path())?;
        let (running, stopped) = mpsc::channel();
        let file = file.clone();
        let thread = std::thread::spawn(move || {
            while stopped.recv_timeout(SYNC_EVERY) == Err(RecvTimeoutError::Timeout) {
                // What it fails to do stays in the log for the next one.
                if let Err(error) = checkpointer.sync()
                    && error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
                {
                    file.failed_to_sync(error);
                }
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

struct Checkpointer {
    connection: Connection,
    version_before: i64,
}

impl Checkpointer {
    fn open(file: &Path) -> rusqlite::Result<Self> {
        let connection = Connection::open(file)?;
        // Waiting for a reader, such as someone's SQLite browser, would hold up the writer too.
        connection.busy_timeout(Duration::ZERO)?;
        Ok(Self { connection, version_before: 0 })
    }

    fn sync(&mut self) -> rusqlite::Result<()> {
        let pragma = |sql, column| self.connection.query_row(sql, [], |row| row.get::<_, i64>(column));
        let pages = pragma("PRAGMA wal_checkpoint(PASSIVE)", "log")?;
        let version = pragma("PRAGMA data_version", "data_version")?;
        // This holds up the writer, so it waits for a second with no writes.
        if version == std::mem::replace(&mut self.version_before, version) && pages > MOST_IDLE_LOG_PAGES {
            pragma("PRAGMA wal_checkpoint(TRUNCATE)", "log")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sync_moves_the_log_into_the_file_and_empties_it_only_once_writes_have_paused() {
        let folder = tempfile::tempdir().unwrap();
        let bytes = |name| std::fs::metadata(folder.path().join(name)).unwrap().len();
        let writer = Connection::open(folder.path().join("db")).unwrap();
        writer.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE rows (body)").unwrap();
        let mut checkpointer = Checkpointer::open(&folder.path().join("db")).unwrap();
        for megabytes in [2, 4] {
            writer.execute("INSERT INTO rows VALUES (zeroblob(2 << 20))", []).unwrap();
            checkpointer.sync().unwrap();
            assert!(bytes("db") > megabytes << 20 && bytes("db-wal") > 0);
        }
        checkpointer.sync().unwrap();
        assert_eq!(bytes("db-wal"), 0);
    }
}
