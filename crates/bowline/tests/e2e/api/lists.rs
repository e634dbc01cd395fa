//! Pages, prefixes, namespaces and filters, on every route.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use testkit::{isolated, wait_until};

use super::put;
use crate::harness::story::WAITS;
use crate::harness::{Agent, shell_job};

/// The lists that are tried where access control is on.
const OF_ACCESS: [&str; 3] = ["/v1/acl/policies", "/v1/acl/policy/self", "/v1/acl/tokens"];

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// `web` in two versions and `work`, and `web` in the namespace `blue`, with two of all else.
fn furnish(agent: &Agent) {
    let job = |id: &str, tag: &str| {
        let service = |name| {
            format!(
                "service {{\n name = \"{name}\"\n provider = \"nomad\"\n tags = [{tag:?}]\n}}\n"
            )
        };
        let update = "update {\n max_parallel = 2\n min_healthy_time = \"1ms\"\n}";
        let group = format!("count = 2\n{update}\n{}{}", service("front"), service("Back"));
        shell_job(id, &group, WAITS)
    };
    agent.cli(&["namespace", "apply", "blue"]).succeeds();
    for (namespace, id, tag) in [
        ("default", "web", "old"),
        ("default", "web", "new"),
        ("default", "work", "slow"),
        ("blue", "web", "blue"),
    ] {
        agent.host.write("job.hcl", job(id, tag));
        agent.cli(&["job", "run", "-namespace", namespace, "job.hcl"]).succeeds();
        put(agent, &format!("/v1/var/{id}/db?namespace={namespace}"), json!({"Items": {"a": "b"}}));
        agent.cli(&["intention", "create", id, "back"]).succeeds();
    }
    wait_until("the catalog", || agent.get("/v1/service/front")[3].is_object());
}

/// The values of `field` on one page, and the token of the next.
#[track_caller]
fn page(agent: &Agent, url: &str, field: &str) -> (Vec<String>, Option<String>) {
    let answer = agent.request("GET", url, &[], "");
    let items = answer.json().as_array().expect("a list").clone();
    let items = items.iter().flat_map(|item| match &item["Services"] {
        Value::Array(services) => services.clone(),
        _ => vec![item.clone()],
    });
    let token = answer.headers.get("x-nomad-nexttoken");
    (
        items.map(|item| item[field].as_str().expect("the field").to_owned()).collect(),
        token.map(|token| String::from_utf8_lossy(token.as_bytes()).into_owned()),
    )
}

#[track_caller]
pub(crate) fn check_list(agent: &Agent, path: &str, field: &str, least: usize) {
    let ask = |query: &str| page(agent, &format!("{path}?{query}"), field);
    let (whole, _) = ask("");
    assert!(whole.len() >= least, "{path}: {whole:?}");
    let one_by_one = |query: &str| {
        let (mut all, mut token) = (Vec::new(), Some(String::new()));
        while let Some(from) = token {
            let (items, next) = ask(&format!("per_page=1&next_token={}&{query}", escaped(&from)));
            assert!(items.len() <= 1 && all.len() <= whole.len(), "{path}: {items:?}");
            all.extend(items);
            token = next;
        }
        all
    };
    assert_eq!(one_by_one(""), whole, "{path}");
    assert_eq!(one_by_one("reverse=true"), Vec::from_iter(whole.iter().rev().cloned()), "{path}");
    let garbage = agent.request("GET", &format!("{path}?next_token=no%20token"), &[], "");
    assert!(garbage.status == 400 && garbage.body.contains("`next_token`"), "{path}: {garbage:?}");
    let (first, others) = (&whole[0], &whole[1..]);
    assert_eq!(ask(&format!("prefix={}", escaped(first))).0, whole[..1], "{path}");
    assert_eq!(ask("prefix=zzz").0, [""; 0], "{path}");
    let filter = |text: String| format!("filter={}", escaped(&text));
    assert_eq!(
        ask(&filter(format!("{field} == {first:?}"))),
        (whole[..1].to_vec(), None),
        "{path}"
    );
    assert_eq!(one_by_one(&filter(format!("{field} != {first:?}"))), others, "{path}");
    let slip = agent.request("GET", &format!("{path}?{}", filter("Nope != x".into())), &[], "");
    assert!(slip.status == 400 && slip.body.contains("no field \"Nope\""), "{path}: {slip:?}");
}

