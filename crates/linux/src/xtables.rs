//! Reads the FORWARD chain of legacy iptables, which netlink cannot see.

use std::os::fd::AsFd;
use std::{fs, io};

use rustix::net::{AddressFamily, SocketFlags, SocketType, ipproto, socket_with};

use crate::netns::socket_option;

const TABLE: &str = "filter";
const GET_INFO: libc::c_int = 64;
const GET_ENTRIES: libc::c_int = 65;
/// Offsets in `struct ipt_getinfo`, which begins with the table's name.
const NAME_LENGTH: usize = 32;
const FORWARD_START: usize = 44;
const OUTPUT_START: usize = 48;
const FORWARD_POLICY: usize = 64;
const SIZE: usize = 80;
const INFO_LENGTH: usize = 84;
/// Where the rules begin in `struct ipt_get_entries`.
const ENTRIES: usize = (NAME_LENGTH + 4).next_multiple_of(align_of::<u64>());
const ACCEPT: i32 = -2;

pub struct ForwardChain {
    rules: Vec<u8>,
    /// It has no rules, and its policy is to accept.
    pub wide_open: bool,
}

impl ForwardChain {
    /// None while the legacy filter table is not loaded. Asking the kernel for it would load it.
    pub fn read(ipv6: bool) -> io::Result<Option<Self>> {
        let (list, family, level) = match ipv6 {
            false => ("/proc/thread-self/net/ip_tables_names", AddressFamily::INET, libc::SOL_IP),
            true => {
                ("/proc/thread-self/net/ip6_tables_names", AddressFamily::INET6, libc::SOL_IPV6)
            }
        };
        if !fs::read_to_string(list).is_ok_and(|names| names.lines().any(|name| name == TABLE)) {
            return Ok(None);
        }
        let socket =
            socket_with(family, SocketType::RAW, SocketFlags::CLOEXEC, Some(ipproto::RAW))?;
        let named = |length: usize| {
            let mut request = TABLE.as_bytes().to_vec();
            request.resize(length, 0);
            request
        };
        let mut info = named(INFO_LENGTH);
        socket_option(socket.as_fd(), level, GET_INFO, &mut info)?;
        let number = |at: usize| {
            u32::from_ne_bytes([info[at], info[at + 1], info[at + 2], info[at + 3]]) as usize
        };
        let mut table = named(ENTRIES + number(SIZE));
        table[NAME_LENGTH..NAME_LENGTH + 4].copy_from_slice(&info[SIZE..]);
        socket_option(socket.as_fd(), level, GET_ENTRIES, &mut table)?;

        let rules = table[ENTRIES..].get(number(FORWARD_START)..number(OUTPUT_START));
        let rules = rules.unwrap_or_default().to_vec();
        // The policy is the chain's last entry, and ends with its padded verdict.
        let verdict = rules.rchunks(align_of::<u64>()).next().and_then(|end| end.first_chunk());
        let wide_open = number(FORWARD_START) == number(FORWARD_POLICY)
            && verdict == Some(&ACCEPT.to_ne_bytes());
        Ok(Some(Self { rules, wide_open }))
    }

    pub fn has_comment(&self, comment: &str) -> bool {
        self.rules.split(|byte| *byte == 0).any(|text| text.ends_with(comment.as_bytes()))
    }
}
