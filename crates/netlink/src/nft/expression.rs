//! The steps of a rule, and their instructions for the kernel's virtual machine.

use ipnet::IpNet;

use super::batch::{DATA, Datatype, LIST_ITEM};
use crate::message::Message;
use crate::{Family, octets};

pub(super) const NAME: u16 = 1;
pub(super) const OPERANDS: u16 = 2;
pub(super) const IMMEDIATE_DATA: u16 = 2;
pub(super) const VERDICT: u16 = 2;
pub(super) const VERDICT_CODE: u16 = 1;
pub(super) const VERDICT_CHAIN: u16 = 2;
pub(super) const DROP: u32 = 0;
pub(super) const ACCEPT: u32 = 1;
pub(super) const COMPARED_WITH: u16 = 3;
pub(super) const META_KEY: u16 = 2;
pub(super) const META_MARK: u32 = 3;

/// The first of the four-byte registers.
const REGISTER: u32 = 8;
/// Beyond any key or value.
const SPARE_REGISTER: u32 = 20;
const META_INPUT_INDEX: u32 = 4;
const META_FAMILY: u32 = 15;
const CT_STATE: u32 = 0;
const CT_STATUS: u32 = 2;
const CT_MARK: u32 = 3;
const ROUTE_LOCAL: u32 = 2;

/// Something about a packet that a set can be keyed by.
#[derive(Debug, Clone, Copy)]
pub enum Field {
    InputName,
    OutputName,
    Source(Family),
    /// The IPv4 source, cut to a prefix of this length.
    SourceNetwork(u8),
    Destination(Family),
    Protocol,
    DestinationPort,
}

