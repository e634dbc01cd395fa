//! The whole store as one file, with its key.
//!
//! It is packed as Nomad packs its own, so that Nomad's command line can check it: `meta.json`,
//! `state.bin` and `SHA256SUMS` in a tar file, in gzip. `state.bin` is a line of JSON for the
//! header, and one for each record.

use std::collections::BTreeMap;
use std::io::{self, Read};

use data_encoding::HEXLOWER;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use model::{Index, Timestamp};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::json;
use store::Records;

use crate::cipher::Cipher;
use crate::record::{ClusterRecord, FORMAT, Record};

const VERSION: u32 = 1;
pub(crate) const MAX_ARCHIVE_BYTES: usize = 512 << 20;
const MAX_UNPACKED_BYTES: u64 = 2 << 30;

#[derive(Serialize, Deserialize)]
struct Header {
    bowline_snapshot: u32,
    /// Of the records.
    format: u32,
    index: Index,
    key: String,
}

pub(crate) struct Snapshot {
    pub index: Index,
    pub cipher: Cipher,
    pub records: Records,
}

impl Snapshot {
    pub(crate) fn pack(self) -> io::Result<Vec<u8>> {
        let Self { index, cipher, records } = self;
        let header =
            Header { bowline_snapshot: VERSION, format: FORMAT, index, key: cipher.text() };
        let mut state = serde_json::to_vec(&header)?;
        for record in records {
            state.push(b'\n');
            serde_json::to_writer(&mut state, &record)?;
        }
        let meta = json!({"Version": 1, "ID": format!("bowline-{index}"), "Index": index, "Size": state.len()});
        let meta = meta.to_string().into_bytes();
        let sums = sums(&meta, &state);
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (name, bytes) in [("meta.json", meta), ("state.bin", state), ("SHA256SUMS", sums)] {
            let mut header = tar::Header::new_ustar();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o600);
            archive.append_data(&mut header, name, &bytes[..])?;
        }
        archive.into_inner()?.finish()
    }

    /// Reads every record, so that no store is replaced by one that cannot be loaded.
    pub(crate) fn unpack(archive: &[u8]) -> Result<Self, String> {
        let files = files(archive)
            .map_err(|cause| format!("it is no snapshot, or is cut short: {cause}"))?;
        let file = |name| files.get(name).ok_or(format!("it is no snapshot: it has no {name}"));
        let state = file("state.bin")?;
        let mut lines = state.split(|byte| *byte == b'\n');
        let header = lines.next().and_then(|line| serde_json::from_slice::<Header>(line).ok());
        let header =
            header.ok_or("it is not Bowline's. To move from Nomad, run the job files again")?;
        if *file("SHA256SUMS")? != sums(file("meta.json")?, state) {
            return Err("it is damaged: its checksums do not match".into());
        }
        if header.bowline_snapshot > VERSION || header.format > FORMAT {
            return Err("it is from a newer Bowline; upgrade the servers first".into());
        }
        let cipher = Cipher::parse(header.key.as_bytes()).ok_or("its key cannot be read")?;
        let record = |(number, line): (usize, &[u8])| {
            let read = serde_json::from_slice::<(String, String)>(line).and_then(|record| {
                serde_json::from_str::<Record>(&record.1)?;
                Ok(record)
            });
            read.map_err(|cause| {
                format!("line {} of its state.bin cannot be read: {cause}", number + 2)
            })
        };
        let records = lines.enumerate().map(record).collect::<Result<_, _>>()?;
        Ok(Self { index: header.index, cipher, records })
    }

    /// Nodes take the word of a later epoch, though it has gone back in time. The clock keeps two
    /// restores of one snapshot in order.
    pub(crate) fn begin_epoch(&mut self, present: u64, now: Timestamp) -> Result<(), String> {
        let found = self.records.iter_mut().find(|(key, _)| key == "cluster");
        let (_, text) = found.ok_or("it names no cluster")?;
        let Ok(Record::Cluster(cluster)) = serde_json::from_str(text) else {
            return Err("it names no cluster".into());
        };
        let epoch =
            cluster.epoch.max(present).saturating_add(1).max(now.as_second().unsigned_abs());
        *text = json!(Record::Cluster(ClusterRecord { epoch, ..cluster })).to_string();
        Ok(())
    }
}

fn files(archive: &[u8]) -> io::Result<BTreeMap<String, Vec<u8>>> {
    let mut archive = tar::Archive::new(GzDecoder::new(archive).take(MAX_UNPACKED_BYTES));
    let mut files = BTreeMap::new();
    for entry in archive.entries()?.raw(true).take(3) {
        let (mut entry, mut bytes) = (entry?, Vec::new());
        entry.read_to_end(&mut bytes)?;
        files.insert(String::from_utf8_lossy(&entry.path_bytes()).into_owned(), bytes);
    }
    Ok(files)
}

fn sums(meta: &[u8], state: &[u8]) -> Vec<u8> {
    let hex = |bytes| HEXLOWER.encode(digest(&SHA256, bytes).as_ref());
    format!("{}  meta.json\n{}  state.bin\n", hex(meta), hex(state)).into()
}
