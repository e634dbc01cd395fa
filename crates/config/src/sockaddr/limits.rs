//! Bounds on what a template may cost. One that a job supplies runs in the agent too.

use std::fmt;
use std::sync::atomic::{AtomicI64, Ordering};

use gotmpl::parse::{CommandNode, Expr, ListNode, Node, Number, Parser, PipeNode};
use gotmpl::{Result, Template, TemplateError, Value};

/// No template can spell it.
const CHECK: &str = "@check";
const MAX_STEPS: i64 = 10_000;
const MAX_TURNS: u64 = 10_000;
const MAX_TEXT_BYTES: usize = 16 << 10;

pub(super) fn execute(engine: Template, text: &str, dot: &Value) -> Result<String> {
    let (mut tree, _) = Parser::with_name(None, text, "{{", "}}")?.parse()?;
    guard_list(&mut tree)?;
    let steps = AtomicI64::new(0);
    let engine = engine.max_range_iters(MAX_TURNS).func(CHECK, move |arguments| {
        let [Value::Int(words), value] = arguments else { return Ok(Value::Nil) };
        if steps.fetch_add(*words, Ordering::Relaxed) >= MAX_STEPS {
            return Err(TemplateError::Exec(format!("it takes more than {MAX_STEPS} steps")));
        } else if value.as_str().is_some_and(|text| text.len() > MAX_TEXT_BYTES) {
            return Err(too_long());
        }
        Ok(value.clone())
    });
    let mut output = Output(String::new());
    match engine.add_parse_tree(CHECK, tree).execute_template_fmt(&mut output, CHECK, dot) {
        Err(TemplateError::Write) => Err(too_long()),
        outcome => outcome.map(|()| output.0),
    }
}

fn too_long() -> TemplateError {
    TemplateError::Exec(format!("it makes a text longer than {MAX_TEXT_BYTES} bytes"))
}

fn guard_list(list: &mut ListNode) -> Result<()> {
    list.nodes.iter_mut().try_for_each(|node| match node {
        Node::Action(action) => guard_pipe(&mut action.pipe),
        Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
            guard_pipe(&mut branch.pipe)?;
            guard_list(&mut branch.body)?;
            branch.else_body.iter_mut().try_for_each(guard_list)
        }
        Node::List(inner) => guard_list(inner),
        Node::Template(_) => {
            Err(TemplateError::Exec("an address template cannot call another template".into()))
        }
        Node::Text(_) | Node::Define(_) | Node::Break(_) | Node::Continue(_) => Ok(()),
    })
}

/// Pipes the result of each stage through the check. Each of its words is a step.
fn guard_pipe(pipe: &mut PipeNode) -> Result<()> {
    for mut stage in std::mem::take(&mut pipe.commands) {
        stage.args.iter_mut().try_for_each(guard_expression)?;
        let (pos, words) = (stage.pos, stage.args.len().try_into().unwrap_or(MAX_STEPS));
        let args = vec![Expr::Identifier(pos, CHECK.into()), Expr::Number(pos, Number::Int(words))];
        pipe.commands.extend([stage, CommandNode { pos, args }]);
    }
    Ok(())
}

fn guard_expression(expression: &mut Expr) -> Result<()> {
    match expression {
        Expr::Pipe(_, pipe) => guard_pipe(pipe),
        Expr::Chain(_, base, _) => guard_expression(base),
        _ => Ok(()),
    }
}

struct Output(String);

impl fmt::Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_TEXT_BYTES {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}
