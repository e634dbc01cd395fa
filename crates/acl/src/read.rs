//! Reads Nomad's rule language, in HCL or JSON.

use std::collections::BTreeSet;
use std::ops::Range;

use diagnostic::{Diagnostic, Place, did_you_mean};
use hcl1::{Data, Item, Node};

use crate::Rules;
use crate::rules::{Grant, Labelled};
use crate::vocabulary::{
    HOST_VOLUME, KEY, LEVEL, NAMESPACE, NODE_POOL, OPERATOR, VARIABLE, Vocabulary,
};

pub const MAX_POLICY_BYTES: usize = 64 << 10;
const MAX_NAME_BYTES: usize = 128;

const KINDS: [&str; 11] = [
    "namespace",
    "node_pool",
    "host_volume",
    "key",
    "key_prefix",
    "node",
    "agent",
    "operator",
    "plugin",
    "quota",
    "sentinel",
];
const CONSULS: &str = "service service_prefix node_prefix agent_prefix session session_prefix
    event event_prefix query query_prefix keyring acl mesh peering";

#[derive(Debug)]
pub struct Policy {
    pub rules: Rules,
    /// Of rules that have no effect.
    pub warnings: Vec<Diagnostic>,
}

/// `file` is what errors call the text.
pub fn read(file: &str, text: &str) -> Result<Policy, Diagnostic> {
    if text.len() > MAX_POLICY_BYTES {
        let limit = MAX_POLICY_BYTES >> 10;
        return Err(Diagnostic::error(format!("{file} is larger than the limit of {limit} KiB")));
    }
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut reader = Reader { file, text, warnings: Vec::new(), warned: BTreeSet::new() };
    let items = hcl1::parse(text).map_err(|fault| {
        reader.error(&fault.span, fault.message).help(fault.help.map(str::to_owned))
    })?;
    // It is more often a failed export than a wish, and would take the place of a `deny`.
    if items.is_empty() {
        let cure = "To take away all that a policy says, delete it.".to_owned();
        return Err(Diagnostic::error(format!("{file} has no rules")).help(cure));
    }
    let rules = reader.rules(&items)?;
    Ok(Policy { rules, warnings: reader.warnings })
}

type Outcome<T> = Result<T, Diagnostic>;

struct Reader<'a> {
    file: &'a str,
    text: &'a str,
    warnings: Vec<Diagnostic>,
    /// One warning for each word is enough.
    warned: BTreeSet<String>,
}

