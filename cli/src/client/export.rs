//! `sennight export`.

use std::fs;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use indicatif::ProgressBar;

use super::api::{Api, Json};
use super::connection::Connection;
use super::list::Filter;
use super::replies::{Typed, read};
use super::wording::counted;
use crate::output;
use crate::terminal::printable;

/// Write the account's profiles, reminders and holds as JSON Lines, which `import` takes
#[derive(clap::Args)]
#[command(after_help = "With a filter, profiles are left out. Destinations are never included.

Examples:
  sennight export backup.jsonl
  sennight export --url $OLD --api-key $OLD_KEY | sennight import - --url $NEW --api-key $NEW_KEY")]
pub struct Export {
    /// Where to write. The file appears only once it is whole [default: standard output]
    file: Option<PathBuf>,
    #[arg(long, short, hide = true, conflicts_with = "file")]
    output: Option<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    connection: Connection,
}

impl Export {
    pub async fn run(self) -> anyhow::Result<()> {
        let api = self.connection.open()?;
        let count = match self.file.as_ref().or(self.output.as_ref()).filter(|path| *path != "-") {
            Some(path) => self.save(&api, path).await.with_context(|| format!("{} was not written", path.display())),
            None => self.write(&api, io::stdout()).await.context("the export is incomplete"),
        }?;
        output::note(format_args!("Exported {}.", counted(count, "item")));
        Ok(())
    }

    async fn save(&self, api: &Api, path: &Path) -> anyhow::Result<usize> {
        // Renaming onto a link, a pipe or a device would replace it.
        if fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
            return self.write(api, fs::File::create(path)?).await;
        }
        let draft = path.with_added_extension(format!("{}.partial", std::process::id()));
        let mut options = fs::OpenOptions::new();
        // It holds users' addresses and payloads.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let written = self.write(api, options.write(true).create_new(true).open(&draft)?).await;
        let saved = written.and_then(|count| Ok(fs::rename(&draft, path).map(|()| count)?));
        saved.inspect_err(|_| _ = fs::remove_file(&draft))
    }

    async fn write(&self, api: &Api, sink: impl Write + IsTerminal) -> anyhow::Result<usize> {
        let progress = if sink.is_terminal() { ProgressBar::hidden() } else { output::progress(None) };
        let mut sink = BufWriter::new(sink);
        let mut pages = api.get(&["v1", "export"]).query(&self.filter).pages();
        let (mut count, mut held_back) = (0, Vec::new());
        let is_profile = |item: &Json| read(item).is_ok_and(|Typed { r#type }| r#type == "profile");
        loop {
            let page = pages.next().await?;
            let ended = page.is_none();
            // A page can end between a user's holds and the profile that they need, so timers wait for one page.
            let (profiles, timers): (Vec<_>, _) = page.into_iter().flatten().partition(is_profile);
            for item in profiles.into_iter().chain(std::mem::replace(&mut held_back, timers)) {
                writeln!(sink, "{}", printable(item.get()))?;
                count += 1;
            }
            if ended {
                sink.flush()?;
                return Ok(count);
            }
            progress.set_message(counted(count, "item"));
        }
    }
}
