//! As much of DNS's message format as it takes to read a question and write an answer.
//!
//! Other servers' answers are passed on unread, so no compressed name is ever followed.

use std::net::IpAddr;

pub(crate) const A: u16 = 1;
const SOA: u16 = 6;
pub(crate) const AAAA: u16 = 28;
pub(crate) const SRV: u16 = 33;
const OPT: u16 = 41;
pub(crate) const TRANSFERS: [u16; 2] = [251, 252];
pub(crate) const ANY: u16 = 255;
pub(crate) const INTERNET: u16 = 1;

/// The EDNS option of RFC 8914.
const EXTENDED_ERROR: u16 = 15;

const ID: usize = 2;
const HEADER: usize = 12;
const LONGEST_LABEL: usize = 63;
const LONGEST_NAME: usize = 255;
const PLAIN_DATAGRAM: u16 = 512;
/// No path breaks this into fragments.
const LONGEST_DATAGRAM: u16 = 1232;
const POINTER: u16 = 0xc000;
/// Points to the name in the question.
const ASKED_NAME: [u8; 2] = [0xc0, 12];

const IS_RESPONSE: u8 = 0x80;
const OPCODE: u8 = 0x78;
const AUTHORITATIVE: u8 = 0x04;
const TRUNCATED: u8 = 0x02;
const WANTS_RECURSION: u8 = 0x01;
const OFFERS_RECURSION: u8 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Code {
    NoError = 0,
    Malformed = 1,
    Failure = 2,
    UnknownName = 3,
    NotImplemented = 4,
    Refused = 5,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Transport {
    Udp,
    Tcp,
}

pub(crate) struct Query<'a> {
    pub packet: &'a [u8],
    /// In lower case.
    pub labels: Vec<String>,
    pub kind: u16,
    pub class: u16,
    question_end: usize,
    /// The datagram size that EDNS offers.
    offered: Option<u16>,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Record {
    Address(IpAddr),
    /// `target` comes from [`name`]. Its address is added if there is room.
    Service {
        weight: u16,
        port: u16,
        target: Vec<u8>,
        address: Option<IpAddr>,
    },
}

impl<'a> Query<'a> {
    /// The error is the reply, if one is due. It is never longer than the packet.
    pub(crate) fn parse(packet: &'a [u8]) -> Result<Self, Option<Vec<u8>>> {
        if packet.len() < HEADER || packet[2] & IS_RESPONSE != 0 {
            return Err(None);
        }
        if packet[2] & OPCODE != 0 {
            return Err(Some(header(packet, Code::NotImplemented)));
        }
        Self::read(packet).ok_or_else(|| Some(header(packet, Code::Malformed)))
    }

    fn read(packet: &'a [u8]) -> Option<Self> {
        let number = |at: usize| packet.get(at..)?.first_chunk().copied().map(u16::from_be_bytes);
        let (mut labels, mut at) = (Vec::new(), HEADER);
        while let length @ 1.. = usize::from(*packet.get(at)?) {
            let label = packet.get(at + 1..=at + length)?;
            at += 1 + length;
            if length > LONGEST_LABEL || at - HEADER >= LONGEST_NAME {
                return None;
            }
            labels.push(String::from_utf8_lossy(label).to_ascii_lowercase());
        }
        let (kind, class, question_end) = (number(at + 1)?, number(at + 3)?, at + 5);
        let has_edns =
            packet.get(question_end) == Some(&0) && number(question_end + 1) == Some(OPT);
        let offered = number(question_end + 3).filter(|_| has_edns);
        (number(4)? == 1).then_some(Self { packet, labels, kind, class, question_end, offered })
    }

    pub(crate) fn is_answered_by(&self, reply: &[u8]) -> bool {
        reply.len() >= HEADER && reply[..ID] == self.packet[..ID] && reply[2] & IS_RESPONSE != 0
    }

    pub(crate) fn without_id(&self) -> &[u8] {
        &self.packet[ID..]
    }

    /// The reply to an identical query, as this one's.
    pub(crate) fn with_own_id(&self, reply: &[u8]) -> Vec<u8> {
        [&self.packet[..ID], &reply[ID..]].concat()
    }

    /// The server has no log, so the cause goes to the client, as far as that speaks EDNS. Up to
    /// 200 bytes of it fit in any datagram.
    pub(crate) fn fail(&self, code: Code, cause: &str) -> Vec<u8> {
        let error = counted(&[&[0, 0], cause.as_bytes()].concat());
        self.finish(self.begin(code), &[&EXTENDED_ERROR.to_be_bytes()[..], &error].concat())
    }

    /// An answer of our own, with as many of `records` as fit.
    pub(crate) fn answer(&self, code: Code, records: &[Record], transport: Transport) -> Vec<u8> {
        let longest = match transport {
            Transport::Udp => self.offered.unwrap_or(0).clamp(PLAIN_DATAGRAM, LONGEST_DATAGRAM),
            Transport::Tcp => u16::MAX,
        };
        let room = usize::from(longest) - self.offered.map_or(0, |_| edns(&[]).len());
        let mut reply = self.begin(code);
        reply[2] |= AUTHORITATIVE;
        let mut targets = Vec::new();
        for next in records {
            let bytes = match next {
                Record::Address(address) => address_record(&ASKED_NAME, *address),
                Record::Service { weight, port, target, address } => {
                    let numbers = [1, *weight, *port].map(u16::to_be_bytes).concat();
                    let bytes = record(&ASKED_NAME, SRV, &[&numbers, &target[..]].concat());
                    if let Some(address) = address.filter(|it| targets.iter().all(|(_, t)| t != it))
                    {
                        targets.push((reply.len() + bytes.len() - target.len(), address));
                    }
                    bytes
                }
            };
            if reply.len() + bytes.len() > room {
                reply[2] |= TRUNCATED;
                return self.finish(reply, &[]);
            }
            append(&mut reply, Section::Answer, &bytes);
        }
        if records.is_empty() {
            append(&mut reply, Section::Authority, &self.start_of_authority());
        }
        for (at, address) in targets {
            let Some(at) = u16::try_from(at).ok().filter(|at| at & POINTER == 0) else { break };
            let bytes = address_record(&(POINTER | at).to_be_bytes(), address);
            if reply.len() + bytes.len() <= room {
                append(&mut reply, Section::Additional, &bytes);
            }
        }
        self.finish(reply, &[])
    }

    /// Tells caches not to remember that there was nothing.
    fn start_of_authority(&self) -> Vec<u8> {
        let domain = self.labels.last().and_then(|domain| name(domain)).unwrap_or(vec![0]);
        let times = [1_u32, 3600, 600, 86400, 0].map(u32::to_be_bytes).concat();
        record(
            &domain,
            SOA,
            &[&b"\x02ns"[..], &domain, b"\x0ahostmaster", &domain, &times].concat(),
        )
    }

    fn begin(&self, code: Code) -> Vec<u8> {
        let mut reply = header(self.packet, code);
        append(&mut reply, Section::Question, &self.packet[HEADER..self.question_end]);
        reply
    }

    fn finish(&self, mut reply: Vec<u8>, options: &[u8]) -> Vec<u8> {
        if self.offered.is_some() {
            append(&mut reply, Section::Additional, &edns(options));
        }
        reply
    }
}

/// Whether another server might do better than the one that sent this.
pub(crate) fn is_failure(reply: &[u8]) -> bool {
    let failures = [Code::Failure, Code::NotImplemented, Code::Refused].map(|code| code as u8);
    reply.get(3).is_none_or(|flags| failures.contains(&(flags & 0x0f)))
}

/// `None` if it cannot be a name.
pub(crate) fn name(text: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for label in text.strip_suffix('.').unwrap_or(text).split('.') {
        let length = Some(label.len()).filter(|length| (1..=LONGEST_LABEL).contains(length))?;
        bytes.push(u8::try_from(length).ok()?);
        bytes.extend(label.bytes());
    }
    bytes.push(0);
    (bytes.len() <= LONGEST_NAME).then_some(bytes)
}

/// By where the header counts its entries.
#[derive(Clone, Copy)]
enum Section {
    Question = 4,
    Answer = 6,
    Authority = 8,
    Additional = 10,
}

fn append(reply: &mut Vec<u8>, section: Section, entry: &[u8]) {
    let at = section as usize;
    let count = u16::from_be_bytes([reply[at], reply[at + 1]]) + 1;
    reply[at..at + 2].copy_from_slice(&count.to_be_bytes());
    reply.extend(entry);
}

fn header(query: &[u8], code: Code) -> Vec<u8> {
    let flags = IS_RESPONSE | query[2] & (OPCODE | WANTS_RECURSION);
    [&query[..ID], &[flags, OFFERS_RECURSION | code as u8], &[0; 8]].concat()
}

/// It may not be cached, since health changes at any moment.
fn record(owner: &[u8], kind: u16, data: &[u8]) -> Vec<u8> {
    [owner, &[kind, INTERNET, 0, 0].map(u16::to_be_bytes).concat(), &counted(data)].concat()
}

fn counted(data: &[u8]) -> Vec<u8> {
    [&u16::try_from(data.len()).unwrap_or(u16::MAX).to_be_bytes(), data].concat()
}

fn address_record(owner: &[u8], address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => record(owner, A, &address.octets()),
        IpAddr::V6(address) => record(owner, AAAA, &address.octets()),
    }
}

fn edns(options: &[u8]) -> Vec<u8> {
    [vec![0], [OPT, LONGEST_DATAGRAM, 0, 0].map(u16::to_be_bytes).concat(), counted(options)]
        .concat()
}