#[derive(Debug, Clone)]
pub enum Expression {
    /// Must come before any use of that family's addresses.
    Is(Family),
    SourceIn(IpNet),
    DestinationIn(IpNet),
    In(Vec<Field>, &'static str),
    NotIn(Vec<Field>, &'static str),
    /// The hook knows of no input interface: the packet is the host's own, or is being bridged.
    NoInput,
    SourceNotLocal,
    DestinationNotLocal,
    /// An ICMPv6 message of this type.
    Icmpv6(u8),
    /// What follows the UDP header is a VXLAN header with this network id.
    VxlanId(u32),
    Invalid,
    /// Established or related.
    Known,
    /// The connection's destination was rewritten.
    Redirected,
    /// The connection's mark has one of these bits.
    ConnectionMarked(u32),
    Marked(u32),
    Mark(u32),
    Unmark(u32),
    Count,
    /// Rewrites the destination to the address and port that a map gives, and sets these bits of
    /// the connection's mark.
    Redirect(Family, Vec<Field>, &'static str, u32),
    Masquerade,
    Accept,
    Drop,
    Return,
    Jump(String),
}

impl Expression {
    pub(super) fn encode(&self, list: Message) -> Message {
        let code = Code(list);
        let code = match self {
            Self::Is(family) => code.meta(META_FAMILY, REGISTER).compare(true, &[*family as u8]),
            Self::SourceIn(net) => code.within(Field::Source(Family::of(net.addr())), *net),
            Self::DestinationIn(net) => {
                code.within(Field::Destination(Family::of(net.addr())), *net)
            }
            Self::In(fields, set) => code.look_up(fields, set, |lookup| lookup.big(5, 0)),
            Self::NotIn(fields, set) => code.look_up(fields, set, |lookup| lookup.big(5, 1)),
            Self::NoInput => code.meta(META_INPUT_INDEX, REGISTER).compare(true, &[0; 4]),
            Self::SourceNotLocal => code.not_local(1),
            Self::DestinationNotLocal => code.not_local(2),
            Self::Icmpv6(kind) => (code.load(Field::Protocol, REGISTER).compare(true, &[58]))
                .op("payload", |load| load.big(1, REGISTER).big(2, 2).big(3, 0).big(4, 1))
                .compare(true, &[*kind]),
            Self::VxlanId(id) => code
                .op("payload", |load| load.big(1, REGISTER).big(2, 2).big(3, 12).big(4, 3))
                .compare(true, &id.to_be_bytes()[1..]),
            Self::Invalid => code.tracked(CT_STATE, 0b1),
            Self::Known => code.tracked(CT_STATE, 0b110),
            Self::Redirected => code.tracked(CT_STATUS, 1 << 5),
            Self::ConnectionMarked(bits) => code.tracked(CT_MARK, *bits),
            Self::Marked(bits) => (code.meta(META_MARK, REGISTER))
                .mask(&bits.to_ne_bytes(), &[0; 4])
                .compare(true, &bits.to_ne_bytes()),
            Self::Mark(bits) => code.mark(*bits, *bits),
            Self::Unmark(bits) => code.mark(*bits, 0),
            Self::Count => code.op("counter", |counter| counter),
            Self::Redirect(family, fields, map, bits) => {
                let port = REGISTER + Field::Destination(*family).datatype().length() / 4;
                let found = code.look_up(fields, map, |lookup| lookup.big(3, REGISTER));
                found.mark_connection(*bits).op("nat", |nat| {
                    nat.big(1, 1).big(2, *family as u32).big(3, REGISTER).big(5, port)
                })
            }
            Self::Masquerade => code.op("masq", |masquerade| masquerade),
            Self::Accept => code.verdict(ACCEPT, None),
            Self::Drop => code.verdict(DROP, None),
            Self::Return => code.verdict((-5_i32).cast_unsigned(), None),
            Self::Jump(chain) => code.verdict((-3_i32).cast_unsigned(), Some(chain)),
        };
        code.0
    }
}

impl Field {
    fn datatype(self) -> Datatype {
        match self {
            Self::InputName | Self::OutputName => Datatype::Interface,
            Self::Source(Family::V4) | Self::Destination(Family::V4) => Datatype::Ipv4,
            Self::Source(Family::V6) | Self::Destination(Family::V6) => Datatype::Ipv6,
            Self::SourceNetwork(_) => Datatype::Ipv4,
            Self::Protocol => Datatype::Protocol,
            Self::DestinationPort => Datatype::Port,
        }
    }
}

/// A list of instructions. Operands are numbered as in `linux/netfilter/nf_tables.h`.
struct Code(Message);

impl Code {
    fn op(self, name: &str, operands: impl FnOnce(Message) -> Message) -> Self {
        Self(self.0.nest(LIST_ITEM, |item| item.text(NAME, name).nest(OPERANDS, operands)))
    }

    fn meta(self, key: u32, register: u32) -> Self {
        self.op("meta", |meta| meta.big(1, register).big(META_KEY, key))
    }

    fn load(self, field: Field, register: u32) -> Self {
        const NETWORK: u32 = 1;
        const TRANSPORT: u32 = 2;
        let (header, offset, length) = match field {
            Field::InputName => return self.meta(6, register),
            Field::OutputName => return self.meta(7, register),
            Field::Protocol => return self.meta(16, register),
            Field::SourceNetwork(prefix) => {
                let mask = !u32::MAX.checked_shr(prefix.into()).unwrap_or(0);
                let source = self.load(Field::Source(Family::V4), register);
                return source.mask_in(register, &mask.to_be_bytes(), &[0; 4]);
            }
            Field::Source(Family::V4) => (NETWORK, 12, 4),
            Field::Destination(Family::V4) => (NETWORK, 16, 4),
            Field::Source(Family::V6) => (NETWORK, 8, 16),
            Field::Destination(Family::V6) => (NETWORK, 24, 16),
            Field::DestinationPort => (TRANSPORT, 2, 2),
        };
        self.op("payload", |load| {
            load.big(1, register).big(2, header).big(3, offset).big(4, length)
        })
    }

    fn compare(self, equal: bool, value: &[u8]) -> Self {
        self.op("cmp", |compare| {
            compare
                .big(1, REGISTER)
                .big(2, u32::from(!equal))
                .nest(COMPARED_WITH, |it| it.bytes(DATA, value))
        })
    }

    fn mark(self, bits: u32, value: u32) -> Self {
        (self.meta(META_MARK, REGISTER))
            .mask(&(!bits).to_ne_bytes(), &value.to_ne_bytes())
            .op("meta", |meta| meta.big(META_KEY, META_MARK).big(3, REGISTER))
    }

    fn mark_connection(self, bits: u32) -> Self {
        self.op("ct", |ct| ct.big(1, SPARE_REGISTER).big(2, CT_MARK))
            .mask_in(SPARE_REGISTER, &(!bits).to_ne_bytes(), &bits.to_ne_bytes())
            .op("ct", |ct| ct.big(2, CT_MARK).big(4, SPARE_REGISTER))
    }

    fn mask(self, and: &[u8], xor: &[u8]) -> Self {
        self.mask_in(REGISTER, and, xor)
    }

    fn mask_in(self, register: u32, and: &[u8], xor: &[u8]) -> Self {
        self.op("bitwise", |bitwise| {
            (bitwise.big(1, register).big(2, register))
                .big(3, u32::try_from(and.len()).unwrap_or(0))
                .nest(4, |it| it.bytes(DATA, and))
                .nest(5, |it| it.bytes(DATA, xor))
        })
    }

    fn within(self, field: Field, net: IpNet) -> Self {
        let mask = octets(net.netmask());
        (self.load(field, REGISTER))
            .mask(&mask, &vec![0; mask.len()])
            .compare(true, &octets(net.network()))
    }

    fn look_up(mut self, fields: &[Field], set: &str, rest: impl Fn(Message) -> Message) -> Self {
        let mut register = REGISTER;
        for field in fields {
            self = self.load(*field, register);
            register += field.datatype().length() / 4;
        }
        self.op("lookup", |lookup| rest(lookup.text(1, set).big(2, REGISTER)))
    }

    fn not_local(self, which_address: u32) -> Self {
        const ADDRESS_TYPE: u32 = 3;
        self.op("fib", |fib| fib.big(1, REGISTER).big(2, ADDRESS_TYPE).big(3, which_address))
            .compare(false, &ROUTE_LOCAL.to_ne_bytes())
    }

    fn tracked(self, key: u32, any_of: u32) -> Self {
        self.op("ct", |ct| ct.big(1, REGISTER).big(2, key))
            .mask(&any_of.to_ne_bytes(), &[0; 4])
            .compare(false, &[0; 4])
    }

    fn verdict(self, code: u32, chain: Option<&str>) -> Self {
        self.op("immediate", |immediate| {
            immediate.big(1, 0).nest(IMMEDIATE_DATA, |data| {
                data.nest(VERDICT, |verdict| {
                    verdict
                        .big(VERDICT_CODE, code)
                        .maybe(chain, |it, chain| it.text(VERDICT_CHAIN, chain))
                })
            })
        })
    }
}
