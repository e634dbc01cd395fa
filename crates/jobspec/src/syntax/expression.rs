//! Expressions: operators, accesses, calls, collections and loops.

use super::{Call, Cursor, Expr, For, Form, Loop, Operator, Reference, Step, StepForm};
use crate::problem::Result;
use crate::value::{Number, Value};

impl Cursor<'_> {
    pub(super) fn lone_expression(&mut self) -> Result<Expr> {
        let expression = self.expression()?;
        self.skip();
        if self.peek().is_some() {
            return Err(self.expected("the end of the value"));
        }
        Ok(expression)
    }

    pub(super) fn expression(&mut self) -> Result<Expr> {
        let start = self.skip();
        let condition = self.operations(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let yes = self.deeper(Self::expression)?;
        self.expect(":")?;
        let no = self.deeper(Self::expression)?;
        Ok(self.node(start, Form::Conditional(Box::new([condition, yes, no]))))
    }

    /// Reads operands joined by operators that bind at least as tightly as `weakest`.
    fn operations(&mut self, weakest: u8) -> Result<Expr> {
        let start = self.skip();
        let first = self.unary()?;
        let mut rest = Vec::new();
        while let Some((operator, strength)) =
            self.attempt(|cursor| cursor.operator().filter(|(_, strength)| *strength >= weakest))
        {
            rest.push((operator, self.deeper(|cursor| cursor.operations(strength + 1))?));
        }
        if rest.is_empty() {
            return Ok(first);
        }
        Ok(self.node(start, Form::Operations(Box::new(first), rest)))
    }

    fn operator(&mut self) -> Option<(Operator, u8)> {
        let (length, operator, strength) = match self.rest().as_bytes() {
            [b'|', b'|', ..] => (2, Operator::Or, 0),
            [b'&', b'&', ..] => (2, Operator::And, 1),
            [b'=', b'=', ..] => (2, Operator::Equal, 2),
            [b'!', b'=', ..] => (2, Operator::NotEqual, 2),
            [b'<', b'=', ..] => (2, Operator::LessOrEqual, 3),
            [b'>', b'=', ..] => (2, Operator::GreaterOrEqual, 3),
            [b'<', ..] => (1, Operator::Less, 3),
            [b'>', ..] => (1, Operator::Greater, 3),
            [b'+', ..] => (1, Operator::Add, 4),
            [b'-', ..] => (1, Operator::Subtract, 4),
            [b'*', ..] => (1, Operator::Multiply, 5),
            [b'/', b'*', ..] => return None,
            [b'/', ..] => (1, Operator::Divide, 5),
            [b'%', ..] => (1, Operator::Remainder, 5),
            _ => return None,
        };
        self.at += length;
        Some((operator, strength))
    }

    fn unary(&mut self) -> Result<Expr> {
        let start = self.skip();
        let form: fn(_) -> _ = match self.peek() {
            Some('-') => Form::Negate,
            Some('!') => Form::Not,
            _ => return self.accessed_term(),
        };
        self.at += 1;
        let operand = self.deeper(Self::unary)?;
        Ok(self.node(start, form(Box::new(operand))))
    }

    fn accessed_term(&mut self) -> Result<Expr> {
        let start = self.at;
        let mut term = self.term()?;
        let steps = self.steps()?;
        let form = match &mut term.form {
            Form::Reference(reference) => {
                reference.as_text = steps.iter().all(is_constant).then(|| self.as_text(start));
                reference.steps = steps;
                term.form
            }
            _ if steps.is_empty() => term.form,
            _ => Form::Access(Box::new(term), steps),
        };
        Ok(self.node(start, form))
    }

    /// A reference that opens its `${ }` keeps the spaces there.
    fn as_text(&self, start: usize) -> String {
        let before = self.text[..start].trim_end_matches(' ');
        let after = self.rest().trim_start_matches(' ');
        let inner = match (before.ends_with("${"), after.starts_with('}')) {
            (true, true) => before.len()..self.text.len() - after.len(),
            (true, false) => before.len()..self.at,
            (false, _) => start..self.at,
        };
        format!("${{{}}}", &self.text[inner])
    }

    fn term(&mut self) -> Result<Expr> {
        self.count_term()?;
        let start = self.at;
        let form = match self.peek() {
            Some('"') => self.quoted_template()?,
            Some('<') if self.take("<<") => self.heredoc(start)?,
            Some('0'..='9') => self.number()?,
            Some('(') if self.take("(") => self.nested(true, Self::group)?,
            Some('[') if self.take("[") => self.nested(true, Self::tuple)?,
            Some('{') if self.take("{") => self.nested(true, Self::object)?,
            _ => self.named(start)?,
        };
        Ok(self.node(start, form))
    }

    fn named(&mut self, start: usize) -> Result<Form> {
        let name = self.expect_word("a value")?.to_owned();
        let name_span = self.since(start);
        if self.eat("(") {
            let (arguments, expands) = self.nested(true, |cursor| cursor.listed(")"))?;
            return Ok(Form::Call(Box::new(Call { name, name_span, arguments, expands })));
        }
        Ok(match name.as_str() {
            "true" => Form::Literal(Value::Bool(true)),
            "false" => Form::Literal(Value::Bool(false)),
            "null" => Form::Literal(Value::Null),
            _ => Form::Reference(Box::new(Reference { root: name, steps: vec![], as_text: None })),
        })
    }

    pub(super) fn number(&mut self) -> Result<Form> {
        let start = self.at;
        self.take("-");
        self.digits();
        if let [b'.', b'0'..=b'9', ..] = self.rest().as_bytes() {
            self.at += 1;
            self.digits();
        }
        if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] =
            self.rest().as_bytes()
        {
            self.at += 2;
            self.digits();
        }
        self.number_since(start)
    }

    fn digits(&mut self) -> bool {
        !self.take_while(|c| c.is_ascii_digit()).is_empty()
    }

    fn number_since(&self, start: usize) -> Result<Form> {
        let number = Number::parse(&self.text[start..self.at]);
        Ok(Form::Literal(number.map_err(|problem| problem.at(self.since(start)))?.into()))
    }

    fn steps(&mut self) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        loop {
            let start = self.at;
            let form = if self.dot() {
                if self.eat("*") { self.dotted_splat()? } else { self.dotted_key()? }
            } else if !self.eat("[") {
                return Ok(steps);
            } else if self.eat("*") {
                self.expect("]")?;
                StepForm::Splat(self.deeper(Self::steps)?)
            } else {
                StepForm::Key(self.nested(true, |cursor| cursor.closed_by("]"))?)
            };
            steps.push(Step { span: self.since(start), form });
        }
    }

    fn dot(&mut self) -> bool {
        self.attempt(|cursor| (!cursor.take("...") && cursor.take(".")).then_some(())).is_some()
    }

    fn dotted_key(&mut self) -> Result<StepForm> {
        self.count_term()?;
        let start = self.skip();
        let form = if self.digits() {
            self.number_since(start)?
        } else {
            Form::Literal(self.expect_word("a name after the dot")?.into())
        };
        Ok(StepForm::Key(self.node(start, form)))
    }

    /// `.*` takes in only the dotted steps that follow it.
    fn dotted_splat(&mut self) -> Result<StepForm> {
        let mut steps = Vec::new();
        while self.dot() {
            let start = self.at;
            let form = self.dotted_key()?;
            steps.push(Step { span: self.since(start), form });
        }
        Ok(StepForm::Splat(steps))
    }

    fn closed_by(&mut self, close: &str) -> Result<Expr> {
        let expression = self.expression()?;
        self.expect(close)?;
        Ok(expression)
    }

    fn group(&mut self) -> Result<Form> {
        Ok(Form::Group(Box::new(self.closed_by(")")?)))
    }

    /// Reads up to `close`, and says whether the last argument of a call has `...`.
    fn listed(&mut self, close: &str) -> Result<(Vec<Expr>, bool)> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(self.expression()?);
            let expands = close == ")" && self.eat("...");
            if expands || !self.eat(",") {
                if !self.eat(close) {
                    return Err(self.expected(&format!("\",\" or \"{close}\"")));
                }
                return Ok((items, expands));
            }
        }
        Ok((items, false))
    }

    fn tuple(&mut self) -> Result<Form> {
        if self.eat_keyword("for") {
            return self.for_expression("]");
        }
        Ok(Form::Tuple(self.listed("]")?.0))
    }

    fn object(&mut self) -> Result<Form> {
        if self.eat_keyword("for") {
            return self.for_expression("}");
        }
        let mut entries = Vec::new();
        while !self.eat("}") {
            self.skip();
            entries.push(self.nested(false, Self::entry)?);
        }
        Ok(Form::Object(entries))
    }

    fn entry(&mut self) -> Result<(Expr, Expr)> {
        let start = self.at;
        let mut key = self.expression()?;
        let written = &self.text[start..self.at];
        if super::is_identifier(written) {
            key.form = Form::Literal(written.into());
        } else if let Form::Reference(_) = key.form {
            let help = "Put it in quotes, or in parentheses to use its value.";
            return Err(self.problem(start, "this key is ambiguous").help(help));
        }
        if !self.eat("=") && !self.eat(":") {
            return Err(self.expected("\"=\""));
        }
        let value = self.expression()?;
        let end = self.skip();
        if !self.take(",") && !self.text[end..].starts_with(['\n', '}']) {
            return Err(self.expected("\",\", \"}\" or a new line"));
        }
        Ok((key, value))
    }

    /// Reads what follows `for`, up to the end of the collection.
    pub(super) fn loop_head(&mut self) -> Result<Loop> {
        let (mut key, mut value) = (None, self.expect_word("a name")?.to_owned());
        if self.eat(",") {
            key = Some(std::mem::replace(&mut value, self.expect_word("a name")?.to_owned()));
        }
        if !self.eat_keyword("in") {
            return Err(self.expected("\"in\""));
        }
        Ok(Loop { key, value, collection: self.expression()? })
    }

    fn for_expression(&mut self, close: &str) -> Result<Form> {
        let head = self.loop_head()?;
        self.expect(":")?;
        let key = if close == "}" { Some(self.closed_by("=>")?) } else { None };
        let value = self.expression()?;
        let groups = key.is_some() && self.eat("...");
        let condition = if self.eat_keyword("if") { Some(self.expression()?) } else { None };
        self.expect(close)?;
        Ok(Form::For(Box::new(For { head, key, value, groups, condition })))
    }
}

fn is_constant(step: &Step) -> bool {
    matches!(step.form, StepForm::Key(Expr { form: Form::Literal(_), .. }))
}
