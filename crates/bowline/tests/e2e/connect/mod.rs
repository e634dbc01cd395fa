//! The service mesh.

mod causes;
mod classic;
mod grpc;
mod guards;
mod jobs;
mod lifetime;
mod outages;
mod traffic;

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use testkit::{ask_tcp, endpoint, eventually, in_namespace, wait_until};

use crate::harness::story::{WAITS, network};
use crate::harness::{Agent, Alloc, shell_job};

const PATIENCE: Option<Duration> = Some(Duration::from_secs(20));

/// A service on port 8080 with a sidecar. `proxy` is text for that block, and `more` for the service.
fn service(name: &str, proxy: &str, more: &str) -> String {
    let connect = format!("connect {{\n sidecar_service {{\n proxy {{\n {proxy}\n}}\n}}\n}}");
    format!("service {{\n name = {name:?}\n port = \"8080\"\n {connect}\n {more}\n}}\n")
}

fn upstream(name: &str, port: u16) -> String {
    format!("upstreams {{\n destination_name = {name:?}\n local_bind_port = {port}\n}}\n")
}

/// A job and a service of one name, whose task only waits: the test plays its part.
fn member(name: &str, mode: &str, proxy: &str) -> String {
    shell_job(name, &format!("{}{}", network(mode, ""), service(name, proxy, "")), WAITS)
}

impl Agent<'_> {
    /// Waits for the task `t` of each of the job's `N` allocations.
    #[track_caller]
    fn join<const N: usize>(&self, job: &str) -> [Alloc; N] {
        self.submit(job);
        let id = job.split('"').nth(1).expect("the job's id");
        eventually("every task to run", || {
            let allocs = self.wait_for::<N>(id, "running");
            allocs.iter().all(|it| it.task_states["t"].state == "running").then_some(allocs)
        })
    }

    /// `api` and `web`, which has it on port 9000.
    #[track_caller]
    fn api_and_web(&self) -> (Alloc, Alloc) {
        let [api] = self.join(&member("api", "bridge", ""));
        let [web] = self.join(&member("web", "bridge", &upstream("api", 9000)));
        (api, web)
    }

    #[track_caller]
    fn await_proxy_log(&self, alloc: &Alloc, text: &str) {
        let task = format!("connect-proxy-{}", alloc.job_id);
        wait_until(text, || self.logs(alloc, &task, "stderr").contains(text));
    }
}

impl Alloc {
    /// The id of the allocation that answers, through [`Alloc::serve`].
    fn calls(&self, port: u16) -> Option<String> {
        in_namespace(&self.id, || ask_tcp(endpoint("127.0.0.1", port))).ok().map(|it| it.label)
    }

    #[track_caller]
    fn await_answer(&self, port: u16, from: &Alloc) {
        wait_until("an answer through the mesh", || self.calls(port).as_ref() == Some(&from.id));
    }

    /// Both ends of a connection from this allocation's port 9000 to `callee`.
    #[track_caller]
    fn dial(&self, callee: &Alloc) -> (TcpStream, TcpStream) {
        let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 8080)).expect("listen");
        let listener = in_namespace(&callee.id, bind);
        listener.set_nonblocking(true).expect("not block");
        let connect = || TcpStream::connect((Ipv4Addr::LOCALHOST, 9000)).expect("connect");
        let near = in_namespace(&self.id, connect);
        let (far, _) = eventually("the call to arrive", || listener.accept().ok());
        [&near, &far].iter().for_each(|end| end.set_read_timeout(PATIENCE).expect("a timeout"));
        (near, far)
    }
}

#[track_caller]
fn assert_carries((near, far): &(TcpStream, TcpStream)) {
    for (mut from, mut to) in [(near, far), (far, near)] {
        let mut heard = [0; 4];
        from.write_all(b"ping").expect("write");
        to.read_exact(&mut heard).expect("read");
        assert_eq!(&heard, b"ping");
    }
}
