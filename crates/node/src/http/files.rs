//! `GET /v1/client/fs/{ls,stat,cat,readat,stream}/:id`.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;

use api::view::{FileInfo, LogFrame};
use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use drivers::Entry;
use futures_util::stream::try_unfold;
use model::Timestamp;
use rustix::fs::FileType;
use serde::Deserialize;
use tokio::sync::watch;

use super::log_files::CHUNK_BYTES;
use super::logs::{HEARTBEAT, Origin};
use super::{Failure, find};
use crate::{Shared, blocking};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Parameters {
    path: String,
    offset: u64,
    /// 0 or less is none.
    limit: i64,
    origin: Origin,
    follow: Option<bool>,
}

type Node = State<Arc<Shared>>;

async fn with_entry<T: Send + 'static>(
    node: &Shared,
    id: &str,
    path: &str,
    work: impl FnOnce(Entry) -> io::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    let (dir, wanted) = (find(node, id).await?.dir.clone(), path.to_owned());
    blocking(move || dir.find(&wanted).and_then(work)).await.map_err(|cause| {
        let status = match cause.kind() {
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::PermissionDenied => StatusCode::FORBIDDEN,
            _ => StatusCode::BAD_REQUEST,
        };
        (status, format!("cannot read {path:?}: {cause}"))
    })
}

pub(super) async fn list(
    State(node): Node,
    Path(id): Path<String>,
    Query(Parameters { path, .. }): Query<Parameters>,
) -> Result<Json<Vec<FileInfo>>, Failure> {
    let entries = with_entry(&node, &id, &path, |entry| entry.list()).await?;
    Ok(Json(entries.into_iter().map(|(name, found)| describe(name, &found)).collect()))
}

pub(super) async fn stat(
    State(node): Node,
    Path(id): Path<String>,
    Query(Parameters { path, .. }): Query<Parameters>,
) -> Result<Json<FileInfo>, Failure> {
    let look = |entry: Entry| {
        let name = entry.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Json(describe(name, &entry.metadata()?)))
    };
    with_entry(&node, &id, &path, look).await
}

fn describe(name: String, found: &Metadata) -> FileInfo {
    let kind = match FileType::from_raw_mode(found.mode()) {
        FileType::Directory => 'd',
        FileType::Symlink => 'L',
        FileType::Fifo => 'p',
        FileType::Socket => 'S',
        FileType::BlockDevice | FileType::CharacterDevice => 'D',
        FileType::RegularFile | FileType::Unknown => '-',
    };
    let rights = "rwxrwxrwx".chars().zip((0..9_u32).rev());
    let rights =
        rights.map(|(right, bit)| if found.mode() & (1 << bit) != 0 { right } else { '-' });
    let modified = found.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
    FileInfo {
        name,
        is_dir: found.is_dir(),
        size: found.len(),
        file_mode: [kind].into_iter().chain(rights).collect(),
        mod_time: modified.unwrap_or_default(),
    }
}

/// `cat` and `readat`: the bare bytes.
pub(super) async fn read(
    State(node): Node,
    Path(id): Path<String>,
    Query(parameters): Query<Parameters>,
) -> Result<Response, Failure> {
    let cursor = Cursor::open(&node, &id, &parameters, false).await?;
    let pieces = try_unfold(cursor, |mut cursor| async move {
        let bytes = cursor.read().await?;
        io::Result::Ok((!bytes.is_empty()).then_some((bytes, cursor)))
    });
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], Body::from_stream(pieces)).into_response())
}

/// Frames, until the file is deleted.
pub(super) async fn stream(
    State(node): Node,
    Path(id): Path<String>,
    Query(parameters): Query<Parameters>,
) -> Result<Response, Failure> {
    let cursor = Cursor::open(&node, &id, &parameters, parameters.follow.unwrap_or(true)).await?;
    let frames = try_unfold(cursor, |mut cursor| async move {
        let Some(frame) = cursor.frame().await? else { return io::Result::Ok(None) };
        Ok(Some((serde_json::to_vec(&frame)?, cursor)))
    });
    Ok(([(CONTENT_TYPE, "application/json")], Body::from_stream(frames)).into_response())
}

struct Cursor {
    file: Arc<File>,
    name: String,
    offset: u64,
    end: u64,
    /// Of its folder, while it is followed.
    changes: Option<watch::Receiver<()>>,
}

impl Cursor {
    async fn open(
        node: &Shared,
        id: &str,
        asked: &Parameters,
        follow: bool,
    ) -> Result<Self, Failure> {
        let changes = node.changes.clone();
        let open = move |entry: Entry| {
            let folder = entry.path.parent().filter(|_| follow);
            let changes = folder.map(|folder| changes.watch(folder)).transpose()?;
            Ok((entry.open()?, entry.metadata()?.len(), changes))
        };
        let (file, size, changes) = with_entry(node, id, &asked.path, open).await?;
        let offset = match asked.origin {
            Origin::Start => asked.offset.min(size),
            Origin::End => size.saturating_sub(asked.offset),
        };
        let end = match asked.limit {
            _ if follow => u64::MAX,
            ..=0 => size,
            limit => offset.saturating_add(limit.unsigned_abs()),
        };
        Ok(Self { file: file.into(), name: asked.path.clone(), offset, end, changes })
    }

    async fn read(&mut self) -> io::Result<Vec<u8>> {
        let (file, offset) = (self.file.clone(), self.offset);
        let mut bytes =
            vec![0; CHUNK_BYTES.min((self.end - offset).try_into().unwrap_or(usize::MAX))];
        let read = move || file.read_at(&mut bytes, offset).map(|length| (bytes, length));
        let (mut bytes, length) = blocking(read).await?;
        bytes.truncate(length);
        self.offset += length as u64;
        Ok(bytes)
    }

    async fn frame(&mut self) -> io::Result<Option<LogFrame>> {
        loop {
            let found = self.file.metadata()?;
            if found.len() < self.offset && self.changes.is_some() {
                self.offset = 0;
                return Ok(Some(LogFrame::event(&self.name, "file truncated")));
            }
            let bytes = self.read().await?;
            if !bytes.is_empty() {
                return Ok(Some(LogFrame::new(&self.name, &bytes, self.offset)));
            }
            let Some(changes) = &mut self.changes else { return Ok(None) };
            if found.nlink() == 0 {
                self.changes = None;
                return Ok(Some(LogFrame::event(&self.name, "file deleted")));
            }
            // A folder that has gone sends no more news, and then the heartbeat finds that out.
            tokio::select! {
                Ok(()) = changes.changed() => {}
                () = tokio::time::sleep(HEARTBEAT) => return Ok(Some(LogFrame::default())),
            }
        }
    }
}
