//! An element as the selector engine sees it: on a page that nobody has touched yet. Every step
//! through the tree is paid for, and the tree ends where the budget does.

use ego_tree::NodeRef;
use html5ever::{Namespace, ns};
use scraper::{
    ElementRef, Node,
    selector::{CssLocalName as Name, CssString},
};
use selectors::{
    OpaqueElement,
    attr::{AttrSelectorOperation, CaseSensitivity, NamespaceConstraint},
    bloom::BloomFilter,
    matching::{ElementSelectorFlags, MatchingContext},
};

use super::selector::{Page, Pseudo};
use crate::reveal::Budget;

#[derive(Clone, Copy, Debug)]
pub struct Element<'a>(pub ElementRef<'a>, pub &'a Budget);

impl<'a> Element<'a> {
    fn first(&self, nodes: impl Iterator<Item = NodeRef<'a, Node>>) -> Option<Self> {
        let found = nodes.take_while(|_| self.1.spend(1)).find_map(ElementRef::wrap);
        found.map(|element| Self(element, self.1))
    }

    fn inherited(&self, attribute: &str) -> Option<String> {
        std::iter::successors(Some(*self), selectors::Element::parent_element)
            .find_map(|element| element.0.attr(attribute))
            .filter(|value| self.1.spend(value.len()))
            .map(str::to_ascii_lowercase)
    }
}

impl selectors::Element for Element<'_> {
    type Impl = Page;

    fn opaque(&self) -> OpaqueElement {
        self.0.opaque()
    }

    fn parent_element(&self) -> Option<Self> {
        self.first(self.0.parent().into_iter())
    }

    fn prev_sibling_element(&self) -> Option<Self> {
        self.first(self.0.prev_siblings())
    }

    fn next_sibling_element(&self) -> Option<Self> {
        self.first(self.0.next_siblings())
    }

    fn first_element_child(&self) -> Option<Self> {
        self.first(self.0.children())
    }

    fn is_html_element_in_html_document(&self) -> bool {
        self.0.value().name.ns == ns!(html)
    }

    fn has_local_name(&self, name: &Name) -> bool {
        self.1.spend(1) && self.0.has_local_name(name)
    }

    fn has_namespace(&self, namespace: &Namespace) -> bool {
        self.0.has_namespace(namespace)
    }

    fn is_same_type(&self, other: &Self) -> bool {
        self.0.is_same_type(&other.0)
    }

    fn attr_matches(
        &self,
        _: &NamespaceConstraint<&Namespace>,
        name: &Name,
        operation: &AttrSelectorOperation<&CssString>,
    ) -> bool {
        self.0.value().attrs.iter().take_while(|_| self.1.spend(1)).any(|(key, value)| {
            key.local == name.0 && self.1.spend(value.len() / 8) && operation.eval_str(value)
        })
    }

    fn has_id(&self, id: &Name, case: CaseSensitivity) -> bool {
        self.1.spend(1) && self.0.has_id(id, case)
    }

    fn has_class(&self, name: &Name, case: CaseSensitivity) -> bool {
        let mut classes = self.0.value().classes().take_while(|_| self.1.spend(1));
        classes.any(|class| case.eq(class.as_bytes(), name.0.as_bytes()))
    }

    fn match_non_ts_pseudo_class(&self, state: &Pseudo, _: &mut MatchingContext<Page>) -> bool {
        let has = |attribute| self.0.attr(attribute).is_some();
        let name = self.0.value().name();
        let control = matches!(name, "input" | "button" | "select" | "textarea");
        match state.0 {
            "link" | "any-link" | "-webkit-any-link" => self.is_link(),
            "checked" | "default" => has("checked") || has("selected"),
            "disabled" | "required" | "open" => has(state.0),
            "enabled" => control && !has("disabled"),
            "optional" | "valid" => control && !has("required"),
            "read-only" => !control && !has("contenteditable"),
            "defined" => true,
            "dir" => self.inherited("dir").as_deref().unwrap_or("ltr") == state.1,
            "lang" => self.inherited("lang").is_some_and(|lang| {
                lang.strip_prefix(&state.1)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
            }),
            _ => false,
        }
    }

    fn is_link(&self) -> bool {
        self.0.value().name() == "a" && self.0.attr("href").is_some()
    }

    fn is_empty(&self) -> bool {
        self.0.children().take_while(|_| self.1.spend(1)).all(|child| child.value().is_comment())
    }

    fn is_root(&self) -> bool {
        self.0.is_root()
    }

    fn match_pseudo_element(&self, _: &Pseudo, _: &mut MatchingContext<Page>) -> bool {
        false
    }

    fn parent_node_is_shadow_root(&self) -> bool {
        false
    }

    fn containing_shadow_host(&self) -> Option<Self> {
        None
    }

    fn is_pseudo_element(&self) -> bool {
        false
    }

    fn is_html_slot_element(&self) -> bool {
        false
    }

    fn has_custom_state(&self, _: &Name) -> bool {
        false
    }

    fn imported_part(&self, _: &Name) -> Option<Name> {
        None
    }

    fn is_part(&self, _: &Name) -> bool {
        false
    }

    fn apply_selector_flags(&self, _: ElementSelectorFlags) {}

    fn add_element_unique_hashes(&self, _: &mut BloomFilter) -> bool {
        false
    }
}
