//! Gets the images that a task needs, and removes them once no task has for a while.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use model::driver_docker::DockerConfig;
use model::{Driver, Support};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::{Docker, Error, credentials, lock, network, reference};
use crate::task_file::open_beneath;
use crate::{Launch, StartError};

const FILE: &str = "docker-images.json";
const VERSION: u32 = 1;
const LOOK_AGAIN: Duration = Duration::from_millis(250);

/// Keeps images from being removed. Hold it until the task has ended.
#[derive(Debug, Default)]
pub struct Images(Vec<Arc<()>>);

/// The images that this node has pulled or loaded. No other is ever removed.
#[derive(Debug)]
pub(super) struct Fetched {
    /// `None` if a newer Bowline wrote it.
    file: Option<PathBuf>,
    by_name: BTreeMap<String, Use>,
}

#[derive(Debug)]
struct Use {
    holds: Arc<()>,
    last: Instant,
}

impl Default for Use {
    fn default() -> Self {
        Self { holds: Arc::default(), last: Instant::now() }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(default)]
    images: Vec<String>,
}

impl Fetched {
    /// Losing the file costs only disk space.
    pub(super) fn read(state_dir: &Path) -> Self {
        let path = state_dir.join(FILE);
        let stored: Stored =
            serde_json::from_slice(&fs::read(&path).unwrap_or_default()).unwrap_or_default();
        let by_name = stored.images.into_iter().map(|name| (name, Use::default())).collect();
        Self { file: (stored.version <= VERSION).then_some(path), by_name }
    }

    fn save(&self) {
        let stored = Stored { version: VERSION, images: self.by_name.keys().cloned().collect() };
        let text = serde_json::json!(stored).to_string();
        if let Some(path) = &self.file
            && let Err(error) = linux::fs::write_atomic_unsynced(path, text.as_bytes(), 0o600)
        {
            tracing::warn!("cannot write {}: {error}", path.display());
        }
    }

    fn hold(&mut self, image: &str) -> Option<Arc<()>> {
        let found = self.by_name.get_mut(image)?;
        found.last = Instant::now();
        Some(found.holds.clone())
    }
}

impl Docker {
    /// Gets what a launch needs, if it is a container's, waiting for Docker if need be.
    /// `tell` is given messages for the task's events. Cancel-safe.
    pub async fn fetch(
        self: &Arc<Self>,
        launch: &Launch,
        tell: impl Fn(String),
    ) -> Result<Images, StartError> {
        let mut held = Images::default();
        let Driver::Docker(config) = &launch.driver else { return Ok(held) };
        if let Some(reason) = &self.policy.disabled {
            return Err(StartError::Unavailable(reason.clone()));
        }
        let infra = self.policy.infra_image.as_ref();
        if let Some(image) = infra.filter(|_| network::shared(launch, config).is_some()) {
            let image_pull_timeout = Some(self.policy.infra_image_pull_timeout);
            let infra =
                DockerConfig { image: image.clone(), image_pull_timeout, ..Default::default() };
            held.0.extend(self.fetch_one(launch, &infra, &tell).await?);
        }
        held.0.extend(self.fetch_one(launch, config, &tell).await?);
        Ok(held)
    }

    async fn fetch_one(
        self: &Arc<Self>,
        launch: &Launch,
        config: &DockerConfig<String>,
        tell: &impl Fn(String),
    ) -> Result<Option<Arc<()>>, Error> {
        let image = reference::complete(&config.image);
        let held = lock(&self.fetched).hold(&image);
        let was_there = self.has(&image, tell).await?;
        if was_there && !config.force_pull && !reference::is_latest(&image) {
            return Ok(held);
        }
        if let Some(archive) = &config.load {
            tell(format!("Loading image from {archive}"));
            self.load(launch, archive.clone()).await?;
            if !self.has(&image, tell).await? {
                return Err(Error::Refused(format!("{archive} has no image named {image}")));
            }
        } else {
            let auth = match credentials::find(&image, config.auth.as_ref(), &self.policy).await {
                Err(_) if config.auth_soft_fail => None,
                found => found.map_err(|cause| Error::Pull {
                    image: image.clone(),
                    cause: format!("{cause}; set auth_soft_fail to pull without credentials"),
                    permanent: false,
                })?,
            };
            let limit = config.image_pull_timeout.unwrap_or(self.policy.image_pull_timeout);
            self.pull(&image, auth, limit, tell).await?;
        }
        let mut fetched = lock(&self.fetched);
        if !was_there && self.policy.image_delay.is_some() {
            fetched.by_name.entry(image.clone()).or_default();
            fetched.save();
        }
        Ok(fetched.hold(&image))
    }

