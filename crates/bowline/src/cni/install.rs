//! `bowline cni install`: copies of this program, under the plugins' names.
//!
//! They are copies, not links, because `cp` writes through a link: putting one reference plugin
//! back would replace them all.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::terminal::say;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Replace plugins that are already there
    #[arg(long)]
    force: bool,
    /// The runtime's plugin folder, such as /opt/cni/bin
    dir: PathBuf,
}

pub(crate) fn run(Args { force, dir }: &Args) -> Result<()> {
    let kinds = plugins::kinds();
    let mut present = Vec::new();
    for kind in &kinds {
        let Ok(found) = dir.join(kind).symlink_metadata() else { continue };
        if found.is_dir() {
            bail!("{} is a folder; move it away", dir.join(kind).display());
        }
        present.push(kind.as_str());
    }
    if !force && !present.is_empty() {
        let (dir, present) = (dir.display(), present.join(", "));
        bail!("{dir} already has {present}; keep a copy of the folder, then add --force");
    }
    install(dir, &kinds, *force)
        .with_context(|| format!("cannot install the plugins in {}", dir.display()))?;
    Ok(say(format_args!(
        "Installed in {}, standing in for the reference plugins v{}: {}",
        dir.display(),
        plugins::REFERENCE_VERSION,
        kinds.join(", ")
    ))?)
}

/// Every copy is whole and on disk before the first takes its name.
fn install(dir: &Path, kinds: &[String], force: bool) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    // In a folder, since a runtime may run every file that it finds beside the plugins.
    let drafts = tempfile::Builder::new().prefix(".bowline-").tempdir_in(dir)?;
    // By their one size and time, the copies know each other, and delegate without a new process.
    let time = SystemTime::now();
    for kind in kinds {
        let mut copy = File::create_new(drafts.path().join(kind))?;
        io::copy(&mut File::open("/proc/self/exe")?, &mut copy)?;
        copy.set_permissions(Permissions::from_mode(0o755))?;
        copy.set_modified(time)?;
        copy.sync_all()?;
    }
    let flags = if force { RenameFlags::empty() } else { RenameFlags::NOREPLACE };
    for kind in kinds {
        renameat_with(CWD, drafts.path().join(kind), CWD, dir.join(kind), flags)?;
    }
    File::open(dir)?.sync_all()
}
