//! Runs the real binary.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process};
use testkit::{Host, eventually};

/// Where the binary keeps temporary files, below the host's folder.
pub(super) const TEMP_FOLDER: &str = "tmp";

/// `bowline` in the host's folder, with none of the caller's environment but `PATH`.
pub(crate) fn command(host: &Host, args: &[&str]) -> Command {
    let temp = host.dir().join(TEMP_FOLDER);
    fs::create_dir_all(&temp).expect("make the temporary folder");
    let mut command = Command::new(env!("CARGO_BIN_EXE_bowline"));
    command.args(args).current_dir(host.dir()).stdin(Stdio::null());
    command.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default()).env("TMPDIR", temp);
    command
}

/// Runs `bowline` to its end.
#[track_caller]
pub(crate) fn bowline(host: &Host, args: &[&str]) -> Outcome {
    Background::start(host, &mut command(host, args)).wait()
}

/// How a command ended. Its checks can be chained.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) status: ExitStatus,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    /// Runs `command` to its end, with `input` on its standard input.
    #[track_caller]
    pub(crate) fn of(host: &Host, command: &mut Command, input: &str) -> Self {
        let mut process = Background::start(host, command.stdin(Stdio::piped()));
        let mut stdin = process.child.stdin.take().expect("a pipe");
        // It may end without reading.
        let _ = stdin.write_all(input.as_bytes());
        drop(stdin);
        process.wait()
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        self.check(self.status.code() == Some(code), &format!("exit code {code}"));
        self
    }

    #[track_caller]
    pub(crate) fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Standard output has `text`, where any run of spaces counts as one.
    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        self.check(
            squeezed(&self.stdout).contains(&squeezed(text)),
            &format!("{text:?} on stdout"),
        );
        self
    }

    /// The same for standard error.
    #[track_caller]
    pub(crate) fn complains(self, text: &str) -> Self {
        self.check(
            squeezed(&self.stderr).contains(&squeezed(text)),
            &format!("{text:?} on stderr"),
        );
        self
    }

    /// Neither stream has `text`.
    #[track_caller]
    pub(crate) fn never_says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        self.check(!said, &format!("no {text:?}"));
        self
    }

    #[track_caller]
    pub(crate) fn json(self) -> serde_json::Value {
        let parsed = serde_json::from_str(&self.stdout);
        self.check(parsed.is_ok(), "JSON on stdout");
        parsed.unwrap_or_default()
    }

    #[track_caller]
    fn check(&self, holds: bool, expected: &str) {
        let Self { status, stdout, stderr } = self;
        assert!(holds, "expected {expected}; {status}\n-- stdout\n{stdout}-- stderr\n{stderr}");
    }
}

fn squeezed(text: &str) -> String {
    let mut chars: Vec<_> = text.chars().collect();
    chars.dedup_by(|next, kept| (*next, *kept) == (' ', ' '));
    chars.into_iter().collect()
}

/// A process whose output goes to files. If the test fails while it is held, they are shown.
pub(crate) struct Background {
    child: Child,
    name: String,
    outputs: [PathBuf; 2],
}

impl Background {
    pub(crate) fn start(host: &Host, command: &mut Command) -> Self {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let number = STARTED.fetch_add(1, Ordering::Relaxed);
        let outputs = ["out", "err"].map(|end| host.write(&format!("output/{number}.{end}"), ""));
        let [stdout, stderr] = outputs.each_ref().map(|path| File::create(path).expect("a file"));
        let child = command.stdout(stdout).stderr(stderr).spawn().expect("start the program");
        Self { child, name: format!("{:?}", Vec::from_iter(command.get_args())), outputs }
    }

    pub(crate) fn stdout(&self) -> String {
        self.read(0)
    }

    pub(crate) fn stderr(&self) -> String {
        self.read(1)
    }

    /// Waits for a whole line, on either stream, that has `text`.
    #[track_caller]
    pub(crate) fn wait_for_line(&mut self, text: &str) -> String {
        eventually(&format!("a line with {text:?}"), || {
            let has_ended = self.has_ended();
            let all = [self.stdout(), self.stderr()];
            let mut lines = all.iter().flat_map(|stream| stream.split_inclusive('\n'));
            let line = lines.find(|line| line.contains(text) && line.ends_with('\n'));
            assert!(line.is_some() || !has_ended, "it ended without printing {text:?}");
            line.map(|line| line.trim_end().to_owned())
        })
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("signal the process");
    }

    pub(crate) fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("ask after the process").is_some()
    }

    #[track_caller]
    pub(crate) fn wait(&mut self) -> Outcome {
        let what = format!("{} to end", self.name);
        let status = eventually(&what, || self.child.try_wait().expect("ask after the process"));
        Outcome { status, stdout: self.stdout(), stderr: self.stderr() }
    }

    fn read(&self, stream: usize) -> String {
        String::from_utf8_lossy(&fs::read(&self.outputs[stream]).unwrap_or_default()).into_owned()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("-- output of {}\n{}{}", self.name, self.stdout(), self.stderr());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
