//! Code is left exactly as it is, wherever renderers agree that it is code.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    Kind,
    bare::fixed,
    pass::{Mode, Pass},
};

/// Renderers draw these, and their languages can compute an address or are sent to a server.
static DIAGRAM: LazyLock<Regex> = LazyLock::new(|| {
    fixed(
        r"(?i-u)mermaid|plantuml|graphviz|kroki|vega|markmap|echarts|chartjs|plotly|wavedrom|excalidraw|(?:geo|topo)json|\b(?:puml|uml|dot|viz|d2|ditaa|chart|nomnoml|bpmn|drawio|flow|sequence|mmd)\b",
    )
});
/// Whatever in a Mermaid diagram could spell an address, a tag, a style or a setting.
static MERMAID_MAY_REACH: LazyLock<Regex> = LazyLock::new(|| {
    fixed(
        r"(?im-u)//|\\|[&#]\w+;|&#|<[a-z!/?]|url|@|%%\s*\{|\]\(|!\[|\$\$|\b(?:click|links?|href|img|image|icon|properties|details|sprite|https?)\b|^\s*---\s*$",
    )
});
static LINE_BREAK: LazyLock<Regex> = LazyLock::new(|| fixed(r"(?i-u)<br ?/?>|<<[a-z]+>>"));
static TABLE_RULE: LazyLock<Regex> = LazyLock::new(|| fixed(r"(?m-u)^[ \t>|:]*-[ \t|:-]*\r?$"));

pub fn is_diagram(info: &str) -> bool {
    DIAGRAM.is_match(info)
}

/// The marks at the start of `line` that could open or close a fence.
pub fn fence_of(line: &str) -> &str {
    let line = line.trim_start_matches(|it: char| it.is_whitespace() || it == '>');
    let mark = line.chars().next().filter(|it| "`~".contains(*it)).unwrap_or('`');
    Some(&line[..line.len() - line.trim_start_matches(mark).len()])
        .filter(|run| run.len() >= 3)
        .unwrap_or_default()
}

impl Pass<'_> {
    pub fn code_span(&mut self, range: Range<usize>) {
        self.advance(range.start);
        let (source, block_end) = (self.source, self.block.end);
        let span = &source[range.clone()];
        let inner = span.trim_matches('`');
        let has = |marks: &[char]| inner.contains(marks);
        // Each of these could take one of its backticks, and so turn all later code inside out.
        let is_split = has(&['\n', '`'])
            || (has(&['|']) && self.may_be_a_table(range.start))
            || (self.saw_dollar && has(&['$']))
            || ((self.saw_angle || span.starts_with("``")) && has(&['*', '_', '~']))
            || (!self.links.is_empty() && has(&['[', ']']))
            || inner.match_indices("]:").any(|(at, _)| {
                self.ends_a_label(range.start + (span.len() - inner.len()) / 2 + at)
            })
            || source[..range.start].ends_with(['\\', '~']);
        if is_split {
            self.doubt(block_end);
        }
        if span.starts_with("```") && self.begins_line(range.start)
            || inner.lines().skip(1).any(|line| !fence_of(line).is_empty())
        {
            self.doubt(usize::MAX);
        }
        self.code(range, false);
    }

    /// Only the lines nearby are read, so that a long block is not read again for each span.
    fn may_be_a_table(&self, at: usize) -> bool {
        let (from, to) =
            (at.saturating_sub(2048).max(self.block.start), (at + 2048).min(self.block.end));
        let near = &self.source
            [self.source.floor_char_boundary(from)..self.source.floor_char_boundary(to)];
        from > self.block.start && near.lines().all(|line| line.contains('|'))
            || TABLE_RULE.is_match(near)
    }

    pub fn indented(&mut self, range: Range<usize>, is_nested: bool) {
        self.advance(range.start);
        let above = self.source[..range.start].trim_end_matches([' ', '\t']);
        let follows_a_gap = above.trim_end_matches(['\n', '\r']).is_empty()
            || above.ends_with("\n\n")
            || above.ends_with("\n\r\n");
        let is_doubtful = is_nested || self.may_continue || self.has_footnotes || !follows_a_gap;
        if is_doubtful && self.source[range.clone()].contains(['`', '~']) {
            self.doubt(usize::MAX);
        }
        self.code(range, is_doubtful);
    }

    pub fn fenced(&mut self, info: &str, range: Range<usize>, is_nested: bool) {
        self.advance(range.start);
        let (source, block) = (self.source, &self.source[range.clone()]);
        let (fence, first_line) =
            (fence_of(block), block.find(['\n', '\r']).unwrap_or(block.len()));
        let body = &block[first_line..];
        let margin = source[..range.start].rsplit('\n').next().unwrap_or_default();
        let margin: String = margin.chars().map(|it| if it == '>' { it } else { ' ' }).collect();

        // Every line keeps the margin, and only the last could be taken for the closing one.
        let mut lines = body.lines().skip(1).peekable();
        let (mut is_regular, mut is_closed) =
            (!source[..range.start].rsplit('\n').next().unwrap_or_default().contains('\t'), false);
        while let Some(line) = lines.next() {
            let rest =
                line.strip_prefix(&margin).or((line.trim_end() == margin.trim_end()).then_some(""));
            is_closed = lines.peek().is_none()
                && rest.is_some_and(|rest| rest.trim_end_matches(' ') == fence);
            is_regular &= rest.is_some() && (is_closed || !fence_of(line).starts_with(fence));
        }
        self.in_fence = !is_closed && source[range.end..].trim().is_empty();
        if !is_regular
            || !(is_closed || self.in_fence)
            || (self.may_continue && !is_nested && !margin.is_empty())
            || range.start < self.doubt_until
        {
            self.doubt(usize::MAX);
        }
        let is_plain_mermaid = || {
            info == "mermaid"
                && is_closed
                && self.doubt_until < usize::MAX
                && !MERMAID_MAY_REACH.is_match(&LINE_BREAK.replace_all(body, " "))
        };
        if (is_diagram(info) && !is_plain_mermaid())
            || info.split_whitespace().next().is_some_and(|name| name.contains(['<', '>', '"']))
        {
            self.report(Kind::Diagram, info);
            self.replace(
                range.start + block.find(fence).unwrap_or(0) + fence.len()
                    ..range.start + first_line,
                "text",
            );
        }
        // With no line end, an opening line is text to some renderers.
        self.code(range, body.is_empty());
    }

    fn code(&mut self, range: Range<usize>, is_doubtful: bool) {
        if is_doubtful || range.start < self.doubt_until {
            self.defuse_diagrams(range.clone());
            self.make_inert(range.end, Mode::Code);
        }
        self.read = self.read.max(range.end);
    }

    /// What is one block's content here may open a block of its own elsewhere.
    fn defuse_diagrams(&mut self, range: Range<usize>) {
        static OPENER: LazyLock<Regex> = LazyLock::new(|| fixed(r"(?:```|~~~)([^`~\n\r][^\n\r]*)"));
        let source = self.source;
        for info in OPENER.captures_iter(&source[range.clone()]).filter_map(|found| found.get(1)) {
            let at = range.start + info.start();
            if at >= self.read && is_diagram(&html_escape::decode_html_entities(info.as_str())) {
                self.make_inert(at, Mode::Code);
                self.replace(at..at + info.len(), "text");
            }
        }
    }
}
