//! What needs no agent.

use testkit::isolated;

use crate::harness::{BRIDGE, Outcome, bowline, command, shell_job};

const SIZED: &str = r#"
variable "size" { default = 1 }
job "sized" {
  group "g" {
    count = var.size
    task "t" {
      driver = "exec"
      config { command = "true" }
    }
  }
}"#;

#[test]
fn a_misspelt_value_is_shown_in_its_line_with_the_nearest_word() {
    isolated(|host| {
        host.write("web.hcl", shell_job("web", &BRIDGE.replace("bridge", "brigde"), "true"));
        for verb in ["validate", "run", "up"] {
            bowline(host, &[verb, "web.hcl"])
                .exits(1)
                .complains("web.hcl:4:")
                .complains(r#"mode = "brigde""#)
                .complains(r#"Did you mean "bridge"?"#);
        }
    });
}

#[test]
fn several_files_are_validated_to_the_last() {
    isolated(|host| {
        host.write("sized.hcl", SIZED);
        host.write("plain.hcl", shell_job("plain", "", "true"));
        bowline(host, &["validate", "-var=size=2", "sized.hcl", "plain.hcl"]).succeeds();
        host.write("open.hcl", "job \"open\" {");
        host.write("slip.hcl", SIZED.replace("exec", "exce"));
        (bowline(host, &["validate", "open.hcl", "slip.hcl", "plain.hcl"]).exits(1))
            .complains("open.hcl:1:")
            .complains("slip.hcl:7:")
            .never_says("successful");
    });
}

#[test]
fn a_flag_beats_a_variables_file_which_beats_the_environment() {
    isolated(|host| {
        host.write("sizes.hcl", "size = 3");
        let count = |flags: &[&str]| {
            let mut run = command(host, &[&["job", "run", "-output"], flags, &["-"]].concat());
            let printed = Outcome::of(host, run.env("NOMAD_VAR_size", "2"), SIZED).succeeds();
            printed.json()["Job"]["TaskGroups"][0]["Count"].clone()
        };
        assert_eq!(count(&[]), 2);
        assert_eq!(count(&["--var-file", "sizes.hcl"]), 3);
        assert_eq!(count(&["-var-file=sizes.hcl", "-var", "size=4"]), 4);
    });
}

#[test]
fn printed_json_is_a_job_file_too() {
    isolated(|host| {
        host.write("sized.hcl", SIZED);
        host.write("sized.json", bowline(host, &["run", "-output", "sized.hcl"]).succeeds().stdout);
        bowline(host, &["validate", "-json", "sized.json"])
            .succeeds()
            .prints("validation successful");
    });
}

#[test]
fn init_writes_a_valid_job_and_never_overwrites() {
    isolated(|host| {
        bowline(host, &["job", "init"]).succeeds().prints("example.nomad.hcl");
        bowline(host, &["init", "-short", "short.hcl"]).succeeds();
        let output = |file| bowline(host, &["run", "-output", file]).succeeds().stdout;
        assert_eq!(output("example.nomad.hcl"), output("short.hcl"));
        assert!(!host.sh("cat short.hcl").contains('#'));
        assert_eq!(bowline(host, &["validate", "short.hcl"]).succeeds().stderr, "");

        host.write("mine.hcl", "mine");
        bowline(host, &["init", "mine.hcl"]).exits(1).complains("already exists");
        assert_eq!(host.sh("cat mine.hcl"), "mine");
    });
}

#[test]
fn an_unreachable_agent_is_named_with_the_way_to_start_one() {
    isolated(|host| {
        bowline(host, &["status"])
            .exits(1)
            .complains("http://127.0.0.1:4646")
            .complains("bowline agent -dev");
        let status = |flags: &[&str]| {
            let mut status = command(host, &[&["job", "status"], flags].concat());
            Outcome::of(host, status.env("NOMAD_ADDR", "http://127.0.0.1:1"), "").exits(1)
        };
        status(&[]).complains("http://127.0.0.1:1:");
        status(&["-address=127.0.0.1:2"]).complains("http://127.0.0.1:2:").complains("the port");
        status(&["-address=192.0.2.20:4646"]).complains("bind_addr").never_says("-dev");
    });
}

#[test]
fn misuse_ends_with_1_and_help_with_0() {
    isolated(|host| {
        bowline(host, &[]).exits(1).complains("Usage: bowline <command>");
        bowline(host, &["job", "run"]).exits(1).complains("<FILE>");
        bowline(host, &["alloc", "pause", "x"])
            .exits(1)
            .complains("\"alloc pause\" is not supported");
        bowline(host, &["agent", "--help"]).succeeds().prints("\n  -dev\n");
        bowline(host, &["-v"]).succeeds().prints(concat!("Bowline v", env!("CARGO_PKG_VERSION")));
    });
}

#[test]
fn colour_is_used_only_on_a_terminal_or_by_force() {
    isolated(|host| {
        testkit::require("script", "bsdutils");
        let binary = env!("CARGO_BIN_EXE_bowline");
        let on_terminal = |before: &str, flag: &str| {
            let line = format!("env -i TERM=xterm {before} {binary} validate {flag} absent.hcl");
            host.sh(&format!("script -qc '{line}' /dev/null || true")).contains("\x1b[31mError")
        };
        assert!(on_terminal("", ""));
        assert!(!on_terminal("", "-no-color"));
        assert!(!on_terminal("NO_COLOR=1", ""));
        assert!(!on_terminal("NOMAD_CLI_NO_COLOR=1", ""));
        bowline(host, &["validate", "absent.hcl"]).exits(1).never_says("\x1b");
        bowline(host, &["validate", "-force-color", "absent.hcl"]).complains("\x1b[31mError");
    });
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    isolated(|host| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command(host, &["version"]).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(141), &b""[..]));
    });
}
