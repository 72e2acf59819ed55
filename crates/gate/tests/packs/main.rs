//! Routes and packs, on the pure gate.

#![expect(clippy::unwrap_used, clippy::panic, reason = "tests")]

mod clouds;
mod forges;
mod fuzz;
mod github;
mod graphql;
mod office;
mod registries;
mod routes;
mod support;
mod values;

use esclusa_gate::policy::{BuiltIn, Pack};

#[test]
fn every_built_in_pack_loads_as_a_file_and_says_what_it_is() {
    for built_in in BuiltIn::all() {
        let pack = Pack::parse("", built_in.text)
            .unwrap_or_else(|error| panic!("{}, {error}", built_in.name));
        assert!(!pack.about().is_empty(), "{} lacks `about`", built_in.name);
        assert_eq!(pack.count_routes(), built_in.pack().count_routes());
    }
}
