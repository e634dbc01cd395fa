//! Parses a template, checks its names, and rewrites it for what the engine lacks: methods, the
//! line of a fault, and a bound on work.

use std::collections::BTreeMap;
use std::mem;

use gotmpl::TemplateError;
use gotmpl::parse::{
    ActionNode, BranchNode, CommandNode, Expr, ListNode, Node, Number, Parser, PipeNode, Pos,
    SmolStr,
};

use crate::functions::{self, Function};
use crate::{Fault, Source};

/// The calls that are added. No template can spell their names, or that of its own body.
pub(crate) const AT: &str = "@at";
pub(crate) const MEMBER: &str = "@member";
pub(crate) const SPEND: &str = "@spend";
pub(crate) const SKIM: &str = "@skim";
pub(crate) const BODY: &str = "\0";

/// These make nothing larger of an argument, and look into it only to compare text.
const SKIMMING: [&str; 7] = ["and", "or", "not", "len", "index", "eq", "ne"];

#[derive(Default)]
pub(crate) struct Program {
    pub trees: Vec<(String, ListNode)>,
    pub functions: BTreeMap<&'static str, &'static Function>,
    pub named: crate::Named,
    /// The `$names` in scope.
    declared: Vec<SmolStr>,
}

pub(crate) fn compile(source: Source) -> Result<Program, Fault> {
    crate::blocks::check(source)?;
    let [left, right] = source.delimiters;
    let parsed = Parser::with_name(None, source.text, left, right).and_then(Parser::parse);
    let (body, defines) = parsed.map_err(|error| match error {
        TemplateError::Parse { line, message, .. } | TemplateError::Lex { line, message, .. } => {
            Fault::new(line.max(1), message)
        }
        other => Fault::new(1, other.to_string()),
    })?;
    let mut program = Program::default();
    let defined = defines.into_iter().map(|define| (define.name.to_string(), define.body));
    for (name, mut tree) in [(BODY.to_owned(), body)].into_iter().chain(defined) {
        program.declared = vec!["$".into()];
        program.list(&mut tree)?;
        program.trees.push((name, tree));
    }
    Ok(program)
}

impl Program {
    fn list(&mut self, list: &mut ListNode) -> Result<(), Fault> {
        let outer = self.declared.len();
        for mut node in mem::take(&mut list.nodes) {
            let pos = match &mut node {
                Node::Action(action) => self.pipe(&mut action.pipe).map(|()| Some(action.pos))?,
                Node::If(it) | Node::Range(it) | Node::With(it) => Some(self.branch(it)?),
                Node::Template(call) => {
                    call.pipe.iter_mut().try_for_each(|pipe| self.pipe(pipe))?;
                    Some(call.pos)
                }
                Node::List(inner) => self.list(inner).map(|()| None)?,
                Node::Text(_) | Node::Define(_) | Node::Break(_) | Node::Continue(_) => None,
            };
            if let Some(pos) = pos {
                let line = Expr::Number(pos, Number::Int(pos.line.try_into().unwrap_or(0)));
                list.nodes.push(Node::Action(ActionNode { pos, pipe: call(AT, pos, vec![line]) }));
            }
            list.nodes.push(node);
        }
        self.declared.truncate(outer);
        Ok(())
    }

    fn branch(&mut self, branch: &mut BranchNode) -> Result<Pos, Fault> {
        let outer = self.declared.len();
        self.pipe(&mut branch.pipe)?;
        self.list(&mut branch.body)?;
        branch.else_body.iter_mut().try_for_each(|body| self.list(body))?;
        self.declared.truncate(outer);
        Ok(branch.pos)
    }

    fn pipe(&mut self, pipe: &mut PipeNode) -> Result<(), Fault> {
        for mut stage in mem::take(&mut pipe.commands) {
            let is_piped = !pipe.commands.is_empty();
            if is_piped {
                pipe.commands.push(command(SPEND, stage.pos, Vec::new()));
            }
            self.command(&mut stage, is_piped)?;
            pipe.commands.push(stage);
        }
        if pipe.is_assign {
            return pipe.decl.iter().try_for_each(|name| self.require(name, pipe.pos));
        }
        self.declared.extend(pipe.decl.iter().cloned());
        Ok(())
    }

