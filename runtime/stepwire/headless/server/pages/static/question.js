// The form that answers a question: for the visitor's page and the operator's alike.

import { alertBox, box, element, onSubmit, submitButton } from "./dom.js";
import { isFile } from "./files.js";
import { buildForm } from "./form.js";
import { Markdown } from "./markdown.js";
import { showValue } from "./values.js";
import { labelOf, timeText } from "./wording.js";

/** `send(answer)` may throw an error to show. `files` is the run's `RunFiles`. `context` goes with the documents. */
export function questionForm(question, files, send, ...context) {
  const { fields, choices, answer } = question.call ? approval(question, files) : review(question);
  const problem = alertBox();
  const buttons = choices.map(({ label, value, className }) => submitButton(label, className, value));
  const deadline = question.deadline && element("small", {}, `Answer by ${timeText(question.deadline)}`);
  const form = element("form", { noValidate: true }, fields, problem, box("actions", buttons, deadline));
  onSubmit(form, problem, (pressed) => send(answer(pressed.value)));
  // Enter in a field would press the first button, and so make a choice that no one made.
  form.onkeydown = (event) => {
    if (event.key === "Enter" && event.target.matches("input") && choices.length > 1) event.preventDefault();
  };
  const documents = [...(question.documents ?? []).map((one) => showDocument(one, files)), ...context];
  return box(
    documents.length ? "question beside" : "question",
    documents.length > 0 && box("documents", documents),
    form,
  );
}

function review({ choices, schema, value, skip_form = [] }) {
  const form = (schema || !choices.length) && buildForm(schema ?? { type: "string" }, value);
  const labelled = choices.map((choice) => ({ label: labelOf(choice), value: choice }));
  return {
    fields: form?.element,
    choices: choices.length ? labelled : [{ label: "Send", className: "primary" }],
    answer: (choice) =>
      !form ? choice : choices.length ? { ...form.read(skip_form.includes(choice)), choice } : form.read(),
  };
}

function approval({ call, choices, prompt }, files) {
  // Some characters do not show, such as those that turn text around. The prompt spells them out.
  const hidden =
    /[\p{Cf}\p{Zl}\p{Zp}]/u.test(JSON.stringify(call.args)) &&
    `These arguments have characters that do not show. ${prompt}`;
  const warning = hidden && element("p", { className: "problem plain" }, hidden);
  const labels = { yes: "Allow", no: "Refuse", all: "Allow for this run" };
  const labelled = choices.map((value) => ({
    label: labels[value],
    value,
    className: value === "yes" ? "primary" : "",
  }));
  if (!call.schema)
    return { fields: [warning, showValue(call.args, files)], choices: labelled, answer: (choice) => choice };
  const args = buildForm({ ...call.schema, description: "" }, call.args);
  const asShown = JSON.stringify(attemptToRead(args));
  const why = { type: "string", title: "Reason, if you refuse", description: "The model is told it." };
  const reason = buildForm({ properties: { reason: why } }, { reason: "" });
  return {
    fields: [warning, args.element, element("hr"), reason.element],
    choices: labelled,
    answer(choice) {
      if (choice === "no") return { choice, ...reason.read() };
      const now = args.read(); // The form shows defaults that the model left out, which is no change.
      return JSON.stringify(now) === asShown ? choice : { choice, args: now };
    },
  };
}

function attemptToRead(form) {
  try {
    return form.read();
  } catch {
    return undefined;
  }
}

function showDocument(document, files) {
  if (isFile(document)) return box("document", files.chip(document), files.viewer(document));
  return box("document sheet", new Markdown(files, document).element);
}
