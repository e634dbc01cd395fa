//! Notices changes in the CNI folders, including their coming and going.

use std::ffi::OsString;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::reload::Bell;

/// An installer's several steps then cost one look.
const SETTLE: Duration = Duration::from_millis(50);
/// Where inotify's limits are used up.
const BLIND_PAUSE: Duration = Duration::from_secs(2);

/// Which of a folder's entries matter.
enum Interest {
    Any,
    Plugins,
    /// The next step towards a CNI folder.
    Only(OsString),
}

/// Good for one wait, since the folders to watch may then be others.
pub(super) struct Folders {
    inotify: Option<OwnedFd>,
    interests: Vec<(i32, Interest)>,
    is_blind: bool,
}

impl Folders {
    pub(super) fn watch(client: &config::Client) -> Self {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        let mut folders = Self { is_blind: inotify.is_none(), inotify, interests: Vec::new() };
        for folder in &client.cni_path {
            folders.add_with_ancestors(folder, Interest::Plugins);
        }
        folders.add_with_ancestors(&client.cni_config_dir, Interest::Any);
        // A network can have more plugins in a folder of its name.
        for entry in fs::read_dir(&client.cni_config_dir).into_iter().flatten().flatten() {
            folders.add(&entry.path(), Interest::Any);
        }
        folders
    }

    /// From the root down, so that a folder made meanwhile is either seen or reported.
    fn add_with_ancestors(&mut self, folder: &Path, interest: Interest) {
        for step in Vec::from_iter(folder.ancestors()).into_iter().rev() {
            if let Some((parent, name)) = step.parent().zip(step.file_name()) {
                self.add(parent, Interest::Only(name.to_owned()));
            }
        }
        self.add(folder, interest);
    }

    fn add(&mut self, folder: &Path, interest: Interest) {
        let Some(inotify) = &self.inotify else { return };
        let mut events = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        if !matches!(interest, Interest::Only(_)) {
            events |= WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        }
        match inotify::add_watch(
            inotify,
            folder,
            events | WatchFlags::ONLYDIR | WatchFlags::MASK_ADD,
        ) {
            Ok(watch) => self.interests.push((watch, interest)),
            Err(error) => self.is_blind |= error == rustix::io::Errno::NOSPC,
        }
    }

    /// Returns after a change that matters, a reload, or `limit`. Plugins write logs and sockets
    /// beside themselves, so there only names that `is_plugin` matter.
    pub(super) fn wait(&self, limit: Duration, bell: &Bell, is_plugin: impl Fn(&str) -> bool) {
        let Some(inotify) = self.inotify.as_ref().filter(|_| !self.is_blind) else {
            return thread::sleep(BLIND_PAUSE);
        };
        let deadline = Instant::now() + limit;
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(inotify, &mut buffer);
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            let Ok(event) = reader.next() else {
                // An interrupted wait only costs a look at an empty queue.
                let mut watched =
                    [PollFd::new(inotify, PollFlags::IN), PollFd::new(bell, PollFlags::IN)];
                let _ = poll(&mut watched, left.try_into().ok().as_ref());
                if bell.has_rung() {
                    return;
                }
                continue;
            };
            let name = event.file_name().map(|name| name.to_string_lossy()).unwrap_or_default();
            let mut interests = self.interests.iter().filter(|(watch, _)| *watch == event.wd());
            let matters = interests.any(|(_, interest)| match interest {
                Interest::Any => true,
                Interest::Plugins => is_plugin(&name),
                Interest::Only(next) => next.to_string_lossy() == name,
            });
            if matters || event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::IGNORED)
            {
                return thread::sleep(SETTLE);
            }
        }
    }
}
