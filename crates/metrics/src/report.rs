//! The figures of one moment.

use std::collections::BTreeMap;

use crate::timer::Times;
use crate::{Settings, Timer};

pub type Labels<'a> = [(&'static str, &'a str)];

pub struct Report<'a> {
    pub settings: &'a Settings,
    host: Option<String>,
    /// By name, with Nomad's dots.
    pub(crate) families: BTreeMap<String, Vec<Series>>,
}

pub(crate) struct Series {
    pub labels: BTreeMap<&'static str, String>,
    pub figure: Figure,
}

pub(crate) enum Figure {
    Gauge(f64),
    Counter(u64),
    Timer(Box<Times>),
}

impl<'a> Report<'a> {
    /// `host` labels every series.
    pub fn new(settings: &'a Settings, host: Option<String>) -> Self {
        Self { settings, host, families: BTreeMap::new() }
    }

    pub fn gauge(&mut self, name: &str, labels: &Labels, value: f64) {
        self.add(name, labels, Figure::Gauge(value));
    }

    pub fn counter(&mut self, name: &str, labels: &Labels, total: u64) {
        self.add(name, labels, Figure::Counter(total));
    }

    pub fn timer(&mut self, name: &str, labels: &Labels, timer: &Timer) {
        self.add(name, labels, Figure::Timer(timer.times().into()));
    }

    fn add(&mut self, name: &str, labels: &Labels, figure: Figure) {
        if self.settings.shows(name) {
            let own = labels.iter().map(|(key, value)| (*key, (*value).to_owned()));
            let labels = own.chain(self.host.clone().map(|host| ("host", host))).collect();
            self.families.entry(name.to_owned()).or_default().push(Series { labels, figure });
        }
    }
}
