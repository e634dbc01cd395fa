//! Archives and compressed files, within the operator's limits.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use model::artifact::{Archive, Compression, Limits};
use ruzstd::decoding::StreamingDecoder;
use tar::EntryType;

const MAX_LINK_BYTES: u64 = 4096;

/// What an artifact may still take up. A limit of zero is none.
pub(crate) struct Budget {
    bytes: u64,
    files: u64,
}

impl Budget {
    pub(crate) fn new(limits: &Limits) -> Self {
        let most = |limit| if limit == 0 { u64::MAX } else { limit };
        Self { bytes: most(limits.unpacked_bytes), files: most(limits.unpacked_files) }
    }

    fn charge(&mut self, files: u64, bytes: u64) -> io::Result<()> {
        let over = |what, key| {
            io::Error::other(format!(
                "it holds too many {what}; raise `{key}` in the agent's `artifact` block"
            ))
        };
        let (files, bytes) = (self.files.checked_sub(files), self.bytes.checked_sub(bytes));
        self.files = files.ok_or_else(|| over("files", "decompression_file_count_limit"))?;
        self.bytes = bytes.ok_or_else(|| over("bytes", "decompression_size_limit"))?;
        Ok(())
    }

    pub(crate) fn charge_tree(&mut self, folder: &Path) -> io::Result<()> {
        let mut folders = vec![folder.to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let metadata = entry.metadata()?;
                self.charge(1, metadata.len())?;
                folders.extend(metadata.is_dir().then(|| entry.path()));
            }
        }
        Ok(())
    }

    fn write(&mut self, contents: impl Read, path: &Path, mode: u32) -> io::Result<()> {
        let mut file = File::create_new(path)?;
        file.set_permissions(Permissions::from_mode(mode & 0o777))?;
        let written = io::copy(&mut contents.take(self.bytes.saturating_add(1)), &mut file)?;
        self.charge(0, written)
    }
}

/// Makes `to`: a folder, or the one file.
pub(crate) fn unpack(
    archive: Archive,
    file: File,
    to: &Path,
    budget: &mut Budget,
) -> io::Result<()> {
    let file = BufReader::new(file);
    match archive {
        Archive::OneFile(compression) => budget.write(decoder(compression, file)?, to, 0o644),
        Archive::Tar(None) => untar(file, to, budget),
        Archive::Tar(Some(compression)) => untar(decoder(compression, file)?, to, budget),
        Archive::Zip => unzip(file, to, budget),
    }
}

fn decoder(compression: Compression, file: BufReader<File>) -> io::Result<Box<dyn Read>> {
    Ok(match compression {
        Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        Compression::Xz => Box::new(lzma_rust2::XzReader::new(file, true)),
        Compression::Zstd => {
            Box::new(ZstdFrames(Some(StreamingDecoder::new(file).map_err(io::Error::other)?)))
        }
    })
}

/// The decoder alone would end silently after the first of several frames.
struct ZstdFrames(Option<StreamingDecoder<BufReader<File>, ruzstd::decoding::FrameDecoder>>);

impl Read for ZstdFrames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut frame) = self.0.take() {
            let length = frame.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                self.0 = Some(frame);
                return Ok(length);
            }
            let mut file = frame.into_inner();
            if !file.fill_buf()?.is_empty() {
                self.0 = Some(StreamingDecoder::new(file).map_err(io::Error::other)?);
            }
        }
        Ok(0)
    }
}

fn untar(reader: impl Read, to: &Path, budget: &mut Budget) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in tar::Archive::new(reader).entries()? {
        let mut entry = entry?;
        let (kind, name) = (entry.header().entry_type(), entry.path()?.into_owned());
        if kind == EntryType::XGlobalHeader {
            continue;
        }
        let (path, mode) = (place(to, &name, budget)?, entry.header().mode()?);
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        match kind {
            EntryType::Directory => make_folder(&path, mode)?,
            EntryType::Symlink => symlink(target, path)?,
            EntryType::Link => fs::hard_link(inside(to, &target)?, path)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                budget.write(&mut entry, &path, mode)?;
            }
            _ => return Err(io::Error::other(format!("{name:?} is a device or a pipe"))),
        }
    }
    Ok(())
}

fn unzip(file: BufReader<File>, to: &Path, budget: &mut Budget) -> io::Result<()> {
    fs::create_dir(to)?;
    let mut archive = zip::ZipArchive::new(file)?;
    for position in 0..archive.len() {
        let entry = archive.by_index(position)?;
        let path = place(to, Path::new(&*entry.name()?), budget)?;
        let mode = entry.unix_mode().filter(|mode| mode & 0o777 != 0);
        if entry.is_dir() {
            make_folder(&path, mode.unwrap_or(0o755))?;
        } else if entry.is_symlink() {
            symlink(io::read_to_string(entry.take(MAX_LINK_BYTES))?, path)?;
        } else {
            budget.write(entry, &path, mode.unwrap_or(0o644))?;
        }
    }
    Ok(())
}

/// Where an entry goes, with its folders made, and any earlier file of that name gone.
fn place(root: &Path, name: &Path, budget: &mut Budget) -> io::Result<PathBuf> {
    budget.charge(1, 0)?;
    let path = inside(root, name)?;
    path.parent().map(fs::create_dir_all).transpose()?;
    match fs::remove_file(&path) {
        Err(error) if ![ErrorKind::NotFound, ErrorKind::IsADirectory].contains(&error.kind()) => {
            Err(error)
        }
        _ => Ok(path),
    }
}

fn inside(root: &Path, name: &Path) -> io::Result<PathBuf> {
    let mut path = root.to_owned();
    for component in name.components() {
        if component == Component::ParentDir || path.is_symlink() {
            return Err(io::Error::other(format!("{name:?} leads out of the archive")));
        }
        path.extend(matches!(component, Component::Normal(_)).then_some(component));
    }
    Ok(path)
}

/// Its owner must be able to fill it.
fn make_folder(path: &Path, mode: u32) -> io::Result<()> {
    fs::create_dir_all(path)?;
    fs::set_permissions(path, Permissions::from_mode(mode & 0o777 | 0o700))
}
