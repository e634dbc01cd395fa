//! The shim of a Docker task. Docker isolates it; the shim starts it, keeps its logs, stops it on
//! request and records how it ended, through any restart of the agent or of Docker.

mod follow;
mod stop;

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{fs, thread};

use linux::cgroup::Group;
use linux::process;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, getpid};

use crate::RunDir;
use crate::control::Control;
use crate::handshake::{Failure, cannot};
use crate::logs::RotatingLog;
use crate::protocol::{self, Exited, Greeting, InDocker, Request, Started, Status, VERSION};
use crate::spec::DockerSpec;
use stop::Stop;

/// How often Docker is asked again while it does not answer.
const RETRY: Duration = Duration::from_millis(250);

/// Standard output's and standard error's, or neither.
type Logs = Mutex<Vec<RotatingLog>>;

pub(crate) fn run(
    spec: &DockerSpec,
    dir: &RunDir,
    listener: UnixListener,
    mut agent: UnixStream,
) -> io::Result<()> {
    let (started, logs, output) = match start(spec, dir) {
        Ok(launched) => launched,
        Err(Failure { message, permanent }) => {
            let _ = spec.engine.remove(&spec.id);
            dir.abandon();
            return agent.write_all(&protocol::line(&Greeting::Failed { message, permanent })?);
        }
    };
    let stop = Stop::new(started.start_ticks.and(Pid::from_raw(started.pid)));
    let mut control = Control::new(listener, &Greeting::Started(started), agent)?;
    let exited = supervise(spec, logs, output, stop, &mut control)?;
    // First, since until then only the container knows how it ended.
    dir.write_exit(&exited).map_err(io::Error::other)?;
    if !spec.keep {
        // The agent removes what is left.
        let _ = spec.engine.remove(&spec.id);
    }
    Ok(())
}

fn start(spec: &DockerSpec, dir: &RunDir) -> Result<(Started, Logs, Option<UnixStream>), Failure> {
    let DockerSpec { engine, id, .. } = spec;
    let refused = |error: engine::Error| Failure {
        message: format!("cannot start the container: {error}"),
        permanent: error.is_invalid(),
    };
    spec.cgroups.join_shims().map_err(Failure::passing)?;
    let logs = spec.logs.as_ref().map(RotatingLog::both).transpose();
    let logs = logs.map_err(cannot("open the log folder"))?;
    let output = logs.is_some().then(|| engine.attach(id)).transpose().map_err(refused)?;
    engine.start(id).map_err(refused)?;
    let unix_nanos = protocol::now();
    let found = engine.inspect(id).map_err(refused)?;
    let addresses = found.as_ref().map(engine::Container::addresses).unwrap_or_default();
    let (pid, stop_signal) = found.map_or((0, None), |it| (it.state.pid, it.config.stop_signal));
    let container = InDocker { engine: engine.clone(), id: id.clone(), stop_signal, addresses };
    let started = Started {
        version: VERSION,
        pid,
        unix_nanos,
        boot_id: process::boot_id().map_err(cannot("read the boot id"))?,
        start_ticks: Pid::from_raw(pid)
            .filter(|_| container.holds(pid))
            .and_then(process::start_ticks),
        cgroups: Group::default(),
        shim_pid: getpid().as_raw_pid(),
        docker: Some(container),
    };
    dir.write_started(&started).map_err(Failure::passing)?;
    Ok((started, Mutex::new(logs.into_iter().flatten().collect()), output))
}

impl InDocker {
    /// Docker may number processes differently, and then its pids must not be touched.
    pub fn holds(&self, pid: i32) -> bool {
        fs::read_to_string(format!("/proc/{pid}/cgroup")).is_ok_and(|list| list.contains(&self.id))
    }
}

fn supervise(
    spec: &DockerSpec,
    logs: Logs,
    output: Option<UnixStream>,
    mut stop: Stop,
    control: &mut Control,
) -> io::Result<Exited> {
    let (ended, while_running) = UnixStream::pair()?;
    let end = thread::scope(|scope| {
        let follower = thread::Builder::new().spawn_scoped(scope, || {
            let _closed_at_the_end = while_running;
            follow::to_its_end(spec, output, &logs)
        })?;
        while !sleep(control, &ended, stop.patience()) {
            for request in control.requests() {
                match request {
                    Request::Stop { signal, timeout_ms } => stop.ask(signal, timeout_ms),
                    Request::LogLimits(limits) => {
                        let mut logs = logs.lock().unwrap_or_else(PoisonError::into_inner);
                        logs.iter_mut().for_each(|log| log.set_limits(limits));
                    }
                }
            }
            stop.advance(spec);
        }
        io::Result::Ok(follower.join().ok().flatten())
    })?;
    let logs = logs.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(Exited {
        version: VERSION,
        status: end.map_or(Status::Unknown, |end| stop.describe(end.code)),
        oom: end.is_some_and(|end| end.saw_oom_kill && end.code != 0) && !stop.is_asked(),
        stopped: stop.is_asked(),
        unix_nanos: protocol::now(),
        dropped_log_bytes: logs.iter().map(RotatingLog::dropped_bytes).sum(),
    })
}

/// Tells whether the container has ended.
fn sleep(control: &Control, ended: &UnixStream, patience: Option<Duration>) -> bool {
    let all = [ended.as_fd()].into_iter().chain(control.sockets());
    let mut watched: Vec<_> = all.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    // Waking for nothing is harmless.
    let _ = poll(&mut watched, patience.and_then(|left| Timespec::try_from(left).ok()).as_ref());
    !watched[0].revents().is_empty()
}
