// The page of a chat graph: the conversation, and the box that a message is written in.

import {
  alertBox,
  attempt,
  box,
  button,
  element,
  fill,
  hasKeyboard,
  icon,
  iconButton,
  logo,
  muted,
  openDialog,
  randomId,
} from "./dom.js";
import { ChosenFiles, isFile, withUploads } from "./files.js";
import { buildForm } from "./form.js";
import { Transcript } from "./transcript.js";

const MOST_THREADS = 50;
const NOT_YET = "Wait for the answer, or stop it, and then send this.";
const NEAR_THE_END = 80; // Pixels. Someone who has scrolled further up is reading, and is left there.

/** Gives the page's parts. `visit` is as `visitor.js` makes it. */
export function chatPage(visit) {
  const { about, saved } = visit;
  const thread = visit.openThread(saved.current);
  const fields = about.inputs.required.length > 0 && buildForm(about.inputs, saved.inputs);
  const details =
    fields &&
    element(
      "details",
      { className: "card", open: true },
      element("summary", {}, "About this conversation"),
      fields.element,
    );
  const welcome = box(
    "welcome",
    logo(),
    element("h2", {}, about.title),
    muted(about.description || "Write a message to begin."),
  );
  const column = box("column", welcome, details, new Transcript(thread, true).element);
  const scroller = element(
    "div",
    { className: "scroller", tabIndex: 0, role: "region", "aria-label": "Conversation" },
    column,
  );
  const keepInView = followEnd(scroller, column);

  const composer = new Composer(about.files, thread, async (text, files) => {
    const inputs = fields && !thread.interrupts.length ? readOpening(details, fields) : {};
    const sent = await withUploads({ inputs, files }, about.most_upload_bytes);
    const parts = sent.files.map(({ name, media_type, data }) => ({
      type: media_type.startsWith("image/") ? "image" : "document",
      source: { type: "data", value: data, mimeType: media_type },
      metadata: { filename: name },
    }));
    const message = { id: randomId(), role: "user", content: parts.length ? [{ type: "text", text }, ...parts] : text };
    const shown = { content: text, metadata: files.length ? { values: { files } } : undefined };
    const typed = Object.entries(inputs).filter(([, value]) => ![value].flat().some(isFile));
    remember(visit, thread.id, text || files[0].name);
    visit.save({ inputs: { ...saved.inputs, ...Object.fromEntries(typed) } });
    keepInView();
    await thread.send({ messages: [message], forwardedProps: { inputs: sent.inputs } }, shown);
    if (details) details.open = false;
  });

  const again = button([icon("add"), element("span", {}, "New conversation")], () => visit.goTo(), "quiet");
  const earlier = button([icon("clock"), element("span", {}, "Earlier")], () => chooseEarlier(visit), "quiet");
  earlier.hidden = saved.threads.every((id) => id === thread.id);
  const show = () => {
    welcome.hidden = thread.messages.size > 0 || thread.state === "connecting";
    again.hidden = !thread.messages.size;
  };
  thread.addEventListener("change", show);
  show();
  const main = element("main", { className: "chat" }, scroller, box("column", composer.element));
  if (about.files) composer.files.takeDropsOn(main);
  return { actions: [earlier, again], main, focus: composer.input };
}

function remember({ saved, save }, id, firstWords) {
  const threads = [...new Set([id, ...saved.threads])].slice(0, MOST_THREADS);
  const titles = Object.fromEntries(threads.map((one) => [one, saved.titles[one] ?? firstWords.slice(0, 80)]));
  save({ current: id, threads, titles });
}

function chooseEarlier({ saved, goTo }) {
  const choose = (id) => {
    dialog.close();
    goTo(id);
  };
  const dialog = openDialog(
    "Your conversations",
    box(
      "threads",
      saved.threads.map((id) => button(saved.titles[id], () => choose(id), "bare")),
    ),
  );
  dialog.classList.add("narrow");
}

function readOpening(details, fields) {
  details.open = true; // A field that is folded away could not show its problem.
  return fields.read();
}

/** Keeps the end in view as the content grows. Gives a function that goes back to doing so. */
function followEnd(scroller, content) {
  let [isFollowing, lastTop] = [true, 0];
  scroller.onscroll = () => {
    const isNear = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END;
    isFollowing = isNear || (isFollowing && scroller.scrollTop >= lastTop);
    lastTop = scroller.scrollTop;
  };
  const sizes = new ResizeObserver(() => isFollowing && scroller.scrollTo(0, scroller.scrollHeight));
  for (const watched of [scroller, content]) sizes.observe(watched);
  return () => (isFollowing = true);
}

class Composer {
  /** `takesFiles` is "one", "many" or null. `send(text, files)` throws if the message was not taken. */
  constructor(takesFiles, thread, send) {
    Object.assign(this, { thread, send, problem: alertBox(), files: new ChosenFiles(takesFiles === "many") });
    this.input = element("textarea", { rows: 1, dir: "auto", placeholder: "Write a message", "aria-label": "Message" });
    this.input.onkeydown = (event) => this.#takeKey(event);
    this.submit = element("button", { className: "icon primary", title: "Send", "aria-label": "Send" }, icon("send"));
    // It takes the place of Send, and so would get the second click of a double click.
    this.stop = button([icon("stop"), "Stop"], (event) => event.detail > 1 || this.#stop());
    const attach = takesFiles && iconButton("attach", "Attach a file", () => this.files.input.click());
    const frame = box(
      "frame",
      this.files.list,
      box("line", attach, this.files.input, this.input, this.stop, this.submit),
    );
    this.element = element("form", { className: "composer" }, this.problem, frame);
    this.element.onsubmit = (event) => {
      event.preventDefault();
      this.#send();
    };
    thread.addEventListener("change", () => this.#show());
    this.#show();
  }

  #show() {
    const isBusy = this.thread.state === "busy";
    [this.stop.hidden, this.submit.hidden] = [!isBusy, isBusy];
    this.input.placeholder = this.thread.interrupts.length ? "Write your answer" : "Write a message";
    // The button that had the focus may just have gone.
    if (this.wasBusy !== isBusy && !document.activeElement?.checkVisibility()) this.input.focus();
    if (this.wasBusy !== isBusy && document.activeElement === document.body && hasKeyboard()) this.input.focus();
    if (!isBusy && this.problem.textContent === NOT_YET) fill(this.problem);
    this.wasBusy = isBusy;
  }

  #takeKey(event) {
    if (event.key === "Escape" && this.thread.state === "busy" && !this.thread.isWaiting) this.#stop();
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard()) return;
    event.preventDefault();
    this.#send();
  }

  #stop() {
    attempt(this.stop, this.problem, () => this.thread.stop());
  }

  #send() {
    const [text, files] = [this.input.value.trim(), this.files.files];
    if (!text && !files.length) return;
    if (this.thread.state === "busy") return void fill(this.problem, NOT_YET);
    attempt(this.element, this.problem, async () => {
      this.input.value = "";
      this.files.set([]);
      try {
        await this.send(text, files);
      } catch (error) {
        this.input.value = [text, this.input.value].filter(Boolean).join("\n");
        this.files.add(files);
        throw error;
      }
    });
  }
}
