//! Address templates in the language of go-sockaddr, such as `{{ GetInterfaceIP "eth0" }}`.

mod attributes;
mod entry;
mod functions;
mod limits;
mod ranges;
mod select;

use std::sync::Arc;

use diagnostic::{Diagnostic, did_you_mean};
use gotmpl::TemplateError;

pub(crate) use ranges::is_link_local;

use crate::origin::Origin;
use crate::{Interface, InterfaceFlags};

const MAX_BYTES: usize = 4096;

/// A setting whose value may depend on the machine's addresses.
#[derive(Clone, Debug)]
pub(crate) struct Template {
    key: &'static str,
    text: String,
    pub origin: Origin,
}

impl Template {
    /// Tries it on a made-up host, so that a wrong word is found when the file is read.
    pub(crate) fn new(key: &'static str, text: &str, origin: Origin) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("longer than the limit of {MAX_BYTES} bytes"));
        }
        let template = Self { key, text: text.trim().to_owned(), origin };
        match template.execute(&sample_host()) {
            // The real host may have more addresses.
            Ok(_) | Err(TemplateError::IndexOutOfRange { .. }) => Ok(template),
            Err(error) => Err(explain(error)),
        }
    }

    pub(crate) fn literal(&self) -> Option<&str> {
        Some(self.text.as_str()).filter(|text| !text.contains("{{"))
    }

    pub(crate) fn render(&self, interfaces: &[Interface]) -> Result<String, String> {
        self.execute(interfaces).map_err(explain)
    }

    /// Renders it, and reads the result with `parse`.
    pub(crate) fn resolve<T>(
        &self,
        interfaces: &[Interface],
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<T, Diagnostic> {
        let result =
            self.render(interfaces).and_then(|text| match (text.as_str(), self.literal()) {
                ("", None) => Err("the template matches no address of this machine".to_owned()),
                (text, Some(_)) => parse(text),
                (text, None) => {
                    parse(text).map_err(|why| format!("the template yields {text:?}: {why}"))
                }
            });
        result.map_err(|why| self.origin.error(format!("{}: {why}", self.key)))
    }

    fn execute(&self, interfaces: &[Interface]) -> Result<String, TemplateError> {
        if let Some(text) = self.literal() {
            return Ok(text.to_owned());
        }
        execute(&self.text, interfaces)
    }
}

/// For a task's template, which writes the pipeline without braces.
pub fn sockaddr(pipeline: &str, interfaces: &[Interface]) -> Result<String, String> {
    if pipeline.len() > MAX_BYTES {
        return Err(format!("longer than the limit of {MAX_BYTES} bytes"));
    }
    execute(&format!("{{{{ {pipeline} }}}}"), interfaces).map_err(explain)
}

fn execute(text: &str, interfaces: &[Interface]) -> Result<String, TemplateError> {
    let interfaces: Arc<[Interface]> = interfaces.into();
    let mut engine = gotmpl::Template::new("");
    for (name, function) in functions::ALL {
        let interfaces = interfaces.clone();
        engine = engine.func(name, move |arguments| {
            function(&functions::Call { interfaces: &interfaces, arguments })
                .map_err(|why| TemplateError::Exec(format!("{name}: {why}")))
        });
    }
    let dot = entry::list_value(entry::all(&interfaces));
    Ok(limits::execute(engine, text, &dot)?.trim().to_owned())
}

fn explain(error: TemplateError) -> String {
    match error {
        TemplateError::UndefinedFunction(name) => {
            unknown("template function", &name, &functions::ALL.map(|(name, _)| name))
        }
        TemplateError::Exec(message) => message,
        TemplateError::Parse { message, .. } | TemplateError::Lex { message, .. } => {
            format!("the template is malformed: {message}")
        }
        other => other.to_string(),
    }
}

fn unknown(what: &str, word: &str, known: &[&str]) -> String {
    let help = did_you_mean(word, known.iter().copied())
        .unwrap_or_else(|| format!("Use one of: {}.", known.join(", ")));
    format!("unknown {what} {word:?}. {help}")
}

/// Has a private and a public address, so that most branches of a template are taken.
fn sample_host() -> [Interface; 1] {
    let addresses = ["10.0.0.2/24", "11.0.0.2/24", "fd00::2/64"];
    [Interface {
        name: "eth0".into(),
        flags: InterfaceFlags { up: true, ..Default::default() },
        addresses: addresses.iter().filter_map(|text| text.parse().ok()).collect(),
        is_default: true,
    }]
}
