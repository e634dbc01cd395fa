//! JSON as an expression made of literals, so that every value keeps its place in the file.

use super::{Cursor, Expr, Form};
use crate::problem::Result;
use crate::value::Value;

pub(crate) fn parse(text: &str) -> Result<Expr> {
    let mut cursor = Cursor::new(text);
    let value = cursor.json_value()?;
    cursor.json_space();
    match cursor.peek() {
        None => Ok(value),
        Some(_) => Err(cursor.expected("the end of the JSON")),
    }
}

impl Cursor<'_> {
    fn json_space(&mut self) -> usize {
        self.take_while(|c| matches!(c, ' ' | '\t' | '\r' | '\n'));
        self.at
    }

    fn json_token(&mut self, token: &str) -> bool {
        self.json_space();
        self.take(token)
    }

    fn json_expected<T>(&mut self, what: &str) -> Result<T> {
        if self.rest().starts_with(['#', '/']) {
            return Err(self.problem(self.at, "JSON cannot have comments"));
        }
        Err(self.expected(what))
    }

    fn json_value(&mut self) -> Result<Expr> {
        self.count_term()?;
        let start = self.json_space();
        let form = match self.peek() {
            Some('"') => return self.json_string(),
            Some('{') => Form::Object(self.deeper(|json| json.json_items("}", Self::json_entry))?),
            Some('[') => Form::Tuple(self.deeper(|json| json.json_items("]", Self::json_value))?),
            Some('-' | '0'..='9') => self.number()?,
            _ if self.take("true") => Form::Literal(Value::Bool(true)),
            _ if self.take("false") => Form::Literal(Value::Bool(false)),
            _ if self.take("null") => Form::Literal(Value::Null),
            _ => return self.json_expected("a JSON value"),
        };
        Ok(self.node(start, form))
    }

    fn json_items<T>(&mut self, close: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.at += 1;
        let mut items = Vec::new();
        while !self.json_token(close) {
            let comma = self.at;
            if !items.is_empty() && !self.take(",") {
                return self.json_expected(&format!("\",\" or \"{close}\""));
            }
            if self.json_token(close) {
                return Err(self.problem(comma, "JSON allows no comma after the last item"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn json_entry(&mut self) -> Result<(Expr, Expr)> {
        if self.peek() != Some('"') {
            return self.json_expected("a key in double quotes");
        }
        let key = self.json_string()?;
        if !self.json_token(":") {
            return self.json_expected("\":\"");
        }
        Ok((key, self.json_value()?))
    }

    fn json_string(&mut self) -> Result<Expr> {
        let start = self.at;
        self.at += 1;
        loop {
            self.take_while(|c| !matches!(c, '"' | '\\' | '\n'));
            if self.take("\"") {
                break;
            }
            if !self.take("\\\\") && !self.take("\\\"") && !self.take("\\") {
                return Err(self.problem(start, "this string is not closed on its line"));
            }
        }
        let text: String = serde_json::from_str(&self.text[start..self.at]).map_err(|_| {
            self.problem(start, "this string has a control character or an escape that JSON lacks")
        })?;
        Ok(self.node(start, Form::Literal(Value::String(text.into()))))
    }
}
