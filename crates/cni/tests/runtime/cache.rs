//! The cache that is shared with libcni.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use bowline_cni::{Attachment, Version};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Trial;

/// With the file of its attachment.
fn cached_trial() -> (Trial, PathBuf, TempDir) {
    let folder = tempfile::tempdir().expect("a folder");
    let mut trial = Trial::of(json!([{"type": "test", "id": "a"}]));
    trial.runtime = trial.runtime.with_cache(folder.path().join("results"));
    trial.attachment.args = vec![("IP".into(), "10.0.0.2".into())];
    trial.runtime.add(&trial.list, &trial.attachment).expect("an attachment");
    (trial, folder.path().join("results/net-c1-eth0"), folder)
}

#[test]
fn add_leaves_libcnis_file_which_gives_del_its_result() {
    let (trial, file, _folder) = cached_trial();
    let stored: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let keys = ["kind", "containerId", "ifName", "networkName", "cniArgs"];
    let expected = json!(["cniCacheV1", "c1", "eth0", "net", [["IP", "10.0.0.2"]]]);
    assert_eq!(json!(keys.map(|key| &stored[key])), expected);
    let config = BASE64_STANDARD.decode(stored["config"].as_str().unwrap()).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&config).unwrap(), json!(trial.list));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    assert!(trial.refusal().contains("already has eth0"));
    trial.runtime.del(&trial.list, &trial.attachment, None).unwrap();
    let (order, configs) = trial.calls();
    assert_eq!(order, ["ADD a", "DEL a"]);
    assert_eq!(configs[1]["prevResult"], stored["result"]);
    assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 0);
}

#[test]
fn a_damaged_file_does_not_block_del() {
    let wrong_types = r#"{"kind": "cniCacheV1", "config": "!", "result": 7}"#;
    for damage in ["", "\0\0\0", "{\"kind\": \"cniCa", "[]", wrong_types] {
        let (trial, file, _folder) = cached_trial();
        fs::write(&file, damage).unwrap();
        trial.runtime.del(&trial.list, &trial.attachment, None).unwrap();
        assert_eq!(trial.calls().0, ["ADD a", "DEL a"]);
        assert!(!file.exists());
    }
}

#[test]
fn gc_deletes_stale_attachments_as_they_were_made_and_names_the_valid_ones() {
    let (mut trial, stale, _folder) = cached_trial();
    let kept = Attachment { container_id: "c2".into(), ..trial.attachment.clone() };
    trial.runtime.add(&trial.list, &kept).unwrap();
    trial.list.cni_version = Version::V1_1_0;
    trial.list.plugins[0]["id"] = json!("edited");
    trial.runtime.gc(&trial.list, |_| vec![(&kept).into()]).unwrap();

    let (order, configs) = trial.calls();
    assert_eq!(order[2..], ["DEL a", "GC edited"]);
    for key in ["cni.dev/valid-attachments", "cni.dev/attachments"] {
        assert_eq!(configs[3][key], json!([{"containerID": "c2", "ifname": "eth0"}]));
    }
    assert!(!stale.exists());
    assert_eq!(trial.runtime.cached("net").unwrap()[0].attachment, kept);
}
