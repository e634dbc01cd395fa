//! Input variables: their declarations, the values given for them, and their validation.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use diagnostic::Diagnostic;

use crate::Options;
use crate::decode::{check_labels, check_names, json_syntax, required};
use crate::eval::Evaluator;
use crate::limits::{Budget, MAX_REPORTED};
use crate::problem::{Problem, Result, Span, quoted};
use crate::source::Source;
use crate::syntax::{self, Attribute, Block, Expr};
use crate::value::{Entries, Type, Value};

const ENVIRONMENT_PREFIX: &str = "NOMAD_VAR_";

pub(crate) struct Variables<'a> {
    declared: BTreeMap<&'a str, Variable<'a>>,
    budget: &'a Budget,
}

struct Variable<'a> {
    span: Span,
    /// The declared type, or else the default's.
    of: Option<Type>,
    value: Option<Value>,
    rules: Vec<Rule<'a>>,
}

struct Rule<'a> {
    condition: &'a Expr,
    message: &'a Expr,
}

impl<'a> Variables<'a> {
    pub(crate) fn new(budget: &'a Budget) -> Self {
        Self { declared: BTreeMap::new(), budget }
    }

    pub(crate) fn declare(&mut self, block: &'a Block) -> Result<()> {
        check_labels(&block.name, block.labels.len(), 1)
            .map_err(|problem| problem.at(block.header))?;
        check_names(block, &["type", "default", "description"], &["validation"])?;
        let declared = block.body.attribute("type");
        let of = declared
            .map(|of| Evaluator::constant(self.budget).type_expression(&of.value))
            .transpose()?;
        let rules = block.body.blocks.iter().map(Rule::read).collect::<Result<_>>()?;
        let variable = Variable { span: block.header, of, value: None, rules };
        self.add(&block.labels[0], variable, block.body.attribute("default"))
    }

    /// One line of a `variables` block.
    pub(crate) fn declare_short(&mut self, default: &'a Attribute) -> Result<()> {
        let variable =
            Variable { span: default.name_span, of: None, value: None, rules: Vec::new() };
        self.add(&default.name, variable, Some(default))
    }

    fn add(
        &mut self,
        name: &'a str,
        mut variable: Variable<'a>,
        default: Option<&Attribute>,
    ) -> Result<()> {
        if !syntax::is_identifier(name) {
            let problem = Problem::new(format!("{} cannot name a variable", quoted(name)));
            return Err(problem
                .at(variable.span)
                .help("Use letters, digits, _ and -, and start with a letter."));
        }
        if self.declared.contains_key(name) {
            return Err(Problem::new(format!("the variable \"{name}\" is declared twice"))
                .at(variable.span));
        }
        if let Some(default) = default {
            variable.set_to(&default.value, self.budget).map_err(|problem| about(name, problem))?;
            variable.of = variable.of.or_else(|| variable.value.as_ref().map(Type::of));
        }
        self.declared.insert(name, variable);
        Ok(())
    }

    /// Applies the environment, then the files, then `-var`. Gives warnings.
    pub(crate) fn assign(&mut self, options: &Options) -> Result<Vec<Diagnostic>, Diagnostic> {
        let elsewhere = &options.declared_elsewhere;
        let mut undeclared = Vec::new();
        for (key, text) in &options.env_vars {
            if let Some(name) = key.strip_prefix(ENVIRONMENT_PREFIX) {
                self.assign_text(name, text, key)?;
            }
        }
        for (name, text) in &options.var_files {
            let source = Source::new(name, text)?;
            let problems =
                self.assign_file(&source, elsewhere).map_err(|problem| source.error(problem))?;
            undeclared.extend(source.warnings(problems));
        }
        for (name, text) in &options.vars {
            if !self.assign_text(name, text, &format!("-var {name}"))?
                && !elsewhere.contains(name)
                && undeclared.len() < MAX_REPORTED
            {
                let problem = self.undeclared(name, elsewhere).within("-var");
                undeclared.push(Diagnostic::warning(problem.message).help(problem.help));
            }
        }
        match undeclared.first() {
            Some(first) if options.strict => {
                Err(Diagnostic { severity: diagnostic::Severity::Error, ..first.clone() })
            }
            _ => Ok(undeclared),
        }
    }

    fn undeclared(&self, name: &str, elsewhere: &BTreeSet<String>) -> Problem {
        Problem::new(format!("the job declares no variable named {}", quoted(name)))
            .help("Declare it in a variable block. With -hcl2-strict=false this is only a warning.")
            .suggest(
                name,
                self.declared.keys().copied().chain(elsewhere.iter().map(String::as_str)),
            )
    }

