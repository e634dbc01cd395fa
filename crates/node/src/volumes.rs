//! From a task's `volume_mount` blocks to paths on this node.

use std::collections::BTreeMap;

use drivers::VolumeBind;
use model::{HostVolume, Shape, TaskShape, VolumeMount, mount_point};

use crate::environment::Scope;

/// Outer mounts come before those inside them.
pub(crate) fn binds(
    shape: &Shape,
    task: &TaskShape,
    offered: &BTreeMap<String, HostVolume>,
    scope: &Scope,
) -> Result<Vec<VolumeBind>, String> {
    let bind = |mount: &VolumeMount| -> Result<VolumeBind, String> {
        let volume = shape.volumes.get(&mount.volume);
        let volume = volume.ok_or_else(|| format!("the group has no volume {:?}", mount.volume))?;
        let host = offered.get(&volume.source).ok_or_else(|| {
            format!("the node no longer has host_volume {:?}; put its block back", volume.source)
        })?;
        Ok(VolumeBind {
            name: volume.source.clone(),
            host: host.path.clone(),
            destination: mount_point(&scope.resolve_strictly(&mount.destination)?)?,
            read_only: host.read_only || volume.read_only || mount.read_only,
        })
    };
    let mut binds = task.volume_mounts.iter().map(bind).collect::<Result<Vec<_>, _>>()?;
    binds.sort_by(|one, other| one.destination.cmp(&other.destination));
    Ok(binds)
}
