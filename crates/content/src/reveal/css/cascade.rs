//! Which declaration wins on an element.

use std::collections::HashMap;

use scraper::ElementRef;
use selectors::{
    matching::{
        MatchingContext, MatchingForInvalidation, MatchingMode, NeedsSelectorFlags, QuirksMode,
        SelectorCaches, matches_selector,
    },
    parser::{Component, Selector},
};

use super::{
    Property, Style, Value, condition,
    element::Element,
    selector::Page,
    sheet::{self, Declaration, Setting, Sheet},
    token,
};
use crate::reveal::{Budget, Error};

pub struct Cascade<'a> {
    sheet: Sheet,
    /// Rules and their selectors, by the id, class or tag that an element must have to match.
    index: HashMap<String, Vec<(usize, Selector<Page>)>>,
    caches: SelectorCaches,
    budget: &'a Budget,
}

impl<'a> Cascade<'a> {
    /// Each sheet comes with the media that it is for.
    pub fn new<'s>(
        sheets: impl Iterator<Item = (&'s str, String)>,
        quirks: bool,
        budget: &'a Budget,
    ) -> Result<Self, Error> {
        let mut sheet = Sheet::default();
        sheet.quirks = quirks;
        for (_, text) in sheets.filter(|(media, _)| condition::media(&token::from_text(media))) {
            sheet.add(&text);
        }
        if let Some(limit) = sheet.past_limit {
            return Err(Error::Limit(limit));
        }
        let mut index = HashMap::<_, Vec<_>>::new();
        for (at, rule) in sheet.rules.iter().enumerate() {
            for selector in rule.selectors.slice().iter().take_while(|_| budget.spend(8)) {
                if !selector.has_pseudo_element() {
                    index.entry(key(selector)).or_default().push((at, selector.clone()));
                }
            }
        }
        Ok(Self { sheet, index, caches: SelectorCaches::default(), budget })
    }

    /// `hints` are the browser's own style and the element's old attributes, which any rule outranks.
    pub fn style(
        &mut self,
        element: ElementRef,
        hints: &[(Property, Value)],
        parent: &Style,
    ) -> Style {
        let matched = self.matching(element);
        let inline = element.attr("style").map_or_else(Vec::new, |text| {
            sheet::declarations(&mut cssparser::Parser::new(text), self.sheet.quirks)
        });
        let mut ranked = Vec::new();
        let of_rules = matched.iter().map(|&(at, weight)| {
            (&self.sheet.rules[at].declarations, self.sheet.rules[at].layer, weight, at, false)
        });
        for (declarations, layer, weight, at, inline) in of_rules.chain([(&inline, 0, 0, 0, true)])
        {
            for one in declarations.iter().take_while(|_| self.budget.spend(4)) {
                let layer = if one.important { usize::MAX - layer } else { layer };
                ranked.push(((one.important, inline, layer, weight, at), one));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let mut ordered: Vec<&Declaration> = ranked.into_iter().map(|(_, one)| one).collect();
        let normal = ordered.partition_point(|one| !one.important);
        let ending = self.ending(&ordered);
        ordered.splice(normal..normal, ending.iter().take_while(|_| self.budget.spend(4)));
        Style::compute(&ordered, hints, parent, self.budget)
    }

    fn matching(&mut self, element: ElementRef) -> Vec<(usize, u32)> {
        let mut matched = Vec::new();
        if self.index.is_empty() {
            return matched;
        }
        let mut context = MatchingContext::new(
            MatchingMode::Normal,
            None,
            &mut self.caches,
            if self.sheet.quirks { QuirksMode::Quirks } else { QuirksMode::NoQuirks },
            NeedsSelectorFlags::No,
            MatchingForInvalidation::No,
        );
        let cost =
            |at: usize| self.sheet.rules[at].weight / self.sheet.rules[at].selectors.len() / 16;
        let value = element.value();
        let classes = value.classes().map(|class| (".", class));
        let mut key = String::new();
        for (sign, name) in
            classes.chain(value.id().map(|id| ("#", id))).chain([("", value.name()), ("", "")])
        {
            key.clear();
            key.extend([sign, name]);
            key.make_ascii_lowercase();
            let candidates = self.index.get(&key).into_iter().flatten();
            for (at, selector) in
                candidates.take_while(|(at, one)| self.budget.spend(one.len() + cost(*at)))
            {
                if matches_selector(selector, 0, None, &Element(element, self.budget), &mut context)
                {
                    matched.push((*at, selector.specificity()));
                }
            }
        }
        matched
    }

    /// The frame that an animation stays on, as when text fades in or out for good.
    fn ending(&self, ordered: &[&Declaration]) -> &[Declaration] {
        let words = ordered.iter().rev().flat_map(|one| match &one.setting {
            Setting::Animation(tokens) => &tokens[..],
            _ => &[],
        });
        let mut words = words.take_while(|_| self.budget.spend(1)).filter_map(token::Token::word);
        let stays = words.clone().any(|word| word == "forwards" || word == "both");
        words
            .find_map(|word| self.sheet.endings.get(word))
            .filter(|_| stays)
            .map_or(&[], |frame| frame)
    }
}

fn key(selector: &Selector<Page>) -> String {
    let keys = selector.iter().filter_map(|component| match component {
        Component::ID(id) => Some((2, format!("#{}", &*id.0))),
        Component::Class(class) => Some((1, format!(".{}", &*class.0))),
        Component::LocalName(tag) => Some((0, tag.lower_name.0.to_string())),
        _ => None,
    });
    keys.max().map(|(_, key)| key.to_ascii_lowercase()).unwrap_or_default()
}
