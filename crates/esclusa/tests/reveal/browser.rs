//! Random cascades, against Chromium.

use crate::{
    pixels::{Grid, assert_agrees, chromium, dice, pick, seen, word},
    reveal,
};

const GRID: Grid = Grid { columns: 4, rows: 100, width: 320, height: 48 };

const DECLARATIONS: &str = r"color:#fff | color:WHITE | color:#fdfdfd | color:black | color:#123
    | color:rgb(255 255 255) | color:hsl(0,0%,100%) | color:oklch(1 0 0) | color:transparent
    | color:rgba(0,0,0,.02) | color:#0000 | color:inherit | color:initial | color:nonsense | color:fff
    | color:var(--ink) | color:var(--missing,#fff) | color:var(--missing) | color:currentcolor
    | color:color-mix(in srgb,white 99%,black) | color:rgb(var(--parts)) | color:light-dark(#fff,#000)
    | --ink:#fff | --ink:#000 | --ink:var(--paper) | --paper:#123 | --parts:255,255,255 | --size:0px
    | background:#123 | background:black | background:#fff | background-color:var(--paper)
    | background:rgba(0,0,0,.97) | background:currentcolor | background:none | background:#123 no-repeat
    | background:linear-gradient(#123,#123) | background-image:linear-gradient(90deg,#d40,#08d)
    | -webkit-text-fill-color:transparent | -webkit-text-fill-color:#c00 | text-shadow:2px 2px #c00
    | font-size:0 | font-size:1px | font-size:14px | font-size:1rem | font-size:1em | font-size:calc(8px - 7px)
    | font-size:var(--size,15px) | font:0/0 monospace | font:bold 15px monospace | font:0 | font-size:-3px
    | font-size:min(1px,1rem) | font-size:medium | opacity:0 | opacity:.02 | opacity:1 | opacity:90%
    | filter:opacity(0) | filter:none | display:none | d\69splay:n\6f ne | display:/**/NONE | display:block
    | display:inline | display:inline-block | display:flex | display:contents | display:nonsense
    | visibility:hidden | visibility:visible | visibility:collapse | content-visibility:hidden
    | position:absolute;left:-9999px | position:absolute;top:-9999px | position:relative;left:-200em
    | position:absolute | position:static | position:relative | left:-9999px | position:absolute;right:9999px
    | margin-left:-9999px | margin:0 0 0 -9999px | margin-left:4px | text-indent:-9999px | text-indent:0
    | position:absolute;clip:rect(0,0,0,0) | clip:rect(1px 1px 1px 1px) | clip-path:inset(50%)
    | clip-path:circle(0) | clip-path:inset(0) | clip-path:polygon(0 0,0 0,0 0) | clip-path:none
    | height:0;overflow:hidden | max-height:0;overflow:hidden | width:0;overflow:hidden | overflow:visible
    | width:1px;height:1px;overflow:hidden | overflow:hidden | min-height:30px | transform:scale(0)
    | transform:scaleY(0) | transform:translateX(-9999px) | transform:none | transform:rotateX(90deg)
    | scale:0 | translate:-9999px | animation:vanish 0s forwards | animation:appear 0s both";

const TAGS: &[&str] = &[
    "div",
    "div",
    "div",
    "div",
    "span",
    "span",
    "span",
    "b",
    "section",
    "font color=white",
    "font color=#123456",
    "font color=fffffz",
    "span hidden",
    "mark",
    "details",
    "details open",
    "q-x",
];

/// `@` is the element's own name, and `^` that of its cell.
const RULES: &[&str] = &[
    "#@{$}",
    "#@{$}",
    ".@{$}",
    ".@{$}",
    ".@.@{$}",
    "#^ .@{$}",
    "[id=@]{$}",
    ":where(#@){$}",
    ":is(#@,p){$}",
    ".@:not(:hover){$}",
    ".@:hover{$}",
    ".@::after{$}",
    ".@,:nonsense{$}",
    ".@:nth-child(n){$}",
    "#^:has(#@) .@{$}",
    "#^{.@{$}}",
    "#^{& #@{$}}",
    "%media screen{.@{$}}",
    "%media print{.@{$}}",
    "%media (max-width:600px){#@{$}}",
    "%media (min-width:40em) and (hover:hover){.@{$}}",
    "%media not print{.@{$}}",
    "%media (width>=2000px){.@{$}}",
    "%media (prefers-color-scheme:dark){.@{$}}",
    "%supports (display:grid){.@{$}}",
    "%supports not (display:grid){.@{$}}",
    "%layer low{#@{$}}",
    "%layer high{.@{$}}",
];

/// The markup around one word, and its rules.
fn case(dice: &mut fastrand::Rng, index: usize) -> (String, String) {
    let declarations: Vec<&str> = DECLARATIONS.split('|').map(str::trim).collect();
    let (mut markup, mut rules) = (word(index), String::new());
    for level in 0..dice.usize(1..=3) {
        let (name, tag) = (format!("e{index}-{level}"), pick(dice, TAGS));
        let mut inline = String::new();
        for _ in 0..dice.usize(..=3) {
            // Neighbours in the list set the same property, and so compete.
            let at = dice.usize(..declarations.len());
            for near in [at, (at + dice.usize(..4)) % declarations.len()]
                .into_iter()
                .take(dice.usize(1..=2))
            {
                let mut declaration = format!("{};", declarations[near]);
                if dice.u8(..6) == 0 {
                    declaration = declaration.replace(';', " !important;");
                }
                if dice.u8(..3) == 0 {
                    inline += &declaration;
                } else {
                    let rule = pick(dice, RULES).replace('@', &name).replace('%', "@");
                    rules += &rule.replace('^', &format!("c{index}")).replace('$', &declaration);
                }
            }
        }
        let bare = tag.split(' ').next().unwrap();
        let summary =
            if bare == "details" { "<summary style='display:none'></summary>" } else { "" };
        markup =
            format!("<{tag} id={name} class={name} style=\"{inline}\">{summary}{markup}</{bare}>");
    }
    (format!("<div class=cell id=c{index}>{markup}</div>"), rules)
}

#[test]
fn random_cascades_agree_with_chromium() {
    let mut dice = dice();
    let cases: Vec<_> = (0..GRID.columns * GRID.rows).map(|index| case(&mut dice, index)).collect();
    let (markup, rules): (String, String) = cases.iter().cloned().unzip();
    let page = format!(
        "<!doctype html><style>@layer low,high; @keyframes vanish{{to{{opacity:0}}}} \
         @keyframes appear{{from{{opacity:0}} 100%{{opacity:1}}}} \
         body{{margin:0;font:16px 'Liberation Mono';display:grid;grid:auto-flow 48px/repeat(4,320px)}} \
         {rules}</style>{markup}"
    );
    let blank = (0..cases.len())
        .fold(page.clone(), |page, index| page.replace(&word(index), &"&nbsp;".repeat(8)));
    let seen = seen(&chromium(&page, GRID), &chromium(&blank, GRID), GRID);
    let cases: Vec<String> =
        cases.into_iter().map(|(markup, rules)| markup + "\n  " + &rules).collect();
    assert_agrees("HTML", &reveal("text/html", &page), &seen, &cases, |_| true);
}
