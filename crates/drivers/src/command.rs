//! Where a task's command is looked for.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use linux::fs::open_plain;

use crate::task_file::open_beneath;

/// The task's `local` folder, then its directory, then the path as given or each folder of
/// `PATH`. Even an absolute path is first tried inside the task's directory, as Nomad does.
pub(crate) fn candidates(
    command: &str,
    task_dir: &Path,
    work_dir: &Path,
    path: &str,
) -> Vec<PathBuf> {
    let inside = command.trim_start_matches('/');
    let mut all = vec![task_dir.join("local").join(inside), task_dir.join(inside)];
    if command.contains('/') {
        all.push(work_dir.join(command));
    } else {
        all.extend(
            path.split(':')
                .filter(|dir| !dir.is_empty())
                .map(|dir| work_dir.join(dir).join(command)),
        );
    }
    all.dedup();
    all
}

/// Jobs run files that they put in their own directory without setting a mode, and expect that to
/// work. `seen_as` is `task_dir` as the task sees it. No file outside it is ever changed.
pub(crate) fn make_executable(candidates: &[PathBuf], seen_as: &Path, task_dir: &Path) {
    let Ok(dir) = File::open(task_dir) else { return };
    let inside = candidates.iter().filter_map(|path| path.strip_prefix(seen_as).ok());
    // If this fails for the file that is run, the launch says that it is not executable.
    let _ = inside.into_iter().find(|path| add_execute_permission(&dir, path).is_ok());
}

fn add_execute_permission(dir: &File, path: &Path) -> io::Result<()> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let parent = open_beneath(dir, &Path::new(".").join(parent))?;
    let parent = parent.ok_or(io::ErrorKind::PermissionDenied)?;
    let file = open_plain(parent, name, File::options().read(true))?;
    let mode = file.metadata()?.permissions().mode() & 0o777;
    if mode & 0o111 != 0 {
        return Ok(());
    }
    file.set_permissions(Permissions::from_mode(mode | (mode & 0o444) >> 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tried(command: &str, task_dir: &str) -> Vec<PathBuf> {
        candidates(command, task_dir.as_ref(), task_dir.as_ref(), "/usr/bin::/bin")
    }

    #[test]
    fn a_bare_name_is_looked_for_in_the_task_and_then_on_the_path() {
        assert_eq!(
            tried("app", "/t"),
            ["/t/local/app", "/t/app", "/usr/bin/app", "/bin/app"].map(Path::new)
        );
    }

    #[test]
    fn a_path_is_never_looked_for_on_the_path() {
        assert_eq!(
            tried("/bin/sh", "/t"),
            ["/t/local/bin/sh", "/t/bin/sh", "/bin/sh"].map(Path::new)
        );
        assert_eq!(tried("local/app", "/"), ["/local/local/app", "/local/app"].map(Path::new));
    }
}
