//! Tells standard output from standard error, in a stream that carries both.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Stdout,
    Stderr,
}

/// Each frame has a head of eight bytes: its channel, three zeros, and its length.
const HEAD: usize = 8;

/// Takes the stream in pieces of any size.
#[derive(Debug)]
pub struct Frames {
    /// A terminal's output has no frames.
    is_terminal: bool,
    head: [u8; HEAD],
    head_filled: usize,
    left: usize,
}

impl Frames {
    pub fn new(is_terminal: bool) -> Self {
        Self { is_terminal, head: [0; HEAD], head_filled: 0, left: 0 }
    }

    pub fn split(&mut self, mut bytes: &[u8], mut deliver: impl FnMut(Channel, &[u8])) {
        if self.is_terminal {
            return deliver(Channel::Stdout, bytes);
        }
        while let Some((first, rest)) = bytes.split_first() {
            if self.left > 0 {
                let (payload, rest) = bytes.split_at(self.left.min(bytes.len()));
                deliver(if self.head[0] < 2 { Channel::Stdout } else { Channel::Stderr }, payload);
                self.left -= payload.len();
                bytes = rest;
                continue;
            }
            self.head[self.head_filled] = *first;
            self.head_filled = (self.head_filled + 1) % HEAD;
            bytes = rest;
            if self.head_filled == 0 {
                let [.., a, b, c, d] = self.head;
                self.left = u32::from_be_bytes([a, b, c, d]) as usize;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_found_however_the_bytes_arrive() {
        let stream = b"\x01\0\0\0\0\0\0\x03one\x02\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\x03two";
        for piece in 1..=stream.len() {
            let (mut frames, mut found) = (Frames::new(false), [Vec::new(), Vec::new()]);
            for bytes in stream.chunks(piece) {
                frames.split(bytes, |channel, bytes| {
                    found[channel as usize].extend_from_slice(bytes)
                });
            }
            assert_eq!(found, [b"one", b"two"]);
        }
    }
}
