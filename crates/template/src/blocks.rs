//! Checks that blocks are balanced. The engine's parser would take a stray `end` for the end of
//! the text, overlook a missing one, and follow a chain of `else if` to the bottom of the stack.

use crate::{Fault, Source};

/// Each `else` counts as a level. The engine cannot run more.
const MAX_NESTING: usize = 200;

struct Open<'a> {
    word: &'a str,
    line: usize,
    /// The nesting of its present branch.
    depth: usize,
    takes_else: bool,
}

pub(crate) fn check(source: Source) -> Result<(), Fault> {
    let [left, right] = source.delimiters;
    let (mut rest, mut line, mut open) = (source.text, 1, Vec::<Open>::new());
    while let Some((before, after)) = rest.split_once(left.as_str()) {
        line += before.matches('\n').count();
        let length = action_length(after, right)
            .ok_or_else(|| Fault::new(line, format!("the action is not closed with {right}")))?;
        let action = &after[..length];
        let mut words = unmarked(action).split(|c: char| !c.is_alphanumeric() && c != '_');
        let depth = open.last().map_or(0, |block| block.depth) + 1;
        match (words.next().unwrap_or_default(), open.last_mut()) {
            ("end", Some(_)) => _ = open.pop(),
            ("else", Some(block)) if block.takes_else => {
                (block.depth, block.takes_else) = (depth, words.any(|word| !word.is_empty()));
            }
            (word @ ("end" | "else"), _) => {
                return Err(Fault::new(line, format!("this `{word}` belongs to no block")));
            }
            (word @ ("if" | "range" | "with" | "define" | "block"), _) => {
                let takes_else = !["define", "block"].contains(&word);
                open.push(Open { word, line, depth, takes_else });
            }
            _ => {}
        }
        if open.last().is_some_and(|block| block.depth > MAX_NESTING) {
            return Err(Fault::new(line, format!("the nesting is deeper than {MAX_NESTING}")));
        }
        line += action.matches('\n').count();
        rest = &after[length + right.len()..];
    }
    let unclosed =
        |block: Open| Fault::new(block.line, format!("this `{}` has no `end`", block.word));
    open.pop().map(unclosed).map_or(Ok(()), Err)
}

/// Without the mark that trims the text before it.
fn unmarked(action: &str) -> &str {
    action.strip_prefix('-').unwrap_or(action).trim_start()
}

/// Up to the delimiter, passing over any in a comment or between quotes.
fn action_length(text: &str, right: &str) -> Option<usize> {
    let start = if unmarked(text).starts_with("/*") { text.find("*/")? } else { 0 };
    let (mut chars, mut quote) = (text[start..].char_indices(), None);
    loop {
        let (at, c) = chars.next()?;
        match quote {
            None if text[start + at..].starts_with(right) => return Some(start + at),
            None => quote = Some(c).filter(|c| "\"'`".contains(*c)),
            Some('"' | '\'') if c == '\\' => _ = chars.next(),
            Some(closing) => quote = Some(closing).filter(|closing| *closing != c),
        }
    }
}
