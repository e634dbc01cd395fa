//! Where in an allocation a path from a job leads.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};

use linux::fs::{ensure_dir, open_dir};
use model::TaskName;
use rustix::fs::CWD;

use crate::user::User;
use crate::{AllocDir, TaskPaths};

/// A place in a task's own folder, or in the group's shared one.
#[derive(Clone, Debug)]
pub struct Destination {
    dir: AllocDir,
    task: TaskName,
    /// From the allocation's root; plain names, and at least one.
    path: PathBuf,
}

impl Destination {
    /// `text` starts at the task's folder, unless it starts with one of `paths`.
    pub fn new(
        dir: &AllocDir,
        task: &TaskName,
        paths: &TaskPaths,
        text: &str,
    ) -> Result<Self, String> {
        let (own, given) = (Path::new(task.as_str()), Path::new(text));
        let starts = [
            (&paths.alloc_dir, "alloc".into()),
            (&paths.task_dir, own.join("local")),
            (&paths.secrets_dir, own.join("secrets")),
        ];
        let known = starts
            .into_iter()
            .find_map(|(seen, path)| Some((path, given.strip_prefix(seen).ok()?)));
        let (mut path, rest) = known.unwrap_or((own.to_owned(), given));
        let stays_in = rest.components().all(|component| match component {
            Component::ParentDir => path.pop(),
            Component::Normal(name) => {
                path.push(name);
                true
            }
            _ => true,
        });
        if !stays_in || !(path.starts_with(own) || path.starts_with("alloc")) {
            return Err(format!("the destination {text:?} is outside the task's directory"));
        }
        Ok(Self { dir: dir.clone(), task: task.clone(), path })
    }

    pub fn is_secret(&self) -> bool {
        self.path.starts_with(Path::new(self.task.as_str()).join("secrets"))
    }

    /// Makes the folder that holds it, and gives that with its name there. Blocks.
    pub fn open(&self) -> io::Result<(OwnedFd, OsString)> {
        self.dir.prepare_task(&self.task, None).map_err(io::Error::other)?;
        let mut names = self.path.iter();
        let last = names.next_back().unwrap_or_default();
        let mut folder = open_dir(CWD, self.dir.path())?;
        for name in names {
            folder = match open_dir(&folder, name) {
                Err(error) if error.kind() == ErrorKind::NotFound => ensure_dir(&folder, name)?,
                Err(error) if error.kind() == ErrorKind::NotADirectory => {
                    return Err(io::Error::other(format!(
                        "{name:?} is a file or a link, not a folder"
                    )));
                }
                other => other?,
            };
        }
        Ok((folder, last.to_owned()))
    }
}

/// The user's and the group's id of a task's `user`, for files that are to be its own. Blocks.
pub fn owner_ids(user: Option<&str>) -> Result<(u32, u32), String> {
    let user = User::find(user.unwrap_or("nobody")).map_err(|error| error.to_string())?;
    Ok((user.identity.uid, user.identity.gid))
}
