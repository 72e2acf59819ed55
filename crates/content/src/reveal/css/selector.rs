//! Which selectors exist. One that a browser does not know voids its whole rule.

use std::fmt;

use cssparser::{CowRcStr, ParseError, ToCss};
use html5ever::Namespace;
use scraper::selector::{CssLocalName, CssString};
use selectors::parser::{self, SelectorParseErrorKind as Fault};

use super::token::among;

const STATES: &str = "link any-link -webkit-any-link visited hover active focus focus-within \
    focus-visible target checked disabled enabled required optional defined open read-only \
    read-write placeholder-shown default valid invalid user-valid user-invalid indeterminate \
    in-range out-of-range autofill -webkit-autofill fullscreen -webkit-full-screen modal \
    popover-open picture-in-picture";
const PARTS: &str = "before after first-line first-letter marker placeholder selection backdrop \
    file-selector-button cue details-content target-text spelling-error grammar-error";

#[derive(Clone, Debug)]
pub struct Page;

/// A pseudo-class or pseudo-element, with its argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pseudo(pub &'static str, pub String);

impl parser::SelectorImpl for Page {
    type ExtraMatchingData<'a> = ();
    type AttrValue = CssString;
    type Identifier = CssLocalName;
    type LocalName = CssLocalName;
    type NamespacePrefix = CssLocalName;
    type NamespaceUrl = Namespace;
    type BorrowedNamespaceUrl = Namespace;
    type BorrowedLocalName = CssLocalName;
    type NonTSPseudoClass = Pseudo;
    type PseudoElement = Pseudo;
}

impl<'i> parser::Parser<'i> for Page {
    type Impl = Self;
    type Error = Fault;

    fn parse_is_and_where(&self) -> bool {
        true
    }

    fn parse_has(&self) -> bool {
        true
    }

    fn parse_nth_child_of(&self) -> bool {
        true
    }

    fn parse_parent_selector(&self) -> bool {
        true
    }

    fn parse_host(&self) -> bool {
        true
    }

    fn parse_non_ts_pseudo_class(&self, name: CowRcStr<'i>) -> Result<Pseudo, ParseError<Fault>> {
        known(STATES, &name, String::new())
    }

    fn parse_non_ts_functional_pseudo_class(
        &self,
        name: CowRcStr<'i>,
        input: &mut cssparser::Parser<'i>,
        _: bool,
    ) -> Result<Pseudo, ParseError<Fault>> {
        known("lang dir state", &name, input.expect_ident()?.to_ascii_lowercase())
    }

    fn parse_pseudo_element(&self, name: CowRcStr<'i>) -> Result<Pseudo, ParseError<Fault>> {
        known(PARTS, if name.starts_with("-webkit-") { "before" } else { &name }, String::new())
    }
}

fn known(list: &'static str, name: &str, argument: String) -> Result<Pseudo, ParseError<Fault>> {
    let name = among(list, &name.to_ascii_lowercase());
    name.map(|name| Pseudo(name, argument))
        .ok_or_else(|| ParseError::custom(Fault::UnsupportedPseudoClassOrElement))
}

impl parser::NonTSPseudoClass for Pseudo {
    fn is_active_or_hover(&self) -> bool {
        matches!(self.0, "active" | "hover")
    }

    fn is_user_action_state(&self) -> bool {
        self.is_active_or_hover() || self.0.starts_with("focus")
    }
}

impl parser::PseudoElement for Pseudo {
    fn accepts_state_pseudo_classes(&self) -> bool {
        true
    }
}

impl ToCss for Pseudo {
    fn to_css<W: fmt::Write>(&self, out: &mut W) -> fmt::Result {
        write!(out, ":{}", self.0)
    }
}
