//! Exposed paths in HTTP/2, against the real gRPC.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use serde_json::json;
use testkit::{isolated, wait_until};

use super::{PATIENCE, service};
use crate::harness::story::network;
use crate::harness::{Agent, shell_job};

/// With no argument it serves. Otherwise it calls each of the methods, on one channel.
const PROGRAM: &str = r#"
import concurrent.futures, grpc, sys

if len(sys.argv) > 1:
    channel = grpc.insecure_channel(sys.argv[1], [("grpc.enable_http_proxy", 0)])
    for method in sys.argv[2:]:
        try:
            print(len(channel.unary_unary(method)(b"x" * 300000, timeout=50)))
        except grpc.RpcError as error:
            print(error.code().name)
    sys.exit()

def serving(name, method, answer):
    return grpc.method_handlers_generic_handler(name, {method: grpc.unary_unary_rpc_method_handler(answer)})

server = grpc.server(concurrent.futures.ThreadPoolExecutor(2), [
    serving("grpc.health.v1.Health", "Check", lambda asked, _: b"\x08\x02" if b"down" in asked else b"\x08\x01"),
    serving("Open", "Twice", lambda asked, _: asked * 2),
    serving("Secret", "Read", lambda asked, _: b"private"),
])
server.add_insecure_port("127.0.0.1:8080")
server.start()
server.wait_for_termination()
"#;

#[test]
fn an_exposed_grpc_check_passes_and_opens_no_other_method() {
    isolated(|host| {
        host.sh("/usr/bin/python3 -c 'import grpc' || { echo 'run: make tools' >&2; exit 1; }");
        let program = format!("/usr/bin/python3 {}", host.write("both.py", PROGRAM).display());
        let agent = Agent::start(host, "");
        let check = |name: &str| {
            format!(
                "check {{\n name = {name:?}\n type = \"grpc\"\n grpc_service = {name:?}\n \
                 expose = true\n interval = \"1s\"\n timeout = \"20s\"\n}}\n"
            )
        };
        let proxy = "expose {\n path {\n path = \"/Open/Twice\"\n protocol = \"http2\"\n \
                     listener_port = \"open\"\n}\n}";
        let checks = check("up") + &check("down");
        let group = network("bridge", "port \"open\" {}") + &service("api", proxy, &checks);
        let job = shell_job("api", &group, &format!("exec {program}")).replace("= 64", "= 256");
        let [api] = agent.join(&job);
        wait_until("both checks to be answered", || {
            let said = agent.cli(&["alloc", "checks", &api.id]).stdout;
            said.contains(": SERVING") && said.contains(": NOT_SERVING")
        });

        let mut stranger = TcpStream::connect(api.port("open")).unwrap();
        stranger.set_read_timeout(PATIENCE).unwrap();
        stranger.write_all(b"GET /Open/Twice HTTP/1.1\r\n\r\n").unwrap();
        let mut answer = Vec::new();
        let end = stranger.read_to_end(&mut answer).err().map(|error| error.kind());
        assert!(matches!(end, None | Some(ErrorKind::ConnectionReset)), "{end:?}");
        assert!(!answer.starts_with(b"HTTP"), "{answer:?}");

        let call = |port, methods| host.sh(&format!("{program} {} {methods}", api.port(port)));
        let answers = call("open", "/Open/Twice /Secret/Read /Open/Twice");
        assert_eq!(answers, "600000\nUNIMPLEMENTED\n600000\n");
        assert_eq!(call("connect-grpc-api", "/Open/Twice"), "UNIMPLEMENTED\n");

        let stored = json!({"Job": agent.get("/v1/job/api"), "Diff": true}).to_string();
        let plan = agent.request("POST", "/v1/job/api/plan", &[], &stored).json();
        assert_eq!(plan["Diff"]["Type"], "None", "{plan:#}");
    });
}
