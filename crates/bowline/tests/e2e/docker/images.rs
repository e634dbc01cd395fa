//! Pulls from a real registry that wants a password.

use rustix::process::Signal;
use testkit::{Host, docker, isolated, wait_until};

use super::daemon::peer;
use super::{Dockerd, IMAGE, job, plugin, task};
use crate::harness::{Agent, Background};

const REGISTRY: &str = "127.0.0.1:5000";
const PRIVATE: &str = "127.0.0.1:5000/team/app:1";
const PASSWORD: &str = "open sesame";
const HTPASSWD: &str = "ali:$2b$04$Pc830sgjVRGs0rgumunVqeiglPEeSFnrNHt.ktgyhxwX8A.3s2Bji";
/// `ali:open sesame`, in base 64.
const PAIR: &str = "YWxpOm9wZW4gc2VzYW1l";

/// Has [`PRIVATE`], which Docker then lacks. Docker's credentials file is `.docker/config.json`.
fn registry(host: &Host, dockerd: &Dockerd) -> Background {
    host.write("htpasswd", HTPASSWD);
    host.write(
        "registry.yml",
        format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: registry}}}}\n\
             http: {{addr: '{REGISTRY}'}}\nauth: {{htpasswd: {{realm: test, path: htpasswd}}}}\n"
        ),
    );
    let mut command = peer(host, &docker("docker-registry"), &["serve", "registry.yml"]);
    let mut registry = Background::start(host, &mut command);
    registry.wait_for_line("listening on");
    host.write(
        ".docker/config.json",
        format!(r#"{{"auths": {{"{REGISTRY}": {{"auth": "{PAIR}"}}}}}}"#),
    );
    dockerd.cli(&["tag", IMAGE, PRIVATE]);
    dockerd.cli(&["push", PRIVATE]);
    dockerd.cli(&["rmi", IMAGE, PRIVATE]);
    registry
}

fn private(more: &str) -> String {
    format!("image = {PRIVATE:?}\n{more}")
}

fn auth(password: &str) -> String {
    private(&format!("auth {{\n username = \"ali\"\n password = {password:?}\n}}"))
}

#[test]
fn tasks_share_one_pull_which_shows_its_progress_and_is_removed_after_use() {
    isolated(|host| {
        let dockerd = Dockerd::start(host);
        let registry = registry(host, &dockerd);
        dockerd.import("mine:1", "CMD true");
        let agent = Agent::start(host, &plugin("gc { image_delay = \"0s\" }"));
        let alloc = agent.run_container("none", &private(""), "", "failed");
        alloc.assert_event("t", "no credentials were given");
        let alloc = agent.run_container("wrong", &auth("barley"), "", "failed");
        alloc.assert_event("t", "the credentials that were given");
        let missing = auth(PASSWORD).replace("app:1", "app:2");
        agent.run_container("missing", &missing, "", "failed").assert_event("t", "not found");
        let url = format!("image = \"http://{PRIVATE}\"");
        agent.run_container("url", &url, "", "failed").assert_event("t", "invalid reference");

        // A registry that hangs holds up neither a stop nor a task's own limit.
        registry.signal(Signal::STOP);
        let hasty = auth(PASSWORD) + "\n image_pull_timeout = \"100ms\"";
        agent.run_container("hasty", &hasty, "", "failed").assert_event("t", "image_pull_timeout");
        let web = job("web", &format!("count = 3\n{}", task("t", &auth(PASSWORD), "sleep 600")));
        host.write("web.nomad.hcl", &web);
        let mut run = crate::harness::command(host, &["job", "run", "web.nomad.hcl"]);
        Background::start(host, &mut run).wait_for_line("Downloading image");
        wait_until("each task to report progress", || {
            let told =
                |alloc: &&crate::harness::Alloc| format!("{alloc:?}").contains("pull progress");
            agent.allocs("web").iter().filter(told).count() == 3
        });
        agent.submit(&web.replace("count = 3", "count = 2"));
        let [_] = agent.wait_for("web", "complete");
        let asked = || registry.stdout().matches("GET /v2/team/app/manifests/").count();
        let before = asked();
        registry.signal(Signal::CONT);
        let [first, _] = agent.wait_for("web", "running");
        first.assert_event("t", "Downloaded image: 1/1 layers");
        assert_eq!(asked(), before + 1, "{}", registry.stdout());

        agent.run_container("local", "image = \"mine:1\"", "", "complete");
        agent.cli(&["job", "stop", "web"]).succeeds();
        wait_until("only the pulled image to go", || {
            dockerd.cli(&["images", "--format", "{{.Repository}}"]) == "mine\n"
        });
    });
}

#[test]
fn an_image_comes_by_the_nodes_credentials_or_from_an_archive() {
    isolated(|host| {
        let dockerd = Dockerd::start(host);
        dockerd.cli(&["save", "-o", "image.tar", IMAGE]);
        let _registry = registry(host, &dockerd);
        let file = host.dir().join(".docker/config.json");
        let agent = Agent::start(host, &plugin(&format!("auth {{ config = {file:?} }}")));
        let fresh = private("force_pull = true");
        agent.run_container("file", &fresh, "", "complete").assert_event("t", "Downloaded image");

        host.write(".docker/config.json", "\n");
        let alloc = agent.run_container("empty", &fresh, "", "failed");
        alloc.assert_event("t", "no credentials were given");

        host.write(
            ".docker/config.json",
            format!(r#"{{"auths": null, "credHelpers": {{"{REGISTRY}": "ali"}}}}"#),
        );
        let alloc = agent.run_container("absent", &fresh, "", "failed");
        alloc.assert_event("t", "cannot run docker-credential-ali");
        let soft = fresh.clone() + "\n auth_soft_fail = true";
        agent
            .run_container("soft", &soft, "", "failed")
            .assert_event("t", "no credentials were given");
        let answer = format!(r#"{{"Username": "ali", "Secret": "{PASSWORD}"}}"#);
        let program = format!("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {REGISTRY}' ] && echo '{answer}'");
        host.write("bin/docker-credential-ali", program);
        host.sh("chmod +x bin/*; mount -t overlay -o lowerdir=$PWD/bin:/usr/bin overlay /usr/bin");
        agent
            .run_container("program", &fresh, "", "complete")
            .assert_event("t", "Downloaded image");

        // The first try fails for want of the archive, which the test then supplies.
        let again = "restart {\n attempts = 99\n delay = \"100ms\"\n}\n";
        let loads = task("t", "load = \"image.tar\"", "echo loaded; sleep 600");
        let alloc = agent.run_until(&job("load", &format!("{again}{loads}")), "pending");
        let local = format!("data/alloc/{}/t/local", alloc.id);
        wait_until("the task's folder", || host.dir().join(&local).exists());
        host.sh(&format!("mv image.tar {local}"));
        let [alloc] = agent.wait_for("load", "running");
        agent.wait_for_log(&alloc, "t", "loaded");
    });
}
