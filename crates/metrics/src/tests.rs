use std::time::Duration;

use super::*;

fn settings(prefixes: &[(&str, bool)]) -> Settings {
    Settings {
        prometheus: true,
        host_label: HostLabel::None,
        host_usage: false,
        task_usage: false,
        dispatched_jobs: true,
        allocation_hooks: true,
        prefixes: prefixes.iter().map(|(prefix, on)| ((*prefix).to_owned(), *on)).collect(),
        shows_others: true,
    }
}

#[test]
fn a_family_is_written_together_and_a_label_stays_text() {
    let settings = settings(&[("a", false), ("a.b", true)]);
    let mut report = Report::new(&settings, None);
    report.gauge("a.b", &[("job", "x\"} 1\n\\")], 1.5);
    report.gauge("a.hidden", &[], 1.0);
    report.counter("c", &[], 7);
    report.gauge("a.b", &[("job", "y")], 2.0);
    let expected = r#"# TYPE a_b gauge
a_b{job="x\"} 1\n\\"} 1.5
a_b{job="y"} 2
# TYPE c counter
c 7
"#;
    assert_eq!(report.to_prometheus(), expected);
}

#[test]
fn quantiles_are_of_the_latest_times_and_the_rest_of_all() {
    let (settings, timer) = (settings(&[]), Timer::new());
    (1..=1000).for_each(|second| timer.record(Duration::from_secs(second)));
    let mut report = Report::new(&settings, Some("h".into()));
    report.timer("t", &[], &timer);
    let expected = r#"# TYPE t summary
t{host="h",quantile="0.5"} 936000
t{host="h",quantile="0.9"} 988000
t{host="h",quantile="0.99"} 999000
t_sum{host="h"} 500500000
t_count{host="h"} 1000
"#;
    assert_eq!(report.to_prometheus(), expected);
    let sample = &report.to_json(Duration::from_secs(1000))["Samples"][0];
    let figures = ["Min", "Max", "Mean", "Rate", "Stddev"].map(|key| sample[key].as_f64().unwrap());
    assert_eq!(figures.map(f64::round), [1000.0, 1e6, 500_500.0, 500_500.0, 288_819.0]);
}
