//! A template reaches only its own task's files and variables.

use testkit::isolated;

use super::{ITEM, task_dir, template, web};
use crate::harness::Agent;
use crate::harness::story::{WAITS, under_exec};

#[test]
fn a_task_reads_only_its_own_jobs_variables() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let own = ["nomad/jobs", "nomad/jobs/web", "nomad/jobs/web/g", "nomad/jobs/web/g/t"];
        let others = ["nomad/jobs/web2", "nomad/jobs/web/g/u", "app"];
        for path in own.iter().chain(&others) {
            agent.cli(&["var", "put", path, "v=x"]).succeeds();
        }
        let list = "{{ range nomadVarList }}{{ . }}={{ (nomadVar .Path).v }} {{ end }}";
        let alloc = agent.run_until(&web(&template("list", list, ""), WAITS), "running");
        agent.wait_for_file(&alloc, "list", &own.map(|path| format!("{path}=x ")).concat());

        for path in others.into_iter().chain(["nomad/jobs/web@team"]) {
            agent.submit(&web(&template("x", &ITEM.replace("nomad/jobs/web", path), ""), WAITS));
            let alloc = agent.wait_until_told("web", &format!("cannot read the variable {path}"));
            alloc.assert_event("t", "may read only nomad/jobs, nomad/jobs/web,");
            assert!(!task_dir(host, &alloc).join("x").exists());
        }
    });
}

#[test]
fn no_link_leads_a_template_out_of_its_task() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let outside = host.write("outside/v", "the host's");
        let folder = outside.parent().unwrap().display();
        let noop = "change_mode = \"noop\"";
        agent.set("first");
        let templates = [
            template("local/first", "inside", noop),
            template("local/dir/v", ITEM, noop),
            template("local/file", ITEM, noop),
            template("local/read", &ITEM.replace(".v", "file (print \"local/\" .v)"), noop),
        ];
        let alloc = agent.run_until(&web(&templates.concat(), WAITS), "running");
        agent.wait_for_file(&alloc, "local/read", "inside");
        host.sh(&format!(
            "cd {}/local; rm -r dir file; ln -s {folder} dir; ln -s {folder}/v file
             ln -s ../../../../../outside/v climb; mkfifo pipe; echo -n linked > real; ln -s real near",
            task_dir(host, &alloc).display()
        ));

        for (path, complaint) in [
            ("dir/v", "\"local/dir/v\": cannot read it: a symbolic link leads out"),
            ("climb", "\"local/climb\": cannot read it: a symbolic link leads out"),
            ("../../../../../outside/v", "not a file in the task's own directory"),
            ("pipe", "not a plain file"),
        ] {
            agent.set(path);
            agent
                .wait_until_told("web", complaint)
                .assert_event("t", "cannot write it: a symbolic link");
            agent.wait_for_file(&alloc, "local/file", path);
        }
        agent.set("near");
        agent.wait_for_file(&alloc, "local/read", "linked");
        assert_eq!(host.sh("ls -A outside; cat outside/v").trim(), "v\nthe host's");
    });
}

#[test]
fn a_file_that_an_exec_task_would_not_see_is_an_error() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = under_exec(&web(&template("/etc/app.conf", "a", ""), WAITS));
        agent.run_until(&job, "failed").assert_event("t", "the task sees the host's files there");
    });
}

#[test]
fn a_dispatched_job_reads_its_parents_variables() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.set("inherited");
        let job = web(&template("v", ITEM, ""), &format!("cp v {}", host.dir().display()));
        agent.submit(&job.replacen('{', "{\ntype = \"batch\"\nparameterized {}", 1));
        agent.cli(&["job", "dispatch", "-detach", "web"]).succeeds();
        testkit::wait_until("the task's copy", || host.sh("cat v || true") == "inherited");
    });
}
