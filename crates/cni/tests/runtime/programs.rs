//! Plugins that are programs, sound and broken.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::thread;
use std::time::Duration;

use bowline_cni::{Attachment, Error, NetworkList, Runtime, Skipped, Success};
use serde_json::{Value, json};
use tempfile::TempDir;

const BRIEF: Duration = Duration::from_secs(2);

/// A network whose one plugin, `p`, is a script that runs in its own folder.
struct Script {
    folder: TempDir,
    runtime: Runtime,
    list: NetworkList,
    attachment: Attachment,
}

impl Script {
    /// `arms` are those of a `case` on the command. Any other command succeeds.
    fn new(arms: &str) -> Self {
        let folder = tempfile::tempdir().expect("a folder");
        let program = folder.path().join("p");
        let script = format!("#!/bin/sh\ncd ${{0%/*}}\ncase $CNI_COMMAND in\n{arms}\nesac\n");
        fs::write(&program, script).expect("a script");
        fs::set_permissions(program, PermissionsExt::from_mode(0o755)).expect("a mode");
        let list = br#"{"cniVersion": "1.0.0", "name": "net", "plugins": [{"type": "p"}]}"#;
        Self {
            runtime: Runtime::default()
                .with_path([folder.path()])
                .with_locks(folder.path().join("locks")),
            folder,
            list: NetworkList::parse(list).expect("a list"),
            attachment: Attachment {
                container_id: "c1".into(),
                netns: Some("/ns".into()),
                ifname: "eth0".into(),
                args: vec![("A".into(), "1".into()), ("B".into(), "2".into())],
                ..Attachment::default()
            },
        }
    }

    fn refusal(&self) -> String {
        self.runtime.add(&self.list, &self.attachment).expect_err("a refusal").to_string()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    /// A plugin as a killed runtime leaves it: running, with the lock as its input.
    fn orphan(&self, script: &str) -> Child {
        fs::create_dir(self.folder.path().join("locks")).expect("a folder");
        let lock = File::create(self.folder.path().join("locks/net-c1-eth0")).expect("a file");
        lock.lock().expect("the lock");
        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(self.folder.path()).process_group(0);
        command.stdin(lock).spawn().expect("a shell")
    }
}

#[test]
fn a_program_gets_the_protocols_variables_and_input() {
    let script = Script::new(
        r#"ADD) cat > input; echo $CNI_CONTAINERID $CNI_NETNS $CNI_IFNAME "$CNI_ARGS" > seen
                echo '{"ips": [{"address": "10.0.0.2/24"}]}' ;;"#,
    );
    let added = script.runtime.add(&script.list, &script.attachment).unwrap();
    assert_eq!(added.result.ips[0].address.to_string(), "10.0.0.2/24");
    assert_eq!(script.read("seen"), "c1 /ns eth0 A=1;B=2\n");
    let input: Value = serde_json::from_str(&script.read("input")).unwrap();
    assert_eq!(input, json!({"cniVersion": "1.0.0", "name": "net", "type": "p"}));
}

#[test]
fn each_way_of_breaking_is_a_short_error_with_the_last_words_and_is_undone() {
    for (fault, cause) in [
        (r#"echo '{"code": 7, "msg": "bad key", "details": "mtu"}'; exit 1"#, "bad key; mtu"),
        ("exit 3", "exit status: 3"),
        ("kill -KILL $$", "SIGKILL"),
        ("true", "gave no valid result"),
        ("printf 'rub\\033\\377bish'", "stdout: \"rub \u{fffd}bish\""),
        (r#"echo '{"ips": [{"address": "nowhere"}]}'"#, "ips[0].address"),
        (r#"echo '{"cniVersion": "9.0.0"}'"#, "\"9.0.0\", not in 0.1.0"),
        ("yes", "printed more than 1 MiB"),
        ("yes | head -c 5000000 >&2; echo last words >&2; exit 1", "exit status: 1"),
    ] {
        let script =
            Script::new(&format!("ADD) echo last words >&2; {fault} ;;\nDEL) echo DEL > log ;;"));
        let refusal = script.refusal();
        assert!(refusal.starts_with("plugin p: ") && refusal.contains(cause), "{refusal}");
        assert!(refusal.ends_with("last words\"") && refusal.len() < 1500, "{refusal}");
        assert_eq!(script.read("log"), "DEL\n");
    }
}

#[test]
fn a_program_that_hangs_is_killed_with_all_that_it_started() {
    let mut script = Script::new("ADD) echo waiting >&2; flock held sleep 600 ;;");
    script.runtime = script.runtime.with_timeout(BRIEF);
    let refusal = script.refusal();
    assert!(
        refusal.contains("did not finish ADD in 2s") && refusal.contains("waiting"),
        "{refusal}"
    );
    File::open(script.folder.path().join("held")).unwrap().lock().expect("freed by sleep's end");
}

#[test]
fn a_daemon_that_keeps_the_pipes_and_the_lock_holds_nothing_up() {
    let script = Script::new("ADD) exec 3<&0; while [ -e p ]; do sleep 0.1; done & echo {} ;;");
    assert!(script.runtime.add(&script.list, &script.attachment).is_ok());
    assert!(script.runtime.del(&script.list, &script.attachment, None).is_ok());
}

#[test]
fn del_waits_for_a_program_that_outlived_its_runtime() {
    let script = Script::new("DEL) echo DEL >> log ;;");
    let mut orphan = script.orphan("sleep 0.3; echo ADD >> log");
    thread::scope(|scope| {
        scope.spawn(|| orphan.wait().unwrap());
        script.runtime.del(&script.list, &script.attachment, None).unwrap();
    });
    assert_eq!(script.read("log"), "ADD\nDEL\n");
}

#[test]
fn one_that_outlived_it_and_hangs_is_killed_once_its_time_is_up() {
    let script = Script::new("DEL) ;;");
    let mut orphan = script.orphan("sleep 600");
    script.runtime.clone().with_timeout(BRIEF).del(&script.list, &script.attachment, None).unwrap();
    assert_eq!(orphan.wait().unwrap().signal(), Some(9));
}

#[test]
fn a_program_that_lacks_check_has_not_failed_it() {
    let check = |arms: &str| {
        let script = Script::new(arms);
        script.runtime.check(&script.list, &script.attachment, &Success::default())
    };
    let lacks = [Skipped::Plugin(bowline_cni::Command::Check, "p".into())];
    for arms in [
        "VERSION) echo '{\"supportedVersions\": [\"0.3.1\"]}' ;;\nCHECK) exit 1 ;;",
        r#"CHECK) echo '{"code": 4, "msg": "unknown CNI_COMMAND: CHECK"}'; exit 1 ;;"#,
        "CHECK) echo not implemented >&2; exit 1 ;;",
    ] {
        assert_eq!(check(arms).unwrap(), lacks);
    }
    assert!(matches!(check("CHECK) echo no link >&2; exit 1 ;;"), Err(Error::Plugins(_))));
}

#[test]
fn a_file_that_cannot_run_is_named_before_anything_runs() {
    let script = Script::new("");
    fs::set_permissions(script.folder.path().join("p"), PermissionsExt::from_mode(0o644)).unwrap();
    assert!(script.refusal().contains("/p is not executable; run chmod +x"));
}
