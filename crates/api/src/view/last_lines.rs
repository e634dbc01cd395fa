//! Finds where the last lines of a text begin, reading it backwards in pieces.

/// An unfinished line counts as one.
pub struct LastLines {
    wanted: u64,
    has_begun: bool,
}

impl LastLines {
    pub fn new(wanted: u64) -> Self {
        Self { wanted, has_begun: false }
    }

    /// Takes the piece before the last one given, and says where in it they begin, if they do.
    pub fn look_back(&mut self, piece: &[u8]) -> Option<u64> {
        for (position, byte) in piece.iter().enumerate().rev() {
            if std::mem::replace(&mut self.has_begun, true) && *byte == b'\n' {
                self.wanted = self.wanted.saturating_sub(1);
            }
            if self.wanted == 0 {
                return Some(position as u64 + 1);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_counted_across_pieces() {
        let start = |count, text: &[u8]| LastLines::new(count).look_back(text);
        assert_eq!([start(2, b"a\nb\nc\n"), start(1, b"a\nb\nc")], [Some(2), Some(4)]);
        assert_eq!([start(0, b"a\nb\n"), start(2, b"a\nb\n")], [Some(4), None]);
        let mut search = LastLines::new(1);
        assert_eq!([search.look_back(b"b\n"), search.look_back(b"a\n")], [None, Some(2)]);
    }
}
