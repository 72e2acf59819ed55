//! The page, which is the same for everyone and holds nothing of theirs.

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files! {
    "index.html" "icon.svg" "base.css" "frame.css" "views.css" "journal.css"
    "main.js" "api.js" "dom.js" "text.js" "passkey.js"
    "cards.js" "card.js" "answers.js" "secret.js" "sessions.js" "journal.js" "trace.js" "credentials.js" "log.js"
    "memory.js" "accounts.js" "provider.js"
};

/// Its media type and its text.
pub fn find(path: &str) -> Option<(&'static str, &'static str)> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let (name, text) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let kind = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((kind, text))
}
