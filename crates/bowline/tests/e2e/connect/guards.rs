//! What a proxy refuses. These stories write its snapshot themselves, and need no agent.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, SystemTime};

use mesh::{
    Authority, Callers, Credentials, Endpoint, Folder, Inbound, Key, Listeners, Snapshot, Upstream,
};
use serde_json::json;
use testkit::{Echo, Host, ask_tcp, endpoint, isolated, require, wait_until};

use super::PATIENCE;
use crate::harness::{Background, command};
use crate::recovery::formats::{V1, assert_holds_all_of, read_json};

const HOUR: Duration = Duration::from_secs(3600);
const DOMAIN: &str = "test.bowline";
/// Of the proxy of `api`, and of the listener that leads there.
const INBOUND: u16 = 7000;
const UPSTREAM: u16 = 9000;

fn local(port: u16) -> SocketAddr {
    endpoint("127.0.0.1", port)
}

fn authority() -> Authority {
    Authority::new(DOMAIN, &Key::generate().expect("a key").private).expect("an authority")
}

struct Proxy {
    folder: Folder,
    snapshot: Snapshot,
    process: Background,
}

/// Valid for an hour from `made`, and trusting only `root`.
fn credentials(root: &Authority, signer: &Authority, name: &str, made: SystemTime) -> Credentials {
    let key = Key::generate().expect("a key");
    Credentials {
        trust_domain: DOMAIN.to_owned(),
        roots: vec![root.root().expect("a root")],
        certificate: signer.certify(name, &key.public, made, HOUR).expect("a certificate"),
        private_key: key.private,
    }
}

fn start(host: &Host, folder: &Folder) -> Background {
    let mut command = command(host, &[mesh::PROXY_ARGUMENT]);
    Background::start(host, command.env(mesh::FOLDER_VARIABLE, &folder.0))
}

impl Proxy {
    /// Those of `api` and `web`.
    fn pair(host: &Host, ours: &Authority) -> [Self; 2] {
        let inbound = Inbound { port: INBOUND, service: local(8080) };
        let upstream = Upstream { listen: local(UPSTREAM), service: "api".to_owned() };
        let api = Endpoint { addresses: vec![local(INBOUND)], weight: 1 };
        let pair = [("api", Some(inbound), vec![]), ("web", None, vec![upstream])];
        let pair = pair.map(|(name, inbound, upstreams)| {
            let snapshot = Snapshot {
                service: name.to_owned(),
                listeners: Listeners { inbound, upstreams, exposed: Default::default() },
                credentials: credentials(ours, ours, name, SystemTime::now()),
                callers: Callers { allow: true, except: Default::default() },
                endpoints: [(local(UPSTREAM), vec![api.clone()])].into(),
                absences: Default::default(),
            };
            let folder = Folder(host.dir().join(name));
            folder.write(&snapshot).expect("write the snapshot");
            Self { process: start(host, &folder), folder, snapshot }
        });
        wait_until("the proxies to carry a call", is_answered);
        pair
    }

    fn hold(&self, credentials: Credentials) {
        let snapshot = Snapshot { credentials, ..self.snapshot.clone() };
        self.folder.write(&snapshot).expect("write the snapshot");
    }

    #[track_caller]
    fn await_log(&self, text: &str) {
        wait_until(text, || self.process.stderr().contains(text));
    }
}

fn is_answered() -> bool {
    ask_tcp(local(UPSTREAM)).is_ok()
}

#[test]
fn an_expired_foreign_or_misnamed_certificate_is_refused_by_either_end() {
    isolated(|host| {
        let _serving = Echo::start("api", 8080);
        let (ours, foreign, now) = (authority(), authority(), SystemTime::now());
        let [api, web] = Proxy::pair(host, &ours);
        for (holder, judge) in [(&web, &api), (&api, &web)] {
            let name = &holder.snapshot.service;
            holder.hold(credentials(&ours, &ours, name, now - 2 * HOUR));
            assert!(!is_answered());
            judge.await_log("certificate expired");
            holder.hold(credentials(&ours, &foreign, name, now));
            assert!(!is_answered());
            judge.await_log("invalid peer certificate: BadSignature");
            holder.hold(holder.snapshot.credentials.clone());
            assert!(is_answered());
        }
        for (impostor, complaint) in [("db", "not valid for name"), ("API", "it is API")] {
            api.hold(credentials(&ours, &ours, impostor, now));
            assert!(!is_answered());
            web.await_log(complaint);
        }

        api.hold(api.snapshot.credentials.clone());
        assert!(is_answered());
        fs::rename(host.write("draft", "{\"version\": 1"), api.folder.0.join("snapshot.json"))
            .unwrap();
        host.sh("chmod 644 api/snapshot.json");
        assert!(is_answered());
        api.await_log("keeping the last snapshot");
    });
}

