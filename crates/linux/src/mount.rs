//! Mounts handled by descriptor, so that no symbolic link can redirect one.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, FileType, Mode, fstat, mkdirat, mknodat};
use rustix::fs::{readlinkat, statat, symlinkat};
use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountPropagationFlags};
use rustix::mount::{MoveMountFlags, OpenTreeFlags, UnmountFlags};
use rustix::process::{chdir, chroot, fchdir, pivot_root};

pub use rustix::mount::MountAttrFlags as Attributes;

/// Stops the mounts of a fresh namespace from reaching the host's. With `follow_host`, the
/// host's later mounts still arrive.
pub fn stop_propagation(follow_host: bool) -> io::Result<()> {
    let kind = match follow_host {
        true => MountPropagationFlags::DOWNSTREAM,
        false => MountPropagationFlags::PRIVATE,
    };
    Ok(mount::mount_change("/", kind | MountPropagationFlags::REC)?)
}

/// A tree of mounts, detached until [`Mount::attach`]. The descriptor is its top.
pub struct Mount(OwnedFd);

impl AsFd for Mount {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Mount {
    /// A second view of `path`, with the mounts below it.
    pub fn bind(path: &Path) -> io::Result<Self> {
        Self::bind_at(CWD, path)
    }

    pub fn bind_at(dir: impl AsFd, path: impl AsRef<Path>) -> io::Result<Self> {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::OPEN_TREE_CLOEXEC
            | OpenTreeFlags::AT_RECURSIVE;
        Ok(Self(mount::open_tree(dir, path.as_ref(), flags)?))
    }

    /// A second view of `path` alone, which neither sends nor receives mounts.
    pub(crate) fn bare(path: &Path) -> io::Result<Self> {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
        let mount = Self(mount::open_tree(CWD, path, flags)?);
        mount.set(Attributes::empty(), MountPropagationFlags::PRIVATE, 0)?;
        Ok(mount)
    }

    /// A new file system.
    pub fn new(kind: &str, options: &[(&str, &str)], attributes: Attributes) -> io::Result<Self> {
        let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
        for (key, value) in [("source", kind)].iter().chain(options) {
            mount::fsconfig_set_string(&context, *key, *value)?;
        }
        mount::fsconfig_create(&context)?;
        Ok(Self(mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?))
    }

    pub fn is_dir(&self) -> io::Result<bool> {
        Ok(FileType::from_raw_mode(fstat(self)?.st_mode).is_dir())
    }

    /// Adds `attributes` to every mount of the tree.
    pub fn restrict(&self, attributes: Attributes) -> io::Result<()> {
        self.set(attributes, MountPropagationFlags::empty(), libc::AT_RECURSIVE)
    }

    /// Makes the top mount read-only, and leaves those below it as they are.
    pub fn seal(&self) -> io::Result<()> {
        self.set(Attributes::MOUNT_ATTR_RDONLY, MountPropagationFlags::empty(), 0)
    }

    fn set(
        &self,
        attributes: Attributes,
        propagation: MountPropagationFlags,
        flags: i32,
    ) -> io::Result<()> {
        // The kernel's `mount_attr`: what to set, what to clear, propagation, user namespace.
        let request = [u64::from(attributes.bits()), 0, u64::from(propagation.bits()), 0];
        let (fd, flags) = (self.0.as_raw_fd(), flags | libc::AT_EMPTY_PATH);
        let (address, size) = (request.as_ptr(), size_of_val(&request));
        // SAFETY: the path is a C string, and `request` is live and as large as stated.
        match unsafe {
            libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), flags, address, size)
        } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Mounts the tree on `name` in `dir`. A symbolic link there is covered, not followed.
    pub fn attach(&self, dir: impl AsFd, name: impl AsRef<Path>) -> io::Result<()> {
        let flags =
            MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
        Ok(mount::move_mount(self, "", dir, name.as_ref(), flags)?)
    }

    /// Makes an empty mount point for this tree.
    pub fn make_point(&self, dir: impl AsFd, name: &OsStr) -> io::Result<()> {
        match self.is_dir()? {
            true => Ok(mkdirat(dir, name, Mode::from_raw_mode(0o755))?),
            false => Ok(mknodat(dir, name, FileType::RegularFile, Mode::from_raw_mode(0o644), 0)?),
        }
    }

    /// Covers `dir` with a folder in memory that shows the same entries, so that mount points
    /// can be added to a folder that must not be written. [`Mount::seal`] it afterwards.
    pub fn stand_in_for(dir: impl AsFd) -> io::Result<Self> {
        let mode = format!("{:o}", fstat(&dir)?.st_mode & 0o7777);
        let stand_in = Self::new("tmpfs", &[("mode", &mode)], Attributes::MOUNT_ATTR_NODEV)?;
        let names = crate::fs::names_in(&dir)?;
        stand_in.attach(&dir, "")?;
        // `dir` still leads to what is now covered.
        for name in &names {
            let mode = statat(&dir, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode;
            if FileType::from_raw_mode(mode).is_symlink() {
                symlinkat(readlinkat(&dir, name, Vec::new())?, &stand_in, name)?;
            } else {
                let entry = Self::bind_at(&dir, name)?;
                entry.make_point(&stand_in, name)?;
                entry.attach(&stand_in, name)?;
            }
        }
        Ok(stand_in)
    }

    /// Makes this attached tree the root, and lets go of the old one.
    pub fn pivot_into(&self) -> io::Result<()> {
        fchdir(self)?;
        // This stacks the old root on the new, so it needs no folder to be put in.
        pivot_root(".", ".")?;
        mount::unmount(".", UnmountFlags::DETACH)?;
        Ok(chdir("/")?)
    }

    /// Makes this attached tree the root where `pivot_root` cannot, as on an initial ramdisk.
    pub fn chroot_into(&self) -> io::Result<()> {
        fchdir(self)?;
        mount::mount_move(".", "/")?;
        chroot(".")?;
        Ok(chdir("/")?)
    }
}