    fn command(&mut self, command: &mut CommandNode, is_piped: bool) -> Result<(), Fault> {
        let Some((first, arguments)) = command.args.split_first_mut() else { return Ok(()) };
        let name = if let Expr::Identifier(_, name) = first { name.clone() } else { "".into() };
        if let [Expr::String(pos, text)] = &*arguments {
            match &*name {
                "nomadVar" | "nomadVarExists" => {
                    self.named.variables.push((pos.line, text.to_string()))
                }
                "env" | "mustEnv" => self.named.environment.push((pos.line, text.to_string())),
                _ => {}
            }
        }
        let guard = if SKIMMING.contains(&&*name) { SKIM } else { SPEND };
        for argument in arguments.iter_mut() {
            self.expression(argument)?;
            let pos = argument.pos();
            let inner = mem::replace(argument, Expr::Nil(pos));
            *argument = Expr::Pipe(pos, call(guard, pos, vec![inner]));
        }
        if !name.is_empty() {
            return self.function(&name, arguments.len() + usize::from(is_piped), first.pos());
        }
        let pos = first.pos();
        match self.member(first)? {
            Some([base, names]) => {
                command.args.splice(..1, [Expr::Identifier(pos, MEMBER.into()), base, names]);
            }
            None => self.expression(first)?,
        }
        Ok(())
    }

    fn expression(&mut self, expression: &mut Expr) -> Result<(), Fault> {
        let pos = expression.pos();
        if let Some(arguments) = self.member(expression)? {
            *expression = Expr::Pipe(pos, call(MEMBER, pos, arguments.into()));
            return Ok(());
        }
        match expression {
            Expr::Identifier(_, name) => self.function(name, 0, pos),
            Expr::Variable(_, name, _) => self.require(name, pos),
            Expr::Pipe(_, pipe) => self.pipe(pipe),
            _ => Ok(()),
        }
    }

    /// Takes `$x.a.b` apart, into `$x` and `"a.b"`.
    fn member(&mut self, expression: &mut Expr) -> Result<Option<[Expr; 2]>, Fault> {
        let pos = expression.pos();
        let (mut base, names) = match expression {
            Expr::Field(_, names) => (Expr::Dot(pos), names),
            Expr::Variable(_, name, names) if !names.is_empty() => {
                (Expr::Variable(pos, name.clone(), Vec::new()), names)
            }
            Expr::Chain(_, base, names) => (mem::replace(&mut **base, Expr::Nil(pos)), names),
            _ => return Ok(None),
        };
        self.expression(&mut base)?;
        Ok(Some([base, Expr::String(pos, names.join(".").into())]))
    }

    fn function(&mut self, name: &str, arguments: usize, pos: Pos) -> Result<(), Fault> {
        let found = functions::find(name, arguments);
        let found = found.map_err(|(message, help)| Fault { line: pos.line, message, help })?;
        self.functions.extend(found.map(|function| (function.0, function)));
        Ok(())
    }

    fn require(&self, name: &SmolStr, pos: Pos) -> Result<(), Fault> {
        if self.declared.iter().rev().any(|known| known == name) {
            return Ok(());
        }
        let help = diagnostic::did_you_mean(name, self.declared.iter().map(SmolStr::as_str));
        Err(Fault { line: pos.line, message: format!("{name} is not declared here"), help })
    }
}

fn command(name: &str, pos: Pos, mut args: Vec<Expr>) -> CommandNode {
    args.insert(0, Expr::Identifier(pos, name.into()));
    CommandNode { pos, args }
}

fn call(name: &str, pos: Pos, arguments: Vec<Expr>) -> PipeNode {
    let commands = vec![command(name, pos, arguments)];
    PipeNode { pos, decl: Vec::new(), commands, is_assign: false }
}
