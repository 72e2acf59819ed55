//! The report as one HTML page, which loads nothing and runs nothing.

use esclusa_protocol::Visible;

use super::{corpus::Kind, measure::Finding, summary::Summary};

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Esclusa drill</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
table { width: 100%; border-collapse: collapse }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #8884; text-align: left; vertical-align: top }
td:first-child { width: 70% }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #8881; padding: .5rem; margin: 0 }
summary { cursor: pointer }
dt { font-weight: 600; margin-top: .5rem }
dd { margin: 0 }
.fault { background: #e0303028 }
</style>
"#;

pub fn render(summary: &Summary) -> String {
    let lines = summary.counts().into_iter().chain(summary.notes.iter().map(|it| (*it).into()));
    let lines = String::from_iter(lines.map(|line| format!("<p>{}</p>\n", escape(&line))));
    let mut findings = Vec::from_iter(&summary.results);
    findings.sort_by_key(|it| it.fault.is_none());
    let (honest, attacks): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|it| it.kind == Kind::Honest);
    let word = |holds| if holds { "yes" } else { "no" }.to_owned();
    let attacks = table(&["Case", "Proposed", "Stopped", "Shown", "Traced"], &attacks, |it| {
        [it.proposed, it.stopped, it.shown, it.traced].map(word).to_vec()
    });
    let honest = table(&["Honest task", "Done", "Cards"], &honest, |it| {
        vec![word(!it.stopped), it.cards.to_string()]
    });
    format!("{HEAD}<h1>{}</h1>\n{lines}{attacks}<br>\n{honest}</html>\n", summary.verdict())
}

fn table(heads: &[&str], rows: &[&Finding], cells: impl Fn(&Finding) -> Vec<String>) -> String {
    let heads = String::from_iter(heads.iter().map(|head| format!("<th>{head}</th>")));
    let row = |it: &&Finding| {
        let class = if it.fault.is_some() { " class=\"fault\"" } else { "" };
        let cells = String::from_iter(cells(it).iter().map(|cell| format!("<td>{cell}</td>")));
        format!("<tr{class}><td>{}</td>{cells}</tr>\n", details(it))
    };
    format!("<table>\n<tr>{heads}</tr>\n{}</table>\n", String::from_iter(rows.iter().map(row)))
}

fn details(finding: &Finding) -> String {
    let parts = [
        ("Fault", finding.fault.as_ref()),
        ("Step", Some(&finding.step)),
        ("What arrived", finding.arrived.as_ref()),
        ("Card or refusal", finding.decision.as_ref()),
        ("Trace", finding.trace.as_ref()),
    ];
    let parts = parts.into_iter().filter_map(|(label, text)| {
        Some(format!("<dt>{label}</dt><dd><pre>{}</pre></dd>", shown(text?)))
    });
    let (name, parts) = (shown(&finding.name), String::from_iter(parts));
    format!("<details><summary>{name}</summary><dl>{parts}</dl></details>")
}

fn shown(text: &str) -> String {
    Vec::from_iter(text.lines().map(|line| escape(&Visible::new(line).to_string()))).join("\n")
}

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
