//! What a download cannot do.

use rustix::process::Signal;
use testkit::{eventually, isolated, wait_until};

use super::*;
use crate::harness::story::{client, is_alive};

#[test]
fn mistakes_are_shown_in_the_job_file() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        for (artifacts, cause) in [
            (artifact("s3::https://s3.test/a", ""), "source = \"s3::"),
            (artifact("/a", "destination = \"../../etc\""), "outside the task's directory"),
            (artifact("/a", "mode = \"fiel\""), "Did you mean \"file\"?"),
            (artifact("/a", "options { checksum = \"sha256:12\" }"), "64 hex digits"),
        ] {
            agent
                .run(&job("work", &artifacts, "true"))
                .exits(1)
                .complains(cause)
                .complains("job.nomad.hcl:");
        }
    });
}

#[test]
fn nothing_is_written_outside_the_tasks_directory() {
    isolated(|host| {
        let (agent, _site) = (Agent::start(host, ""), Site::start(host, 8000));
        host.sh("mkdir -m 777 outside; cd www; echo x > file; ln -s $PWD/../outside door
                 tar cf door.tar door; tar cPf up.tar --transform s,^,../../, file
                 tar cf through.tar door file --transform 's,^file,door/file,'");
        assert_fails(&agent, "up", &artifact("/up.tar", ""), "leads out of the archive");
        assert_fails(&agent, "through", &artifact("/through.tar", ""), "leads out of the archive");
        let climbing = artifact("/file", "destination = \"${NOMAD_TASK_DIR}/../../../..\"");
        assert_fails(&agent, "climbing", &climbing, "not a file in the task's own directory");
        let second =
            artifact("/door.tar", "") + &artifact("/file", "destination = \"local/door/in\"");
        assert_fails(&agent, "second", &second, "a symbolic link leads out");
        assert_eq!(host.sh("ls outside"), "");
    });
}

#[test]
fn size_and_time_have_limits() {
    isolated(|host| {
        let limits = "artifact {\n http_max_size = \"100KB\"\n http_read_timeout = \"3s\"
            decompression_size_limit = \"1MiB\"\n decompression_file_count_limit = 3\n}";
        let (agent, _site) = (Agent::start(host, &client(limits)), Site::start(host, 8000));
        host.sh("cd www; head -c 2M /dev/zero > big; gzip -k big; touch a b c d; tar czf many.tgz a b c d");
        for (name, key) in [
            ("big", "http_max_size"),
            ("big.gz", "decompression_size_limit"),
            ("many.tgz", "decompression_file_count_limit"),
            ("stall", "http_read_timeout"),
        ] {
            assert_fails(
                &agent,
                name,
                &artifact(&format!("/{name}"), ""),
                &format!("raise `{key}`"),
            );
        }
    });
}

#[test]
fn a_download_is_unprivileged_and_ends_with_the_agent_or_the_job() {
    isolated(|host| {
        let (mut agent, site) = (Agent::start(host, ""), Site::start(host, 8000));
        let downloader = |requests| -> u32 {
            wait_until("the request", || site.requests().len() == requests);
            eventually("one downloader", || {
                host.sh("pgrep -f '^bowline-download' || true").trim().parse().ok()
            })
        };
        agent.submit(&job("work", &artifact("/stall", ""), "true"));
        let first = downloader(1);
        assert_eq!(host.sh(&format!("ps -o user= -p {first}")).trim(), "nobody");
        let outside = host.sh(&format!("touch /proc/{first}/root/var/tmp/a 2>&1 || true"));
        assert!(outside.contains("Read-only"), "{outside}");

        agent.end(Signal::KILL);
        wait_until("the downloader to end", || !is_alive(first));
        agent.start_again();
        let second = downloader(2);
        agent.cli(&["job", "stop", "work"]).succeeds();
        wait_until("the next downloader to end", || !is_alive(second));
    });
}