#[test]
fn every_list_takes_pages_a_prefix_and_a_filter_and_every_other_route_refuses_a_filter() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        furnish(&agent);
        let [web, _] = agent.wait_for("web", "running");
        let lists = [
            ("jobs", "", "ID", 2),
            ("job/{id}/allocations", "web", "ID", 2),
            ("job/{id}/deployments", "web", "ID", 2),
            ("job/{id}/evaluations", "web", "ID", 2),
            ("job/{id}/services", "web", "ID", 4),
            ("allocations", "", "ID", 4),
            ("allocation/{id}/services", &web.id, "ID", 2),
            ("deployments", "", "ID", 3),
            ("deployment/allocations/{id}", &web.deployment_id, "ID", 2),
            ("evaluations", "", "ID", 3),
            ("evaluation/{id}/allocations", &web.eval_id, "ID", 2),
            ("nodes", "", "ID", 1),
            ("node/{id}/allocations", &web.node_id, "ID", 6),
            ("node/pools", "", "Name", 2),
            ("node/pool/{name}/jobs", "default", "ID", 2),
            ("node/pool/{name}/nodes", "default", "ID", 1),
            ("namespaces", "", "Name", 2),
            ("services", "", "ServiceName", 2),
            ("service/{name}", "front", "ID", 4),
            ("vars", "", "Path", 2),
            ("connect/intentions", "", "SourceName", 2),
        ];
        let fill = |path: &str, id: &str| {
            let parts = path.split('/').map(|part| if part.starts_with('{') { id } else { part });
            parts.collect::<Vec<_>>().join("/")
        };
        for (path, id, field, least) in lists {
            check_list(&agent, &format!("/v1/{}", fill(path, id)), field, least);
        }

        let client = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let client = client.build().new_agent();
        let routes = server::routes().into_iter().map(|it| (4646, it.method, it.path));
        let consuls = server::consul_routes().into_iter().map(|it| (8500, it.method, it.path));
        for (port, method, path) in routes.chain(consuls) {
            let is_list = method == "GET"
                && (lists.iter().any(|it| it.0 == &path[4..]) || OF_ACCESS.contains(&path));
            let url = format!("http://127.0.0.1:{port}{}?filter=ID==x", fill(path, "allocations"));
            let request = ureq::http::Request::builder().method(&method).uri(url).body("").unwrap();
            let body = client.run(request).unwrap().into_body().read_to_string().unwrap();
            assert_eq!(body.contains("`filter` is not supported"), !is_list, "{method} {path}");
        }
        let twice = agent.request("GET", "/v1/jobs?filter=ID==x&filter=", &[], "");
        assert_eq!(twice.status, 400, "{twice:?}");
        let slip = agent.request("GET", "/v1/evaluations?status=done", &[], "");
        assert!(slip.status == 400 && slip.body.contains("one of pending, blocked"), "{slip:?}");

        for list in ["jobs", "allocations", "deployments", "evaluations", "service/front", "vars"] {
            for (asked, expected) in [("", "default"), ("blue", "blue"), ("*", "blue default")] {
                let (mut found, _) =
                    page(&agent, &format!("/v1/{list}?namespace={asked}"), "Namespace");
                found.sort();
                found.dedup();
                assert_eq!(found.join(" "), expected, "{list}");
            }
            assert_eq!(
                agent.request("GET", &format!("/v1/{list}?namespace=red"), &[], "").status,
                404
            );
        }

        // A filter sees the whole item, of which a list shows a part.
        for (list, filter, field, expected) in [
            ("jobs", "slow in TaskGroups.0.Services.0.Tags", "ID", "work"),
            (
                "allocations",
                "Job.Version == 1 and TaskStates.t.State == running",
                "JobID",
                "web web",
            ),
            ("nodes", r#"Attributes["kernel.name"] == linux and Meta.rack != a"#, "Name", "node1"),
        ] {
            let (found, _) = page(&agent, &format!("/v1/{list}?filter={}", escaped(filter)), field);
            assert_eq!(found.join(" "), expected);
        }
        let first = agent.nomad(&["service", "info", "-per-page=3", "Back"]).succeeds().stdout;
        let token =
            first.split_whitespace().find_map(|word| word.strip_prefix("-page-token=")).unwrap();
        let rest =
            agent.nomad(&["service", "info", "-page-token", token, "Back"]).succeeds().stdout;
        assert_eq!([first, rest].map(|text| text.matches(&web.node_id[..8]).count()), [3, 1]);
        own_command_line_pages_and_filters(&agent);
    });
}

