//! A task's template, and its output as a file of variables.

#![no_main]

use std::sync::Arc;

use model::{Answer, Items, Query, Stamps, VariableHeader, VariableId};
use template::{Inputs, Outcome, Source};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let id = VariableId { namespace: Default::default(), path: "a".into() };
    let header = VariableHeader { id: id.clone(), stamps: Stamps::default() };
    let variable = Answer::Variable(header, Items([("k".into(), "v".into())].into()));
    let inputs = Inputs {
        namespace: Default::default(),
        answers: [(Query::Variable(id), Arc::new(variable))].into(),
        env: Box::new(|name| Some(name.into())),
        file: Box::new(|path| Ok(path.into())),
        sockaddr: Box::new(|_| Err("no addresses".into())),
    };
    let delimiters = &["{{", "}}"].map(String::from);
    let source = Source { text, delimiters, error_on_missing_key: text.len().is_multiple_of(2) };
    if let (Outcome::Text(output), _) = template::render(source, inputs) {
        let _ = template::read_env(&output);
    }
});
