//! Who a task runs as. Names are looked up in `/etc`, then through `getent`, because a static
//! build cannot load the C library's name services.

use std::fs;
use std::io::{self, ErrorKind};
use std::ops::RangeInclusive;
use std::process::Command;

use linux::isolation::Identity;

use model::DriverPolicy;

const NOBODY: u32 = 65534;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("user {0:?} does not exist on this node; create it, or change the task's user")]
    UnknownUser(String),
    #[error("group {0:?} does not exist on this node; create it, or change the task's user")]
    UnknownGroup(String),
    #[error(
        "this node does not run the driver's tasks as {0:?}; set another user, or change the client option \"user.denylist\""
    )]
    DeniedName(String),
    #[error(
        "this node does not run the driver's tasks with {kind} {id}; set another user, or change denied_host_{kind}s in the driver's plugin block"
    )]
    DeniedId { kind: &'static str, id: u32 },
    #[error("only root can run a task as {0:?}; run the agent as root, or remove the task's user")]
    NeedsRoot(String),
    #[error("cannot read /etc/{database}: {cause}")]
    Read { database: &'static str, cause: io::Error },
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct User {
    pub(crate) name: String,
    pub(crate) home: String,
    pub(crate) identity: Identity,
}

/// The user's and the group's id of a task's `user`, for files that are to be its own. Blocks.
pub fn owner_ids(user: Option<&str>) -> Result<(u32, u32), String> {
    let user = User::find(user.unwrap_or("nobody")).map_err(|error| error.to_string())?;
    Ok((user.identity.uid, user.identity.gid))
}

impl User {
    /// Finds `USER` or `USER:GROUP`, each a name or a number. A number needs no entry.
    pub(crate) fn find(text: &str) -> Result<Self, Error> {
        let (user, group) =
            text.split_once(':').map_or((text, None), |(user, group)| (user, Some(group)));
        let groups = read("group")?;
        let local = entry(&read("passwd")?, user).and_then(Self::parse);
        let mut found = match local {
            Some(mut local) => {
                local.identity.groups = memberships(&groups, &local.name);
                local
            }
            None => Self::from_name_services(user)
                .or_else(|| Self::unlisted(user))
                .ok_or_else(|| Error::UnknownUser(user.to_owned()))?,
        };
        let identity = &mut found.identity;
        if let Some(group) = group {
            let listed = |table: &str| id(entry(table, group)?.split(':').nth(2)?);
            let gid =
                id(group).or_else(|| listed(&groups)).or_else(|| listed(&getent("group", group)));
            identity.gid = gid.ok_or_else(|| Error::UnknownGroup(group.to_owned()))?;
        }
        identity.groups.push(identity.gid);
        identity.groups.sort_unstable();
        identity.groups.dedup();
        Ok(found)
    }

    pub(crate) fn check(&self, policy: &DriverPolicy) -> Result<(), Error> {
        let Identity { uid, groups, .. } = &self.identity;
        // Any name for uid 0 is root.
        let named = |denied: &&String| **denied == self.name || (*denied == "root" && *uid == 0);
        if let Some(name) = policy.denied_users.iter().find(named) {
            return Err(Error::DeniedName(name.clone()));
        }
        let refuse = |kind, ranges: &[RangeInclusive<u32>], id: &u32| match ranges
            .iter()
            .any(|range| range.contains(id))
        {
            true => Err(Error::DeniedId { kind, id: *id }),
            false => Ok(()),
        };
        refuse("uid", &policy.denied_uids, uid)?;
        groups.iter().try_for_each(|gid| refuse("gid", &policy.denied_gids, gid))
    }

    fn parse(entry: &str) -> Option<Self> {
        let [name, _, uid, gid, _, home, ..] = entry.split(':').collect::<Vec<_>>()[..] else {
            return None;
        };
        let identity = Identity { uid: id(uid)?, gid: id(gid)?, groups: Vec::new() };
        Some(Self { name: name.to_owned(), home: home.to_owned(), identity })
    }

    fn from_name_services(user: &str) -> Option<Self> {
        let mut found = Self::parse(getent("passwd", user).lines().next()?)?;
        let groups = getent("initgroups", &found.name);
        let numbers = groups.strip_prefix(&found.name).unwrap_or_default();
        found.identity.groups = numbers.split_whitespace().filter_map(id).collect();
        Some(found)
    }

    fn unlisted(user: &str) -> Option<Self> {
        let uid = if user == "nobody" { NOBODY } else { id(user)? };
        let identity = Identity { uid, gid: uid, groups: Vec::new() };
        Some(Self { name: user.to_owned(), home: "/".to_owned(), identity })
    }
}

/// To the kernel, the largest id means "do not change it", which would leave a task as root.
fn id(text: &str) -> Option<u32> {
    text.parse().ok().filter(|id| *id != u32::MAX)
}

/// The line of a passwd or group table that has this name, or else this id.
fn entry<'a>(table: &'a str, key: &str) -> Option<&'a str> {
    let by = |field| table.lines().find(|line| line.split(':').nth(field) == Some(key));
    by(0).or_else(|| by(2))
}

fn memberships(groups: &str, user: &str) -> Vec<u32> {
    let gid_if_member = |line: &str| {
        let mut fields = line.split(':');
        let gid = id(fields.nth(2)?)?;
        fields.next()?.split(',').any(|member| member.trim() == user).then_some(gid)
    };
    groups.lines().filter_map(gid_if_member).collect()
}

fn read(database: &'static str) -> Result<String, Error> {
    match fs::read(format!("/etc/{database}")) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(String::new()),
        Err(cause) => Err(Error::Read { database, cause }),
    }
}

/// Empty if there is no such entry, or no `getent`.
fn getent(database: &str, key: &str) -> String {
    let output = Command::new("getent").args([database, "--", key]).output();
    output.map(|it| String::from_utf8_lossy(&it.stdout).into_owned()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASSWD: &str = "toor:x:0:0::/root:/bin/sh\nweb:x:33:34:Web:/srv:/bin/sh\nshort:x:5\n";

    fn user(key: &str) -> Option<User> {
        entry(PASSWD, key).and_then(User::parse)
    }

    #[test]
    fn a_user_is_found_by_name_or_number() {
        assert_eq!(user("web").map(|it| (it.identity.gid, it.home)), Some((34, "/srv".into())));
        assert_eq!(user("33"), user("web"));
        assert_eq!((user("short"), user("we"), user("")), (None, None, None));
        assert_eq!(memberships("a:x:1:web,db\nb:x:2:webby\nc:x:3:db,web\nd:x:4", "web"), [1, 3]);
    }

    #[test]
    fn the_id_that_would_leave_a_task_as_root_is_no_user() {
        assert!(User::unlisted("4294967294").is_some() && User::unlisted("4294967295").is_none());
    }

    #[test]
    fn a_policy_refuses_by_name_uid_and_any_group() {
        let root = DriverPolicy { denied_users: vec!["root".into()], ..DriverPolicy::default() };
        assert!(matches!(user("toor").unwrap().check(&root), Err(Error::DeniedName(_))));
        let mut web = user("web").unwrap();
        web.identity.groups = vec![34, 90];
        assert!(web.check(&root).is_ok());
        let uids = DriverPolicy { denied_uids: vec![0..=33], ..DriverPolicy::default() };
        assert!(matches!(web.check(&uids), Err(Error::DeniedId { kind: "uid", id: 33 })));
        let gids = DriverPolicy { denied_gids: vec![90..=90], ..DriverPolicy::default() };
        assert!(matches!(web.check(&gids), Err(Error::DeniedId { kind: "gid", id: 90 })));
    }
}
