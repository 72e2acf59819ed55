//! `SERVER__NAME`, in the letters and length that every model takes.

const LONGEST: usize = 64;
const HASH: usize = 10;

/// It depends on these two alone, so it is the same whatever else is offered.
pub fn offered(server: &str, name: &str) -> String {
    let (prefix, plain) = (prefix(server), fit(name));
    if plain == name && prefix.len() + name.len() <= LONGEST {
        return prefix + name;
    }
    let room = LONGEST - prefix.len() - 1 - HASH;
    format!("{prefix}{}-{}", &plain[..plain.len().min(room)], hash(name))
}

/// No server's prefix begins another's, since each ends at its first `__`.
pub fn prefix(server: &str) -> String {
    if fit(server) == server && !server.contains("__") && !server.ends_with('_') {
        return format!("{server}__");
    }
    format!("{}-{}__", fit(server).replace('_', "-"), hash(server))
}

fn fit(name: &str) -> String {
    name.chars()
        .map(|letter| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' })
        .collect()
}

fn hash(name: &str) -> String {
    blake3::hash(name.as_bytes()).to_hex()[..HASH].to_owned()
}