#[test]
fn plain_text_old_tls_noise_and_idlers_reach_nothing_and_shut_nobody_out() {
    isolated(|host| {
        require("openssl", "openssl");
        let _serving = Echo::start("api", 8080);
        let [mut api, _web] = Proxy::pair(host, &authority());
        let status = fs::read_to_string(format!("/proc/{}/status", api.process.id())).unwrap();
        assert!(
            status.contains("Uid:\t65534\t65534") && status.contains("CapEff:\t0000000000000000")
        );

        for (version, complaint) in
            [("-tls1_2", "incompatible"), ("-tls1_3", "sent no certificates")]
        {
            let client = format!("openssl s_client -quiet {version} -connect {}", local(INBOUND));
            assert_eq!(host.sh(&format!("{client} < /dev/null 2> /dev/null || true")), "");
            api.await_log(complaint);
        }
        let mut random = fastrand::Rng::with_seed(1);
        let noise = (0..100).map(|_| {
            let length = random.u8(1..);
            let header = [22, 3, 1, 0, length].into_iter();
            header.chain((0..length).map(|_| random.u8(..))).collect()
        });
        for bytes in noise.chain([b"GET / HTTP/1.0\r\n\r\n".to_vec()]) {
            let mut stream = TcpStream::connect(local(INBOUND)).unwrap();
            stream.set_read_timeout(PATIENCE).unwrap();
            stream.write_all(&bytes).unwrap();
            stream.shutdown(std::net::Shutdown::Write).unwrap();
            let mut answer = Vec::new();
            stream.read_to_end(&mut answer).unwrap();
            assert!(matches!(answer.first(), None | Some(21)), "more than an alert: {answer:?}");
        }

        let idlers: Vec<_> =
            (0..600).map(|_| TcpStream::connect(local(INBOUND)).unwrap()).collect();
        assert!(is_answered());
        let held = fs::read_dir(format!("/proc/{}/fd", api.process.id())).unwrap().count();
        assert!(held < idlers.len() / 2, "it holds {held} descriptors");
        assert!(!api.process.has_ended());
    });
}

/// Certificates expire, so the recorded files have none.
#[test]
fn snapshots_of_version_one_are_served_and_are_what_this_release_writes() {
    isolated(|host| {
        host.sh("ip address add 172.26.64.2/32 dev lo");
        let _serving = Echo::start("api", 8080);
        let key = Key::generate().unwrap().private;
        let _proxies = ["api", "web"].map(|name| {
            let mut recorded = read_json(format!("{V1}/mesh/{name}/snapshot.json"));
            let blank = &mut recorded["snapshot"]["credentials"];
            let ours = Authority::new(blank["trust_domain"].as_str().unwrap(), &key).unwrap();
            let fresh = credentials(&ours, &ours, name, SystemTime::now());
            (blank["roots"], blank["certificate"], blank["private_key"]) =
                (json!(fresh.roots), json!(fresh.certificate), json!(fresh.private_key));

            let folder = Folder(host.dir().join(name));
            folder.write(&serde_json::from_value(recorded["snapshot"].clone()).unwrap()).unwrap();
            let file = folder.0.join("snapshot.json");
            assert_holds_all_of(&recorded, &read_json(&file));
            fs::write(file, recorded.to_string()).unwrap();
            start(host, &folder)
        });
        wait_until("the proxies to carry a call", is_answered);
        let mut exposed = TcpStream::connect(local(7001)).unwrap();
        exposed.set_read_timeout(PATIENCE).unwrap();
        exposed.write_all(b"GET /health HTTP/1.1\r\n\r\n").unwrap();
        let mut label = [0; 3];
        exposed.read_exact(&mut label).unwrap();
        assert_eq!(&label, b"api");
    });
}
