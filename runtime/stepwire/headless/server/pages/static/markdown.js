// Shows Markdown. The server reads it into *stretches*, each a list of nodes: a text, or [tag, attributes, ...nodes].
// Text that grows changes only its last stretch, so only that is sent again. Until it is back, the text is shown plain.

import { box, button, copyButton, element, fill } from "./dom.js";

const PAUSE_MS = 120;
const MOST_CHARACTERS = 400_000; // In one request. The server takes a little more.
const TAGS = new Set(
  "p br hr em strong s code pre blockquote ul ol li table thead tbody tr th td h3 h4 h5 h6".split(" "),
);

const unread = new Set();
let isReading = false;

export class Markdown {
  /** `files` is the `RunFiles` of the run that wrote it, which opens its citations. */
  constructor(files, text = "") {
    Object.assign(this, { files, text: "", settledLength: 0 });
    this.last = box("stretch plain");
    this.element = element("div", { className: "markdown", dir: "auto" }, this.last);
    this.show(text);
  }

  show(text) {
    if (text === this.text) return;
    if (!text.startsWith(this.text)) {
      this.settledLength = 0;
      fill(this.element, (this.last = box("stretch plain")));
    }
    this.text = text;
    if (this.last.classList.contains("plain")) this.last.textContent = this.rest;
    unread.add(this);
    if (!isReading) readAll();
  }

  get rest() {
    return this.text.slice(this.settledLength);
  }

  /** `stretches` are those of `sent`, which was the rest of the text when it was sent. */
  take(sent, stretches) {
    if (!this.rest.startsWith(sent)) return;
    if (!stretches) return void fill(this.last, this.rest).classList.add("plain");
    const shown = stretches.map(({ text, nodes }) =>
      nodes ? box("stretch", nodes.map(this.build, this)) : box("stretch plain", text),
    );
    for (const { text } of stretches.slice(0, -1)) this.settledLength += text.length;
    this.last.replaceWith(...shown);
    this.last = shown.at(-1);
  }

  build(node) {
    if (typeof node === "string") return node;
    const [tag, attributes, ...nodes] = node;
    const children = nodes.map(this.build, this);
    if (tag === "a") {
      const link = { href: attributes.href, title: attributes.href, target: "_blank", rel: "noopener noreferrer" };
      return element("a", link, children);
    }
    if (tag === "cite") return button(children, () => this.files.openSource(attributes.target), "citation");
    const made = element(
      TAGS.has(tag) ? tag : "span",
      { className: attributes.class, start: attributes.start },
      children,
    );
    if (tag === "pre")
      return box(
        "code",
        made,
        copyButton("Copy the code", () => made.textContent),
      );
    return tag === "table" ? box("wide", made) : made;
  }
}

async function readAll() {
  isReading = true;
  await null; // Whatever else is being shown just now goes in the same request.
  while (unread.size) {
    const views = [];
    let room = MOST_CHARACTERS;
    for (const view of unread) {
      if (views.length && view.rest.length > room) break;
      unread.delete(view);
      views.push(view);
      room -= view.rest.length;
    }
    const texts = views.map((view) => view.rest);
    const read = room < 0 ? null : await views[0].files.api.json("POST", "markdown", { texts }).catch(() => null);
    views.forEach((view, place) => view.take(texts[place], read?.texts[place]));
    await new Promise((resume) => setTimeout(resume, PAUSE_MS));
  }
  isReading = false;
}
