//! Files as editors save them.

use std::fs;

use crate::parse;

const JOB: &str =
    "# Café\njob \"café\" {\n  meta {\n    clé = <<-EOF\n      é\n      ${1}\n    EOF\n  }\n}\n";

fn read(bytes: impl AsRef<[u8]>) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().expect("a scratch file");
    fs::write(&file, bytes).expect("a scratch file");
    jobspec::read(file.path()).map_err(|error| error.to_string())
}

#[test]
fn a_byte_order_mark_crlf_tabs_and_a_missing_last_newline_change_nothing() {
    let plain = parse(JOB).unwrap().job;
    assert_eq!(plain.meta["clé"], "é\n1\n");
    for variant in [
        format!("\u{feff}{JOB}"),
        JOB.replace('\n', "\r\n"),
        JOB.replace("  ", "\t"),
        JOB.replace("      é", "      e\u{301}"),
        JOB.replace("EOF\n", "EOF \n"),
        JOB.trim_end().to_owned(),
    ] {
        assert_eq!(parse(&read(&variant).unwrap()).unwrap().job, plain, "{variant:?}");
    }
    assert!(parse("\u{feff}{\r\n\t\"ID\": \"é\"\r\n}").is_ok());
}

#[test]
fn the_example_in_the_manual_reads() {
    let manual = include_str!("../../../../docs/job-files.md");
    let example = manual.split("```hcl").nth(1).unwrap().split("```").next().unwrap();
    let job = parse(example).unwrap().job;
    let script = &job.task_groups[0].tasks[0].config["args"][1];
    assert_eq!(script, "echo http on ${NOMAD_IP_http}; sleep ${PAUSE:-60}");
}

#[test]
fn another_encoding_is_named() {
    let latin1 = read(b"job \"a\" {\n  # caf\xe9\n}\n").unwrap_err();
    assert!(latin1.contains("not valid UTF-8") && latin1.contains(":2:8"), "{latin1}");
    let utf16 = "\u{feff}job".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert!(read(utf16).unwrap_err().contains("UTF-16"));
}

#[test]
fn an_endless_file_is_refused() {
    let error = jobspec::read("/dev/zero".as_ref()).unwrap_err();
    assert!(error.message.contains("limit of 4 MiB"), "{error}");
}
