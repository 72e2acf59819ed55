//! Tells a GraphQL request that only reads from any other.

use apollo_parser::{Parser, cst::Definition};
use esclusa_protocol::HttpRequest;
use http::header::CONTENT_ENCODING;
use serde::{Deserialize, de::IgnoredAny};

use crate::json;

const DEEPEST: usize = 100;
const MOST_TOKENS: usize = 100_000;

/// Any other key, such as the hash of a stored query, could name another document.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    query: String,
    #[serde(default, rename = "variables")]
    _variables: IgnoredAny,
    #[serde(default, rename = "operationName")]
    _operation_name: IgnoredAny,
}

/// True if every operation is a query, whichever is picked, and none asks for a field in `issued`.
pub fn only_reads(request: &HttpRequest, issued: &[String]) -> bool {
    let body = request.body.start();
    let plain = request.path.query().is_none()
        && !request.headers.contains_key(CONTENT_ENCODING)
        && request.media_type().is_some_and(|name| name.ends_with("json"))
        && !json::has_too_many_parts(body);
    let calls = || {
        serde_json::from_slice::<Vec<Call>>(body)
            .or_else(|_| serde_json::from_slice(body).map(|call| vec![call]))
    };
    let reads = |Call { query, .. }: &Call| {
        is_queries(query) && !issued.iter().any(|field| query.contains(field))
    };
    plain && calls().is_ok_and(|calls| !calls.is_empty() && calls.iter().all(reads))
}

fn is_queries(document: &str) -> bool {
    let tree = Parser::new(document).recursion_limit(DEEPEST).token_limit(MOST_TOKENS).parse();
    let reads = |definition| match definition {
        Definition::OperationDefinition(operation) => {
            operation.operation_type().is_none_or(|kind| kind.query_token().is_some())
        }
        other => matches!(other, Definition::FragmentDefinition(_)),
    };
    tree.errors().len() == 0 && tree.document().definitions().all(reads)
}
