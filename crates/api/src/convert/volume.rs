//! The `volume` and `volume_mount` blocks, both ways.

use std::collections::{BTreeMap, BTreeSet};

use model::{Driver, Task, Volume, VolumeMount, mount_point};

use super::field::{Field, given};
use crate::job as wire;

pub(super) const NO_CSI: &str = "Bowline has no CSI. Mount the storage on the node, name it in a \
    `host_volume` block there, and use a volume of `type = \"host\"`.";

const MAX_VOLUMES: usize = 200;
const PRIVATE: &str = "private";

pub(super) fn read_all(
    volumes: &BTreeMap<String, wire::Volume>,
    group: &Field,
) -> BTreeMap<String, Volume> {
    let at = group.key("Volumes");
    if volumes.len() > MAX_VOLUMES {
        group.error(
            format!("there are {} volumes; the limit is {MAX_VOLUMES}", volumes.len()),
            None,
        );
    }
    volumes.iter().map(|(name, volume)| (name.clone(), read(volume, &at.key(name)))).collect()
}

fn read(volume: &wire::Volume, at: &Field) -> Volume {
    let wire::Volume {
        name: _repeats_its_key,
        r#type,
        source,
        read_only,
        sticky,
        access_mode,
        attachment_mode,
        mount_options,
        per_alloc,
    } = volume;
    // These describe what a host volume is anyway.
    let is_shared =
        ["", "single-node-writer", "single-node-multi-writer"].contains(&&**access_mode);
    let is_file_system = ["", "file-system"].contains(&&**attachment_mode);
    match r#type.as_str() {
        "" | "host" => at.refuse_used(&[
            (
                *sticky,
                "Sticky",
                "volume.sticky",
                "Use a sticky `ephemeral_disk`, or a `constraint`.",
            ),
            (*per_alloc, "PerAlloc", "per_alloc", "Write a group for each volume."),
            (!is_shared, "AccessMode", "access_mode", "Remove it, and use `read_only` if need be."),
            (!is_file_system, "AttachmentMode", "attachment_mode", "Remove it."),
            (given(mount_options).is_some(), "MountOptions", "mount_options", "Remove it."),
        ]),
        "csi" => at.key("Type").refuse("a `volume` of type \"csi\"", NO_CSI),
        other => at.key("Type").unknown("volume type", other, ["host"].into_iter()),
    }
    if source.is_empty() {
        at.error("the volume has no `source`", "Name one of the node's `host_volume`s.".to_owned());
    }
    Volume { source: source.clone(), read_only: *read_only }
}

pub(super) fn read_mounts(mounts: &[wire::VolumeMount], task: &Field) -> Vec<VolumeMount> {
    let mut destinations = BTreeSet::new();
    let items = task.key("VolumeMounts").items("volume mounts", mounts, MAX_VOLUMES);
    items.into_iter().map(|(mount, at)| read_mount(mount, &mut destinations, &at)).collect()
}

fn read_mount(mount: &wire::VolumeMount, seen: &mut BTreeSet<String>, at: &Field) -> VolumeMount {
    let wire::VolumeMount { volume, destination, read_only, propagation_mode, selinux_label } =
        mount;
    let propagates = given(propagation_mode).is_some_and(|mode| mode != PRIVATE);
    at.refuse_used(&[
        (propagates, "PropagationMode", "propagation_mode", "Remove it: mounts are \"private\"."),
        (given(selinux_label).is_some(), "SELinuxLabel", "selinux_label", "Label it on the node."),
    ]);
    let at = at.key("Destination");
    let destination = at.text(destination.as_deref().unwrap_or(""));
    match mount_point(destination.raw()) {
        Ok(path) => at.unique("destination", &path.to_string_lossy(), seen),
        Err(cause) => at.error(cause, None),
    }
    VolumeMount {
        volume: volume.clone().unwrap_or_default(),
        destination,
        read_only: *read_only == Some(true),
    }
}

/// Whether the task at `at` can mount what it names.
pub(super) fn check_mounts(task: &Task, volumes: &BTreeMap<String, Volume>, at: &Field) {
    for (position, mount) in task.volume_mounts.iter().enumerate() {
        let at = at.key("VolumeMounts").item(position);
        if matches!(task.driver, Driver::RawExec(_)) {
            let cure = "It sees the node's files already: use the path itself, or another driver.";
            at.error("a `raw_exec` task cannot have a `volume_mount`", cure.to_owned());
        } else if volumes.is_empty() {
            let message = format!("the group has no `volume` {:?}", mount.volume);
            at.key("Volume").error(message, None);
        } else if !volumes.contains_key(&mount.volume) {
            at.key("Volume").unknown("volume", &mount.volume, volumes.keys().map(String::as_str));
        }
    }
}

pub(super) fn write_all(volumes: &BTreeMap<String, Volume>) -> BTreeMap<String, wire::Volume> {
    let write = |name: &String, volume: &Volume| wire::Volume {
        name: name.clone(),
        r#type: "host".to_owned(),
        source: volume.source.clone(),
        read_only: volume.read_only,
        ..Default::default()
    };
    volumes.iter().map(|(name, volume)| (name.clone(), write(name, volume))).collect()
}

pub(super) fn write_mounts(mounts: &[VolumeMount]) -> Vec<wire::VolumeMount> {
    let write = |mount: &VolumeMount| wire::VolumeMount {
        volume: Some(mount.volume.clone()),
        destination: Some(mount.destination.to_string()),
        read_only: Some(mount.read_only),
        propagation_mode: Some(PRIVATE.to_owned()),
        selinux_label: Some(String::new()),
    };
    mounts.iter().map(write).collect()
}
