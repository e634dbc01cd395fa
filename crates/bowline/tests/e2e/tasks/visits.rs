//! `alloc exec` and `job action`, by our command line and by Nomad's.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};
use testkit::{Host, eventually, isolated, wait_until};

use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, Background, Outcome, command, nomad_command, shell_job};

/// What tells one place from another.
const WHERE: &str = "id; pwd; echo $NOMAD_ALLOC_IP_http $NOTE; grep Cap /proc/self/status; \
                     cd /proc/self; readlink ns/net ns/mnt ns/pid ns/ipc ns/uts; grep -E 'memory|^0' cgroup; \
                     ls /; ls fd";

#[test]
fn a_command_has_all_that_its_task_has_also_after_an_agent_kill() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let job = |id| shell_job(id, BRIDGE, &format!("{WHERE}; echo done; exec sleep 600"));
        let more = "user = \"nobody\"\n env { NOTE = \"ahoy\" }";
        let jobs = [with_task(&job("raw"), more), under_exec(&with_task(&job("boxed"), more))];
        let allocs = jobs.map(|job| agent.run_until(&job, "running"));
        agent.end(Signal::KILL);
        agent.start_again();
        for alloc in allocs {
            let own = agent.wait_for_log(&alloc, "t", "done\n");
            let script = format!("{WHERE}; echo done");
            let seen =
                agent.cli(&["alloc", "exec", &alloc.id, "/bin/sh", "-c", &script]).succeeds();
            assert!(own.contains("(nobody)") && own.contains(" ahoy\n"), "{own}");
            assert_eq!(seen.stdout, own);
        }
    });
}

#[test]
fn streams_and_the_exit_code_come_through_both_command_lines() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let action = "action \"greet\" {\n command = \"sh\"\n args = [\"-c\", \"echo hello $NOMAD_TASK_NAME; exit 4\"]\n}";
        let web = agent
            .run_until(&with_task(&under_exec(&shell_job("web", "", WAITS)), action), "running");
        let input = "0123456789".repeat(100_000);
        for cli in [command, nomad_command] {
            let exec = ["alloc", "exec", &web.id, "sh", "-c", "cat; echo aside >&2; exit 3"];
            let outcome = Outcome::of(host, &mut cli(host, &exec), &input).exits(3);
            assert!(outcome.stdout == input && outcome.stderr == "aside\n");
            let act = ["job", "action", "-job=web", "-group=g", "-task=t", "greet"];
            Outcome::of(host, &mut cli(host, &act), "").exits(4).prints("hello t\n");
            let missing = ["alloc", "exec", &web.id, "nonesuch"];
            Outcome::of(host, &mut cli(host, &missing), "").exits(1).complains("was not found");
        }
        agent.cli(&["exec", "-job", "web", "sh", "-c", "kill -9 $$"]).exits(137);
        // What it leaves running holds its output open.
        agent
            .cli(&["exec", "-job", "web", "sh", "-c", "sleep 600 & echo left"])
            .succeeds()
            .prints("left");
        agent.cli(&["action", "-job=web", "greet"]).exits(4).prints("hello t\n");
        agent.cli(&["action", "-job=web", "gret"]).exits(1).complains("greet (in g/t)");
    });
}

#[test]
fn a_command_ends_with_its_caller_its_agent_or_its_task() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let web = agent.run_until(&shell_job("web", "", WAITS), "running");
        let visit = || {
            let mut exec = command(host, &["alloc", "exec", &web.id, "sh", "-c", WAITS]);
            let mut caller = Background::start(host, &mut exec);
            let pid: u32 = caller.wait_for_line("pid ")[4..].parse().unwrap();
            (caller, pid)
        };
        let (caller, pid) = visit();
        caller.signal(Signal::KILL);
        wait_until("the command to end with its caller", || !is_alive(pid));

        let (mut caller, pid) = visit();
        agent.end(Signal::KILL);
        wait_until("the command to end with the agent", || !is_alive(pid));
        caller.wait().exits(1).complains("the agent");
        agent.start_again();
        assert!(is_alive(agent.pid(&web)));

        let (mut caller, _) = visit();
        agent.cli(&["job", "stop", "web"]).succeeds();
        caller.wait().exits(137);
        agent.cli(&["alloc", "exec", &web.id, "true"]).exits(1).complains("is not running");
    });
}

