//! Nomad's own form.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Report;
use crate::report::{Figure, Series};

impl Report<'_> {
    /// `age` is how long the agent has been counting.
    pub fn to_json(&self, age: Duration) -> Value {
        let (mut gauges, mut counters, mut samples) = (Vec::new(), Vec::new(), Vec::new());
        let rate = |sum: f64| sum / age.as_secs_f64().max(1.0);
        for (name, family) in &self.families {
            for Series { labels, figure } in family {
                match figure {
                    Figure::Gauge(value) => {
                        gauges.push(json!({"Name": name, "Labels": labels, "Value": value}));
                    }
                    Figure::Counter(total) => {
                        let (step, rate) = (total.min(&1), rate(*total as f64));
                        counters.push(json!({
                            "Name": name, "Labels": labels, "Count": total, "Sum": total,
                            "Rate": rate, "Min": step, "Max": step, "Mean": step, "Stddev": 0,
                        }));
                    }
                    Figure::Timer(times) => samples.push(json!({
                        "Name": name, "Labels": labels, "Count": times.count, "Sum": times.sum,
                        "Rate": rate(times.sum), "Min": times.min, "Max": times.max,
                        "Mean": times.mean(), "Stddev": times.deviation(),
                    })),
                }
            }
        }
        let now = Timestamp::now().strftime("%Y-%m-%d %H:%M:%S +0000 UTC").to_string();
        json!({
            "Timestamp": now, "Gauges": gauges, "PrecisionGauges": [], "Points": [],
            "Counters": counters, "Samples": samples,
        })
    }
}
