// What waits for the operator, across all runs: a list, and the form of the question that is chosen in it.

import { Api } from "./api.js";
import { announce, box, button, element, fill, icon, muted, showInOrder } from "./dom.js";
import { RunFiles } from "./files.js";
import { Markdown } from "./markdown.js";
import { questionForm } from "./question.js";
import { Thread } from "./thread.js";
import { Transcript } from "./transcript.js";
import { textOf, timeText, titleOf } from "./wording.js";

const MOST_LISTED = 200;

/** `showTotal(number)` is told how many wait. */
export function waitingView(api, graphs, showTotal) {
  const [list, detail, more] = [
    element("ul", { "aria-label": "Questions" }),
    element("section", { className: "detail" }),
    muted(),
  ];
  const makeLink = button("Make a link for visitors", () => view.onNeedsLink());
  const hint = muted("Approvals and reviews appear here as soon as a run asks for one.");
  const empty = box("empty", icon("check"), element("h2", {}, "Nothing waits for you"), hint, makeLink);
  const inbox = box("inbox", box("list", list, more), detail);
  const view = { element: box("waiting"), refresh };
  /** By key, each question with its row, and its form once that has been opened. So nothing that was typed is lost. */
  let entries = new Map();
  let chosen;

  async function refresh() {
    const { questions, total } = await api.json("GET", `questions?audience=operator&limit=${MOST_LISTED}`);
    const keyOf = ({ run, step, asked }) => `${run} ${step} ${asked}`;
    entries = new Map(
      questions.map((question) => [keyOf(question), entries.get(keyOf(question)) ?? entryOf(question)]),
    );
    const all = [...entries.values()];
    showTotal(total);
    showInOrder(
      list,
      all.map((entry) => entry.row),
    );
    more.textContent = total > all.length ? `And ${total - all.length} more, which follow as these are answered.` : "";
    if (chosen && !all.includes(chosen)) showGone(all);
    else if (!chosen && all.length) choose(all[0]);
    showInOrder(view.element, [chosen ? inbox : empty]);
  }

  /** Another question never takes the place of one that someone else has answered, where a click meant for that could land. */
  function showGone(all) {
    if (!all.length) chosen = undefined;
    else if (chosen.isAnswered) choose(all[0], true);
    else if (chosen.form.isConnected)
      fill(
        detail,
        element("p", { role: "status" }, "That question was answered elsewhere, or has timed out. Choose another."),
      );
  }

  function choose(entry, takesFocus = false) {
    if (chosen) chosen.row.firstChild.ariaCurrent = null;
    chosen = entry;
    entry.row.firstChild.ariaCurrent = "true";
    fill(detail, (entry.form ??= formOf(entry)));
    if (takesFocus) entry.form.focus();
  }

  function entryOf(question) {
    const title = element("strong", {}, question.call ? `Allow ${question.call.tool}?` : question.prompt.slice(0, 200));
    const args = Object.values(question.call?.args ?? {}).map((value) => textOf(value).slice(0, 60));
    const about = [args.length > 0 && element("span", {}, args.join(" · ")), element("small", {}, placeOf(question))];
    const entry = { question };
    entry.row = element(
      "li",
      {},
      button([title, ...about], () => choose(entry, true), "bare"),
    );
    return entry;
  }

  function placeOf({ graph, asked }) {
    return `${titleOf(graph, graphs)} · ${timeText(asked)}`;
  }

  function formOf(entry) {
    const { question } = entry;
    const files = new RunFiles(api, `runs/${question.run}`);
    const send = async (answer) => {
      await api.json("POST", `runs/${question.run}/answers`, {
        answers: { [question.step]: answer },
        background: true,
      });
      entry.isAnswered = true;
      announce("Answered");
      await refresh();
    };
    const context = question.conversation && !question.documents ? [conversationOf(question)] : [];
    const heading = question.call
      ? element("h2", {}, `Allow ${question.call.tool}?`)
      : new Markdown(files, question.prompt).element;
    const place = element("small", {}, `${placeOf(question)} · run ${question.run}`);
    return element(
      "article",
      { tabIndex: -1 },
      element("header", {}, heading, place),
      questionForm(question, files, send, ...context),
    );
  }

  /** What led to the question, as the person in the chat saw it. */
  function conversationOf({ graph, conversation }) {
    const thread = new Thread(new Api(`g/${encodeURIComponent(graph)}/`, api.credential), conversation);
    const sheet = element("div", { className: "sheet", tabIndex: 0 }, new Transcript(thread, true).element);
    thread.read();
    return element("section", { className: "document conversation" }, element("h3", {}, "The conversation"), sheet);
  }

  return view;
}
