//! Lists the files in `packs`, each with a head that can be read without its routes.

use std::{env, error::Error, fmt::Write, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=packs");
    let folder = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("packs");
    let mut paths: Vec<_> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|end| end == "toml"));
    paths.sort();
    let mut list = String::new();
    for path in &paths {
        let mut head: toml::Table = fs::read_to_string(path)?
            .parse()
            .map_err(|error| format!("{}: {error}", path.display()))?;
        head.retain(|key, _| !["routes", "mutations"].contains(&key));
        let name = path.file_stem().unwrap_or_default();
        let automatic = head.get("automatic").and_then(toml::Value::as_bool) == Some(true);
        let head = head.to_string();
        writeln!(list, "BuiltIn::new({name:?}, {automatic}, {head:?}, include_str!({path:?})),")?;
    }
    let list = format!("static BUILT_IN: [BuiltIn; {}] = [{list}];", paths.len());
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("packs.rs"), list)?)
}
