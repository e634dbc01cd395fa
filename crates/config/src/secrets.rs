//! Keeps secrets out of the lines that errors quote, since errors are logged.

/// A key whose name holds one of these may have a secret for its value.
const SENSITIVE: [&str; 4] = ["secret", "password", "token", "encrypt"];

/// Stars out what follows a sensitive key on its line, and the credentials of each
/// URL. It needs no sound syntax, and moves no byte.
pub(crate) fn masked(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for line in bytes.split_mut(|byte| *byte == b'\n') {
        mask_values(line);
        line.split_mut(|byte| *byte == b'"').for_each(mask_credentials);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn mask_values(line: &mut [u8]) {
    let lowered = line.to_ascii_lowercase();
    let find = |word: &str| lowered.windows(word.len()).position(|it| it == word.as_bytes());
    let Some(key) = SENSITIVE.into_iter().filter_map(find).min() else { return };
    let rest = &mut line[key..];
    let Some(sign) = rest.iter().position(|byte| b"=: \t".contains(byte)) else { return };
    let is_kept = |byte: &u8| byte.is_ascii_whitespace() || b"=:\"{}[],".contains(byte);
    rest[sign..].iter_mut().filter(|byte| !is_kept(byte)).for_each(|byte| *byte = b'*');
}

fn mask_credentials(string: &mut [u8]) {
    if let Some(end) = string.iter().rposition(|byte| *byte == b'@') {
        let start = string[..end].windows(3).position(|it| it == b"://").map_or(0, |at| at + 3);
        if string[start..end].contains(&b':') {
            string[start..end].fill(b'*');
        }
    }
}
