//! Leadership, and members of etcd that fail.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::Signal;
use store::etcd::{self, Campaign, Settings};
use store::{Error, Store};
use testkit::{Etcd, eventually, isolated, wait_until};

use crate::relay::{Relay, UNANSWERED};
use crate::{put, records};

pub(crate) fn campaign(etcd: &Etcd, name: &str) -> Campaign {
    campaign_at(etcd.endpoints(), name)
}

fn campaign_at(endpoints: Vec<String>, name: &str) -> Campaign {
    let prefix = "/test/".into();
    let settings = Settings { endpoints, prefix, ca_file: None, identity: None, credentials: None };
    Campaign::new(settings, name, &name).expect("sound settings")
}

pub(crate) fn lead(campaign: &mut Campaign, format: u32) -> Result<etcd::Etcd, Error> {
    wait_until("the lead", || campaign.renew::<String>().is_ok() && campaign.tenure().is_some());
    campaign.open(format)
}

/// Renews it until the test ends.
pub(crate) fn kept_alive(campaign: Campaign) -> Arc<Mutex<Campaign>> {
    let kept = Arc::new(Mutex::new(campaign));
    let renewed = Arc::downgrade(&kept);
    std::thread::spawn(move || {
        while renewed.upgrade().and_then(|it| Some(it.lock().ok()?.renew::<String>())).is_some() {
            std::thread::sleep(Duration::from_millis(200));
        }
    });
    kept
}

#[test]
fn the_oldest_leads_and_a_deposed_leader_commits_nothing() {
    isolated(|host| {
        let etcd = Etcd::start(host, "http://127.0.0.1", 1, &[]);
        let (mut first, mut second) = (campaign(&etcd, "first"), campaign(&etcd, "second"));
        let mut deposed = lead(&mut first, 1).unwrap();
        deposed.commit(&[put("a", 1)]).unwrap();
        first.renew::<String>().unwrap();
        assert_eq!(second.renew::<String>().unwrap(), ["first", "second"]);
        assert!(second.tenure().is_none() && second.open(1).is_err());

        let mut store = lead(&mut second, 1).unwrap();
        assert!(first.tenure().is_none());
        assert!(deposed.commit(&[put("a", 2)]).unwrap_err().ends_term());
        assert!(deposed.replace(Vec::new(), 9).unwrap_err().ends_term());
        assert_eq!(store.load().unwrap(), records(&[("a", 1)]));
    });
}

#[test]
fn commits_go_on_while_a_member_is_paused_and_each_counts_once() {
    isolated(|host| {
        let etcd = Etcd::start(host, "http://127.0.0.1", 3, &[]);
        let mut campaign = campaign(&etcd, "one");
        let mut store = lead(&mut campaign, 1).unwrap();
        store.commit(&[put("before", 1)]).unwrap();
        etcd.signal(0, Signal::STOP);
        let mut store = eventually("a commit", || {
            let mut store = lead(&mut campaign, 1).ok()?;
            (store.index() == 2 || store.commit(&[put("during", 2)]).is_ok()).then_some(store)
        });
        etcd.signal(0, Signal::CONT);
        assert_eq!(
            (store.index(), store.load().unwrap()),
            (2, records(&[("before", 1), ("during", 2)]))
        );
    });
}

#[test]
fn history_is_compacted() {
    isolated(|host| {
        let etcd = Etcd::start(host, "http://127.0.0.1", 1, &[]);
        let mut campaign = campaign(&etcd, "one");
        let mut store = lead(&mut campaign, 1).unwrap();
        let first_revision = || etcd.ctl(&["get", "/test/head", "--rev", "2"]).status.success();
        assert!(first_revision());
        while store.index() < 1000 {
            campaign.renew::<String>().unwrap();
            if store.commit(&[put("a", 1)]).is_err() {
                store = lead(&mut campaign, 1).unwrap();
            }
        }
        assert!(!first_revision());
    });
}

#[test]
fn a_commit_that_took_effect_is_not_reported_as_refused() {
    isolated(|host| {
        let etcd = Etcd::start(host, "http://127.0.0.1", 1, &["--quota-backend-bytes=100000"]);
        let (relay, endpoint) = Relay::start().unwrap();
        let mut campaign = campaign_at(vec![endpoint], "one");
        let mut store = lead(&mut campaign, 1).unwrap();
        let _kept = kept_alive(campaign);
        let outcome = std::thread::scope(|scope| {
            let commit = scope.spawn(|| store.commit(&[put(UNANSWERED, 1)]));
            let key = format!("/test/records/0/{UNANSWERED}");
            wait_until("the record", || !etcd.ctl(&["get", &key]).stdout.is_empty());
            assert!(!etcd.ctl(&["put", "filler", &"x".repeat(100_000)]).status.success());
            relay.passes_repeats.store(true, Ordering::SeqCst);
            commit.join().unwrap()
        });
        match outcome {
            // On a slow machine the lease may run out first.
            Err(error) => assert!(error.ends_term(), "{error}"),
            Ok(()) => {
                let refusal = store.commit(&[put("next", 2)]).unwrap_err();
                assert!(refusal.to_string().contains("--quota-backend-bytes"), "{refusal}");
                assert!(!refusal.ends_term());
                assert_eq!(store.load().unwrap(), records(&[(UNANSWERED, 1)]));
            }
        }
    });
}
