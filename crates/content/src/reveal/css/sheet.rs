//! Reads style sheets and `style` attributes into rules.

use std::{collections::HashMap, rc::Rc};

use cssparser::{
    AtRuleParser, CowRcStr, DeclarationParser, ParseError, Parser, ParserState,
    QualifiedRuleParser, RuleBodyItemParser, RuleBodyParser, StyleSheetParser,
};
use selectors::parser::{ParseRelative, SelectorList};

use super::{
    Property, Value, condition,
    selector::Page,
    shorthand,
    token::{self, DEEPEST, Token},
    variables,
};

const MOST_NESTED_WEIGHT: usize = 5_000_000;

/// A list of selectors, and its weight.
type Selectors = (SelectorList<Page>, usize);
type Parsed<T> = Result<T, ParseError<()>>;

pub enum Setting {
    Values(Vec<(Property, Value)>),
    /// A value with `var()`, which can be read only on an element.
    Later(String, Vec<Token>),
    Variable(Rc<str>, Rc<[Token]>),
    Animation(Vec<Token>),
}

pub struct Declaration {
    pub setting: Setting,
    pub important: bool,
}

pub struct Rule {
    pub selectors: SelectorList<Page>,
    pub declarations: Vec<Declaration>,
    /// `usize::MAX` outside any layer.
    pub layer: usize,
    /// The length of its selectors, with those of the rules around it written out.
    pub weight: usize,
}

#[derive(Default)]
pub struct Sheet {
    pub quirks: bool,
    pub rules: Vec<Rule>,
    /// The last frame of each animation.
    pub endings: HashMap<String, Vec<Declaration>>,
    pub past_limit: Option<&'static str>,
    nested_weight: usize,
    layers: HashMap<(usize, String), usize>,
}

impl Sheet {
    pub fn add(&mut self, text: &str) {
        let mut reader = Reader::new(self, None, usize::MAX, 0);
        StyleSheetParser::new(&mut Parser::new(text), &mut reader).for_each(drop);
    }

    fn layer(&mut self, inside: usize, name: &[Token]) -> usize {
        let next = self.layers.len();
        let name = name.first().and_then(Token::word).map_or(next.to_string(), str::to_owned);
        *self.layers.entry((inside, name)).or_insert(next)
    }
}

pub fn declarations(input: &mut Parser, quirks: bool) -> Vec<Declaration> {
    let mut sheet = Sheet { quirks, ..Sheet::default() };
    let mut reader = Reader::new(&mut sheet, None, 0, 0);
    reader.rules = false;
    RuleBodyParser::new(input, &mut reader).for_each(drop);
    reader.declarations
}

struct Reader<'a> {
    sheet: &'a mut Sheet,
    selectors: Option<Selectors>,
    layer: usize,
    depth: usize,
    rules: bool,
    declarations: Vec<Declaration>,
}

impl<'a> Reader<'a> {
    fn new(sheet: &'a mut Sheet, of: Option<Selectors>, layer: usize, depth: usize) -> Self {
        Self { sheet, selectors: of, layer, depth, rules: true, declarations: Vec::new() }
    }

    fn block(&mut self, input: &mut Parser, selectors: Option<Selectors>, layer: usize) {
        self.flush();
        if self.depth >= DEEPEST {
            self.sheet.past_limit = Some("its style rules nest more than 32 deep");
        } else {
            let mut inner = Reader::new(self.sheet, selectors, layer, self.depth + 1);
            RuleBodyParser::new(input, &mut inner).for_each(drop);
            inner.flush();
        }
    }

    fn flush(&mut self) {
        let declarations = std::mem::take(&mut self.declarations);
        if let Some((selectors, weight)) =
            self.selectors.clone().filter(|_| !declarations.is_empty())
        {
            self.sheet.rules.push(Rule { selectors, declarations, layer: self.layer, weight });
        }
    }

    fn keyframes(&mut self, name: &str, input: &mut Parser) {
        let mut last = false;
        while let Ok(token) = input.next() {
            match token {
                cssparser::Token::Ident(word) => last |= word.eq_ignore_ascii_case("to"),
                cssparser::Token::Percentage { unit_value, .. } => last |= *unit_value == 1.0,
                cssparser::Token::CurlyBracketBlock if std::mem::take(&mut last) => {
                    let frame =
                        input.parse_nested_block(|input| Parsed::Ok(declarations(input, false)));
                    self.sheet.endings.insert(name.to_owned(), frame.unwrap_or_default());
                }
                _ => {}
            }
        }
    }
}

