//! Finds and reads configuration files.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use diagnostic::{Diagnostic, Place};

use crate::origin::Source;
use crate::report::Report;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_FILES_IN_DIRECTORY: usize = 1000;

pub(crate) fn read_all(paths: &[PathBuf], report: &mut Report) -> Vec<Arc<Source>> {
    let mut sources = Vec::new();
    for path in paths {
        let files = if path.is_dir() { list(path, report) } else { vec![path.clone()] };
        for file in files {
            match read(&file) {
                Ok(source) => sources.push(Arc::new(source)),
                Err(error) => report.error(|| error),
            }
        }
    }
    sources
}

fn list(directory: &Path, report: &mut Report) -> Vec<PathBuf> {
    let name = directory.display();
    let entries = fs::read_dir(directory)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>());
    let mut files = match entries {
        Ok(entries) => entries,
        Err(error) => {
            report.error(|| Diagnostic::error(format!("cannot list {name}: {error}")));
            return Vec::new();
        }
    };
    files.retain(|path| is_configuration(path) && !path.is_dir());
    files.sort();
    if files.is_empty() {
        report.warn(|| Diagnostic::warning(format!("{name} holds no .hcl or .json file")));
    } else if files.len() > MAX_FILES_IN_DIRECTORY {
        let message =
            format!("{name} holds more than {MAX_FILES_IN_DIRECTORY} configuration files");
        report.error(|| Diagnostic::error(message));
        files.clear();
    }
    files
}

fn is_configuration(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_editor_lock = name.starts_with(".#");
    (name.ends_with(".hcl") || name.ends_with(".json")) && !is_editor_lock
}

fn read(path: &Path) -> Result<Source, Diagnostic> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Diagnostic::error(format!("{name} is larger than the limit of 1 MiB")));
    }
    match str::from_utf8(&bytes) {
        Ok(text) => {
            let text = text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n");
            Ok(Source { name, text })
        }
        Err(error) => {
            let at = error.valid_up_to();
            Err(Diagnostic::error("the file is not UTF-8 text")
                .at(Place::new(&name, &String::from_utf8_lossy(&bytes), at..at))
                .help("Save it as UTF-8.".to_owned()))
        }
    }
}
