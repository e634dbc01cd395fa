//! Repositories.

use std::net::TcpStream;
use std::process::Command;

use testkit::{isolated, require, wait_until};

use super::*;
use crate::harness::Background;

const SOURCE: &str = "git::git://127.0.0.1:9418/site";

#[test]
fn a_repository_comes_whole_or_in_part_at_a_branch_a_tag_or_a_commit() {
    isolated(|host| {
        let git = require("git", "git");
        let first = host.sh("git init -q site; cd site; mkdir docs
            save() { echo $1 > docs/page; git add .; git -c user.name=a -c user.email=a@b commit -qm $1; }
            save one; git tag v1; git rev-parse HEAD; save two; git branch next; save three");
        let args = ["daemon", "--listen=127.0.0.1", "--export-all", "--base-path=."];
        let _daemon = Background::start(host, Command::new(git).args(args).current_dir(host.dir()));
        wait_until("git to listen", || TcpStream::connect("127.0.0.1:9418").is_ok());
        let agent = Agent::start(host, "");

        let to = |name| format!("destination = \"local/{name}\"");
        let artifacts = artifact(&format!("{SOURCE}?depth=1"), &to("a"))
            + &artifact(&format!("{SOURCE}//docs?ref=next"), &to("b"))
            + &artifact(&format!("{SOURCE}//docs/page?ref=v1&depth=1"), "mode = \"file\"")
            + &artifact(SOURCE, &format!("{}\noptions {{ ref = {:?} }}", to("c"), &first[..8]));
        let script =
            "cd local; cat a/docs/page b/page page c/docs/page; git -C a rev-list --count HEAD";
        assert_eq!(output(&agent, &job("work", &artifacts, script)), "three\ntwo\none\none\n1\n");
        assert_fails(&agent, "typo", &artifact(&format!("{SOURCE}?ref=nxt"), ""), "nxt");
    });
}
