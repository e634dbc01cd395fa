//! Quoted strings and heredocs. Each reader returns the text and the offset after it.

use super::Fault;

pub(super) fn quoted(source: &str, start: usize, json: bool) -> Result<(String, usize), Fault> {
    let mut bytes = Vec::new();
    // Inside `${ }`, HCL keeps everything as written, quotes and newlines too.
    let mut braces = 0usize;
    let mut at = start + 1;
    loop {
        let rest = &source.as_bytes()[at..];
        let length = match (rest, braces) {
            ([], _) | ([b'\n', ..], 0) => {
                return Err(Fault::new("this string is never closed", start..at));
            }
            ([b'"', ..], 0) => break,
            ([b'\\', ..], 0) => {
                at += escape(&source[at..], &mut bytes).ok_or_else(|| {
                    Fault::new("unknown escape sequence", at..at + 2)
                        .help("Write \\\\ for a backslash.")
                })?;
                continue;
            }
            ([b'$', b'{', ..], 0) if !json => {
                braces = 1;
                2
            }
            ([b'{', ..], 1..) => {
                braces += 1;
                1
            }
            ([b'}', ..], 1..) => {
                braces -= 1;
                1
            }
            _ => 1,
        };
        bytes.extend(&rest[..length]);
        at += length;
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| Fault::new("the escapes in this string are not UTF-8", start..at + 1))?;
    Ok((text, at + 1))
}

/// Appends what the escape at the start of `text` stands for, and returns its length.
fn escape(text: &str, bytes: &mut Vec<u8>) -> Option<usize> {
    let number = |from: usize, count: usize, radix| {
        let digits = text.get(from..from + count).filter(|digits| !digits.starts_with('+'))?;
        u32::from_str_radix(digits, radix).ok()
    };
    let (code, length) = match *text.as_bytes().get(1)? {
        b'a' => (7, 2),
        b'b' => (8, 2),
        b't' => (9, 2),
        b'n' => (10, 2),
        b'v' => (11, 2),
        b'f' => (12, 2),
        b'r' => (13, 2),
        same @ (b'"' | b'\\' | b'/') => (same.into(), 2),
        kind @ (b'x' | b'0'..=b'7') => {
            let byte = if kind == b'x' { number(2, 2, 16) } else { number(1, 3, 8) };
            bytes.push(byte?.try_into().ok()?);
            return Some(4);
        }
        b'U' => (number(2, 8, 16)?, 10),
        b'u' => match number(2, 4, 16)? {
            high @ 0xd800..0xdc00 if text[6..].starts_with("\\u") => {
                let low = number(8, 4, 16).filter(|low| (0xdc00..0xe000).contains(low))?;
                (0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00), 12)
            }
            code => (code, 6),
        },
        _ => return None,
    };
    bytes.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes());
    Some(length)
}

pub(super) fn heredoc(source: &str, start: usize) -> Result<(String, usize), Fault> {
    let mut lines = source[start..].split_inclusive('\n');
    let header = lines.next().unwrap_or_default();
    let span = start..start + header.trim_end().len();
    let marker = header["<<".len()..].trim_end();
    let (marker, indented) = marker.strip_prefix('-').map_or((marker, false), |rest| (rest, true));
    if marker.is_empty() || !marker.chars().all(|c| c.is_alphanumeric() || c == '_') {
        return Err(Fault::new("a heredoc starts with <<WORD and then a new line", span));
    }
    let mut body: Vec<&str> = Vec::new();
    let mut at = start + header.len();
    for line in lines {
        at += line.len();
        if line.trim() != marker {
            body.push(line);
            continue;
        }
        // `<<-` removes the closing word's indent, but only if every line has it.
        let indent = &line[..line.len() - line.trim_start().len()];
        let removable = indented && body.iter().all(|line| line.starts_with(indent));
        let cut = if removable { indent.len() } else { 0 };
        return Ok((body.iter().map(|line| &line[cut..]).collect(), at));
    }
    Err(Fault::new("this heredoc is never closed", span))
}
