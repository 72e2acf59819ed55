//! Which declaration wins on an element, and what it inherits.

use std::{collections::HashMap, rc::Rc};

use scraper::ElementRef;
use selectors::{
    matching::{
        MatchingContext, MatchingForInvalidation, MatchingMode, NeedsSelectorFlags, QuirksMode,
        SelectorCaches, matches_selector,
    },
    parser::{Component, Selector},
};

use super::{
    Length, Property, Value, condition,
    element::Element,
    selector::Page,
    sheet::{self, Declaration, Setting, Sheet},
    shorthand, token,
    variables::Variables,
};
use crate::reveal::{Budget, Error, colour::Colour};

#[derive(Clone)]
pub struct Style {
    values: [Value; Property::ALL.len()],
    variables: Rc<Variables>,
    pub font: f32,
    root_font: Option<f32>,
}

impl Default for Style {
    fn default() -> Self {
        let values = [Value::Initial; Property::ALL.len()];
        Self { values, variables: Rc::default(), font: 16.0, root_font: None }
    }
}

impl Style {
    pub fn get(&self, property: Property) -> Value {
        self.values[property as usize]
    }

    /// Empty unless the value is a keyword.
    pub fn word(&self, property: Property) -> &'static str {
        if let Value::Word(word) = self.get(property) { word } else { "" }
    }

    pub fn is_in_line(&self) -> bool {
        self.word(Property::Display).contains("inline")
            && matches!(self.word(Property::Float), "" | "none")
    }

    pub fn length(&self, property: Property) -> Option<Length> {
        if let Value::Length(length) = self.get(property) { Some(length) } else { None }
    }

    pub fn number(&self, property: Property) -> Option<f32> {
        if let Value::Number(number) = self.get(property) { Some(number) } else { None }
    }

    pub fn colour(&self, property: Property) -> Option<Colour> {
        match self.get(property) {
            Value::Colour(colour) => Some(colour),
            Value::Word("currentcolor") => self.colour(Property::Color),
            _ if property != Property::Color => None,
            _ if self.word(Property::ColorScheme) == "dark" => Some(Colour::WHITE),
            _ => Some(Colour::BLACK),
        }
    }
}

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
        if sheet.too_deep {
            return Err(Error::Limit("its style rules nest more than 32 deep"));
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
        self.apply(&ordered, hints, parent)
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
            for (at, selector) in candidates.take_while(|(_, one)| self.budget.spend(one.len())) {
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

    fn apply(
        &self,
        ordered: &[&Declaration],
        hints: &[(Property, Value)],
        parent: &Style,
    ) -> Style {
        let mut style = parent.clone();
        let own: HashMap<_, _> = (ordered.iter())
            .filter_map(|one| match &one.setting {
                Setting::Variable(name, value) => Some((name.clone(), value.clone())),
                _ => None,
            })
            .collect();
        if !own.is_empty() {
            style.variables = Rc::new(Variables { outer: Some(parent.variables.clone()), own });
        }
        style.values[Property::Visibility as usize + 1..].fill(Value::Initial);
        let mut given = hints.to_vec();
        for one in ordered {
            match &one.setting {
                Setting::Values(values) => given.extend(values),
                Setting::Later(name, tokens) => {
                    let filled = style.variables.fill(tokens, 0, self.budget);
                    match filled.and_then(|tokens| shorthand::expand(name, &tokens, false)) {
                        Some(values) => given.extend(values),
                        None => given.extend(
                            shorthand::properties(name).iter().map(|&p| (p, shorthand::unset(p))),
                        ),
                    }
                }
                Setting::Variable(..) | Setting::Animation(_) => {}
            }
        }
        self.budget.spend(given.len());
        for &(property, mut value) in &given {
            if value == Value::Revert {
                let hint = hints.iter().find(|hint| hint.0 == property);
                value = hint.map_or(shorthand::unset(property), |hint| hint.1);
            }
            let inherits = value == Value::Inherit
                || property == Property::Color && value == Value::Word("currentcolor");
            style.values[property as usize] = if inherits { parent.get(property) } else { value };
        }
        let size = style.length(Property::FontSize).unwrap_or(Length::pixels(16.0));
        style.font = size.with_fonts(parent.font, parent.root_font.unwrap_or(16.0)).of(parent.font);
        style.values[Property::FontSize as usize] = Value::Length(Length::pixels(style.font));
        let root_font = *style.root_font.get_or_insert(style.font);
        for (property, _) in given {
            if let Value::Length(length) = &mut style.values[property as usize] {
                *length = length.with_fonts(style.font, root_font);
            }
        }
        style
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
