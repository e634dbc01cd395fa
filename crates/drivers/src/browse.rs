//! Shows an allocation's files to an operator: nothing outside its folder, and no secret.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use linux::fs::path_of;

use crate::AllocDir;
use crate::task_file::open_beneath;

const MAX_PATH_BYTES: usize = 4096;

/// Something in an allocation's folder. Its methods block.
pub struct Entry {
    handle: File,
    /// Where it is on the host, with no links.
    pub path: PathBuf,
}

impl AllocDir {
    /// Follows links that stay inside. What may not be shown is `PermissionDenied`.
    pub fn find(&self, path: &str) -> io::Result<Entry> {
        if path.len() > MAX_PATH_BYTES {
            return Err(io::Error::new(ErrorKind::InvalidInput, "the path is too long"));
        }
        let root = File::open(self.path())?;
        let root_path = fs::read_link(path_of(&root))?;
        let look = |path: &Path| {
            let handle = open_beneath(&root, path)?.ok_or_else(outside)?;
            let path = fs::read_link(path_of(&handle))?;
            match path.strip_prefix(&root_path) {
                Ok(inside) if is_secret(inside) => Err(denied("a task's secrets are never served")),
                Ok(_) => Ok(Entry { handle, path }),
                Err(_) => Err(outside()),
            }
        };
        let path = Path::new(".").join(path.trim_start_matches('/'));
        // The folders on the way count too, or an answer would tell which secrets exist.
        let on_the_way =
            Vec::from_iter(path.ancestors().skip(1).filter(|it| it.iter().count() > 1));
        on_the_way.into_iter().rev().try_for_each(|folder| look(folder).map(drop))?;
        look(&path)
    }
}

fn is_secret(inside: &Path) -> bool {
    let mut parts = inside.iter();
    parts.next().is_some_and(|task| task != "alloc")
        && parts.next().is_some_and(|it| it == "secrets")
}

fn denied(why: &str) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, why)
}

fn outside() -> io::Error {
    denied("the path leads out of the allocation's directory")
}

impl Entry {
    pub fn metadata(&self) -> io::Result<Metadata> {
        self.handle.metadata()
    }

    /// Each name in a folder, in order. A link is described, not followed.
    pub fn list(&self) -> io::Result<Vec<(String, Metadata)>> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let entry = entry.ok()?;
            Some((entry.file_name().to_string_lossy().into_owned(), entry.metadata().ok()?))
        };
        let mut entries = Vec::from_iter(fs::read_dir(path_of(&self.handle))?.filter_map(describe));
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    /// Never a FIFO or a device, nor a file whose other name may be a secret's or the host's.
    pub fn open(&self) -> io::Result<File> {
        let found = self.metadata()?;
        if !found.is_file() {
            return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a plain file"));
        } else if found.nlink() > 1 {
            return Err(denied("a file with hard links is not served; read it with `alloc exec`"));
        }
        File::open(path_of(&self.handle))
    }
}
