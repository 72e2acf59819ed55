// Drives Chromium for browser.rs: each line is a command and its arguments, and gets one line back.

import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [peers, origin, internet] = process.argv.slice(2);
const require = createRequire(`${peers}/`);
const browser = await require("puppeteer-core").launch({
  executablePath: "/usr/bin/chromium",
  pipe: true,

  args: [
    "--no-sandbox",
    "--no-proxy-server",
    "--ignore-certificate-errors",
    `--host-resolver-rules=MAP * 127.0.0.1:${internet}, EXCLUDE localhost`,
  ],
});
/** Errors of the page's scripts, breaches of its policy, and requests to other places. */
const faults = [];
let page;

const find = (label) => `::-p-xpath(//*[self::button or self::a][starts-with(., "${label}")])`;

const commands = {
  async open(fragment) {
    page = await browser.newPage();
    page.setDefaultTimeout(60_000);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => /Policy|Trusted/.test(line.text()) && faults.push(line.text()));
    page.on("request", (it) => it.url().startsWith(`${origin}/`) || faults.push(it.url()));
    await page.setViewport({ width: 1200, height: 1000 });
    await page.goto(`${origin}/${fragment}`);
  },
  /** Goes on in the tab that the page has opened. */
  async follow() {
    const isNew = (it) => it !== page.target() && it.url().startsWith(`${origin}/`);
    page = await (await browser.waitForTarget(isNew)).page();
  },
  go: (fragment) => page.evaluate((hash) => location.assign(hash), fragment),
  async type(selector, text) {
    await (await page.waitForSelector(selector, { visible: true })).type(text);
  },
  async press(label) {
    const node = await page.waitForSelector(find(label), { visible: true });
    try {
      await node.scrollIntoView();
      // Long enough for the card to notice that it has been scrolled.
      await new Promise((resolve) => setTimeout(resolve, 150));
      await page.waitForFunction((it) => !it.isConnected || it.ariaDisabled !== "true", {}, node);
      await node.click();
    } catch (error) {
      // The view was drawn again in between.
      if (await node.evaluate((it) => it.isConnected)) throw error;
      await commands.press(label);
    }
  },
  async sees(text) {
    const shown = () => page.evaluate(() => document.body.innerText);
    await page
      .waitForFunction((it) => document.body.innerText.includes(it), { polling: 30 }, text)
      .catch(async () => Promise.reject(new Error(`no "${text}" in:\n${await shown()}`)));
    return shown();
  },
  evaluate: (source) => page.evaluate(source),
  async authenticator() {
    const devtools = await page.createCDPSession();
    await devtools.send("WebAuthn.enable");
    await devtools.send("WebAuthn.addVirtualAuthenticator", {
      options: {
        protocol: "ctap2",
        transport: "internal",
        hasResidentKey: true,
        hasUserVerification: true,
        isUserVerified: true,
      },
    });
  },
  /** What axe finds, wide and light, then narrow and dark; and whether the page is too wide. */
  async barriers() {
    if (!(await page.evaluate("'axe' in window"))) await page.evaluate(require("axe-core").source);
    const found = [];
    for (const [width, value] of Object.entries({ 360: "dark", 1200: "light" })) {
      await page.setViewport({ width: Number(width), height: 1000 });
      await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value }]);
      const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
      found.push(...violations.map(({ id, nodes }) => `${value} ${id}: ${nodes[0].html}`));
      if (await page.evaluate("document.documentElement.scrollWidth > innerWidth")) {
        found.push(`wider than ${width}`);
      }
    }
    return found;
  },
  faults: () => faults,
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...parts] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ value: await commands[name](...parts) }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
}
await browser.close();
