//! Network namespaces that are kept alive by a mount on a file.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use rustix::mount::{self, MountPropagationFlags, UnmountFlags};
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::thread::{LinkNameSpaceType, UnshareFlags};

use crate::isolation::on_own_thread;
use crate::socket::socket_option;

const OWN: &str = "/proc/thread-self/ns/net";
const NSFS_MAGIC: rustix::fs::FsWord = 0x6e73_6673;
const SO_NETNS_COOKIE: libc::c_int = 71;

#[derive(Debug, thiserror::Error)]
#[error("cannot {operation} {}: {cause}", path.display())]
pub struct Error {
    operation: &'static str,
    path: PathBuf,
    cause: io::Error,
}

fn failed(operation: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error { operation, path: path.to_owned(), cause }
}

/// An open network namespace.
pub struct Namespace {
    file: File,
    path: PathBuf,
}

impl Namespace {
    /// None when nothing is at the path, or only the file that a namespace was once mounted on.
    pub fn open(path: &Path) -> Result<Option<Self>, Error> {
        let open = || match File::open(path) {
            Ok(file) => Ok((rustix::fs::fstatfs(&file)?.f_type == NSFS_MAGIC).then_some(file)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        };
        let file = open().map_err(failed("open network namespace", path))?;
        Ok(file.map(|file| Self { file, path: path.to_owned() }))
    }

    /// Makes a namespace, mounts it on a new file, and gives its [cookie](Self::cookie).
    pub fn create(path: &Path) -> Result<u64, Error> {
        let mount = || {
            // SAFETY: only unsharing the descriptor table can invalidate what other threads hold.
            unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNET) }?;
            let cookie = own_cookie()?;
            mount::mount_bind(OWN, path)?;
            Ok(cookie)
        };
        let create = || {
            File::create_new(path)?;
            on_own_thread(mount).inspect_err(|_| drop(fs::remove_file(path)))
        };
        create().map_err(failed("make network namespace", path))
    }

    /// Makes a namespace that is mounted nowhere, and so ends when it is dropped.
    pub fn temporary() -> Result<Self, Error> {
        let open = || {
            // SAFETY: only unsharing the descriptor table can invalidate what other threads hold.
            unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNET) }?;
            File::open(OWN)
        };
        let file = on_own_thread(open).map_err(failed("make network namespace", OWN.as_ref()))?;
        Ok(Self { file, path: OWN.into() })
    }

    /// Mounts it on `path` too. A file that is there is kept, with its mounts in other namespaces.
    pub fn pin(&self, path: &Path) -> Result<(), Error> {
        let pin = || {
            File::options().append(true).create(true).open(path)?;
            Ok(mount::mount_bind(crate::fs::path_of(self), path)?)
        };
        pin().map_err(failed("mount a network namespace on", path))
    }

    /// Removes the mount and the file, whichever exist. The namespace ends with its last user.
    pub fn remove(path: &Path) -> Result<(), Error> {
        let remove = || match unmount(path).and_then(|()| fs::remove_file(path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        };
        remove().map_err(failed("remove network namespace", path))
    }

    /// Does `work` inside, on a throw-away thread. Sockets that it opens stay inside.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T, Error> {
        on_own_thread(|| {
            let network = Some(LinkNameSpaceType::Network);
            rustix::thread::move_into_link_name_space(self.file.as_fd(), network)?;
            Ok(work())
        })
        .map_err(failed("enter network namespace", &self.path))
    }

    /// A number that no other namespace has until the next boot. Inode numbers are reused.
    pub fn cookie(&self) -> Result<u64, Error> {
        self.run(own_cookie)?.map_err(failed("identify network namespace", &self.path))
    }

    /// Whether the calling thread is in it.
    pub fn is_current(&self) -> Result<bool, Error> {
        let compare = || Ok(rustix::fs::fstat(&self.file)?.st_ino == rustix::fs::stat(OWN)?.st_ino);
        compare().map_err(failed("identify network namespace", &self.path))
    }
}

impl AsFd for Namespace {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

/// Makes a folder of namespaces a shared mount, as `ip netns` does; otherwise that program would
/// later mount over it and pin what is inside. Tells whether it had to mount.
pub fn share_folder(folder: &Path) -> Result<bool, Error> {
    let share = || mount::mount_change(folder, MountPropagationFlags::SHARED);
    let mounted = match share() {
        Err(Errno::INVAL) => {
            mount::mount_bind_recursive(folder, folder).and_then(|()| share()).map(|()| true)
        }
        outcome => outcome.map(|()| false),
    };
    mounted.map_err(io::Error::from).map_err(failed("make a shared mount of", folder))
}

/// Undoes the mount that [`share_folder`] made.
pub fn unshare_folder(folder: &Path) -> Result<(), Error> {
    unmount(folder).map_err(failed("unmount", folder))
}

fn unmount(path: &Path) -> io::Result<()> {
    match mount::unmount(path, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW) {
        Ok(()) | Err(Errno::INVAL | Errno::NOENT) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}

fn own_cookie() -> io::Result<u64> {
    let socket = rustix::net::socket_with(
        AddressFamily::UNIX,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        None,
    )?;
    let mut cookie = [0; 8];
    socket_option(socket.as_fd(), libc::SOL_SOCKET, SO_NETNS_COOKIE, &mut cookie)?;
    Ok(u64::from_ne_bytes(cookie))
}
