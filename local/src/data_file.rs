//! One of the data folder's SQLite files, and what is said when it fails.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use parking_lot::Mutex;
use rusqlite::ErrorCode;

use crate::hooks::Hooks;

/// The error code of a call that a file failed. The functions pass on a code and never its message.
pub const FAILURE_CODE: &str = "DataFileFailure";
/// Insufficient Storage. The SDK would retry a 500, and on a held clock its pause before doing so never ends.
pub(crate) const FAILURE_STATUS: u16 = 507;
/// Longer than the pauses between sweeps and between a message's receives, which meet a lasting fault again.
const FORGET_AFTER: Duration = Duration::from_secs(600);

pub(crate) struct DataFile {
    path: PathBuf,
    hooks: Arc<dyn Hooks>,
    /// When each message last applied.
    said: Mutex<BTreeMap<String, Instant>>,
}

impl DataFile {
    pub fn new(path: PathBuf, hooks: Arc<dyn Hooks>) -> Arc<Self> {
        Arc::new(Self { path, hooks, said: Mutex::default() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn cannot_open(&self, error: anyhow::Error) -> anyhow::Error {
        let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
        let advice = match code {
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
                "; restore the data folder from a copy, or delete it to start again"
            }
            _ => "",
        };
        anyhow!("cannot open {}: {error}{advice}", self.path.display())
    }

    /// Reports a failed read or write, and returns the message for the call's own answer.
    pub fn failed(&self, cause: impl Display) -> String {
        let message = format!("cannot read or write {}: {cause}", self.path.display());
        self.say_once(&message);
        message
    }

    pub fn failed_to_sync(&self, cause: impl Display) {
        let path = self.path.display();
        self.say_once(&format!("cannot sync {path}: {cause}; until it can, a power cut may lose recent changes"));
    }

    fn say_once(&self, message: &str) {
        let mut said = self.said.lock();
        said.retain(|_, last| last.elapsed() < FORGET_AFTER);
        if said.insert(message.to_owned(), Instant::now()).is_none() {
            self.hooks.data_file_failed(message);
        }
    }
}