fn own_command_line_pages_and_filters(agent: &Agent) {
    for list in ["eval list", "deployment list", "service info front", "var list", "node pool list"]
    {
        let run = |more: &[&str]| {
            let json = if list == "var list" { "-out=json" } else { "-json" };
            agent.cli(&[&Vec::from_iter(list.split(' '))[..], &[json], more].concat())
        };
        let whole = run(&[]).succeeds().never_says("paginated").json();
        let first = run(&["-per-page=1"]).succeeds().complains("-page-token ");
        let token = first.stderr.split_whitespace().last().expect("a token").to_owned();
        assert_eq!(first.json(), json!([whole[0]]), "{list}");
        let rest = run(&["-page-token", &token]).succeeds().json();
        assert_eq!(rest, json!(whole.as_array().expect("a list")[1..]), "{list}");
        assert_eq!(run(&["-filter", "CreateIndex == 0"]).succeeds().json(), json!([]), "{list}");
        run(&["-filter", "CreateIndex >"]).exits(1).complains("at character 13");
    }
    agent.cli(&["node", "status", "-filter", "Name == node1"]).succeeds().prints("node1");
    agent.cli(&["node", "status", "-filter", "Name != node1"]).succeeds().prints("No nodes");
    agent.cli(&["node", "status", "-self", "-filter", "Name != node1"]).exits(1);
    agent.cli(&["eval", "list", "-job", "work"]).succeeds().prints("work").never_says("web");
}

#[test]
fn a_search_finds_ids_by_their_start_and_says_when_there_are_more() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.cli(&["namespace", "apply", "west"]).succeeds();
        let web = agent.run_until(&shell_job("web", "", WAITS), "running");
        for number in 0..21 {
            put(&agent, &format!("/v1/var/w{number}?namespace=west"), json!({"Items": {"a": "b"}}));
        }
        let search = |namespace: &str, context: &str, prefix: &str| {
            let request = json!({"Prefix": prefix, "Context": context});
            put(&agent, &format!("/v1/search?namespace={namespace}"), request)
        };
        let all = search("", "all", "w");
        for (context, expected) in
            [("jobs", json!(["web"])), ("namespaces", json!(["west"])), ("vars", json!([]))]
        {
            assert_eq!(all["Matches"][context], expected);
        }
        assert_eq!(search("*", "allocs", &web.id[..3])["Matches"], json!({"allocs": [web.id]}));
        let west = search("west", "all", "");
        assert_eq!([&west["Matches"]["jobs"], &west["Matches"]["allocs"]], [&json!([]); 2]);
        assert_eq!(west["Matches"]["vars"].as_array().unwrap().len(), 20);
        assert_eq!([&west["Truncations"]["vars"], &west["Truncations"]["nodes"]], [true, false]);
        for body in [r#"{"Context": "job"}"#, r#"{"Context": "jobs", "Filter": "ID == x"}"#, "["] {
            assert_eq!(agent.request("POST", "/v1/search", &[], body).status, 400, "{body}");
        }
        assert_eq!(agent.get("/v1/regions"), json!(["global"]));
    });
}
