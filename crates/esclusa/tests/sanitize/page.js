// Shows every text in each renderer, and fetches each link as a click would.
async function show() {
  const texts = await (await fetch("/texts")).json();
  const linking = markdownit({ html: true, linkify: true });
  const renderers = [
    (text) => new commonmark.HtmlRenderer().render(new commonmark.Parser().parse(text)),
    (text) => linking.render(text),
    (text) => marked.parse(text),
  ];
  const pages = new Set(texts.html);
  for (const text of texts.markdown) {
    for (const render of renderers) pages.add(render(text));
  }
  const links = new Set();
  for (const html of pages) {
    const box = document.body.appendChild(document.createElement("div"));
    box.innerHTML = html;
    for (const link of box.querySelectorAll("a[href]")) {
      // The mail and other programs that a link may start are not here to ask.
      if (link.protocol !== ":") links.add(link.protocol.startsWith("http") ? link.href : `//evil.test/${link.protocol}`);
    }
  }
  document.body.getBoundingClientRect();
  await Promise.allSettled([
    ...[...links].map((link) => fetch(link.replace(/\/\/[^/]*@/, "//"), { mode: "no-cors" })),
    ...[...document.images].map((image) => image.decode()),
  ]);
  await fetch("/done");
}
show();