#[test]
fn a_web_page_cannot_run_a_command() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let web = agent.run_until(&shell_job("web", "", WAITS), "running");
        let ask = |header: &str| {
            host.sh(&format!(
                "curl -s --noproxy '*' -m 1 -o /dev/null -w '%{{http_code}}' -G {header} \
                 -H 'Connection: Upgrade' -H 'Upgrade: websocket' -H 'Sec-WebSocket-Version: 13' \
                 -H 'Sec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==' -d task=t \
                 --data-urlencode 'command=[\"mkdir\", \"{}/ran\"]' \
                 http://127.0.0.1:4646/v1/client/allocation/{}/exec || true",
                host.dir().display(),
                web.id
            ))
        };
        assert_eq!(ask("-H 'Origin: http://pages.example'"), "403");
        assert!(!host.dir().join("ran").exists());
        assert_eq!(ask(""), "101");
        wait_until("the command", || host.dir().join("ran").exists());
    });
}

/// A program on a terminal of ours.
struct Screen {
    keyboard: File,
    shown: Arc<Mutex<String>>,
    program: Child,
}

impl Screen {
    fn start(mut command: Command) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keyboard = File::from(openpt(flags).expect("a terminal"));
        unlockpt(&keyboard).expect("a terminal");
        let end = || ioctl_tiocgptpeer(&keyboard, flags).expect("a terminal");
        tcsetwinsize(&keyboard, size(30)).expect("a terminal");
        let program = command.stdin(end()).stdout(end()).stderr(end()).spawn().expect("a program");
        let shown = Arc::new(Mutex::new(String::new()));
        let (mut display, text, mut bytes) =
            (keyboard.try_clone().expect("a terminal"), shown.clone(), [0; 512]);
        thread::spawn(move || {
            while let Ok(length @ 1..) = display.read(&mut bytes) {
                text.lock().expect("a lock").push_str(&String::from_utf8_lossy(&bytes[..length]));
            }
        });
        Self { keyboard, shown, program }
    }

    fn wait_for(&self, text: &str) {
        wait_until(text, || self.shown.lock().expect("a lock").contains(text));
    }
}

fn size(rows: u16) -> Winsize {
    Winsize { ws_row: rows, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 }
}

#[test]
fn a_terminal_has_a_name_a_size_that_follows_ours_and_ctrl_c() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let web = agent.run_until(&under_exec(&shell_job("web", "", WAITS)), "running");
        assert_terminal_works(host, &web.id);
    });
}

pub(crate) fn assert_terminal_works(host: &Host, alloc: &str) {
    let script = "trap 'exit 7' INT; tty; while :; do stty size; sleep 0.05; done";
    for cli in [command, nomad_command] {
        let mut screen = Screen::start(cli(host, &["alloc", "exec", alloc, "sh", "-c", script]));
        screen.wait_for("/dev/pts/");
        screen.wait_for("30 100");
        tcsetwinsize(&screen.keyboard, size(41)).expect("a terminal");
        kill_process(Pid::from_child(&screen.program), Signal::WINCH).expect("a terminal");
        screen.wait_for("41 100");
        screen.keyboard.write_all(b"\x03").expect("a terminal");
        assert_eq!(
            eventually("the end", || screen.program.try_wait().expect("a terminal")).code(),
            Some(7)
        );
        assert!(
            tcgetattr(&screen.keyboard).expect("a terminal").local_modes.contains(LocalModes::ECHO)
        );
    }
}

#[test]
fn a_node_can_forbid_commands() {
    isolated(|host| {
        let agent = Agent::start(host, &client("disable_remote_exec = true"));
        let action = "action \"greet\" { command = \"/bin/true\" }";
        let alloc = agent.run_until(&with_task(&shell_job("web", "", WAITS), action), "running");
        let exec = agent.cli(&["alloc", "exec", &alloc.id, "/bin/true"]);
        exec.exits(1).complains("disable_remote_exec");
        let action = agent.cli(&["action", "-job=web", "greet"]);
        action.exits(1).complains("disable_remote_exec");
    });
}
