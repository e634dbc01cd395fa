//! What every store promises.

use store::{Error, MAX_COMMIT_BYTES, Operation, Sqlite, Store};
use testkit::{Etcd, isolated};

use crate::etcd::{campaign, kept_alive, lead};
use crate::{put, records};

/// Opens the store as a new run of its server would, for records of a format.
type Open<'a> = &'a dyn Fn(u32) -> Result<Box<dyn Store>, Error>;

macro_rules! on_both {
    ($($story:ident),*) => {$(
        mod $story {
            use super::*;

            #[test]
            fn in_sqlite() {
                let dir = tempfile::tempdir().unwrap();
                $story(&|format| Ok(Box::new(Sqlite::open(&dir.path().join("db"), format)?)));
            }

            #[test]
            fn in_etcd() {
                isolated(|host| {
                    let etcd = Etcd::start(host, "http://127.0.0.1", 1, &[]);
                    let present = kept_alive(campaign(&etcd, "one"));
                    $story(&|format| {
                        let mut present = present.lock().unwrap();
                        *present = campaign(&etcd, "one");
                        Ok(Box::new(lead(&mut present, format)?))
                    });
                });
            }
        }
    )*};
}

on_both!(
    what_was_committed_is_there_after_reopening,
    a_writer_that_missed_a_commit_writes_nothing,
    a_commit_may_reach_the_limits_and_not_pass_them,
    a_newer_format_is_refused_untouched,
    a_replacement_leaves_nothing_of_what_was_there
);

fn what_was_committed_is_there_after_reopening(open: Open) {
    let mut store = open(1).unwrap();
    store.commit(&[put("b", 1), put("a/é", 2), put("c", 3)]).unwrap();
    store.commit(&[put("b", 0), put("b", 4), put("c", 5), Operation::delete("c".into())]).unwrap();
    drop(store);

    let mut store = open(1).unwrap();
    assert_eq!((store.index(), store.load().unwrap()), (2, records(&[("a/é", 2), ("b", 4)])));
}

fn a_writer_that_missed_a_commit_writes_nothing(open: Open) {
    let (mut first, mut second) = (open(1).unwrap(), open(1).unwrap());
    second.commit(&[put("a", 2)]).unwrap();
    first.commit(&[put("a", 1)]).unwrap_err();
    assert_eq!(open(1).unwrap().load().unwrap(), records(&[("a", 2)]));
}

fn a_commit_may_reach_the_limits_and_not_pass_them(open: Open) {
    let mut store = open(1).unwrap();
    let many = |count| Vec::from_iter((0..count).map(|number| put(&number.to_string(), number)));
    let large = |bytes: usize| [Operation::put("a".into(), &"x".repeat(bytes - 3))];
    assert!(matches!(store.commit(&many(101)), Err(Error::TooLarge { .. })));
    assert!(matches!(store.commit(&large(MAX_COMMIT_BYTES + 1)), Err(Error::TooLarge { .. })));
    store.commit(&many(100)).unwrap();
    store.commit(&large(MAX_COMMIT_BYTES)).unwrap();
    assert_eq!((store.index(), store.load().unwrap().len()), (2, 101));
}

fn a_newer_format_is_refused_untouched(open: Open) {
    open(2).unwrap().commit(&[put("a", 1)]).unwrap();
    assert!(matches!(open(1), Err(Error::Newer { found: 2, known: 1, .. })));
    assert_eq!(open(2).unwrap().load().unwrap(), records(&[("a", 1)]));
}

fn a_replacement_leaves_nothing_of_what_was_there(open: Open) {
    let mut store = open(1).unwrap();
    store.commit(&[put("old", 1)]).unwrap();
    // More than one commit holds, and more than etcd is asked for at once.
    let new = Vec::from_iter((0..10_050).map(|number| (format!("{number:05}"), "1".to_owned())));
    store.replace(new.clone(), 70).unwrap();
    store.commit(&[]).unwrap();

    let mut store = open(1).unwrap();
    assert_eq!((store.index(), store.load().unwrap()), (71, new));
}
