//! Socket options that rustix lacks.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

/// Turns `NETLINK_GET_STRICT_CHK` on or off.
pub fn set_strict_dumps(socket: BorrowedFd, on: bool) -> io::Result<()> {
    let (fd, value) = (socket.as_raw_fd(), libc::c_int::from(on));
    let (level, option) = (libc::SOL_NETLINK, libc::NETLINK_GET_STRICT_CHK);
    // SAFETY: the kernel reads four bytes, which is all of `value`.
    match unsafe { libc::setsockopt(fd, level, option, (&raw const value).cast(), 4) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Reads an option. The kernel may read `buffer` before it fills it.
pub(crate) fn socket_option(
    socket: BorrowedFd,
    level: libc::c_int,
    option: libc::c_int,
    buffer: &mut [u8],
) -> io::Result<()> {
    let mut length = libc::socklen_t::try_from(buffer.len()).map_err(io::Error::other)?;
    let (fd, value) = (socket.as_raw_fd(), buffer.as_mut_ptr().cast());
    // SAFETY: the kernel touches at most `length` bytes at `value`, which is all of `buffer`.
    match unsafe { libc::getsockopt(fd, level, option, value, &raw mut length) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
