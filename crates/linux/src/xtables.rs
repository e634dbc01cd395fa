//! Reads the tables of legacy iptables, which netlink cannot see.

use std::os::fd::AsFd;
use std::{fs, io};

use rustix::net::{AddressFamily, SocketFlags, SocketType, ipproto, socket_with};

use crate::socket::socket_option;

const GET_INFO: libc::c_int = 64;
const GET_ENTRIES: libc::c_int = 65;
/// Offsets in `struct ipt_getinfo`, which begins with the table's name.
const NAME_LENGTH: usize = 32;
const INPUT_START: usize = 40;
const FORWARD_START: usize = 44;
/// From where a chain's start is given to where its policy's is.
const TO_POLICY: usize = 20;
const SIZE: usize = 80;
const INFO_LENGTH: usize = 84;
/// Where the rules begin in `struct ipt_get_entries`.
const ENTRIES: usize = (NAME_LENGTH + 4).next_multiple_of(align_of::<u64>());
const ACCEPT: i32 = -2;

/// A table, as the kernel stores it.
pub struct Table {
    info: Vec<u8>,
    entries: Vec<u8>,
}

pub struct Chain {
    rules: Vec<u8>,
    /// It has no rules, and its policy is to accept.
    pub wide_open: bool,
}

impl Table {
    /// None while the table is not loaded. Asking the kernel for it would load it.
    pub fn read(ipv6: bool, table: &str) -> io::Result<Option<Self>> {
        Self::fetch(ipv6, table, true)
    }

    /// Bytes that change when a rule is added or removed. They cost the same for any size of table.
    pub fn outline(ipv6: bool, table: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(Self::fetch(ipv6, table, false)?.map(|table| table.info))
    }

    fn fetch(ipv6: bool, table: &str, with_entries: bool) -> io::Result<Option<Self>> {
        let (list, family, level) = match ipv6 {
            false => ("/proc/thread-self/net/ip_tables_names", AddressFamily::INET, libc::SOL_IP),
            true => {
                ("/proc/thread-self/net/ip6_tables_names", AddressFamily::INET6, libc::SOL_IPV6)
            }
        };
        if !fs::read_to_string(list).is_ok_and(|names| names.lines().any(|name| name == table)) {
            return Ok(None);
        }
        let socket =
            socket_with(family, SocketType::RAW, SocketFlags::CLOEXEC, Some(ipproto::RAW))?;
        let named = |length: usize| {
            let mut request = table.as_bytes().to_vec();
            request.resize(length, 0);
            request
        };
        let mut info = named(INFO_LENGTH);
        socket_option(socket.as_fd(), level, GET_INFO, &mut info)?;
        if !with_entries {
            return Ok(Some(Self { info, entries: Vec::new() }));
        }
        let mut entries = named(ENTRIES + number(&info, SIZE));
        entries[NAME_LENGTH..NAME_LENGTH + 4].copy_from_slice(&info[SIZE..]);
        socket_option(socket.as_fd(), level, GET_ENTRIES, &mut entries)?;
        Ok(Some(Self { info, entries }))
    }

    /// Whether these bytes occur anywhere. A chain's name, a comment and an address all would.
    pub fn mentions(&self, bytes: &[u8]) -> bool {
        bytes.is_empty() || self.entries.windows(bytes.len()).any(|window| window == bytes)
    }

    /// Whether it has a chain of this name, other than a built-in one.
    pub fn has_chain(&self, name: &str) -> bool {
        self.mentions(format!("\0{name}\0").as_bytes())
    }

    /// Of the `filter` table.
    pub fn forward_chain(&self) -> Chain {
        self.chain(FORWARD_START)
    }

    /// Of the `filter` table.
    pub fn input_chain(&self) -> Chain {
        self.chain(INPUT_START)
    }

    /// It ends where the next hook's chain starts.
    fn chain(&self, start: usize) -> Chain {
        let number = |at| number(&self.info, at);
        let rules = self.entries[ENTRIES..].get(number(start)..number(start + 4));
        let rules = rules.unwrap_or_default().to_vec();
        // The policy is the chain's last entry, and ends with its padded verdict.
        let verdict = rules.rchunks(align_of::<u64>()).next().and_then(|end| end.first_chunk());
        let wide_open =
            number(start) == number(start + TO_POLICY) && verdict == Some(&ACCEPT.to_ne_bytes());
        Chain { rules, wide_open }
    }
}

fn number(info: &[u8], at: usize) -> usize {
    u32::from_ne_bytes([info[at], info[at + 1], info[at + 2], info[at + 3]]) as usize
}

impl Chain {
    pub fn has_comment(&self, comment: &str) -> bool {
        self.rules.split(|byte| *byte == 0).any(|text| text.ends_with(comment.as_bytes()))
    }
}
