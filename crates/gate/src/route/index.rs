//! Routes, in a tree by segment, so that a request meets only those that could name it.

use std::{borrow::Cow, collections::HashMap};

use super::{Piece, Route};

#[derive(Debug, Default)]
pub struct Routes {
    all: Vec<Route>,
    root: Node,
}

/// Keys are in lower case, so that one search serves both readings of a path.
#[derive(Debug, Default)]
struct Node {
    literals: HashMap<String, Node>,
    hole: Option<Box<Node>>,
    ending: Vec<usize>,
    /// Those that end here and are for one AWS operation, or for several of one service.
    operations: HashMap<String, Vec<usize>>,
    spanning: Vec<usize>,
}

impl Routes {
    pub fn new(all: Vec<Route>) -> Self {
        let mut root = Node::default();
        for (number, route) in all.iter().enumerate() {
            root.list_for(route, &route.pattern.pieces).push(number);
        }
        Self { all, root }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Route> {
        self.all.iter()
    }

    /// Visits, with its number, every route that could match and some that do not.
    pub(super) fn near<'a>(
        &'a self,
        segments: &[Cow<'_, str>],
        operation: Option<&str>,
        visit: &mut impl FnMut(usize, &'a Route),
    ) {
        self.root.walk(segments, operation, &mut |numbers| {
            let routes = numbers.iter().filter_map(|at| Some((*at, self.all.get(*at)?)));
            routes.for_each(|(number, route)| visit(number, route));
        });
    }
}

impl Node {
    fn list_for(&mut self, route: &Route, pieces: &[Piece]) -> &mut Vec<usize> {
        match pieces {
            [Piece::Literal(text), rest @ ..] => {
                self.literals.entry(text.to_ascii_lowercase()).or_default().list_for(route, rest)
            }
            [Piece::Hole { .. }, rest @ ..] => {
                self.hole.get_or_insert_default().list_for(route, rest)
            }
            [Piece::Rest | Piece::Span(_), ..] => &mut self.spanning,
            [] => {
                let name = route.operation.as_ref().map(|it| it.pattern().to_ascii_lowercase());
                let key = name.as_deref().and_then(|name| {
                    [name, service_of(name)].into_iter().find(|key| !key.contains(['*', '?']))
                });
                key.map_or(&mut self.ending, |key| self.operations.entry(key.into()).or_default())
            }
        }
    }

    fn walk(
        &self,
        segments: &[Cow<'_, str>],
        operation: Option<&str>,
        visit: &mut impl FnMut(&[usize]),
    ) {
        visit(&self.spanning);
        let [first, rest @ ..] = segments else {
            if let Some(name) = operation.map(lower) {
                let lists = [&*name, service_of(&name)].map(|key| self.operations.get(key));
                lists.into_iter().flatten().for_each(|list| visit(list));
            }
            return visit(&self.ending);
        };
        let literal = (!self.literals.is_empty()).then(|| self.literals.get(&*lower(first)));
        for next in literal.flatten().into_iter().chain(self.hole.as_deref()) {
            next.walk(rest, operation, visit);
        }
    }
}

fn service_of(operation: &str) -> &str {
    operation.split(':').next().unwrap_or_default()
}

fn lower(text: &str) -> Cow<'_, str> {
    let has_capital = text.bytes().any(|byte| byte.is_ascii_uppercase());
    if has_capital { text.to_ascii_lowercase().into() } else { text.into() }
}
