//! Base64, URL, CSV, JSON and YAML.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use csv_core::ReadFieldResult;

use super::{Arguments, Function, function, yaml_decode, yaml_encode};
use crate::eval::Evaluator;
use crate::limits::{Budget, ITEM_BYTES, check_size};
use crate::problem::{Problem, Result};
use crate::syntax::json;
use crate::value::{Entries, Value};

pub(super) const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub(super) const FUNCTIONS: &[Function] = &[
    function("base64decode", 1..=1, |a| utf8(from_base64(&a.text(0)?)?)),
    function("base64encode", 1..=1, |a| Ok(BASE64.encode(&*a.text(0)?).into())),
    function("csvdecode", 1..=1, csvdecode),
    function("jsondecode", 1..=1, jsondecode),
    function("jsonencode", 1..=1, |a| Ok(a.values[0].to_json().into())),
    function("urlencode", 1..=1, urlencode),
    function("yamldecode", 1..=1, |a| yaml_decode::decode(&a.text(0)?, a.budget)),
    function("yamlencode", 1..=1, |a| Ok(yaml_encode::encode(&a.values[0])?.into())),
];

pub(super) fn from_base64(text: &str) -> Result<Vec<u8>> {
    let bytes = BASE64.decode(text.replace(['\r', '\n'], ""));
    bytes.map_err(|error| Problem::new(format!("this is not base64: {error}")))
}

pub(super) fn utf8(bytes: Vec<u8>) -> Result<Value> {
    String::from_utf8(bytes)
        .map(Value::from)
        .map_err(|_| Problem::new("the result is not UTF-8 text"))
}

fn urlencode(arguments: &Arguments) -> Result<Value> {
    let mut encoded = String::new();
    for byte in arguments.text(0)?.bytes() {
        match byte {
            b' ' => encoded.push('+'),
            b'-' | b'_' | b'.' | b'~' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
                encoded.push(byte.into())
            }
            _ => encoded.push_str(&format!("%{byte:02X}")),
        }
    }
    Ok(encoded.into())
}

fn jsondecode(arguments: &Arguments) -> Result<Value> {
    let text = arguments.text(0)?;
    arguments.budget.spend(text.len() * ITEM_BYTES)?;
    // Spans are in the JSON text, not in the job file.
    let value =
        json::parse(&text).and_then(|json| Evaluator::constant(arguments.budget).evaluate(&json));
    value.map(|value| normalized(&value)).map_err(|problem| {
        let before = &text[..problem.span.map_or(0, |span| span.start)];
        Problem { span: None, ..problem }
            .within(format!("line {}", before.matches('\n').count() + 1))
    })
}

fn normalized(value: &Value) -> Value {
    match value {
        Value::String(text) => Value::from(&**text),
        Value::Sequence(_, items) => Value::tuple(items.content.iter().map(normalized).collect()),
        Value::Mapping(_, entries) => Value::object(
            entries.content.iter().map(|(key, value)| (key.clone(), normalized(value))).collect(),
        ),
        _ => value.clone(),
    }
}

fn csvdecode(arguments: &Arguments) -> Result<Value> {
    let mut records = csv_records(&arguments.text(0)?, arguments.budget)?.into_iter();
    let header = records.next().ok_or_else(|| Problem::new("the header line is missing"))?;
    if header.iter().collect::<std::collections::HashSet<_>>().len() < header.len() {
        return Err(Problem::new("two columns have the same name"));
    }
    check_size(header.iter().map(String::len).sum::<usize>().saturating_mul(records.len()))?;
    let rows = records.enumerate().map(|(index, record)| {
        if record.len() != header.len() {
            let (row, found, wanted) = (index + 2, record.len(), header.len());
            return Err(Problem::new(format!("row {row} has {found} fields, not {wanted}")));
        }
        Ok(Value::object(
            header.iter().cloned().zip(record.into_iter().map(Value::from)).collect::<Entries>(),
        ))
    });
    Ok(Value::list(rows.collect::<Result<Vec<_>>>()?))
}

fn csv_records(text: &str, budget: &Budget) -> Result<Vec<Vec<String>>> {
    let text = text.replace("\r\n", "\n");
    let (mut reader, mut input) = (csv_core::Reader::new(), text.as_bytes());
    let (mut records, mut record) = (Vec::new(), Vec::new());
    let (mut field, mut filled) = (vec![0; text.len() + 1], 0);
    loop {
        let (result, read, written) = reader.read_field(input, &mut field[filled..]);
        (input, filled) = (&input[read..], filled + written);
        match result {
            ReadFieldResult::InputEmpty => {}
            ReadFieldResult::OutputFull | ReadFieldResult::End => return Ok(records),
            ReadFieldResult::Field { record_end } => {
                budget.spend(4 * ITEM_BYTES)?;
                record.push(
                    String::from_utf8_lossy(&field[..std::mem::take(&mut filled)]).into_owned(),
                );
                records.extend(record_end.then(|| std::mem::take(&mut record)));
            }
        }
    }
}
