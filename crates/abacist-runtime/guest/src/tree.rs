//! A program's syntax tree, as tree-sitter gives it.

use crate::Finding;
use std::io;
pub use tree_sitter::Node;
use tree_sitter::{Language, Parser};

pub struct Tree<'a> {
    source: &'a str,
    parsed: tree_sitter::Tree,
}

impl<'a> Tree<'a> {
    pub fn parse(source: &'a str, language: impl Into<Language>) -> io::Result<Self> {
        let mut parser = Parser::new();
        parser.set_language(&language.into()).map_err(io::Error::other)?;
        let parsed = parser.parse(source, None).ok_or(io::ErrorKind::InvalidData)?;
        Ok(Self { source, parsed })
    }

    pub fn root(&self) -> Node<'_> {
        self.parsed.root_node()
    }

    pub fn nodes(&self) -> Vec<Node<'_>> {
        within(self.root(), &[])
    }

    pub fn text(&self, node: Node) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    /// The text of a child, which is empty if there is none.
    pub fn field(&self, node: Node, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| self.text(child))
    }
}

pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

/// `root` and all below it in the order of the text, but for what is inside the `closed` kinds.
pub fn within<'t>(root: Node<'t>, closed: &[&str]) -> Vec<Node<'t>> {
    let (mut found, mut pending) = (Vec::new(), vec![root]);
    while let Some(node) = pending.pop() {
        if node == root || !closed.contains(&node.kind()) {
            pending.extend(children(node).into_iter().rev());
        }
        found.push(node);
    }
    found
}

pub fn line_of(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

pub fn finding(rule: &'static str, subject: impl ToString, node: Node) -> Finding {
    Finding { rule, subject: subject.to_string(), line: line_of(node) }
}

pub fn is_among(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|listed| listed == word)
}
