//! `sanitize`, `reveal` and `scan`, which touch nothing of anyone's.

use base64::{Engine, prelude::BASE64_STANDARD};
use esclusa_broker::Team;
use esclusa_content::{sanitize::Sanitizer, scan::scan};
use serde_json::{Value, json};

use super::{Problem, blocking, operations::Given};

pub async fn answer(team: &Team, operation: &str, mut given: Given) -> Result<Value, Problem> {
    match operation {
        "sanitize" => {
            let sanitizer =
                Sanitizer::new(given.take::<Vec<String>>("allow")).map_err(Problem::invalid)?;
            blocking(move || Ok(json!(sanitizer.markdown(given.text("text"))))).await
        }
        "scan" => blocking(move || Ok(json!(scan(given.text("text"))))).await,
        _ => {
            let (document, media_type) = document(&mut given)?;
            Ok(json!(team.reveal(document, &media_type).await.map_err(Problem::invalid)?))
        }
    }
}

/// With its media type.
pub fn document(given: &mut Given) -> Result<(Vec<u8>, String), Problem> {
    let media_type: String = given.take("media_type");
    match (given.take::<Option<String>>("text"), given.take::<Option<String>>("base64")) {
        // Whatever charset the document claims, JSON has decoded it already, and this mark says so.
        (Some(text), None) => Ok((format!("\u{feff}{text}").into(), media_type)),
        (None, Some(encoded)) => {
            Ok((BASE64_STANDARD.decode(encoded).map_err(Problem::invalid)?, media_type))
        }
        _ => Err(Problem::invalid("give one of `text` and `base64`")),
    }
}
