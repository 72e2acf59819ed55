//! `esclusa sanitize` and its library, judged by other people's renderers in a real browser.

#![expect(clippy::unwrap_used, clippy::expect_used, reason = "tests")]

mod browser;
mod command;
mod hostile;
mod kept;

use esclusa_content::sanitize::Sanitizer;

fn sanitizer() -> Sanitizer {
    Sanitizer::new(["docs.acme.test", "*.cdn.acme.test", "shared.test/acme"]).unwrap()
}

fn clean(text: &str) -> String {
    sanitizer().markdown(text).text
}

/// All that a stream has given out, each time that it gives more.
fn streamed<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let (mut stream, mut shown) = (sanitizer().stream(), vec![String::new()]);
    let mut add = |more: String| {
        if !more.is_empty() {
            shown.push(format!("{}{more}", shown.last().unwrap()));
        }
    };
    pieces.into_iter().for_each(|piece| add(stream.push(piece)));
    add(stream.finish().text);
    shown
}

fn letters(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(|_| true)
}