impl<'i> DeclarationParser<'i> for Reader<'_> {
    type Declaration = ();
    type Error = ();

    fn parse_value(
        &mut self,
        name: CowRcStr<'i>,
        input: &mut Parser<'i>,
        _: &ParserState,
    ) -> Parsed<()> {
        let (name, mut tokens) = (token::fold(&name), token::read(input, 0));
        let important =
            matches!(&tokens[..], [.., Token::Sign('!'), Token::Word(w)] if w == "important");
        tokens.truncate(tokens.len() - 2 * usize::from(important));
        let setting = if name.starts_with("--") {
            Some(Setting::Variable(name.into(), tokens.into()))
        } else if tokens.contains(&Token::Sign('{')) {
            // A nested rule, such as `a:hover {}`.
            return Err(ParseError::custom(()));
        } else if matches!(name.as_str(), "animation" | "animation-name" | "animation-fill-mode") {
            Some(Setting::Animation(tokens))
        } else if shorthand::properties(&name).is_empty() {
            None
        } else if variables::uses_any(&tokens) {
            Some(Setting::Later(name, tokens))
        } else {
            shorthand::expand(&name, &tokens, self.sheet.quirks).map(Setting::Values)
        };
        self.declarations.extend(setting.map(|setting| Declaration { setting, important }));
        Ok(())
    }
}

impl<'i> QualifiedRuleParser<'i> for Reader<'_> {
    type Prelude = Selectors;
    type QualifiedRule = ();
    type Error = ();

    fn parse_prelude(&mut self, input: &mut Parser<'i>) -> Parsed<Self::Prelude> {
        let relative =
            if self.selectors.is_some() { ParseRelative::ForNesting } else { ParseRelative::No };
        let start = input.position();
        let list =
            SelectorList::parse(&Page, input, relative).map_err(|_| ParseError::custom(()))?;
        let text = input.slice_from(start);
        let Some((outer, weight)) = &self.selectors else { return Ok((list, text.len())) };
        let weight = text.len() + weight * text.matches('&').count().max(list.len());
        self.sheet.nested_weight = self.sheet.nested_weight.saturating_add(weight);
        if self.sheet.nested_weight > MOST_NESTED_WEIGHT {
            self.sheet.past_limit = Some("its nested style rules multiply");
            return Err(ParseError::custom(()));
        }
        Ok((list.replace_parent_selector(outer), weight))
    }

    fn parse_block(
        &mut self,
        list: Self::Prelude,
        _: &ParserState,
        input: &mut Parser<'i>,
    ) -> Parsed<()> {
        self.block(input, Some(list), self.layer);
        Ok(())
    }
}

impl<'i> AtRuleParser<'i> for Reader<'_> {
    type Prelude = (String, Vec<Token>);
    type AtRule = ();
    type Error = ();

    fn parse_prelude(
        &mut self,
        name: CowRcStr<'i>,
        input: &mut Parser<'i>,
    ) -> Parsed<Self::Prelude> {
        Ok((name.to_ascii_lowercase(), token::read(input, 0)))
    }

    fn rule_without_block(
        &mut self,
        (name, terms): Self::Prelude,
        _: &ParserState,
    ) -> Result<(), ()> {
        if name == "layer" {
            token::commas(&terms).for_each(|layer| _ = self.sheet.layer(self.layer, layer));
        }
        Ok(())
    }

    fn parse_block(
        &mut self,
        (name, terms): Self::Prelude,
        _: &ParserState,
        input: &mut Parser<'i>,
    ) -> Parsed<()> {
        let layer = match (name.as_str(), &terms[..]) {
            ("media", _) if condition::media(&terms) => self.layer,
            ("supports", _) if condition::supports(&terms) => self.layer,
            ("container", [Token::Word(_), query @ ..] | query) if condition::media(query) => {
                self.layer
            }
            ("layer", _) => self.sheet.layer(self.layer, &terms).min(self.layer),
            ("keyframes" | "-webkit-keyframes", [Token::Word(name)]) if self.rules => {
                self.keyframes(name, input);
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.block(input, self.selectors.clone(), layer);
        Ok(())
    }
}

impl RuleBodyItemParser<'_, (), ()> for Reader<'_> {
    fn parse_declarations(&self) -> bool {
        self.selectors.is_some() || !self.rules
    }

    fn parse_qualified(&self) -> bool {
        self.rules
    }
}
