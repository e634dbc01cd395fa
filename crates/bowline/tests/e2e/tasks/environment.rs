//! Variables, references and directories.

use std::collections::BTreeSet;

use std::collections::BTreeMap;

use model::{Network, NetworkMode, Port, variables};
use testkit::isolated;

use crate::harness::story::*;
use crate::harness::{Agent, Alloc, NO_RETRY, batch_job};

const PORTS: &str = r#"port "web-ui" { to = 3000 }
    port "Admin" { static = 7000 }"#;

/// What Nomad gives a task in `mode` that sees its directories at these paths.
fn expected(alloc: &Alloc, mode: &str, alloc_dir: &str, task_dir: &str) -> String {
    let (id, short, job) = (&alloc.id, &alloc.id[..8], &alloc.job_id);
    let mut text = format!(
        "ALLOC_ID={id} SHORT_ALLOC_ID={short} ALLOC_NAME={job}.g[0] ALLOC_INDEX=0 JOB_ID={job} \
         JOB_NAME={job} GROUP_NAME=g TASK_NAME=t NAMESPACE=default REGION=global DC=dc1 \
         CPU_LIMIT=20 MEMORY_LIMIT=64 PARENT_CGROUP=nomad.slice META_on_call=ada META_ON_CALL=ada \
         ALLOC_DIR={alloc_dir}/alloc TASK_DIR={task_dir}/local SECRETS_DIR={task_dir}/secrets"
    );
    for (label, clean, inner) in [("web-ui", "web_ui", 3000), ("Admin", "Admin", 7000)] {
        let outer = alloc.port(label);
        let (ip, port) = (outer.ip(), outer.port());
        text += &format!(
            " ADDR_{clean}={outer} IP_{clean}={ip} PORT_{clean}={inner} HOST_PORT_{clean}={port} \
             HOST_ADDR_{label}={outer} HOST_IP_{label}={ip} ALLOC_PORT_{label}={inner}"
        );
        if mode == "bridge" {
            let own = alloc.address();
            text += &format!(
                " ALLOC_IP_{label}={own} ALLOC_ADDR_{label}={own}:{inner} ALLOC_INTERFACE_{label}=eth0"
            );
        }
    }
    text
}

#[test]
fn a_task_has_nomads_variables_and_none_of_the_agents() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        for (driver, mode) in
            [("exec", "bridge"), ("exec", "host"), ("raw_exec", "bridge"), ("raw_exec", "host")]
        {
            let group = network(mode, PORTS) + "meta { on-call = \"ada\" }";
            // A shell would drop the names that have a dash.
            let job = batch_job(&format!("{driver}-{mode}"), &group, "")
                .replace("\"raw_exec\"", &format!("{driver:?}"))
                .replace("/bin/sh", "env")
                .replace("[\"-c\", \"\"]", "[]");
            let work = agent.run_until(&job, "complete");
            let log = agent.logs(&work, "t", "stdout");
            let found: BTreeMap<_, _> =
                log.lines().filter_map(|line| line.split_once('=')).collect();

            let root = format!("{}/data/alloc/{}", host.dir().display(), work.id);
            let expected = match driver {
                "exec" => expected(&work, mode, "", ""),
                _ => expected(&work, mode, &root, &format!("{root}/t")),
            };
            for (name, value) in expected.split(' ').filter_map(|pair| pair.split_once('=')) {
                assert_eq!(found.get(format!("NOMAD_{name}").as_str()), Some(&value), "{name}");
            }
            assert_eq!(found["NOMAD_CPU_CORES"], " ");
            assert_eq!(found.contains_key("NOMAD_ALLOC_IP_Admin"), mode == "bridge");
            let others =
                Vec::from_iter(found.into_keys().filter(|name| !name.starts_with("NOMAD_")));
            assert_eq!(others, ["HOME", "LOGNAME", "PATH", "USER"]);
        }
    });
}

#[test]
fn references_are_filled_in_and_the_innermost_meta_wins() {
    isolated(|host| {
        let agent = Agent::start(host, &client("meta { rack = \"r1\" }"));
        let group = network("host", PORTS) + "meta {\n a = \"group\"\n b = \"group\"\n}";
        let script = "echo ${node.unique.name} ${attr.kernel.name} ${NOMAD_PORT_Admin} $PLACE \
                      ${NOMAD_META_a} $NOMAD_META_b";
        let task = "env { PLACE = \"${meta.rack}/${NOMAD_TASK_NAME}\" }\n meta { b = \"task\" }";
        let work =
            agent.run_until(&with_task(&batch_job("work", &group, script), task), "complete");
        assert_eq!(agent.logs(&work, "t", "stdout"), "node1 linux 7000 r1/t group task\n");

        let slip =
            batch_job("slip", &(network("host", PORTS) + NO_RETRY), "echo ${NOMAD_PORT_admin}");
        agent.run(&slip).exits(1).complains("NOMAD_PORT_Admin").complains(".hcl:");
        let slip = batch_job("slip", NO_RETRY, "echo ${meta.rakc}");
        agent.run(&slip).exits(1).complains("Did you mean \"meta.rack\"?");
    });
}

#[test]
fn the_variables_that_a_job_may_name_are_those_that_its_task_is_given() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        for mode in [NetworkMode::Host, NetworkMode::Bridge, NetworkMode::None] {
            let word = mode.to_string();
            let group = network(&word, "port \"a-b\" {}") + "meta = { \"c.d-e\" = \"\" }";
            let job = batch_job(&word, &group, "xargs -0 -n1 < /proc/$$/environ");
            let log = agent.logs(&agent.run_until(&job, "complete"), "t", "stdout");
            let names = log.lines().filter_map(|line| Some(line.split_once('=')?.0.to_owned()));
            let given: BTreeSet<_> = names.filter(|name| name.starts_with("NOMAD_")).collect();

            let port =
                Port { fixed: None, to: None, host_network: "".into(), ignore_collision: false };
            let network = Network { mode, ports: [("a-b".into(), port)].into(), ..<_>::default() };
            let mut known = variables::of_allocation(&network);
            known.extend(variables::of_task().chain(variables::of_meta("c.d-e")));
            assert_eq!(given, known, "{word}");
        }
    });
}
