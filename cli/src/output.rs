//! What commands print. Everything that came from a user or a server goes through [`printable`].

use std::io::{self, Write};
use std::process::ExitCode;

use comfy_table::Table;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::terminal::printable;

/// Unlike `println!`, it does not panic when the reader has gone.
pub fn line(text: impl std::fmt::Display) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout().lock(), "{text}")?)
}

/// One line that holds a user's or a server's words.
pub fn text(text: impl std::fmt::Display) -> anyhow::Result<()> {
    line(printable(&text.to_string()))
}

/// The same on standard error, where it stays out of a pipe.
pub fn note(text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr().lock(), "{}", printable(&text.to_string()));
}

pub fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    line(printable(&serde_json::to_string(value)?))
}

/// `{"items": [...]}`. It does not go by way of a `Value`, which would round long numbers.
pub fn items(items: &[impl serde::Serialize]) -> anyhow::Result<()> {
    json(&std::collections::BTreeMap::from([("items", items)]))
}

/// Labels and their values, one to a line. Those without a value are left out.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, Option<String>)>) -> anyhow::Result<()> {
    let mut given = fields.into_iter().filter_map(|(label, value)| Some((label, value?)));
    given.try_for_each(|(label, value)| text(format_args!("{label:14}{value}")))
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> anyhow::Result<()> {
    line(columns(header, rows))
}

/// Aligned columns with no borders, so that `grep` and `awk` work on it.
pub fn columns<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| printable(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// A bar if the size is known, or else a spinner. It is drawn only on a terminal, and goes when it is dropped.
pub fn progress(size_bytes: Option<u64>) -> ProgressBar {
    let (bar, template) = match size_bytes {
        Some(size) => (ProgressBar::new(size), "{bar:24} {percent}%, {eta} left  {wide_msg}"),
        None => (ProgressBar::no_length(), "{spinner} {wide_msg}"),
    };
    let style = ProgressStyle::with_template(template).expect("the template is fixed");
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}

pub fn fail(error: &anyhow::Error) -> ExitCode {
    if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        note(format_args!("error: {error:#}"));
    }
    ExitCode::FAILURE
}
