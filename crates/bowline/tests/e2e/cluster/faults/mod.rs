//! Three servers, three members of etcd and three clients in an overlay, under faults in a seeded order.

mod bystanders;
mod history;
mod submissions;

use fastrand::Rng;
use rustix::process::Signal;
use testkit::{Etcd, isolated, setting};

use self::bystanders::Bystanders;
use self::history::History;
use self::submissions::Submissions;
use super::leader_of;
use crate::harness::cluster::{Machine, client_of, server_on, start_etcd};

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillLeader,
    PauseLeader,
    CutLeaderFromEtcd,
    CutLeaderFromMachines,
    KillEtcdMember,
    PauseEtcdMember,
    LoseQuorum,
    CutClient,
    KillClient,
}

const FAULTS: [Fault; 9] = [
    Fault::KillLeader,
    Fault::PauseLeader,
    Fault::CutLeaderFromEtcd,
    Fault::CutLeaderFromMachines,
    Fault::KillEtcdMember,
    Fault::PauseEtcdMember,
    Fault::LoseQuorum,
    Fault::CutClient,
    Fault::KillClient,
];

const OVERLAY: &str = "server { overlay { cidr = \"10.208.0.0/16\" } }";

struct Cluster<'a> {
    etcd: Etcd,
    servers: [Machine<'a>; 3],
    clients: [Machine<'a>; 3],
}

impl Cluster<'_> {
    /// It lasts until submissions have got through in spite of it, or have been refused.
    fn suffer(&mut self, fault: Fault, rng: &mut Rng, submissions: &Submissions) {
        let leader = leader_of(&self.servers);
        let (leader, any) = (&mut self.servers[leader], rng.usize(..3));
        let outlast = || submissions.wait_for_more();
        match fault {
            Fault::KillLeader | Fault::KillClient => {
                let is_client = matches!(fault, Fault::KillClient);
                let machine = if is_client { &mut self.clients[any] } else { leader };
                machine.end(Signal::KILL).never_says("panicked");
                outlast();
                machine.start_again();
            }
            Fault::PauseLeader => {
                leader.signal(Signal::STOP);
                outlast();
                leader.signal(Signal::CONT);
            }
            Fault::CutLeaderFromEtcd => {
                leader.cut_off_from_etcd();
                outlast();
                leader.reconnect();
            }
            Fault::CutLeaderFromMachines | Fault::CutClient => {
                let is_client = matches!(fault, Fault::CutClient);
                let machine = if is_client { &mut self.clients[any] } else { leader };
                machine.cut_off();
                outlast();
                machine.reconnect();
            }
            Fault::KillEtcdMember => {
                self.etcd.kill(any);
                outlast();
                self.etcd.start_member(any);
            }
            Fault::PauseEtcdMember => {
                self.etcd.signal(any, Signal::STOP);
                outlast();
                self.etcd.signal(any, Signal::CONT);
            }
            Fault::LoseQuorum => {
                let members = [any, (any + 1) % 3];
                members.into_iter().for_each(|member| self.etcd.kill(member));
                submissions.wait_for_refusal("etcd is down");
                members.into_iter().for_each(|member| self.etcd.start_member(member));
            }
        }
        submissions.wait_for_more();
    }
}

#[test]
fn nothing_acknowledged_is_lost_nothing_is_given_twice_and_bystanders_notice_nothing() {
    isolated(|host| {
        let (seed, rounds) = (setting("FAULT_SEED", 1), setting("FAULT_ROUNDS", 1_u64));
        let etcd = start_etcd(host, 3);
        let history = History::record(host, &etcd);
        // A client is given up as soon as it is missed, so that allocations are lost and replaced.
        let server = server_on(&etcd) + "server { heartbeat_grace = \"1s\" }\n" + OVERLAY;
        let servers = [1, 2, 3].map(|number| Machine::start(host, number, &server));
        let clients = [4, 5, 6].map(|number| Machine::start(host, number, &client_of(&[1, 2, 3])));
        let bystanders = Bystanders::start(&clients);
        let addresses = servers.iter().chain(&clients).map(|machine| machine.address.clone());
        let submissions = Submissions::start(host, addresses.collect(), seed);

        let (mut cluster, mut rng) = (Cluster { etcd, servers, clients }, Rng::with_seed(seed));
        for round in 1..=rounds {
            let mut faults = FAULTS;
            rng.shuffle(&mut faults);
            for fault in faults {
                cluster.suffer(fault, &mut rng, &submissions);
                eprintln!("seed {seed}, round {round}, {fault:?}: {submissions}; {bystanders}");
            }
        }

        submissions.stop().assert_kept(&cluster.servers[0]);
        bystanders.assert_undisturbed(&cluster.servers[0]);
        eprintln!("{}", history.assert_sound(&cluster.etcd));
    });
}
