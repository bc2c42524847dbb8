//! The names that one file defines, imports and mentions. Comments, strings and test items do not count.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::BTreeSet;

pub type ItemPath = Vec<String>;

const DEFINING: [&str; 8] = ["const", "enum", "fn", "static", "struct", "trait", "type", "union"];

pub struct Import {
    /// `*` for a glob, whose path is that of the module.
    pub name: String,
    pub path: ItemPath,
    pub is_reexport: bool,
}

#[derive(Default)]
pub struct Source {
    pub defined: BTreeSet<String>,
    pub imports: Vec<Import>,
    /// Every path outside `use` items, single names included.
    pub mentioned: BTreeSet<ItemPath>,
}

impl Source {
    pub fn parse(text: &str) -> Self {
        let mut source = Self::default();
        source.scan(text.parse().expect("the source is Rust"), true);
        source
    }

    fn scan(&mut self, stream: TokenStream, is_top_level: bool) {
        let tokens: Vec<_> = stream.into_iter().collect();
        let (mut rest, mut previous, mut is_public) = (&tokens[..], String::new(), false);
        while let [token, after @ ..] = rest {
            rest = after;
            match token {
                TokenTree::Group(group) if previous == "#" && group.to_string().replace(' ', "") == "[cfg(test)]" => {
                    let is_last = |token: &TokenTree| is(token, ';') || is_group(token, Delimiter::Brace);
                    rest = &rest[rest.iter().position(is_last).map_or(rest.len(), |last| last + 1)..];
                }
                // A macro such as `ids!` defines names too.
                TokenTree::Group(group) => self.scan(group.stream(), is_top_level && previous == "!"),
                TokenTree::Ident(word) if word == "use" && !rest.first().is_some_and(|next| is(next, '<')) => {
                    let length = rest.iter().position(|token| is(token, ';')).unwrap_or(rest.len());
                    self.import(&rest[..length], Vec::new(), is_public);
                    rest = &rest[length..];
                }
                TokenTree::Ident(word) => {
                    let mut path = vec![word.to_string()];
                    while let [first, second, TokenTree::Ident(next), after @ ..] = rest
                        && is(first, ':')
                        && is(second, ':')
                    {
                        path.push(next.to_string());
                        rest = after;
                    }
                    // Such a macro lists each name after its doc comment.
                    let is_macro_made = previous == "]" && path[0].starts_with(char::is_uppercase);
                    if is_top_level && (DEFINING.contains(&previous.as_str()) || is_macro_made) {
                        self.defined.insert(word.to_string());
                    }
                    if previous != "." && previous != "mod" {
                        self.mentioned.insert(path);
                    }
                }
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
            previous = if is_group(token, Delimiter::Bracket) { "]".to_owned() } else { token.to_string() };
            is_public = previous == "pub" || is_public && is_group(token, Delimiter::Parenthesis);
        }
    }

    /// `tree` is what follows `use`, or one entry between its braces.
    fn import(&mut self, tree: &[TokenTree], mut path: ItemPath, is_reexport: bool) {
        let mut name = None;
        for (position, token) in tree.iter().enumerate() {
            match token {
                TokenTree::Group(group) => {
                    let entries: Vec<_> = group.stream().into_iter().collect();
                    for entry in entries.split(|token| is(token, ',')).filter(|entry| !entry.is_empty()) {
                        self.import(entry, path.clone(), is_reexport);
                    }
                    return;
                }
                TokenTree::Ident(word) if word == "as" => {
                    name = Some(tree[position + 1].to_string());
                    break;
                }
                TokenTree::Ident(word) if word != "self" || path.is_empty() => path.push(word.to_string()),
                _ if is(token, '*') => name = Some("*".to_owned()),
                _ => {}
            }
        }
        if let Some(name) = name.or(path.last().cloned()) {
            self.imports.push(Import { name, path, is_reexport });
        }
    }
}

fn is(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punctuation) if punctuation.as_char() == character)
}

fn is_group(token: &TokenTree, delimiter: Delimiter) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == delimiter)
}