impl Reader<'_> {
    fn rules(&mut self, items: &[Item]) -> Outcome<Rules> {
        let mut rules = Rules::default();
        let mut seen = BTreeSet::new();
        for item in items.iter().filter(|item| !matches!(item.value.data, Data::Null)) {
            let kind = item.key.to_lowercase();
            if ["node", "agent", "operator"].contains(&&*kind) && !seen.insert(kind.clone()) {
                return Err(
                    self.error(&item.key_span, format!("a policy has one {kind} rule at most"))
                );
            }
            match kind.as_str() {
                "namespace" => self.namespaces(item, &mut rules)?,
                "node_pool" => self.named(item, &NODE_POOL, &mut rules.node_pools)?,
                "host_volume" => self.named(item, &HOST_VOLUME, &mut rules.host_volumes)?,
                "key" => self.named(item, &KEY, &mut rules.keys)?,
                "key_prefix" => self.named(item, &KEY, &mut rules.key_prefixes)?,
                "node" => rules.node = self.grant(item, &self.body(item)?, &LEVEL)?,
                "agent" => rules.agent = self.grant(item, &self.body(item)?, &LEVEL)?,
                "operator" => rules.operator = self.grant(item, &self.body(item)?, &OPERATOR)?,
                "plugin" | "quota" | "sentinel" => self.lack(&item.key_span, "rule", &kind),
                _ if CONSULS.split_whitespace().any(|word| word == kind) => {
                    let cure = "Of Consul's rules, Bowline takes key and key_prefix. A namespace's \
                                read-job shows its services.";
                    let why = format!("Consul's rule {kind:?} is not supported");
                    return Err(self.error(&item.key_span, why).help(cure.to_owned()));
                }
                _ => return Err(self.unknown(&item.key_span, "rule", &item.key, &KINDS)),
            }
        }
        Ok(rules)
    }

    fn namespaces(&mut self, item: &Item, rules: &mut Rules) -> Outcome<()> {
        for rule in self.labelled(item)? {
            let is_variables = |field: &&Item| field.key.eq_ignore_ascii_case("variables");
            let (blocks, fields): (Vec<_>, Vec<_>) =
                self.body(rule)?.into_iter().partition(is_variables);
            // Even with nothing granted, it takes the place of a label that fits less well.
            let grant = if fields.is_empty() {
                Grant::default()
            } else {
                self.grant(rule, &fields, &NAMESPACE)?
            };
            rules.namespaces.entry(rule.key.clone()).or_default().add(&grant);
            for block in blocks {
                for path in self.body(block)? {
                    if !path.key.eq_ignore_ascii_case("path") {
                        return Err(self.unknown(&path.key_span, "key", &path.key, &["path"]));
                    }
                    self.named(
                        path,
                        &VARIABLE,
                        rules.variables.entry(rule.key.clone()).or_default(),
                    )?;
                }
            }
        }
        Ok(())
    }

    fn named<C: Ord + Copy>(
        &mut self,
        item: &Item,
        words: &Vocabulary<C>,
        into: &mut Labelled<C>,
    ) -> Outcome<()> {
        for rule in self.labelled(item)? {
            let grant = self.grant(rule, &self.body(rule)?, words)?;
            into.entry(rule.key.clone()).or_default().add(&grant);
        }
        Ok(())
    }

    /// The rules in `item`, each with its label for a key.
    fn labelled<'i>(&self, item: &'i Item) -> Outcome<Vec<&'i Item>> {
        let (kind, all) = (item.key.to_lowercase(), self.body(item)?);
        if all.is_empty() || all.iter().any(|rule| fields_of(&rule.value).is_none()) {
            let cure = format!("Write {kind} \"NAME\" {{ ... }}.");
            return Err(self
                .error(&item.key_span, format!("this {kind} rule has no label"))
                .help(cure));
        }
        for rule in &all {
            if let Some(why) = objection(&kind, &rule.key) {
                return Err(self.error(&rule.key_span, format!("the {kind} {:?} {why}", rule.key)));
            }
        }
        Ok(all)
    }

    fn body<'i>(&self, item: &'i Item) -> Outcome<Vec<&'i Item>> {
        let no_block = || self.error(&item.value.span, format!("{:?} takes a block", item.key));
        fields_of(&item.value).ok_or_else(no_block)
    }

    fn grant<C: Ord + Copy>(
        &mut self,
        rule: &Item,
        fields: &[&Item],
        words: &Vocabulary<C>,
    ) -> Outcome<Grant<C>> {
        let lists = [("policy", words.policies), ("capabilities", words.capabilities)];
        let lists: Vec<_> = lists.into_iter().filter(|(_, list)| !list.is_empty()).collect();
        let keys: Vec<_> = lists.iter().map(|(key, _)| *key).collect();
        if fields.is_empty() {
            return Err(
                self.error(&rule.key_span, format!("this rule needs {}", keys.join(" or ")))
            );
        }
        let (mut grant, mut seen) = (Grant::default(), BTreeSet::new());
        for field in fields {
            let found = lists.iter().find(|(key, _)| key.eq_ignore_ascii_case(&field.key));
            let &(key, list) =
                found.ok_or_else(|| self.unknown(&field.key_span, "key", &field.key, &keys))?;
            if !seen.insert(key) {
                return Err(self.error(&field.key_span, format!("{key} is given twice")));
            }
            let (noun, lacking) =
                if key == "policy" { (key, "") } else { ("capability", words.lacking) };
            for (word, span) in self.words(key, &field.value)? {
                let meant: Vec<_> = list.iter().filter(|(known, _)| *known == word).collect();
                if word == "deny" {
                    grant.is_denied = true;
                } else if lacking.split_whitespace().any(|known| known == word) {
                    self.lack(span, noun, word);
                } else if meant.is_empty() {
                    let mut known: Vec<_> = list.iter().map(|it| it.0).chain(["deny"]).collect();
                    known.dedup();
                    return Err(self.unknown(span, noun, word, &known));
                }
                grant.granted.extend(meant.into_iter().flat_map(|(_, granted)| *granted));
            }
        }
        Ok(grant)
    }

    fn words<'i>(&self, key: &str, value: &'i Node) -> Outcome<Vec<(&'i str, &'i Range<usize>)>> {
        let word = |node: &'i Node| match &node.data {
            Data::Scalar(word) => Ok((word.as_str(), &node.span)),
            _ => Err(self.error(&node.span, "expected a word in double quotes")),
        };
        match &value.data {
            // Programs write every field.
            Data::Scalar(text) if key == "policy" && text.is_empty() => Ok(Vec::new()),
            _ if key == "policy" => Ok(vec![word(value)?]),
            Data::List(nodes) => nodes.iter().map(word).collect(),
            _ => Err(self.error(&value.span, "capabilities takes a list, in square brackets")),
        }
    }

    fn lack(&mut self, span: &Range<usize>, noun: &str, word: &str) {
        if self.warned.insert(word.to_owned()) {
            let why = format!("the {noun} {word:?} has no effect: Bowline lacks what it guards");
            self.warnings.push(Diagnostic::warning(why).at(self.place(span)));
        }
    }

    fn unknown(&self, span: &Range<usize>, noun: &str, word: &str, known: &[&str]) -> Diagnostic {
        let help = did_you_mean(word, known.iter().copied());
        let help = help.unwrap_or_else(|| format!("Here, use one of: {}.", known.join(", ")));
        self.error(span, format!("unknown {noun} {word:?}")).help(help)
    }

    fn error(&self, span: &Range<usize>, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.place(span))
    }

    fn place(&self, span: &Range<usize>) -> Place {
        Place::new(self.file, self.text, span.clone())
    }
}

/// JSON may write a block as a list of objects.
fn fields_of(node: &Node) -> Option<Vec<&Item>> {
    match &node.data {
        Data::Object(items) => {
            Some(items.iter().filter(|item| !matches!(item.value.data, Data::Null)).collect())
        }
        Data::List(nodes) if !nodes.is_empty() => {
            Some(nodes.iter().map(fields_of).collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}

/// Why a label could never fit a name, which would leave a `deny` without effect.
fn objection(kind: &str, label: &str) -> Option<&'static str> {
    let is_made_of = |marks: &str| {
        (1..=MAX_NAME_BYTES).contains(&label.len())
            && label.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
    };
    match kind {
        "key_prefix" if label.ends_with('*') => Some("is a prefix already; leave out the *"),
        "key" if label.ends_with('*') => Some("is one key, and takes no *; use key_prefix"),
        "key" | "key_prefix" => None,
        "path" if label.starts_with('/') => Some("may not start with /"),
        "path" => {
            (!is_made_of("-_~/*")).then_some("is not 1 to 128 letters, digits, -, _, ~, / and *")
        }
        "host_volume" => label.is_empty().then_some("is empty"),
        _ => (!is_made_of("-_*")).then_some("is not 1 to 128 letters, digits, -, _ and *"),
    }
}
