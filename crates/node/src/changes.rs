//! Says when a directory's files change. All followers share one inotify instance, since the
//! kernel allows a user only 128.

use std::collections::HashMap;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use tokio::sync::watch;

use crate::{Error, spawn_thread};

pub(crate) struct Changes {
    inotify: OwnedFd,
    /// By watch descriptor.
    watched: Mutex<HashMap<i32, watch::Sender<()>>>,
}

impl Changes {
    pub(crate) fn start() -> Result<Arc<Self>, Error> {
        let inotify = inotify::init(CreateFlags::CLOEXEC).map_err(|cause| Error::System {
            action: "watch log files (see fs.inotify.max_user_instances)",
            cause: cause.into(),
        })?;
        let changes = Arc::new(Self { inotify, watched: Mutex::default() });
        let relay = changes.clone();
        spawn_thread("log-changes", move || relay.relay())?;
        Ok(changes)
    }

    pub(crate) fn watch(&self, dir: &Path) -> io::Result<watch::Receiver<()>> {
        let mut watched = self.watched();
        let flags = WatchFlags::MODIFY
            | WatchFlags::CREATE
            | WatchFlags::DELETE
            | WatchFlags::MOVED_TO
            | WatchFlags::DONT_FOLLOW;
        let descriptor = inotify::add_watch(&self.inotify, dir, flags)?;
        Ok(watched.entry(descriptor).or_default().subscribe())
    }

    fn watched(&self) -> MutexGuard<'_, HashMap<i32, watch::Sender<()>>> {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn relay(&self) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            match events.next() {
                Ok(event) => self.pass_on(event.wd(), event.events()),
                Err(Errno::INTR) => {}
                Err(error) => {
                    return tracing::error!("followed logs will be slow to arrive: {error}");
                }
            }
        }
    }

    fn pass_on(&self, descriptor: i32, flags: ReadFlags) {
        let mut watched = self.watched();
        if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
            watched.values().for_each(|followers| followers.send_replace(()));
        } else if flags.contains(ReadFlags::IGNORED) {
            watched.remove(&descriptor);
        } else if watched.get(&descriptor).is_some_and(|followers| followers.send(()).is_err()) {
            watched.remove(&descriptor);
            // It fails only if the directory has gone, and its watch with it.
            let _ = inotify::remove_watch(&self.inotify, descriptor);
        }
    }
}
