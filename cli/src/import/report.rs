//! What became of every row: the counts, and the file of rejects.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use indicatif::HumanCount;
use serde::Serialize;

use super::batches::Batch;
use super::item::{Item, Outcome, Work};
use crate::client::wording::{counted, joined};
use crate::output;
use crate::terminal::printable;

const HEADER: &str = "line,reason,user,id";
const REJECTS_SHOWN: usize = 5;

#[derive(Default, Serialize)]
pub struct Report {
    dry_run: bool,
    imported: usize,
    already_there: usize,
    repeated: usize,
    finished: usize,
    rejected: usize,
    rejects_file: Option<String>,
    /// The whole file was read and sent.
    complete: bool,
    #[serde(skip)]
    rejects_path: PathBuf,
    #[serde(skip)]
    rejects: Option<csv::Writer<File>>,
    #[serde(skip)]
    first_rejects: Vec<String>,
}

impl Report {
    pub fn new(input: &Path, rejects: Option<PathBuf>, dry_run: bool) -> anyhow::Result<Self> {
        // A pipe, such as the shell's <(...), has no folder to write in.
        let named_after = if input != "-" && input.is_file() { input } else { Path::new("import") };
        let rejects_path = rejects.unwrap_or_else(|| named_after.with_added_extension("rejects.csv"));
        let is_input = fs::canonicalize(&rejects_path).is_ok_and(|path| fs::canonicalize(input).ok() == Some(path));
        ensure!(!is_input, "--rejects: that is the file to import; give another");
        Ok(Self { dry_run, rejects_path, ..Self::default() })
    }

    pub fn record(&mut self, batch: Batch) -> anyhow::Result<()> {
        let written = batch.iter().try_for_each(|item| self.count(item));
        let flushed = written.and_then(|()| Ok(self.rejects.as_mut().map_or(Ok(()), csv::Writer::flush)?));
        flushed.with_context(|| format!("cannot write {}; name another with --rejects", self.rejects_path.display()))
    }

    fn count(&mut self, item: &Item) -> anyhow::Result<()> {
        let Work::Done(outcome) = &item.work else { unreachable!("the upload ends every item") };
        match outcome {
            Outcome::Created => self.imported += 1,
            Outcome::AlreadyThere => self.already_there += 1,
            Outcome::Repeated => self.repeated += 1,
            Outcome::Finished => self.finished += 1,
            Outcome::Rejected(why) => self.reject(item, why)?,
        }
        Ok(())
    }

    fn reject(&mut self, item: &Item, why: &str) -> anyhow::Result<()> {
        self.rejected += 1;
        if self.first_rejects.len() < REJECTS_SHOWN {
            self.first_rejects.push(format!("line {}: {why}", item.line));
        }
        let rejects = match &mut self.rejects {
            Some(rejects) => rejects,
            unopened => {
                let rejects = unopened.insert(csv::Writer::from_path(&self.rejects_path)?);
                rejects.write_record(HEADER.split(','))?;
                self.rejects_file = Some(self.rejects_path.display().to_string());
                rejects
            }
        };
        Ok(rejects.write_record([&item.line.to_string(), why, item.user.as_str(), item.id.as_str()].map(inert))?)
    }

    pub fn progress(&self) -> String {
        let counts = [
            (self.imported, if self.dry_run { "would be imported" } else { "imported" }),
            (self.already_there, "already there"),
            (self.repeated, "repeated in the file"),
            (self.finished, "finished and left out"),
            (self.rejected, "rejected"),
        ];
        let said = counts.iter().enumerate().filter(|(index, (count, _))| *index == 0 || *count > 0);
        joined(said.map(|(_, (count, what))| format!("{} {what}", HumanCount(*count as u64))), ", ")
    }

    pub fn finish(mut self, ended: anyhow::Result<()>, json: bool) -> anyhow::Result<()> {
        self.complete = ended.is_ok();
        self.first_rejects.iter().for_each(output::note);
        if json {
            output::json(&self)?;
        } else if self.complete || self.imported + self.already_there + self.rejected > 0 {
            output::text(format_args!("{}{}.", if self.dry_run { "Dry run: " } else { "" }, self.progress()))?;
        }
        ended?;
        let (rejected, path) = (counted(self.rejected, "row"), self.rejects_path.display());
        ensure!(self.rejected == 0, "{rejected} rejected; {path} gives each line and reason");
        self.remove_stale_rejects();
        Ok(())
    }

    /// The list from an earlier run would look like this one's.
    fn remove_stale_rejects(&self) {
        let mut start = [0; HEADER.len()];
        let is_file = fs::symlink_metadata(&self.rejects_path).is_ok_and(|found| found.is_file());
        let read = || File::open(&self.rejects_path)?.read_exact(&mut start);
        if is_file.then(read).is_some_and(|read| read.is_ok()) && start == HEADER.as_bytes() {
            let _ = fs::remove_file(&self.rejects_path);
        }
    }
}

/// A spreadsheet would run a cell that begins like a formula, and one that splits at semicolons makes more cells.
fn inert(cell: &str) -> String {
    let pieces = cell.split(';').map(|piece| {
        let is_formula = piece.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        format!("{}{}", if is_formula { "'" } else { "" }, printable(piece))
    });
    joined(pieces, ";")
}
