//! The kinds of archive, and their extensions.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Archive {
    Zip,
    Tar(Option<Compression>),
    OneFile(Compression),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compression {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

/// By extension, the longer ones first.
const ARCHIVES: [(&str, Archive); 14] = {
    use Compression::{Bzip2, Gzip, Xz, Zstd};
    [
        ("tar.gz", Archive::Tar(Some(Gzip))),
        ("tar.bz2", Archive::Tar(Some(Bzip2))),
        ("tar.xz", Archive::Tar(Some(Xz))),
        ("tar.zst", Archive::Tar(Some(Zstd))),
        ("tgz", Archive::Tar(Some(Gzip))),
        ("tbz2", Archive::Tar(Some(Bzip2))),
        ("txz", Archive::Tar(Some(Xz))),
        ("tzst", Archive::Tar(Some(Zstd))),
        ("tar", Archive::Tar(None)),
        ("zip", Archive::Zip),
        ("gz", Archive::OneFile(Gzip)),
        ("bz2", Archive::OneFile(Bzip2)),
        ("xz", Archive::OneFile(Xz)),
        ("zst", Archive::OneFile(Zstd)),
    ]
};

impl Archive {
    /// What the option `archive` names.
    pub(super) fn named(kind: &str) -> Result<Self, String> {
        let found = ARCHIVES.iter().find(|(extension, _)| *extension == kind);
        found.map(|(_, archive)| *archive).ok_or_else(|| {
            let known = ARCHIVES.map(|(extension, _)| extension).join(", ");
            format!("unknown `archive` {kind:?}; use false, or one of {known}")
        })
    }

    /// A file's name without its extension, and what that stands for.
    pub(super) fn of_file(name: &str) -> Option<(&str, Self)> {
        ARCHIVES.iter().find_map(|(extension, archive)| {
            Some((name.strip_suffix(extension)?.strip_suffix('.')?, *archive))
        })
    }
}
