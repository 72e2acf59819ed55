// Prints the text that each provider's own client gets, whole and streamed, as an application would.
import { createRequire } from "node:module";

const require = createRequire(`${process.argv[2]}/`);
const anthropic = new (require("@anthropic-ai/sdk"))();
const openai = new (require("openai"))();
const gemini = new (require("@google/genai").GoogleGenAI)({});

const chat = { model: "m", max_tokens: 9, messages: [{ role: "user", content: "hi" }] };
const ask = { model: "m", input: "hi" };
const generate = { model: "m", contents: "hi" };
const joined = async (events, textOf) => {
  let text = "";
  for await (const event of await events) text += textOf(event) ?? "";
  return text;
};
const blocks = (message) => message.content.map((block) => block.text).join("");

console.log(JSON.stringify([
  blocks(await anthropic.messages.create(chat)),
  blocks(await anthropic.messages.stream(chat).finalMessage()),
  (await openai.chat.completions.create(chat)).choices[0].message.content,
  await openai.chat.completions.stream(chat).finalContent(),
  (await openai.responses.create(ask)).output_text,
  await joined(openai.responses.create({ ...ask, stream: true }), (event) => event.delta),
  (await openai.responses.stream(ask).finalResponse()).output[0].content[0].text,
  (await gemini.models.generateContent(generate)).text,
  await joined(gemini.models.generateContentStream(generate), (chunk) => chunk.text),
]));
