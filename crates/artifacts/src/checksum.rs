//! Whether a download is the file that the job meant.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use data_encoding::HEXLOWER;
use model::artifact::{Checksum, Hash};
use sha2::Digest;

pub(crate) fn verify(path: &Path, hash: Hash, expected: &str) -> Result<(), String> {
    let actual = match hash {
        Hash::Md5 => digest::<md5::Md5>(path),
        Hash::Sha1 => digest::<sha1::Sha1>(path),
        Hash::Sha256 => digest::<sha2::Sha256>(path),
        Hash::Sha512 => digest::<sha2::Sha512>(path),
    };
    match actual.map_err(|cause| format!("cannot read it back: {cause}"))? {
        actual if actual == expected => Ok(()),
        actual => Err(format!("its checksum is {hash}:{actual}, and the job expects {expected}")),
    }
}

fn digest<D: Digest>(path: &Path) -> io::Result<String> {
    let (mut state, mut file) = (D::new(), BufReader::with_capacity(1 << 16, File::open(path)?));
    while let chunk @ [_, ..] = file.fill_buf()? {
        state.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    Ok(HEXLOWER.encode(&state.finalize()))
}

/// In lines of `HEX  NAME`, of `SHA256 (NAME) = HEX`, or of the hex alone.
pub(crate) fn find(list: &str, file_name: &str) -> Result<(Hash, String), String> {
    let entry = |line: &str| {
        let line = line.trim_start_matches('\u{feff}').trim();
        let tagged = line.split_once(" (").and_then(|(_, rest)| rest.rsplit_once(") = "));
        let plain = line.split_once(char::is_whitespace).map(|(hex, name)| (name, hex));
        let (name, hex) = tagged.or(plain).unwrap_or((file_name, line));
        let name = name.trim_start().trim_start_matches('*').rsplit('/').next()?;
        match Checksum::parse(hex) {
            Ok(Checksum::Digest(hash, digest)) if name == file_name => Some((hash, digest)),
            _ => None,
        }
    };
    list.lines().find_map(entry).ok_or_else(|| format!("the list of checksums lacks {file_name:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_list_gives_the_files_checksum() {
        let (ours, other) = ("a".repeat(32), "b".repeat(32));
        for list in [
            format!("{other}  b.zip\r\n{ours} *dist/a b.zip\r\n"),
            format!("\u{feff}MD5 (a b.zip) = {ours}"),
            format!("\n{ours}\n"),
        ] {
            assert_eq!(find(&list, "a b.zip"), Ok((Hash::Md5, ours.clone())), "{list}");
        }
        assert!(find(&format!("{other}  b.zip"), "a.zip").is_err());
    }
}
