//! The C library's name services.

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
}

/// Overrules `/etc/nsswitch.conf` with the services that glibc has built in. Call it before
/// there are threads.
///
/// For any other, a static program would load the machine's module, and with it a second C library
/// of another version, which can crash it.
pub fn use_built_in_services() {
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both are C strings that live for ever. It fails only for want of memory.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
