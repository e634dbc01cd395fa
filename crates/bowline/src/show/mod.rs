//! Turns the API's answers into text, in Nomad's layout.

pub(crate) mod deployment;
pub(crate) mod diff;
pub(crate) mod host;
mod lists;
pub(crate) mod placement;
pub(crate) mod units;

pub(crate) use lists::{Listed, allocations, job_status};

use api::view::{NetworkStatus, PortMapping, UnixNanos};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};

use crate::terminal::{bold, harmless, say};

const SHORT_ID: usize = 8;

#[derive(Clone, Copy, Default, clap::Args)]
pub(crate) struct Style {
    /// Show whole ids, exact times and more detail
    #[arg(long)]
    pub(crate) verbose: bool,
}

impl Style {
    pub(crate) fn id(self, id: &str) -> String {
        if self.verbose { id.to_owned() } else { id.chars().take(SHORT_ID).collect() }
    }

    pub(crate) fn moment(self, time: UnixNanos) -> String {
        if self.verbose { units::date(time) } else { units::ago(time, units::now()) }
    }
}

/// A row of cells, from anything that can be displayed.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}

pub(crate) use row;

pub(crate) fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let header = header.iter().map(ToString::to_string).collect();
    columns(std::iter::once(header).chain(rows), "  ")
}

/// Rows of a name and a value.
pub(crate) fn pairs(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    columns(rows, " = ")
}

/// What follows earlier text under a heading.
pub(crate) fn section(title: &str, body: &str) -> String {
    format!("\n\n{}\n{body}", bold(title))
}

fn columns(rows: impl IntoIterator<Item = Vec<String>>, glue: &str) -> String {
    let cell =
        |text: String| if text.is_empty() { "<none>".into() } else { harmless(&text).into() };
    let rows: Vec<Vec<String>> =
        rows.into_iter().map(|row| row.into_iter().map(cell).collect()).collect();
    let width = |column: usize| {
        rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(text, width)| padded(text, *width));
        cells.collect::<Vec<_>>().join(glue).trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// `format!` panics at a width over 65,535.
fn padded(text: &str, width: usize) -> String {
    text.to_owned() + &" ".repeat(width.saturating_sub(text.chars().count()))
}

pub(crate) fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut text = Vec::new();
    let formatter = PrettyFormatter::with_indent(b"    ");
    value.serialize(&mut Serializer::with_formatter(&mut text, formatter))?;
    Ok(say(String::from_utf8(text)?)?)
}

/// Such as `192.0.2.1:9002 -> 80`. With a namespace of its own, a port always leads somewhere.
pub(crate) fn mapping(port: &PortMapping, own_namespace: bool) -> String {
    let outer = model::host_and_port(&port.host_ip, port.value);
    if own_namespace || port.to > 0 { format!("{outer} -> {}", port.inner()) } else { outer }
}

pub(crate) fn own_addresses(status: &NetworkStatus) -> String {
    let mut addresses = vec![status.address.as_str(), &status.address_ipv6];
    addresses.dedup();
    addresses.into_iter().filter(|address| !address.is_empty()).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_whatever_a_cell_holds() {
        let text = table(&["ID", "Note", "N"], [row!["café", "", 1], row!["b", "x\ny", 22]]);
        assert_eq!(text, "ID    Note    N\ncafé  <none>  1\nb     x\\ny    22");
    }

    #[test]
    fn a_cell_may_have_any_width() {
        let wide = "x".repeat(70_000);
        assert_eq!(pairs([row!["a", wide], row!["b", 1]]), format!("a = {wide}\nb = 1"));
    }

    #[test]
    fn an_ipv6_port_has_brackets() {
        let port = PortMapping { host_ip: "2001:db8::1".into(), value: 90, ..Default::default() };
        assert_eq!(mapping(&port, true), "[2001:db8::1]:90 -> 90");
        assert_eq!(mapping(&port, false), "[2001:db8::1]:90");
    }
}
