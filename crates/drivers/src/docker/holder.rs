//! The container through which a group's containers reach its network.
//!
//! Docker joins a container only to the namespace of another's main process. The holder's process
//! moves itself into the allocation's namespace, which thus stays the agent's and outlives Docker.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use linux::netns::Namespace;
use model::AllocId;
use serde_json::{Value, json};

use super::holder_image::{self, NAMESPACE, PROGRAM};
use super::{Docker, Error, lock, reference};
use crate::Launch;

pub(super) const LABEL: &str = "bowline.holder";
/// A new program needs a new tag.
const IMAGE: &str = "bowline-holder:1";
const JOIN_TIME: Duration = Duration::from_secs(30);
const LOOK_AGAIN: Duration = Duration::from_millis(2);

/// Docker sets these in a namespace of its own making, and images rely on them.
const AS_IN_DOCKER: [(&str, &str); 2] =
    [("ip_unprivileged_port_start", "0"), ("ping_group_range", "0 2147483647")];

/// A group's tasks start at once, and share one holder.
pub(super) type Locks = Mutex<BTreeMap<AllocId, Arc<Mutex<()>>>>;

pub(super) fn name(alloc: AllocId) -> String {
    format!("bowline_holder_{alloc}")
}

impl Docker {
    /// Returns once the allocation has a holder inside `namespace`. Blocks.
    pub(super) fn ensure_holder(&self, launch: &Launch, namespace: &Path) -> Result<(), Error> {
        let turn = lock(&self.holders).entry(launch.alloc_id).or_default().clone();
        let _turn = lock(&turn);
        let name = name(launch.alloc_id);
        if self.holder_pid(&name)?.is_some_and(|pid| is_inside(pid, namespace)) {
            return Ok(());
        }
        let tar = holder_image::archive().ok_or_else(|| {
            Error::Refused(
                "on this processor, containers can use only network mode \"host\"".into(),
            )
        })?;
        let (image, command) = self.holder_image(&tar)?;
        let body = self.describe_holder(launch, namespace, &image, &command);
        let start = || {
            let id = self.create(&name, &body)?;
            if self.policy.infra_image.is_some() {
                self.engine.upload(&id, &tar)?;
            }
            self.engine.start(&id)
        };
        start().map_err(Error::failed("start the container that holds the network"))?;
        open_up(namespace).map_err(Error::system("prepare the network for containers"))?;
        self.await_joining(&name, namespace)
    }

    fn holder_pid(&self, name: &str) -> Result<Option<i32>, Error> {
        let found = self.engine.inspect(name).map_err(Error::failed(format!("inspect {name}")))?;
        Ok(found.filter(|found| found.state.running).map(|found| found.state.pid))
    }

    /// With what it is to run.
    fn holder_image(&self, tar: &[u8]) -> Result<(String, Vec<String>), Error> {
        static IMPORTING: Mutex<()> = Mutex::new(());
        let image = reference::complete(self.policy.infra_image.as_deref().unwrap_or(IMAGE));
        let _turn = lock(&IMPORTING);
        let command = match self.engine.image(&image) {
            Ok(None) if image == IMAGE => self.engine.import(IMAGE, tar).map(|()| Vec::new()),
            found => found.map(|found| found.map(engine::Image::command).unwrap_or_default()),
        };
        let command = command.map_err(Error::failed(format!("get the image {image}")))?;
        Ok((image, command))
    }

    fn describe_holder(
        &self,
        launch: &Launch,
        namespace: &Path,
        image: &str,
        command: &[String],
    ) -> Value {
        let mut labels = self.own_labels(launch.alloc_id);
        labels.insert(LABEL.to_owned(), "1".to_owned());
        let of_node = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        json!({
            "Image": image,
            "Entrypoint": [PROGRAM],
            "Cmd": command,
            "User": "0:0",
            // Those that join it take this too.
            "Hostname": launch.hostname.clone().unwrap_or_else(of_node),
            "Labels": labels,
            // It handles no signal, and Docker's shutdown would wait for it.
            "StopSignal": "SIGKILL",
            "Healthcheck": {"Test": ["NONE"]},
            // Spares Docker its slowest step, which sets up a network.
            "NetworkDisabled": true,
            "HostConfig": {
                "NetworkMode": "none",
                "Mounts": [{"Type": "bind", "Source": namespace, "Target": NAMESPACE}],
                "CapDrop": ["ALL"],
                "CapAdd": ["SYS_ADMIN"],
                "SecurityOpt": ["no-new-privileges", "apparmor=unconfined", "label=disable"],
                "LogConfig": {"Type": "none"},
                "Init": false,
            },
        })
    }

    /// A container that started sooner would be left in the empty namespace that Docker made.
    fn await_joining(&self, name: &str, namespace: &Path) -> Result<(), Error> {
        let deadline = Instant::now() + JOIN_TIME;
        let cause = loop {
            match self.holder_pid(name)? {
                None => {
                    break "it ended; an infra_image must keep running, and Docker must run as root without userns-remap";
                }
                Some(pid) if is_inside(pid, namespace) => return Ok(()),
                Some(_) if Instant::now() > deadline => {
                    break "it is not seen there; Docker and the agent must share one pid namespace";
                }
                Some(_) => thread::sleep(LOOK_AGAIN),
            }
        };
        Err(Error::system(format!("put {name} in the group's network"))(io::Error::other(cause)))
    }
}

fn is_inside(pid: i32, namespace: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    identity(namespace)
        .is_some_and(|ours| identity(format!("/proc/{pid}/ns/net").as_ref()) == Some(ours))
}

fn open_up(namespace: &Path) -> io::Result<()> {
    let inside = Namespace::open(namespace).map_err(io::Error::other)?;
    let set = |(name, value)| fs::write(format!("/proc/sys/net/ipv4/{name}"), value);
    let done =
        inside.ok_or(io::ErrorKind::NotFound)?.run(|| AS_IN_DOCKER.into_iter().try_for_each(set));
    done.map_err(io::Error::other)?
}
