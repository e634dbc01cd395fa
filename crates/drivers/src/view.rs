//! Turns `chroot_env` into the mounts and links that an `exec` task sees.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use shim::spec::ViewEntry;

use crate::StartError;

const DEFAULT: [&str; 9] = [
    "/bin",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/run/resolvconf",
    "/run/systemd/resolve",
    "/sbin",
    "/usr",
];
/// A whole root file system that is mapped to `/` does not replace these.
const TASKS_OWN: [&str; 7] = ["alloc", "dev", "local", "proc", "secrets", "sys", "tmp"];
const RESOLV_CONF: &str = "/etc/resolv.conf";

/// What was found on the host, by its path in the task, relative to the root.
type Sources = BTreeMap<PathBuf, Source>;

enum Source {
    /// `real` has no symbolic link in it.
    Path { declared: PathBuf, real: PathBuf },
    /// A link at the top of a root file system, which is meant to be read from inside.
    Link(PathBuf),
}

pub(crate) fn of(
    chroot_env: Option<&BTreeMap<PathBuf, PathBuf>>,
) -> Result<Vec<ViewEntry>, StartError> {
    let declared: Vec<(&Path, &Path)> = match chroot_env {
        Some(map) => map.iter().map(|(host, inside)| (host.as_path(), inside.as_path())).collect(),
        None => DEFAULT.iter().map(|path| (Path::new(path), Path::new(path))).collect(),
    };
    let mut sources = Sources::new();
    for (host, inside) in declared {
        match inspect(host, relative(inside), &mut sources) {
            Err(cause)
                if !matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Err(StartError::View { path: host.to_owned(), cause });
            }
            _ => {}
        }
    }
    // The host's resolv.conf may be a link to anywhere, and names must still resolve.
    if is_in_place(&sources, Path::new(RESOLV_CONF))
        && let Ok(real) = fs::canonicalize(RESOLV_CONF)
        && !is_in_place(&sources, &real)
    {
        let source = Source::Path { declared: RESOLV_CONF.into(), real };
        sources.entry(relative(RESOLV_CONF.as_ref())).or_insert(source);
    }
    Ok(plan(&sources))
}

/// Whether something of the host's is mounted on or above `path`, which is relative.
pub(crate) fn covers(chroot_env: Option<&BTreeMap<PathBuf, PathBuf>>, path: &Path) -> bool {
    let hides = |entry: &ViewEntry| {
        let (ViewEntry::ReadOnly { inside, .. } | ViewEntry::Link { inside, .. }) = entry;
        path.starts_with(inside)
    };
    let is_below = |tops: [&str; 3]| tops.iter().any(|top| path.starts_with(top));
    !is_below(["local", "secrets", "tmp"])
        && (is_below(["dev", "proc", "sys"])
            || of(chroot_env).is_ok_and(|view| view.iter().any(hides)))
}

fn relative(path: &Path) -> PathBuf {
    path.components().filter(|part| matches!(part, Component::Normal(_))).collect()
}

fn inspect(host: &Path, inside: PathBuf, sources: &mut Sources) -> io::Result<()> {
    let real = fs::canonicalize(host)?;
    if inside.file_name().is_some() {
        sources.insert(inside, Source::Path { declared: host.to_owned(), real });
        return Ok(());
    }
    for entry in fs::read_dir(real)? {
        let entry = entry?;
        if !TASKS_OWN.iter().any(|name| entry.file_name() == *name) {
            let path = Source::Path { declared: entry.path(), real: entry.path() };
            let source = fs::read_link(entry.path()).map_or(path, Source::Link);
            sources.entry(entry.file_name().into()).or_insert(source);
        }
    }
    Ok(())
}

/// Whether the task finds this host path under the same name.
fn is_in_place(sources: &Sources, path: &Path) -> bool {
    let path = relative(path);
    let nearest = sources.iter().rfind(|(inside, _)| path.starts_with(inside));
    matches!(nearest, Some((inside, Source::Path { real, .. })) if relative(real) == *inside)
}

/// A link such as `/bin -> usr/bin` stays a link where that works, because relative links
/// inside it lead elsewhere from a mount.
fn plan(sources: &Sources) -> Vec<ViewEntry> {
    let is_parent = |path: &Path| sources.keys().any(|it| it != path && it.starts_with(path));
    let is_nested = |path: &Path| sources.keys().any(|it| it != path && path.starts_with(it));
    let entry = |(inside, source): (&PathBuf, &Source)| {
        let inside = inside.clone();
        match source {
            Source::Link(target) => ViewEntry::Link { inside, target: target.clone() },
            Source::Path { declared, real }
                if declared != real
                    && relative(declared) == inside
                    && is_in_place(sources, real)
                    && !is_parent(&inside)
                    && !is_nested(&inside) =>
            {
                ViewEntry::Link { inside, target: real.clone() }
            }
            Source::Path { real, .. } => ViewEntry::ReadOnly { inside, host: real.clone() },
        }
    };
    sources.iter().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each source is "declared real inside".
    fn planned(sources: &[&str]) -> Vec<String> {
        let source = |text: &&str| {
            let paths: Vec<_> = text.split(' ').map(PathBuf::from).collect();
            (
                relative(&paths[2]),
                Source::Path { declared: paths[0].clone(), real: paths[1].clone() },
            )
        };
        let describe = |entry| match entry {
            ViewEntry::Link { inside, target } => {
                format!("{} -> {}", inside.display(), target.display())
            }
            ViewEntry::ReadOnly { inside, host } => {
                format!("{} = {}", inside.display(), host.display())
            }
        };
        plan(&sources.iter().map(source).collect()).into_iter().map(describe).collect()
    }

    #[test]
    fn a_link_into_the_view_stays_a_link() {
        assert_eq!(
            planned(&["/usr /usr /usr", "/bin /usr/bin /bin"]),
            ["bin -> /usr/bin", "usr = /usr"]
        );
    }

    #[test]
    fn a_link_whose_target_is_absent_or_replaced_is_mounted() {
        assert_eq!(planned(&["/bin /usr/bin /bin"]), ["bin = /usr/bin"]);
        assert_eq!(planned(&["/bin /usr/bin /bin", "/opt/u /opt/u /usr"])[0], "bin = /usr/bin");
    }

    #[test]
    fn a_link_with_another_entry_below_it_is_mounted_first() {
        let view = planned(&["/opt/x /opt/x /bin/x", "/usr /usr /usr", "/bin /usr/bin /bin"]);
        assert_eq!(view, ["bin = /usr/bin", "bin/x = /opt/x", "usr = /usr"]);
    }
}
