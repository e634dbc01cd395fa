//! Namespaces, node pools, and variables in them.

use testkit::isolated;

use crate::harness::story::WAITS;
use crate::harness::{Agent, shell_job};

#[test]
fn nomad_manages_namespaces_and_node_pools() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.nomad_prints("namespace apply -description=hi blue", &["applied namespace \"blue\""]);
        agent.nomad_prints("namespace list", &["blue hi\ndefault "]);
        agent.nomad_prints("namespace status bl", &["Name = blue\nDescription = hi"]);
        assert_eq!(
            agent.nomad_line("namespace inspect blue").succeeds().json()["Description"],
            "hi"
        );

        host.write("web.hcl", shell_job("web", "", WAITS));
        agent.nomad_prints("job run -namespace=blue web.hcl", &["created: node"]);
        agent.nomad_prints("job status", &["No running jobs"]);
        agent.nomad_prints("job status -namespace=*", &["web blue service 50 running"]);
        agent.nomad_prints("status -namespace=blue web", &["Namespace = blue"]);
        agent.nomad_line("namespace delete blue").exits(1).complains("still has the job");

        host.write(
            "pool.hcl",
            "node_pool \"gpu\" {\n description = \"fast\"\n meta { a = \"b\" }\n}",
        );
        agent.nomad_prints("node pool apply pool.hcl", &["applied node pool \"gpu\""]);
        agent.nomad_prints("node pool list -per-page 2", &["-page-token gpu"]).never_says("fast");
        agent.nomad_prints("node pool list -page-token gpu", &["gpu fast"]).never_says("default");
        agent.nomad_prints("node pool info gp", &["Description = fast", "a = b"]);
        agent.nomad_prints("node pool nodes default", &["node1"]);
        agent.nomad_prints("node pool nodes gpu", &["No nodes"]);
        agent.nomad_prints("node pool jobs -namespace=blue default", &["web service 50 running"]);
        agent.nomad_prints("node pool delete gpu", &["deleted node pool \"gpu\""]);

        for path in ["a", "b"] {
            agent.nomad_prints(
                &format!("var put -namespace=blue -out=table {path} k=v"),
                &["k = v"],
            );
        }
        let first = agent.nomad_prints("var list -namespace=* -out=table -per-page 1", &["blue a"]);
        assert!([first.stdout, first.stderr].concat().contains("Next page token: blue.b"));
        for path in ["a", "b"] {
            agent.nomad_prints(&format!("var purge -namespace=blue {path}"), &["purged"]);
        }
        agent.cli(&["job", "stop", "-purge", "-namespace=blue", "web"]).succeeds();
        agent.nomad_prints("namespace delete blue", &["deleted namespace \"blue\""]);
    });
}
