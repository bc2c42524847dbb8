//! Reads GraphML as a stream, into nodes and edges. Memory grows only with what the file holds:
//! no entity is expanded, and no count in the file is trusted.

use super::attributes::Attribute;
use crate::names::Names;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use racetrace_trace::{JobId, MAX_RANKS, Nanos, Rank, ThreadId};
use std::collections::HashMap;
use std::error::Error;
use std::io::{BufRead, Take};

/// The longest tag, text or comment, in bytes.
const MAX_TOKEN: u64 = 1 << 20;
const MAX_DEPTH: usize = 64;
/// The kernel numbers vertices with 31 bits.
const MAX_NODES: usize = i32::MAX as usize - 1;

#[derive(Default)]
pub(crate) struct Document {
    pub nodes: Vec<FileNode>,
    /// Between numbers in `ids`.
    pub edges: Vec<(u32, u32)>,
    pub ids: Names,
    pub texts: Names,
    /// Whether its writer knew that the run was cut short.
    pub is_cut_short: bool,
}

/// Texts are numbers in [`Document::texts`].
#[derive(Clone, Copy, Default)]
pub(crate) struct FileNode {
    pub id: u32,
    pub event_type: Option<u32>,
    pub logical_time: Option<u32>,
    pub wall_time: Nanos,
    pub rank: Option<Rank>,
    pub function: Option<u32>,
    pub callstack: Option<u32>,
    pub job: JobId,
    pub thread: ThreadId,
    pub call_number: Option<u32>,
    pub label: Option<u64>,
    pub all_ranks: Option<bool>,
    pub is_uncertain: bool,
}

/// An open element.
#[derive(Clone, Copy, PartialEq)]
enum Element {
    Root,
    Key(Option<Attribute>),
    Graph,
    Node,
    /// The `data` or `default` of an attribute that is read.
    Value(Attribute),
    Other,
}

#[derive(Default)]
struct Parser {
    document: Document,
    open: Vec<Element>,
    keys: HashMap<String, Option<Attribute>>,
    defaults: FileNode,
    node: FileNode,
    value: String,
    has_graph: bool,
}

/// The error is the cause, as a phrase.
pub(crate) fn read(source: impl BufRead) -> Result<Document, String> {
    let mut reader: Reader<Take<_>> = Reader::from_reader(source.take(0));
    reader.config_mut().expand_empty_elements = true;
    let (mut parser, mut buffer, mut line) = (Parser::default(), Vec::new(), 1);
    reader.get_mut().set_limit(MAX_TOKEN);
    if reader.get_mut().fill_buf().is_ok_and(|start| matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])) {
        return Err("it is in UTF-16; save it as UTF-8".to_owned());
    }
    loop {
        line += buffer.iter().filter(|&&byte| byte == b'\n').count();
        buffer.clear();
        reader.get_mut().set_limit(MAX_TOKEN);
        let step = match reader.read_event_into(&mut buffer) {
            _ if reader.get_ref().limit() == 0 => Err(format!("a tag or text is longer than {MAX_TOKEN} bytes")),
            Ok(Event::Eof) => return parser.finish(),
            Ok(Event::Start(tag)) => parser.start(&tag),
            Ok(Event::End(_)) => parser.end(),
            Ok(Event::Text(text)) => parser.text(&text.xml10_content()),
            Ok(Event::CData(text)) => parser.text(&text.xml10_content()),
            Ok(Event::GeneralRef(reference)) => resolve(&reference).and_then(|text| parser.text(&text)),
            Ok(_) => Ok(()),
            Err(error) => Err(explain(&error)),
        };
        step.map_err(|cause| format!("in line {line}, {cause}"))?;
    }
}