    /// Says whether there is such a variable.
    fn assign_text(&mut self, name: &str, text: &str, origin: &str) -> Result<bool, Diagnostic> {
        let Some(variable) = self.declared.get_mut(name) else { return Ok(false) };
        let source = Source::new(origin, text)?;
        variable
            .set_to_text(text, self.budget)
            .map_err(|problem| source.error(about(name, problem)))?;
        Ok(true)
    }

    /// Gives a problem for each name that is not declared.
    fn assign_file(
        &mut self,
        source: &Source,
        elsewhere: &BTreeSet<String>,
    ) -> Result<Vec<Problem>> {
        let body = if source.is_json() {
            json_syntax::constants(syntax::json::parse(&source.text)?)?
        } else {
            syntax::parse_file(&source.text)?
        };
        let mut undeclared = Vec::new();
        for Attribute { name, name_span, value } in body.only_attributes()? {
            match self.declared.get_mut(name.as_str()) {
                Some(variable) => {
                    variable.set_to(value, self.budget).map_err(|problem| about(name, problem))?
                }
                None if !elsewhere.contains(name) && undeclared.len() < MAX_REPORTED => {
                    undeclared.push(self.undeclared(name, elsewhere).at(*name_span))
                }
                None => {}
            }
        }
        Ok(undeclared)
    }

    /// Checks that each variable has a valid value, and makes the evaluator that knows them.
    pub(crate) fn settle(
        self,
        source: &Source,
        base_dir: Option<&'a Path>,
    ) -> Result<Evaluator<'a>, Vec<Diagnostic>> {
        let known = |(name, variable): (&&str, &Variable)| {
            Some(((*name).to_owned(), variable.value.clone()?))
        };
        let values: Entries = self.declared.iter().filter_map(known).collect();
        let mut evaluator = Evaluator::new(self.budget, values, base_dir);
        let faults =
            self.declared.iter().flat_map(|(name, variable)| variable.faults(name, &mut evaluator));
        let errors: Vec<_> =
            faults.take(MAX_REPORTED).map(|problem| source.error(problem)).collect();
        if errors.is_empty() { Ok(evaluator) } else { Err(errors) }
    }
}

fn about(name: &str, problem: Problem) -> Problem {
    problem.within(format!("variable \"{name}\""))
}

impl Variable<'_> {
    fn set(&mut self, value: Value) -> Result<()> {
        self.value = Some(self.of.as_ref().unwrap_or(&Type::Any).convert(&value)?.within_limits()?);
        Ok(())
    }

    fn set_to(&mut self, expr: &Expr, budget: &Budget) -> Result<()> {
        let value = Evaluator::constant(budget).evaluate(expr)?;
        self.set(value)
            .and_then(|()| budget.spend(self.value.as_ref().map_or(0, Value::size)))
            .map_err(|problem| problem.at(expr.span))
    }

    /// The text is the value of a string or a number, and an expression for any other type.
    fn set_to_text(&mut self, text: &str, budget: &Budget) -> Result<()> {
        if matches!(self.of, None | Some(Type::String | Type::Number)) {
            return self.set(text.into());
        }
        match syntax::parse_expression(text, None).and_then(|expr| self.set_to(&expr, budget)) {
            Err(_) if self.of == Some(Type::Any) => self.set(text.into()),
            outcome => outcome,
        }
    }

    fn faults(&self, name: &str, evaluator: &mut Evaluator) -> Vec<Problem> {
        if self.value.is_none() {
            let help = format!(
                "Give it a default, or set it with -var {name}=VALUE, -var-file or {ENVIRONMENT_PREFIX}{name}."
            );
            return vec![
                Problem::new(format!("the variable \"{name}\" is not set"))
                    .at(self.span)
                    .help(help),
            ];
        }
        let broken = self.rules.iter().filter_map(|rule| rule.check(evaluator).err());
        broken.take(MAX_REPORTED).map(|problem| about(name, problem)).collect()
    }
}

impl<'a> Rule<'a> {
    fn read(block: &'a Block) -> Result<Self> {
        check_labels(&block.name, block.labels.len(), 0)
            .map_err(|problem| problem.at(block.header))?;
        check_names(block, &["condition", "error_message"], &[])?;
        Ok(Self {
            condition: required(block, "condition")?,
            message: required(block, "error_message")?,
        })
    }

    fn check(&self, evaluator: &mut Evaluator) -> Result<()> {
        if evaluator.evaluate_as(self.condition, Value::to_bool)? {
            return Ok(());
        }
        Err(Problem::new(evaluator.evaluate_as(self.message, Value::to_text)?.trim_end())
            .at(self.condition.span))
    }
}
