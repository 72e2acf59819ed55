//! A review as one page that loads nothing and runs nothing.

use esclusa_protocol::Visible;

use super::{Flow, Review};

const ROW: usize = 44;
const LONGEST_LABEL: usize = 44;

pub fn of(review: &Review) -> String {
    let mut body = format!("<h1>Review</h1><p class=lead>{}</p>", text(&review.summary()));
    for group in review.groups() {
        let row = |flow: &&Flow| {
            let (class, word) = if flow.guarded { ("asks", "Asks") } else { ("open", "Open") };
            let fixes = flow.fixes.iter().map(|fix| text(fix)).collect::<Vec<_>>().join("<br>or ");
            format!("<tr><td><b class={class}>{word}</b><td>{}<td>{fixes}", text(&flow.exit))
        };
        let rows: String = group.iter().map(row).collect();
        let (title, diagram) = (text(&group[0].through), diagram(&group));
        body += &format!(
            "<h2>Through {title}</h2>{diagram}<table><tr><th>Person<th>Way out<th>Smallest fix{rows}</table>"
        );
    }
    if !review.tokens.is_empty() {
        let items: String = review
            .tokens
            .iter()
            .map(|it| format!("<li>{}: {}", text(&it.describe()), text(&it.fix)))
            .collect();
        body +=
            &format!("<h2>Credentials, in the order in which to move them</h2><ol>{items}</ol>");
    }
    body.extend(review.notes.iter().map(|note| format!("<p>{}</p>", text(note))));
    include_str!("page.html").replace("<main>", &format!("<main>{body}"))
}

fn text(plain: &str) -> String {
    html_escape::encode_safe(Visible::new(plain).as_str()).into()
}

/// Sources on the left, the agent between, and the ways out on the right.
fn diagram(group: &[&Flow]) -> String {
    let of_kind = |names: &[String], kind: &'static str| {
        names.iter().map(|name| (format!("{kind}: {name}"), kind)).collect::<Vec<_>>()
    };
    let sources =
        [of_kind(&group[0].private, "private"), of_kind(&group[0].untrusted, "untrusted")].concat();
    let exit = |flow: &&Flow| {
        if flow.guarded {
            (format!("asks: {}", flow.exit), "asks")
        } else {
            (format!("open: {}", flow.exit), "open")
        }
    };
    let exits: Vec<_> = group.iter().map(exit).collect();
    let middle = sources.len().max(exits.len()) * ROW / 2;
    let mut shapes = String::new();
    for (nodes, left, edge, agent) in [(&sources, 1, 341, 440), (&exits, 619, 619, 520)] {
        for (index, (name, class)) in nodes.iter().enumerate() {
            let (y, bend) =
                (middle + ROW / 2 + index * ROW - nodes.len() * ROW / 2, (edge + agent) / 2);
            let cut = name.chars().nth(LONGEST_LABEL).map(|_| '…');
            let label = text(&name.chars().take(LONGEST_LABEL).chain(cut).collect::<String>());
            shapes += &format!(
                "<g class={class}><title>{}</title><path d='M{edge} {y}C{bend} {y} {bend} {middle} {agent} {middle}'/>\
                 <rect x={left} y={} width=340 height=32 rx=6 /><text x={} y={}>{label}</text></g>",
                text(name),
                y - 16,
                left + 12,
                y + 5
            );
        }
    }
    format!(
        "<svg viewBox='0 0 960 {}' role=img aria-label='The sources, the agent and the ways out'>{shapes}\
         <g><rect x=440 y={} width=80 height=32 rx=16 /><text x=480 y={} text-anchor=middle>agent</text></g></svg>",
        2 * middle,
        middle - 16,
        middle + 5
    )
}