impl Parser {
    fn start(&mut self, tag: &BytesStart<'_>) -> Result<(), String> {
        let name = tag.local_name().into_inner();
        let required = |wanted: &str| property(tag, wanted)?.ok_or_else(|| format!("a <{name}> has no {wanted}"));
        let element = match (self.open.last(), name) {
            _ if self.open.len() == MAX_DEPTH => return Err(format!("elements are nested over {MAX_DEPTH} deep")),
            (None, "graphml") => Element::Root,
            (None, _) => return Err(format!("it starts with the element {}, and not with <graphml>", quoted(name))),
            (Some(Element::Root), "key") => {
                let id = required("id")?;
                let (name, owner) = (property(tag, "attr.name")?, property(tag, "for")?);
                let applies =
                    |it: &Attribute| owner.as_deref().is_none_or(|owner| [it.owner(), "all"].contains(&owner));
                let attribute = name.as_ref().unwrap_or(&id).parse().ok().filter(applies);
                self.keys.insert(id, attribute);
                Element::Key(attribute)
            }
            (Some(&Element::Key(Some(attribute))), "default") => Element::Value(attribute),
            (_, "graph") if self.has_graph => return Err("there is a second graph".to_owned()),
            (Some(Element::Root), "graph") => {
                self.has_graph = true;
                Element::Graph
            }
            (Some(Element::Graph), "node") => {
                self.node = FileNode { id: self.document.ids.number(&required("id")?), ..self.defaults };
                Element::Node
            }
            (Some(Element::Graph), "edge") => {
                let ids = &mut self.document.ids;
                self.document.edges.push((ids.number(&required("source")?), ids.number(&required("target")?)));
                Element::Other
            }
            (_, "node" | "edge" | "hyperedge") => return Err(format!("a <{name}> is out of place")),
            (Some(&parent @ (Element::Node | Element::Graph)), "data") => {
                let key = required("key")?;
                let attribute =
                    self.keys.get(&key).ok_or_else(|| format!("the key {} is not declared", quoted(&key)))?;
                let fits = |attribute: &Attribute| (*attribute == Attribute::Complete) == (parent == Element::Graph);
                attribute.filter(fits).map_or(Element::Other, Element::Value)
            }
            _ => Element::Other,
        };
        if self.document.ids.len() > MAX_NODES {
            return Err(format!("there are more than {MAX_NODES} nodes"));
        }
        self.open.push(element);
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<(), String> {
        match self.open.last() {
            Some(Element::Value(_)) if (self.value.len() + text.len()) as u64 > MAX_TOKEN => {
                return Err(format!("a value is longer than {MAX_TOKEN} bytes"));
            }
            Some(Element::Value(_)) => self.value.push_str(text),
            None if !text.trim().is_empty() => return Err("there is text outside <graphml>".to_owned()),
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self) -> Result<(), String> {
        match self.open.pop() {
            Some(Element::Node) => self.document.nodes.push(self.node),
            Some(Element::Value(attribute)) => {
                let value = std::mem::take(&mut self.value);
                let wrong = |what| format!("the {attribute} {} is not {what}", quoted(value.trim()));
                self.set(attribute, value.trim()).map_err(wrong)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// The error is what the value should have been.
    fn set(&mut self, attribute: Attribute, value: &str) -> Result<(), &'static str> {
        let node = if matches!(self.open.last(), Some(Element::Key(_))) { &mut self.defaults } else { &mut self.node };
        let real = || value.parse::<f64>().ok().filter(|number| number.is_finite());
        // igraph stores every number as a double, and writes a million as 1e+06.
        let whole =
            |below: u32| real().filter(|it| it.fract() == 0.0 && (0.0..below.into()).contains(it)).map(|it| it as u32);
        let count = || whole(u32::MAX - 1).ok_or("a whole number, from 0 and of 32 bits");
        let flag = || match value.to_ascii_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err("true or false"),
        };
        match attribute {
            Attribute::EventType => node.event_type = Some(self.document.texts.number(value)),
            Attribute::MpiFunction => node.function = Some(self.document.texts.number(value)),
            Attribute::Callstack => node.callstack = Some(self.document.texts.number(value)),
            Attribute::LogicalTime => node.logical_time = Some(count()?),
            Attribute::WallTime => node.wall_time = Nanos((real().ok_or("a number")? * 1e9).round() as u64),
            Attribute::ProcessId => node.rank = Some(Rank(whole(MAX_RANKS).ok_or("a rank")?)),
            Attribute::Job => node.job = JobId(count()?),
            Attribute::Thread => node.thread = ThreadId(count()?),
            Attribute::CallNumber => node.call_number = Some(count()?),
            Attribute::MessageLabel => node.label = Some(u64::from_str_radix(value, 16).or(Err("hexadecimal"))?),
            Attribute::AllRanks => node.all_ranks = Some(flag()?),
            Attribute::Certain => node.is_uncertain = !flag()?,
            Attribute::Complete => self.document.is_cut_short = !flag()?,
        }
        Ok(())
    }

    fn finish(self) -> Result<Document, String> {
        match (self.open.is_empty(), self.has_graph) {
            (false, _) => Err("it is cut short: <graphml> is never closed".to_owned()),
            (true, false) => Err("it holds no graph".to_owned()),
            (true, true) => Ok(self.document),
        }
    }
}

/// With its causes, which may quote the file at any length.
fn explain(error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string);
    causes.collect::<Vec<_>>().join(": ").chars().filter(|it| !it.is_control()).take(200).collect()
}

fn property(tag: &BytesStart<'_>, name: &str) -> Result<Option<String>, String> {
    let Some(found) = tag.try_get_attribute(name).map_err(|error| explain(&error))? else { return Ok(None) };
    let value = found.normalized_value(XmlVersion::Implicit1_0).or(Err(format!("the {name} has a wrong entity")))?;
    Ok(Some(value.into_owned()))
}

fn resolve(reference: &BytesRef<'_>) -> Result<String, String> {
    let character = reference.resolve_char_ref().ok().flatten().map(String::from);
    let text = character.or_else(|| resolve_xml_entity(reference).map(str::to_owned));
    text.ok_or_else(|| format!("the entity {} is not one of XML's own", quoted(reference)))
}

/// Short and harmless enough for a message of one line.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(60).collect::<String>())
}
