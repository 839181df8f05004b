// The page of a graph that is no chat: a form of its inputs, and below it each result, newest first.

import { alertBox, attempt, box, button, element, icon, iconButton, muted, onSubmit, submitButton } from "./dom.js";
import { withUploads } from "./files.js";
import { buildForm } from "./form.js";
import { Transcript } from "./transcript.js";

const MOST_RESULTS = 20;

/** Gives the page's parts. `visit` is as `visitor.js` makes it. Each run is a thread of its own. */
export function jobPage(visit) {
  const { about, saved } = visit;
  const [fields, problem, results] = [buildForm(about.inputs), alertBox(), box("results")];
  const threads = [];
  const run = submitButton("Run", "primary");
  const description = about.description && muted(about.description);
  const form = element(
    "form",
    { className: "card", noValidate: true },
    description,
    fields.element,
    problem,
    box("actions", run),
  );

  function addResult(thread) {
    for (const older of threads) older.mayHoldOn = false;
    threads.push(thread);
    const forget = () => {
      thread.close();
      card.remove();
      visit.save({ threads: saved.threads.filter((id) => id !== thread.id) });
    };
    const card = resultCard(thread, forget);
    results.prepend(card);
    return { card, forget };
  }

  form.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  onSubmit(form, problem, async () => {
    const values = fields.read();
    const inputs = await withUploads(values, about.most_upload_bytes);
    const thread = visit.openThread();
    const { card, forget } = addResult(thread);
    const kept = saved.threads;
    visit.save({ threads: [thread.id, ...kept].slice(0, MOST_RESULTS) });
    try {
      await thread.send(
        { forwardedProps: { inputs } },
        { metadata: Object.keys(values).length ? { values } : undefined },
      );
    } catch (error) {
      if (error.status) forget(); // Otherwise it may have arrived, and is shown when the server is back.
      throw error;
    }
    card.focus({ preventScroll: true });
    card.scrollIntoView({ block: "nearest" });
  });

  for (const id of saved.threads.toReversed()) addResult(visit.openThread(id));
  return { main: element("main", { className: "job scroller" }, box("column", form, results)) };
}

function resultCard(thread, forget) {
  const problem = alertBox();
  const stop = button([icon("stop"), "Stop"], () => attempt(stop, problem, () => thread.stop()));
  const remove = iconButton("close", "Remove this result from the page", forget);
  const heading = element("h2");
  const card = element("section", { className: "card", tabIndex: -1, hidden: true, "aria-label": "Result" });
  card.append(element("header", {}, heading, stop, remove), problem, new Transcript(thread, false).element);
  thread.addEventListener("change", () => {
    const isOpen = thread.state === "busy" || thread.interrupts.length > 0;
    [card.hidden, stop.hidden, remove.hidden] = [!thread.messages.size && !thread.isOffline, !isOpen, isOpen];
    heading.textContent = headingOf(thread);
  });
  return card;
}

function headingOf({ interrupts, isWaiting, state }) {
  if (interrupts.length) return "A question for you";
  return isWaiting ? "Waiting" : state === "busy" ? "Working" : "Result";
}