    async fn has(self: &Arc<Self>, image: &str, tell: &impl Fn(String)) -> Result<bool, Error> {
        let mut is_told = false;
        loop {
            let name = image.to_owned();
            match self.call(move |docker| docker.engine.image(&name)).await {
                Ok(found) => return Ok(found.is_some()),
                Err(error) if !error.is_unreachable() => {
                    return Err(Error::failed(format!("look for the image {image}"))(error));
                }
                Err(error) if !is_told => tell(format!("Waiting, since {error}")),
                Err(_) => {}
            }
            is_told = true;
            sleep(LOOK_AGAIN).await;
        }
    }

    async fn load(self: &Arc<Self>, launch: &Launch, archive: String) -> Result<(), Error> {
        let (dir, task) = (launch.alloc_dir.clone(), launch.task.clone());
        self.call(move |docker| {
            let action = format!("load {archive} from the task's local folder");
            let path = Path::new(task.as_str()).join("local").join(archive.trim_start_matches('/'));
            let made = dir.prepare_container(&task).map_err(io::Error::other);
            let opened = made.and_then(|()| open_inside(dir.path(), &path));
            let (file, length) = opened.map_err(Error::system(&action))?;
            docker.engine.load(file, length).map_err(Error::failed(action))
        })
        .await
    }

    /// Removes each image that has had no use for `gc.image_delay`. It never returns.
    pub async fn collect_images(self: Arc<Self>) {
        let Some(delay) = self.policy.image_delay else { return std::future::pending().await };
        let mut presence = self.presence();
        loop {
            let _ = presence.wait_for(|now| now.support == Support::Available).await;
            sleep((delay / 4).max(Duration::from_secs(1))).await;
            let names: Vec<_> = lock(&self.fetched).by_name.keys().cloned().collect();
            for image in names {
                self.call(move |docker| docker.remove_if_unused(&image, delay)).await;
            }
        }
    }

    /// Only Docker knows of the containers that an earlier agent started.
    fn remove_if_unused(&self, image: &str, delay: Duration) {
        let is_due = lock(&self.fetched).by_name.get_mut(image).is_some_and(|found| {
            let is_held = Arc::strong_count(&found.holds) > 1;
            found.last = if is_held { Instant::now() } else { found.last };
            !is_held && found.last.elapsed() >= delay
        });
        if !is_due {
            return;
        }
        let is_gone = matches!(self.engine.is_in_use(image), Ok(false))
            && self.engine.remove_image(image).is_ok();
        let mut fetched = lock(&self.fetched);
        if is_gone {
            tracing::info!("removed the unused image {image}");
            fetched.by_name.remove(image);
            fetched.save();
        } else {
            fetched.hold(image);
        }
    }
}

/// A plain file and its length. No link may lead out of the allocation's folder, `root`.
fn open_inside(root: &Path, path: &Path) -> io::Result<(File, u64)> {
    let handle = open_beneath(File::open(root)?, path)?;
    let handle = handle.ok_or_else(|| io::Error::other("it lies outside the allocation"))?;
    let found = handle.metadata()?;
    if !found.is_file() {
        return Err(io::Error::other("it is no file"));
    }
    Ok((File::open(linux::fs::path_of(&handle))?, found.len()))
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    /// A socket stands in for a device, since an attempt to open one fails in other words.
    #[test]
    fn an_archive_that_is_no_file_is_refused_unopened() {
        let dir = tempfile::tempdir().unwrap();
        UnixListener::bind(dir.path().join("image.tar")).unwrap();
        let refusal = open_inside(dir.path(), "image.tar".as_ref()).unwrap_err();
        assert_eq!(refusal.to_string(), "it is no file");
    }
}
