// Shows a thread: its messages, its outputs, where it stands, and the forms of its questions.

import { isObject } from "./api.js";
import { announce, box, copyButton, element, icon, showInOrder } from "./dom.js";
import { RunFiles, isFile } from "./files.js";
import { Markdown } from "./markdown.js";
import { questionForm } from "./question.js";
import { showValue } from "./values.js";
import { textOf } from "./wording.js";

const STANDING_ICONS = { waiting: "clock", silent: "check", stopped: "stop" };

export class Transcript {
  element = box("transcript");
  #views = new Map();
  #working = element("div", { className: "working", role: "img", "aria-label": "Working" }, box(), box(), box());
  #offline = box("standing", icon("warning"), "The server cannot be reached. Trying again…");
  #announced = new Set();

  /** With `isChat`, a question that takes plain text has no form, since the next message answers it. */
  constructor(thread, isChat) {
    Object.assign(this, { thread, isChat });
    this.element.classList.toggle("bubbles", isChat);
    thread.addEventListener("change", () => this.#show());
  }

  #show() {
    const { messages, interrupts, state, isOffline, isWaiting } = this.thread;
    const isFirst = !this.#views.size;
    const views = new Map();
    const keep = (key, make) => views.set(key, this.#views.get(key) ?? make()).get(key);
    for (const message of messages.values()) {
      const key = message.id + (message.content.standing ?? "");
      const view = keep(key, () => this.#viewOf(message));
      view.markdown?.show(message.content);
      view.element.classList.toggle("open", message.isOpen === true);
      if (!message.isOpen) this.#announce(key, message, isFirst);
      const interrupt = interrupts.find(({ id }) => id === message.id);
      if (interrupt) keep(`${key} form`, () => this.#formOf(interrupt));
    }
    this.#views = views;
    const isWriting = [...messages.values()].at(-1)?.isOpen;
    const last = isOffline
      ? this.#offline
      : state === "busy" && messages.size > 0 && !isWaiting && !isWriting && this.#working;
    showInOrder(this.element, [...[...views.values()].map((view) => view.element), last].filter(Boolean));
  }

  /** A message is read out once it is whole, and what was there on opening the page is not. */
  #announce(key, { role, content, activityType }, isFirst) {
    if (this.#announced.has(key)) return;
    this.#announced.add(key);
    const text = role === "assistant" ? content : activityType === "outputs" ? "The result is ready." : content.text;
    if (text && !isFirst) announce(text);
  }

  #filesOf({ metadata }) {
    return new RunFiles(this.thread.api, `${this.thread.path}/runs/${metadata?.run}`);
  }

  #viewOf(message) {
    const { role, content, metadata, activityType } = message;
    const files = this.#filesOf(message);
    if (role === "assistant") {
      const markdown = new Markdown(files);
      const copy = copyButton("Copy the answer", () => markdown.text);
      return { markdown, element: box("message assistant", speaker("Answer:"), markdown.element, copy) };
    }
    if (role === "user") {
      const text = content && element("p", { className: "plain", dir: "auto" }, content);
      const values = metadata?.values && this.#valuesOf(metadata.values, files);
      return { element: text || values ? box("message user", speaker("Visitor:"), text, values) : box() };
    }
    if (activityType === "outputs") return { element: box("message outputs", this.#valuesOf(content, files, true)) };
    const { standing, text } = content;
    return { element: text ? box(`standing ${standing}`, icon(STANDING_ICONS[standing] ?? "warning"), text) : box() };
  }

  /** In a chat, files need no names. */
  #valuesOf(values, files, asMarkdown = false) {
    const all = Object.values(values).flat();
    return this.isChat && all.every(isFile) ? files.chips(all) : showValue(values, files, asMarkdown);
  }

  #formOf(interrupt) {
    const { question } = interrupt.metadata;
    if (this.isChat && !question.schema && !question.choices.length && !question.documents) return { element: box() };
    const send = (payload) => {
      const shown = isObject(payload) ? { metadata: { values: payload } } : { content: textOf(payload) };
      return this.thread.send({ resume: [{ interruptId: interrupt.id, status: "resolved", payload }] }, shown);
    };
    return { element: questionForm(question, this.#filesOf(interrupt), send) };
  }
}

function speaker(name) {
  return element("span", { className: "unseen" }, name);
}
