//! Prometheus's text format, version 0.0.4.

use crate::Report;
use crate::report::{Figure, Series};

const QUANTILES: [(&str, usize); 3] = [("0.5", 50), ("0.9", 90), ("0.99", 99)];

impl Report<'_> {
    pub fn to_prometheus(&self) -> String {
        let mut text = String::new();
        for (name, family) in &self.families {
            let name = name.replace('.', "_");
            let kind = match family[0].figure {
                Figure::Gauge(_) => "gauge",
                Figure::Counter(_) => "counter",
                Figure::Timer(_) => "summary",
            };
            text += &format!("# TYPE {name} {kind}\n");
            family.iter().for_each(|series| write(&mut text, &name, series));
        }
        text
    }
}

fn write(text: &mut String, name: &str, Series { labels, figure }: &Series) {
    let mut line = |suffix: &str, quantile: Option<&str>, value: f64| {
        let labels = labels.iter().map(|(key, value)| (*key, value.as_str()));
        let labels = labels.chain(quantile.map(|quantile| ("quantile", quantile)));
        let labels: Vec<_> = labels.map(|(key, it)| format!("{key}=\"{}\"", escape(it))).collect();
        *text += &match labels.join(",") {
            none if none.is_empty() => format!("{name}{suffix} {value}\n"),
            labels => format!("{name}{suffix}{{{labels}}} {value}\n"),
        };
    };
    match figure {
        Figure::Gauge(value) => line("", None, *value),
        Figure::Counter(total) => line("", None, *total as f64),
        Figure::Timer(times) => {
            for (quantile, percent) in QUANTILES {
                line("", Some(quantile), times.percentile(percent));
            }
            line("_sum", None, times.sum);
            line("_count", None, times.count as f64);
        }
    }
}

fn escape(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}
