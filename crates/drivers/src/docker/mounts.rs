//! What a container sees of the host: its folders, volumes, mounts and devices.

use std::fs;
use std::path::{Component, Path, PathBuf};

use model::DockerPolicy;
use model::driver_docker::{Device, DockerConfig, Mount, MountKind, VolumeOptions};
use serde_json::{Value, json};
use shim::spec::VolumeBind;

use super::Error;
use crate::Launch;

const ENABLE: &str = "set volumes { enabled = true }";

/// A part of `HostConfig`. It looks at the host's files, and so blocks.
pub(super) fn describe(
    launch: &Launch,
    config: &DockerConfig<String>,
    policy: &DockerPolicy,
    name_files: Vec<(PathBuf, String)>,
) -> Result<Value, Error> {
    let host = Host { launch, policy };
    let mut binds = Vec::new();
    for volume in &config.volumes {
        binds.push(host.volume(volume, config.volume_driver.is_some())?);
    }
    for VolumeBind { name, host: path, destination, read_only } in &launch.volumes {
        // Docker would make a folder that is missing, and hide that the disk is.
        fs::metadata(path)
            .map_err(Error::system(format!("mount host_volume {name:?} ({})", path.display())))?;
        binds.push(host.bind(path, &destination.to_string_lossy(), read_only.then_some("ro"))?);
    }
    let task_dir = launch.alloc_dir.task_dir(&launch.task);
    let folders = [
        (launch.alloc_dir.shared_dir(), "/alloc".to_owned()),
        (task_dir.join("local"), "/local".to_owned()),
        (task_dir.join("secrets"), "/secrets".to_owned()),
    ];
    let targets = config.volumes.iter().filter_map(|volume| volume.split(':').nth(1));
    let targets = targets.chain(config.mount.iter().map(|it| &*it.target)).map(Path::new);
    let targets: Vec<_> = targets.chain(launch.volumes.iter().map(|it| &*it.destination)).collect();
    for (source, target) in folders.into_iter().chain(name_files) {
        // Docker refuses two mounts in one place, and the job's own is the one that was meant.
        if !targets.contains(&Path::new(&target)) {
            binds.push(host.bind(&source, &target, None)?);
        }
    }
    Ok(json!({
        "Binds": binds,
        "VolumeDriver": config.volume_driver,
        "Mounts": config.mount.iter().map(|it| host.mount(it)).collect::<Result<Vec<_>, _>>()?,
        "Devices": Vec::from_iter(config.devices.iter().map(device)),
    }))
}

struct Host<'a> {
    launch: &'a Launch,
    policy: &'a DockerPolicy,
}

impl Host<'_> {
    fn volume(&self, volume: &str, has_driver: bool) -> Result<String, Error> {
        let (source, target, options) = match *Vec::from_iter(volume.split(':')) {
            [source, target] => (source, target, None),
            [source, target, options] => (source, target, Some(options)),
            _ => ("", "", None),
        };
        if source.is_empty() || target.is_empty() {
            let why = format!("{volume:?} in volumes is not of the form SOURCE:TARGET[:ro]");
            Err(Error::Refused(why))
        } else if has_driver && !source.contains('/') {
            self.allow_named(source)?;
            self.bind(source.as_ref(), target, options)
        } else {
            self.bind(&self.source(source)?, target, options)
        }
    }

    fn bind(&self, source: &Path, target: &str, options: Option<&str>) -> Result<String, Error> {
        let source = source.to_str().filter(|text| !text.contains(':') && !target.contains(':'));
        let source = source.ok_or_else(|| {
            Error::Refused(format!("Docker cannot mount on {target:?}, since a path has a \":\""))
        })?;
        let options =
            Vec::from_iter(options.into_iter().chain(self.policy.selinux_label.as_deref()));
        Ok(format!("{source}:{target}:{}", options.join(",")).trim_end_matches(':').to_owned())
    }

    fn mount(&self, mount: &Mount<String>) -> Result<Value, Error> {
        let Mount { r#type: kind, target, source, readonly, .. } = mount;
        let mut told =
            json!({"Type": kind, "Target": target, "Source": source, "ReadOnly": readonly});
        match kind {
            MountKind::Bind => {
                told["Source"] =
                    self.source(source.as_deref().unwrap_or("."))?.to_string_lossy().into();
                told["BindOptions"] = json!({"Propagation": mount.bind_options.propagation});
            }
            MountKind::Volume => {
                self.allow_named(source.as_ref().unwrap_or(target))?;
                let VolumeOptions { no_copy, labels, driver_config: driver } =
                    &mount.volume_options;
                let driver = json!({"Name": driver.name, "Options": driver.options});
                told["VolumeOptions"] =
                    json!({"NoCopy": no_copy, "Labels": labels, "DriverConfig": driver});
            }
            MountKind::Tmpfs => {
                let options = mount.tmpfs_options;
                told["TmpfsOptions"] = json!({"SizeBytes": options.size, "Mode": options.mode});
            }
        }
        Ok(told)
    }

    /// Docker's volumes outlive the allocation, and their options can name any path of the host.
    fn allow_named(&self, name: &str) -> Result<(), Error> {
        let what = format!("the task mounts the Docker volume {name:?}");
        self.policy.volumes_enabled.then_some(()).ok_or(Error::NotAllowed { what, cure: ENABLE })
    }

    /// A relative path starts at the task's folder.
    fn source(&self, given: &str) -> Result<PathBuf, Error> {
        let dir = &self.launch.alloc_dir;
        let path = without_dots(&dir.task_dir(&self.launch.task).join(given));
        if self.policy.volumes_enabled {
            return Ok(path);
        }
        let inside =
            real(&path).zip(real(dir.path())).filter(|(path, root)| path.starts_with(root));
        inside.map(|(path, _)| path).ok_or_else(|| Error::NotAllowed {
            what: format!("the task mounts {given:?} from outside its allocation"),
            cure: ENABLE,
        })
    }
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}

/// With every link followed, as far as it exists. `None` past a link that leads nowhere.
fn real(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|dir| fs::symlink_metadata(dir).is_ok())?;
    let mut real = fs::canonicalize(existing).ok()?;
    real.extend(path.strip_prefix(existing).ok()?);
    Some(real)
}

fn device(device: &Device<String>) -> Value {
    json!({
        "PathOnHost": device.host_path,
        "PathInContainer": device.container_path.as_ref().unwrap_or(&device.host_path),
        "CgroupPermissions": device.cgroup_permissions.as_deref().unwrap_or("rwm"),
    })
}
