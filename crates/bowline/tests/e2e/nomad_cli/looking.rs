//! Allocations, nodes, services, evaluations and the agent.

use testkit::{isolated, wait_until};

use crate::harness::{Agent, Background, nomad_command};

#[test]
fn nomad_shows_an_allocation_and_finds_anything_by_its_id() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let web = agent.deploy_web();
        let _server = web.serve();
        let (id, address) = (&web.id[..8], web.port("http"));
        wait_until("its check", || agent.get("/v1/service/front")[0]["Health"] == "passing");
        let status = [
            "Name = web.g[0]",
            "Deployment Health = healthy",
            &format!("*http yes {address} -> 8080"),
            "front (group) up readiness success",
            "/20 MHz",
            "/64 MiB",
            "Started Task started by client",
        ];
        agent.nomad_prints(&format!("alloc status -verbose {id}"), &status).never_says("No nodes");
        agent.nomad_prints(&format!("alloc checks {id}"), &["Name = up", "Status = success"]);
        assert_eq!(agent.nomad_line(&format!("alloc logs {id}")).succeeds().stdout, "started\n");
        agent.nomad_prints("alloc logs -stderr -tail -n 1 -job web", &["oops"]);
        agent.nomad_prints(&format!("alloc fs {id} alloc/logs"), &["t.stdout.0", "t.stderr.0"]);
        let mut follower =
            Background::start(host, &mut nomad_command(host, &["alloc", "logs", "-f", id]));
        // It starts at the end, and does not say when it has.
        wait_until("a new line", || {
            host.sh("echo more > /proc/$(pgrep -xf 'sleep 600')/fd/1");
            follower.stdout().contains("more")
        });
        assert!(!follower.has_ended());

        let row = format!("web {address} [a] {} {id}", &web.node_id[..8]);
        agent.nomad_prints("service list", &["front [a]"]);
        agent.nomad_prints("service info fro", &[&row]);
        agent.nomad_prints("service info -filter JobID==web front", &[&row]);
        agent.nomad_line("service info -filter JobID!=web front").complains("No service");

        let evaluation = format!("{} 50 job-register web default", &web.eval_id[..8]);
        agent.nomad_prints("job eval -detach web", &[]);
        let page = agent.nomad_prints("eval list -per-page 1", &[&evaluation, "paginated"]).stdout;
        let next = page.lines().find_map(|line| line.split_once("nomad ")).unwrap().1;
        agent.nomad_prints(next, &["web default"]).never_says(&web.eval_id[..8]);
        agent.nomad(&["eval", "list", "-filter", "JobID != web"]).prints("No evals found");
        agent.nomad(&["eval", "list", "-filter", "Job != web"]).exits(1).complains("no field");

        for (prefix, expected) in [
            ("we", "Latest Deployment"),
            (id, "Name = web.g[0]"),
            (&web.node_id[..8], "Name = node1"),
            (&web.eval_id[..8], "Placed Allocations"),
            (&web.deployment_id[..8], "Description = Deployment completed successfully"),
        ] {
            agent.nomad_prints(&format!("status {prefix}"), &[expected]);
        }
        agent.nomad_line("status zzz").exits(1).complains("Unable to resolve ID");
    });
}

#[test]
fn both_command_lines_show_the_node_its_load_and_the_agent() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let web = agent.deploy_web();
        let node = &web.node_id[..8];
        agent.nomad_prints(
            "node status",
            &[&format!("{node} default dc1 node1 <none> false eligible ready")],
        );
        let os = host.sh(". /etc/os-release; printf $ID");
        agent.nomad_prints("node status -os -allocs", &[&format!("{os} false eligible ready 1")]);
        let mount = host.sh("findmnt -no SOURCE -T data/alloc | cut -d[ -f1");
        let usage = ["CPU = cpu0", "Memory Stats\nTotal = ", &format!("Device = {mount}")];
        let about = ["Uptime = ", "20/100000 MHz 64 MiB/98 GiB", "Host Resource Utilization"];
        agent.nomad_prints("node status -self -stats", &[&usage[..], &about].concat());
        agent.nomad_prints(
            &format!("node status -verbose {node}"),
            &["kernel.name = linux", &web.id],
        );
        let own = agent.cli(&["node", "status", "-self", "-stats"]).succeeds();
        usage.iter().fold(own, |own, text| own.prints(text));

        let stats = agent.get("/v1/client/stats");
        let number = |script: &str| host.sh(script).trim().parse::<u64>().unwrap();
        assert_eq!(
            stats["Memory"]["Total"],
            number("awk '/MemTotal/ { print $2 }' /proc/meminfo") << 10
        );
        assert_eq!(
            stats["AllocDirStats"]["Size"],
            number("df -B1 --output=size data/alloc | tail -1")
        );
        assert_eq!(
            stats["CPU"].as_array().unwrap().len() as u64,
            number("grep -c '^cpu[0-9]' /proc/stat")
        );
        let other = format!("/v1/client/stats?node_id={}", web.id);
        assert_eq!(agent.request("GET", &other, &[], "").status, 404);

        let info = agent
            .nomad_prints("agent-info", &[&format!("node_id = {}", web.node_id), "leader = true"]);
        assert_eq!(agent.cli(&["agent-info"]).succeeds().stdout, info.stdout);
    });
}
