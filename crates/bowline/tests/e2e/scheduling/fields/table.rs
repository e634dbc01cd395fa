//! Reads `table.txt`, whose first lines give its form.

use std::fs;

use serde_json::{Value, json};

use super::leaves::{ANY_KEY, leaves};

pub(super) const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/scheduling/fields");

#[derive(Clone)]
pub(super) struct Row {
    pub job: String,
    /// The pointer in its heading.
    pub block: String,
    pub pointer: String,
    pub effect: String,
    pub value: Option<Value>,
    pub note: String,
}

/// A row for a block that is refused or warned of whole becomes one for each leaf in it that has none.
pub(super) fn rows() -> Vec<Row> {
    let (written, leaves) = (written(), leaves());
    let mut rows = Vec::new();
    for row in &written {
        let is_whole = ["refused", "warns"].contains(&row.effect.as_str()) && row.value.is_none();
        let inner: Vec<_> = (leaves.iter().filter(|_| is_whole))
            .filter_map(|(leaf, _)| Some(format!("{}{}", row.pointer, rest(leaf, &row.pointer)?)))
            .filter(|pointer| written.iter().all(|other| other.pointer != *pointer))
            .collect();
        rows.extend(inner.is_empty().then(|| row.clone()));
        rows.extend(inner.into_iter().map(|pointer| Row { pointer, ..row.clone() }));
    }
    rows
}

fn written() -> Vec<Row> {
    let text = fs::read_to_string(format!("{FOLDER}/table.txt")).expect("the table");
    let (mut rows, mut heading) = (Vec::new(), Vec::new());
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(words) = line.strip_prefix('[') {
            heading = words.trim_end_matches(']').split(' ').collect();
            continue;
        }
        let cell = |column: usize| line.split('|').nth(column).unwrap_or("").trim();
        let value = (!cell(2).is_empty()).then(|| serde_json::from_str(cell(2)).expect(line));
        for block in heading[1..].iter().map(|block| block.trim_end_matches('/')) {
            rows.extend(cell(0).split(' ').map(|field| Row {
                job: heading[0].to_owned(),
                block: block.to_owned(),
                pointer: format!("{block}/{field}"),
                effect: cell(1).to_owned(),
                value: value.clone(),
                note: cell(3).to_owned(),
            }));
        }
    }
    rows
}

/// What is left of `leaf` below `pointer`, if that is on the way to it.
pub(super) fn rest(leaf: &str, pointer: &str) -> Option<String> {
    let mut steps = leaf.split('/');
    let fits = |ours: &str, step: &str| {
        ours == step || step == ANY_KEY || (step == "0" && ours.parse::<usize>().is_ok())
    };
    let is_on_the_way =
        pointer.split('/').all(|ours| steps.next().is_some_and(|it| fits(ours, it)));
    is_on_the_way.then(|| steps.map(|step| format!("/{step}")).collect())
}

/// The value at `pointer`, with whatever is missing on the way made.
pub(super) fn place<'a>(job: &'a mut Value, pointer: &str) -> &'a mut Value {
    pointer.split('/').skip(1).fold(job, |value, step| match step.parse::<usize>() {
        Ok(position) => {
            let mut items = value.as_array().cloned().unwrap_or_default();
            items.resize(items.len().max(position + 1), Value::Null);
            *value = json!(items);
            &mut value[position]
        }
        Err(_) => &mut value[step],
    })
}

impl Row {
    pub(super) fn edit(&self, job: &Value, leaves: &[(String, Value)]) -> Value {
        let mut job = job.clone();
        let value = place(&mut job, &self.pointer);
        let is_it = |leaf: &str| rest(leaf, &self.pointer).is_some_and(|rest| rest.is_empty());
        *value = self.value.clone().unwrap_or_else(|| match &*value {
            Value::Bool(set) => json!(!set),
            Value::Number(number) => json!(number.as_i64().expect("a whole number") + 1),
            Value::String(text) => json!(format!("{text}x")),
            _ => leaves.iter().find(|(leaf, _)| is_it(leaf)).map_or(json!("x"), |it| it.1.clone()),
        });
        job
    }
}
