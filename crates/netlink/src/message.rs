//! The wire format that all netlink families share: a header, a fixed part, then attributes.

pub(crate) const ACK: u16 = 0x4;
pub(crate) const DUMP: u16 = 0x300;
pub(crate) const REPLACE: u16 = 0x100;
pub(crate) const EXCLUSIVE: u16 = 0x200;
pub(crate) const CREATE: u16 = 0x400;
pub(crate) const APPEND: u16 = 0x800;

const REQUEST: u16 = 0x1;
const NESTED: u16 = 0x8000;
const KIND_MASK: u16 = 0x3fff;
const HEADER: usize = 16;

/// A request under construction.
pub(crate) struct Message {
    kind: u16,
    flags: u16,
    body: Vec<u8>,
}

impl Message {
    pub(crate) fn new(kind: u16, flags: u16, fixed: &[u8]) -> Self {
        Self { kind, flags: flags | REQUEST, body: fixed.to_vec() }
    }

    pub(crate) fn flagged(mut self, flags: u16) -> Self {
        self.flags |= flags;
        self
    }

    pub(crate) fn bytes(self, kind: u16, value: &[u8]) -> Self {
        self.attribute(kind, |message| message.raw(value))
    }

    pub(crate) fn text(self, kind: u16, value: &str) -> Self {
        self.attribute(kind, |message| message.raw(value.as_bytes()).raw(&[0]))
    }

    /// A number in the machine's byte order, as rtnetlink has them.
    pub(crate) fn native(self, kind: u16, value: u32) -> Self {
        self.bytes(kind, &value.to_ne_bytes())
    }

    /// A number in network byte order, as netfilter has them.
    pub(crate) fn big(self, kind: u16, value: u32) -> Self {
        self.bytes(kind, &value.to_be_bytes())
    }

    pub(crate) fn nest(self, kind: u16, fill: impl FnOnce(Self) -> Self) -> Self {
        self.attribute(kind | NESTED, fill)
    }

    pub(crate) fn maybe<T>(self, value: Option<T>, add: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => add(self, value),
            None => self,
        }
    }

    pub(crate) fn raw(mut self, bytes: &[u8]) -> Self {
        self.body.extend_from_slice(bytes);
        self
    }

    fn attribute(self, kind: u16, fill: impl FnOnce(Self) -> Self) -> Self {
        let start = self.body.len();
        let mut message = fill(self.raw(&[0, 0]).raw(&kind.to_ne_bytes()));
        // No valid attribute is this long, and the kernel refuses a length of zero.
        let length = u16::try_from(message.body.len() - start).unwrap_or(0);
        message.body[start..start + 2].copy_from_slice(&length.to_ne_bytes());
        message.body.resize(message.body.len().next_multiple_of(4), 0);
        message
    }

    pub(crate) fn encode(&self, sequence: u32, out: &mut Vec<u8>) {
        let length = u32::try_from(HEADER + self.body.len()).unwrap_or(0);
        out.extend_from_slice(&length.to_ne_bytes());
        out.extend_from_slice(&self.kind.to_ne_bytes());
        out.extend_from_slice(&self.flags.to_ne_bytes());
        out.extend_from_slice(&sequence.to_ne_bytes());
        out.extend_from_slice(&[0; 4]);
        out.extend_from_slice(&self.body);
    }
}

/// One message from the kernel.
pub(crate) struct Reply<'a> {
    pub(crate) kind: u16,
    pub(crate) flags: u16,
    pub(crate) sequence: u32,
    /// In a notification, that of the socket whose request caused it.
    pub(crate) port: u32,
    pub(crate) body: &'a [u8],
}

pub(crate) fn replies(mut datagram: &[u8]) -> impl Iterator<Item = Reply<'_>> {
    std::iter::from_fn(move || {
        let length = u32::from_ne_bytes(array(datagram, 0)?) as usize;
        let reply = Reply {
            kind: u16::from_ne_bytes(array(datagram, 4)?),
            flags: u16::from_ne_bytes(array(datagram, 6)?),
            sequence: u32::from_ne_bytes(array(datagram, 8)?),
            port: u32::from_ne_bytes(array(datagram, 12)?),
            body: datagram.get(HEADER..length)?,
        };
        datagram = datagram.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some(reply)
    })
}

pub(crate) fn array<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// Attributes, read on demand, so that those of a newer kernel are simply passed over.
#[derive(Clone, Copy, Default)]
pub(crate) struct Attributes<'a>(pub(crate) &'a [u8]);

impl<'a> Attributes<'a> {
    pub(crate) fn after(fixed: usize, body: &'a [u8]) -> Self {
        Self(body.get(fixed..).unwrap_or_default())
    }

    pub(crate) fn all(self) -> impl Iterator<Item = (u16, &'a [u8])> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let [a, b, c, d, ..] = *rest else { return None };
            let length = usize::from(u16::from_ne_bytes([a, b]));
            let value = rest.get(4..length)?;
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
            Some((u16::from_ne_bytes([c, d]) & KIND_MASK, value))
        })
    }

    pub(crate) fn bytes(self, kind: u16) -> Option<&'a [u8]> {
        self.all().find(|(found, _)| *found == kind).map(|(_, value)| value)
    }

    /// A missing nest reads as an empty one.
    pub(crate) fn nest(self, kind: u16) -> Self {
        Self(self.bytes(kind).unwrap_or_default())
    }

    pub(crate) fn text(self, kind: u16) -> Option<String> {
        self.bytes(kind).map(text)
    }

    pub(crate) fn native(self, kind: u16) -> Option<u32> {
        array(self.bytes(kind)?, 0).map(u32::from_ne_bytes)
    }

    pub(crate) fn big(self, kind: u16) -> Option<u32> {
        array(self.bytes(kind)?, 0).map(u32::from_be_bytes)
    }
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next().unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<u8> {
        let mut wire = Vec::new();
        let message = Message::new(7, 0, &[0; 4]).text(1, "odd!!").nest(2, |nest| nest.big(3, 9));
        message.encode(42, &mut wire);
        wire
    }

    #[test]
    fn a_message_reads_back() {
        let wire = sample();
        let reply = replies(&wire).next().unwrap();
        let attributes = Attributes::after(4, reply.body);
        assert_eq!((reply.kind, reply.sequence), (7, 42));
        assert_eq!(attributes.text(1).unwrap(), "odd!!");
        assert_eq!(attributes.nest(2).big(3), Some(9));
    }

    #[test]
    fn a_message_cut_short_yields_nothing() {
        let wire = sample();
        for length in 0..wire.len() {
            assert_eq!(replies(&wire[..length]).count(), 0);
            assert_eq!(Attributes::after(20, &wire[..length]).nest(2).big(3), None);
        }
    }
}
