//! Legacy iptables. Only its own programs can write there.

use std::io;
use std::path::Path;
use std::process::Command;

use linux::xtables::Table;
use netlink::Family;

use super::Host;
use super::iptables::{FILTER, FORWARD, INPUT, JUMP_NOTE, admin_chains};
use super::layout::ACCEPT_MARK;
use crate::Error;
use crate::program::{locate, output};

/// Seconds to wait for iptables' own lock.
const PATIENCE: &str = "5";

fn program(family: Family) -> &'static str {
    match family {
        Family::V4 => "iptables-legacy",
        Family::V6 => "ip6tables-legacy",
    }
}

impl Host {
    /// Adds our rules where the legacy table is loaded. Gives a warning if that was needed and
    /// failed.
    pub(super) fn pass_legacy_iptables(
        &self,
        family: Family,
        admin: Option<&str>,
    ) -> Result<Option<String>, Error> {
        let lacking = |table: &Table| {
            !table.forward_chain().has_comment(&self.rules.tag)
                || !self.missing_jumps(table, admin).is_empty()
        };
        if read(family, FILTER)?.filter(lacking).is_none() {
            return Ok(None);
        }
        let _one_at_a_time = self.changes()?;
        let Some(table) = read(family, FILTER)?.filter(lacking) else { return Ok(None) };
        let harmless =
            table.forward_chain().wide_open && !admin_chains(admin).any(|it| table.has_chain(it));
        Ok(self.insert(family, &table, admin).err().filter(|_| !harmless).map(|error| {
            format!(
                "legacy iptables filters forwarded packets and may block this network: {error}; \
                 install {}, or accept mark {ACCEPT_MARK:#x}/{ACCEPT_MARK:#x} in its FORWARD chain",
                program(family)
            )
        }))
    }

    fn missing_jumps<'a>(&self, table: &Table, admin: Option<&'a str>) -> Vec<&'a str> {
        let forward = table.forward_chain();
        admin_chains(admin)
            .filter(|chain| Some(*chain) == admin || table.has_chain(chain))
            .filter(|chain| !forward.has_comment(&self.rules.jump_tag(chain)))
            .collect()
    }

    fn insert(&self, family: Family, table: &Table, admin: Option<&str>) -> Result<(), Error> {
        let (mut commands, tag) = (Vec::new(), &self.rules.tag);
        if !table.forward_chain().has_comment(tag) {
            let rules = list(family, FILTER, FORWARD)?;
            let place = rules.iter().rposition(|it| it.contains(JUMP_NOTE)).map_or(1, |at| at + 2);
            commands.push(accept_marked(FORWARD, place, tag));
        }
        for chain in self.missing_jumps(table, admin) {
            commands.extend((!table.has_chain(chain)).then(|| format!("-N {chain}")));
            let tag = self.rules.jump_tag(chain);
            commands.push(format!("-I {FORWARD} -m comment --comment \"{tag}\" -j {chain}"));
        }
        apply(family, FILTER, &commands)
    }

    pub(super) fn leave_legacy_iptables(&self, family: Family) -> Result<(), Error> {
        let tag = &self.rules.tag;
        if !read(family, FILTER)?.is_some_and(|table| table.mentions(tag.as_bytes())) {
            return Ok(());
        }
        let rules = [list(family, FILTER, FORWARD)?, list(family, FILTER, INPUT)?].concat();
        let ours =
            rules.iter().filter(|it| it.split('"').nth(1).is_some_and(|it| self.rules.tags(it)));
        apply(family, FILTER, &ours.map(|rule| rule.replacen("-A", "-D", 1)).collect::<Vec<_>>())
    }
}

/// Says so if the FORWARD chain filters, and the program that would get us past it is missing.
pub(super) fn lacks_program(family: Family) -> Result<Option<String>, Error> {
    let filters = read(family, FILTER)?.is_some_and(|table| !table.forward_chain().wide_open);
    let program = program(family);
    Ok((filters && !locate(program).is_absolute()).then(|| {
        format!("legacy iptables filters forwarded packets; install {program}, to get past it")
    }))
}

/// The command that puts our rule at this place in a chain.
pub(super) fn accept_marked(chain: &str, place: usize, tag: &str) -> String {
    format!(
        "-I {chain} {place} -m mark --mark {ACCEPT_MARK:#x}/{ACCEPT_MARK:#x} \
         -m comment --comment \"{tag}\" -j ACCEPT"
    )
}

/// None while the table is not loaded.
pub(crate) fn read(family: Family, table: &str) -> Result<Option<Table>, Error> {
    let mut outcome = Table::read(family == Family::V6, table);
    for _ in 0..20 {
        // The table was replaced between asking for its size and for its rules.
        if outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            outcome = Table::read(family == Family::V6, table);
        }
    }
    outcome.map_err(Error::file("read a table of", Path::new(program(family))))
}

/// A chain's rules, each as the command that would append it.
pub(crate) fn list(family: Family, table: &str, chain: &str) -> Result<Vec<String>, Error> {
    let listing = run(program(family), &["-t", table, "-S", chain], "")?;
    Ok(listing.lines().filter(|line| line.starts_with("-A ")).map(str::to_owned).collect())
}

/// Runs all of the commands or none.
pub(crate) fn apply(family: Family, table: &str, commands: &[String]) -> Result<(), Error> {
    if commands.is_empty() {
        return Ok(());
    }
    let script = format!("*{table}\n{}\nCOMMIT\n", commands.join("\n"));
    run(&format!("{}-restore", program(family)), &["--noflush"], &script).map(drop)
}

fn run(program: &str, arguments: &[&str], input: &str) -> Result<String, Error> {
    let path = locate(program);
    output(Command::new(&path).args(["-w", PATIENCE]).args(arguments), input)
        .map_err(Error::file("run", &path))
}
