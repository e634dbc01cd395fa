//! Strangers, bad packets and floods.

use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};

use testkit::{HOST_IP, isolated};

use super::*;

const ADDRESS: &str = "127.0.0.1:8600";

#[test]
fn another_machine_gets_no_answer_even_with_a_route_to_the_bridge() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let web = run_web(&agent);
        host.sh(&format!("ip -n peer route add 172.26.64.0/20 via {HOST_IP}; ip netns exec peer ping -c1 {GATEWAY}"));
        for server in [format!("@{GATEWAY}"), format!("@{HOST_IP}"), format!("@{HOST_IP} -p 8600")]
        {
            for transport in ["+notcp", "+tcp"] {
                let question = format!("+time=1 {transport} {server} web.service.consul");
                assert!(!dig(host, "peer", &question).contains("status:"), "{question}");
            }
        }
        let question = format!("@{GATEWAY} web.service.consul");
        await_records(host, "", &question, &web.address().to_string());
        let status = host.sh(&format!("cat /proc/{}/status", server_pid(host)));
        assert!(status.contains("Uid:\t65534") && status.contains("CapEff:\t0000000000000000"));
    });
}

#[test]
fn malformed_packets_crash_nothing() {
    isolated(|host| {
        host.sh("echo nameserver 127.0.0.53 > /etc/resolv.conf");
        let agent = Agent::start(host, "");
        let (web, pid) = (run_web(&agent), server_pid(host));
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.connect(ADDRESS).unwrap();
        socket.set_read_timeout(PATIENCE).unwrap();
        let code_for = |packet: &[u8]| {
            socket.send(packet).unwrap();
            let mut reply = [0; 1500];
            socket.recv(&mut reply).unwrap();
            reply[3] & 0x0f
        };
        let header = &QUESTION[..12];
        let points_to_itself = [header, b"\xc0\x0c\0\x01\0\x01"].concat();
        let too_long = [header, &b"\x01a".repeat(200), b"\0\0\x01\0\x01"].concat();
        let cut_short = (12..QUESTION.len()).map(|length| QUESTION[..length].to_vec());
        for packet in cut_short.chain([points_to_itself, too_long]) {
            assert_eq!(code_for(&packet), 1, "{packet:?}");
        }

        let mut stream = TcpStream::connect(ADDRESS).unwrap();
        stream.set_read_timeout(PATIENCE).unwrap();
        let mut random = fastrand::Rng::with_seed(53);
        for _ in 0..2000 {
            let mut packet = [QUESTION, b"\0\0\x29\x10\0\0\0\0\0\0\0"].concat();
            for _ in 0..3 {
                let at = random.usize(3..packet.len());
                packet[at] = random.u8(..);
            }
            packet.truncate(random.usize(12..2 * packet.len()));
            code_for(&packet);
            stream
                .write_all(&[&[0, u8::try_from(packet.len()).unwrap()], &packet[..]].concat())
                .unwrap();
            let mut length = [0; 2];
            stream.read_exact(&mut length).unwrap();
            stream.read_exact(&mut vec![0; u16::from_be_bytes(length).into()]).unwrap();
        }
        stream.write_all(b"\0\x05short").unwrap();
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
        // Neither a scrap nor a response is answered, so the next reply is the question's.
        socket.send(b"short").unwrap();
        socket.send(&[0xff; 4000]).unwrap();
        assert_eq!(code_for(QUESTION), 0);
        await_web(host, &web, GATEWAY);
        assert_eq!(server_pid(host), pid);
    });
}

#[test]
fn a_flood_of_idle_connections_or_unanswered_queries_is_bounded_and_locks_nobody_out() {
    isolated(|host| {
        host.sh("echo nameserver 127.0.0.53 > /etc/resolv.conf");
        let _silent = UdpSocket::bind("127.0.0.53:53").unwrap();
        let agent = Agent::start(host, "");
        let (web, pid) = (run_web(&agent), server_pid(host));
        let threads = || std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().count();
        let question = format!("{LOCAL} web.service.consul");

        let mut idle: Vec<_> = (0..600).map(|_| TcpStream::connect(ADDRESS).unwrap()).collect();
        let _ = idle[599].write_all(b"\xff\xffnever finished");
        await_records(host, "", &question, &web.address().to_string());
        assert!(threads() <= 129, "{}", threads());
        idle[0].set_read_timeout(PATIENCE).unwrap();
        assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
        drop(idle);
        wait_until("the threads to end", || threads() == 1);

        let flood = |client: &str| {
            let socket = UdpSocket::bind((client, 0)).unwrap();
            socket.set_read_timeout(PATIENCE).unwrap();
            for number in 0..400 {
                let name = format!("\x03{number:03}\x07example\0\0\x01\0\x01");
                socket.send_to(&[&QUESTION[..12], name.as_bytes()].concat(), ADDRESS).unwrap();
                socket.send_to(QUESTION, ADDRESS).unwrap();
                let mut reply = [0xff; 512];
                while reply[3] & 0x0f != 0 {
                    socket.recv(&mut reply).unwrap();
                }
            }
            threads()
        };
        // A few may be on their way out.
        for (client, most) in [("127.0.0.2", 300), ("127.0.0.3", 560), ("127.0.0.4", 560)] {
            let count = flood(client);
            assert!(count < most, "{count}");
        }
    });
}
