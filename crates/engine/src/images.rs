//! Images, each named by a reference such as `redis:7`.

use std::io::{BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde::Deserialize;

use crate::http::{MAX_BODY_BYTES, escaped};
use crate::{Engine, Error, found};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Image {
    config: Option<Config>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Config {
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
}

impl Image {
    /// What a container of it runs by default.
    pub fn command(self) -> Vec<String> {
        let parts = self.config.into_iter().flat_map(|config| [config.entrypoint, config.cmd]);
        parts.flatten().flatten().collect()
    }
}

/// One line of the report of a pull.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    /// The layer.
    pub id: String,
    /// Such as `Downloading` or `Pull complete`.
    pub status: String,
    pub progress_detail: Bytes,
    error_detail: Option<Failure>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Bytes {
    pub current: i64,
    pub total: i64,
}

#[derive(Debug, Deserialize)]
struct Failure {
    message: String,
}

impl Engine {
    pub fn image(&self, reference: &str) -> Result<Option<Image>, Error> {
        found(self.get(&format!("/images/{}/json", escaped(reference))))
    }

    /// `reference` must have a tag or a digest, or else every tag is pulled. `auth` is the value of
    /// `X-Registry-Auth`. The pull is given up after `silence`, or when `watch` breaks.
    pub fn pull(
        &self,
        reference: &str,
        auth: Option<&str>,
        silence: Duration,
        watch: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let target = format!("/images/create?fromImage={}", escaped(reference));
        let request = self.request("POST", &target).patience(Some(silence));
        let request = auth.into_iter().fold(request, |it, auth| it.header("X-Registry-Auth", auth));
        self.follow(request.send()?, watch)
    }

    /// Reads an archive of `docker save`.
    pub fn load(&self, archive: impl Read, length: u64) -> Result<(), Error> {
        let answer = self.request("POST", "/images/load?quiet=1").send_archive(archive, length)?;
        self.follow(answer, |_| ControlFlow::Continue(()))
    }

    /// Makes an image of a root file system.
    pub fn import(&self, reference: &str, tar: &[u8]) -> Result<(), Error> {
        let target = format!("/images/create?fromSrc=-&repo={}", escaped(reference));
        let answer = self.request("POST", &target).send_archive(tar, tar.len() as u64)?;
        self.follow(answer, |_| ControlFlow::Continue(()))
    }

    /// A conflict if any container uses it. It need not exist.
    pub fn remove_image(&self, reference: &str) -> Result<(), Error> {
        found(self.request("DELETE", &format!("/images/{}", escaped(reference))).send()).map(drop)
    }

    fn follow(
        &self,
        answer: UnixStream,
        mut watch: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        for line in BufReader::new(answer.take(MAX_BODY_BYTES)).lines() {
            let line = line.map_err(|cause| self.unreachable(cause))?;
            let mut progress: Progress = serde_json::from_str(&line).unwrap_or_default();
            if let Some(Failure { message }) = progress.error_detail.take() {
                return Err(Error::Refused { status: 200, message });
            } else if watch(progress).is_break() {
                break;
            }
        }
        Ok(())
    }
}
