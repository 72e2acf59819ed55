//! The values that an element ends up with, given or inherited.

use std::{collections::HashMap, rc::Rc};

use super::{
    Length, Property, Value,
    sheet::{Declaration, Setting},
    shorthand,
    variables::Variables,
};
use crate::reveal::{Budget, colour::Colour};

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

    /// `ordered` runs from the weakest declaration to the strongest.
    pub(super) fn compute(
        ordered: &[&Declaration],
        hints: &[(Property, Value)],
        parent: &Style,
        budget: &Budget,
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
                    let filled = style.variables.fill(tokens, 0, budget);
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
        budget.spend(given.len());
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
